#include "ops/cpu/elementwise/broadcast.h"

#include <optional>

#include "core/block_pool.h"
#include "core/dispatch.h"
#include "core/elements.h"
#include "core/half.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/base/streamed_output.h"

namespace headrace::cpu {
namespace {

// Operands that cannot be read in place go through tiles of this many elements, which stay in the
// first-level cache.
constexpr std::int64_t kTile = 1024;
// Shorter rows are run many at a time, with the broadcast operands copied out to match.
constexpr std::int64_t kShortRow = 64;
// Threads split the output at multiples of this, so that no two write to one cache line.
constexpr std::int64_t kGrain = 64;

/// The output's axes with neighbours joined wherever every operand allows it.
struct Layout {
  Layout(std::span<const Tensor* const> inputs, const Shape& shape) {
    unsigned previous = ~0U;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] == 1) continue;
      unsigned spanning = 0;
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        const int own_axis = axis - (shape.rank() - inputs[i]->rank());
        if (own_axis >= 0 && inputs[i]->shape()[own_axis] != 1) spanning |= 1U << i;
      }
      if (spanning == std::exchange(previous, spanning)) {
        dims.back() *= shape[axis];
        continue;
      }
      dims.push_back(shape[axis]);
      for (std::size_t i = 0; i < inputs.size(); ++i) strides[i].push_back((spanning >> i) & 1);
    }
    if (dims.empty()) {
      dims = {1};
      strides.fill({1});
    }
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      for (std::int64_t axis = dims.size() - 1, stride = 1; axis >= 0; --axis) {
        if (strides[i][axis] == 0) continue;
        strides[i][axis] = std::exchange(stride, stride * dims[axis]);
      }
    }
  }

  Dims dims;
  std::array<Dims, kMaxOperands> strides;
};

/// Hands one operand to the loop as contiguous elements of the dtype that the loop computes in.
class TiledOperand {
 public:
  TiledOperand(const Tensor& input, const Dims& dims, const Dims& strides, std::int64_t total)
      : input_(input), dims_(dims), strides_(strides), is_whole_(input.size() == total) {
    // An operand that spans only the last axes repeats, so one filling serves every tile.
    const bool repeats = input.size() == 1 || (strides.back() == 1 && input.size() == dims.back());
    if (repeats && !is_whole_ && input.size() <= kLongestPeriod) period_ = input.size();
    if (is_whole_ && !is_half(input.dtype())) return;
    const std::int64_t length = std::min(total, kTile + period_);
    if (!is_whole_) gathered_ = Tensor(input.dtype(), {length});
    if (is_half(input.dtype())) widened_ = Tensor(DType::kFloat32, {length});
    if (period_ > 0) periodic_ = fill(0, length);
  }

  /// Elements `begin` on of the broadcast operand; at most a tile of them.
  const void* read(std::int64_t begin, std::int64_t count) {
    if (period_ > 0) return element_at(periodic_, widened(input_.dtype()), begin % period_);
    return fill(begin, count);
  }

 private:
  static constexpr std::int64_t kLongestPeriod = 4096;

  const void* fill(std::int64_t begin, std::int64_t count) {
    const DType dtype = input_.dtype();
    const void* data = is_whole_ ? element_at(input_.data(), dtype, begin) : gathered_.data();
    if (!is_whole_) {
      gather_strided(dtype, input_.data(), dims_, strides_, begin, begin + count,
                     gathered_.mutable_data());
    }
    if (!is_half(dtype)) return data;
    widen(dtype, data, static_cast<float*>(widened_.mutable_data()), count);
    return widened_.data();
  }

  const Tensor& input_;
  const Dims& dims_;
  const Dims& strides_;
  bool is_whole_;
  std::int64_t period_ = 0;
  const void* periodic_ = nullptr;
  Tensor gathered_;
  Tensor widened_;
};

struct Job {
  /// Calls the loop on the operands where they lie, a row at a time.
  void run_rows(Loop::Function function, std::int64_t begin, std::int64_t end, void* out) const {
    const Dims& dims = layout.dims;
    const int last = dims.size() - 1;
    Dims index = dims;
    for (std::int64_t axis = last, rest = begin; axis >= 0; rest /= dims[axis--]) {
      index[axis] = rest % dims[axis];
    }
    std::array<std::int64_t, kMaxOperands> sizes{};
    for (std::size_t i = 0; i < inputs.size(); ++i) sizes[i] = size_of(inputs[i]->dtype());
    const auto out_size = static_cast<std::int64_t>(size_of(out_dtype));
    std::array<const void*, kMaxOperands> in{};
    while (begin < end) {
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        std::int64_t offset = 0;
        for (int axis = 0; axis <= last; ++axis) offset += index[axis] * layout.strides[i][axis];
        in[i] = static_cast<const std::byte*>(inputs[i]->data()) + offset * sizes[i];
      }
      const std::int64_t count = std::min(end - begin, dims[last] - index[last]);
      function(static_cast<std::byte*>(out) + begin * out_size, in.data(), count);
      begin += count;
      index[last] = 0;
      for (int axis = last - 1; axis >= 0 && ++index[axis] == dims[axis]; --axis) index[axis] = 0;
    }
  }

  void run_tiles(std::int64_t begin, std::int64_t end, void* out,
                 const StreamedOutput* stream) const {
    std::array<std::optional<TiledOperand>, kMaxOperands> tiled;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      tiled[i].emplace(*inputs[i], layout.dims, layout.strides[i], total);
    }
    alignas(kBlockAlignment) std::array<float, kTile> unrounded;
    std::array<const void*, kMaxOperands> in{};
    for (; begin < end; begin += kTile) {
      const std::int64_t count = std::min(kTile, end - begin);
      for (std::size_t i = 0; i < inputs.size(); ++i) in[i] = tiled[i]->read(begin, count);
      void* target = element_at(stream ? stream->stand_in(begin) : out, out_dtype, begin);
      loop.by_scalar_mask[0](is_half(out_dtype) ? unrounded.data() : target, in.data(), count);
      if (is_half(out_dtype)) narrow(out_dtype, unrounded.data(), target, count);
      if (stream) stream->store(begin, count);
    }
  }

  void run_streamed(Loop::Function function, std::int64_t begin, std::int64_t end,
                    void* out) const {
    StreamedOutput stream(out, size_of(out_dtype), kTile);
    for (const Tensor* input : inputs) {
      if (input->size() == total) stream.read_ahead(input->data(), size_of(input->dtype()));
    }
    if (!function) return run_tiles(begin, end, out, &stream);
    for (; begin < end; begin += kTile) {
      const std::int64_t count = std::min(kTile, end - begin);
      run_rows(function, begin, begin + count, stream.stand_in(begin));
      stream.store(begin, count);
    }
  }

  /// The form of the loop that can take the operands where they lie, if any.
  Loop::Function row_function() const {
    unsigned scalar_mask = 0;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (layout.strides[i].back() == 0) scalar_mask |= 1U << i;
    }
    const bool is_worth_tiles = layout.dims.back() < kShortRow && total > 8 * layout.dims.back();
    const DType dtype = inputs.back()->dtype();
    if (is_worth_tiles || dtype == DType::kBFloat16) return nullptr;
    return (dtype == DType::kFloat16 ? loop.on_float16 : loop.by_scalar_mask)[scalar_mask];
  }

  const Loop& loop;
  std::span<const Tensor* const> inputs;
  Layout layout;
  std::int64_t total;
  DType out_dtype;
};

}  // namespace

void run_broadcast(const KernelContext& context, const Loop& loop,
                   std::span<const Tensor* const> inputs, DType out_dtype, const Shape& shape,
                   void* out) {
  const std::int64_t total = extent(shape, 0, shape.rank());
  if (total == 0) return;
  const Job job{loop, inputs, Layout(inputs, shape), total, out_dtype};
  const Loop::Function row_function = job.row_function();
  const auto element_bytes = static_cast<double>(size_of(widened(inputs.back()->dtype())));
  const double ns_per_grain = kGrain * loop.ns_per_float * element_bytes / sizeof(float);
  const bool is_streamed = is_plain(out_dtype) &&
                           StreamedOutput::suits(total * static_cast<int>(size_of(out_dtype))) &&
                           std::ranges::count(inputs, out, &Tensor::data) == 0;
  context.parallel_for(ceil_div(total, kGrain), ns_per_grain,
                       [&](std::int64_t begin, std::int64_t end) {
                         const std::int64_t stop = std::min(end * kGrain, total);
                         if (is_streamed)
                           return job.run_streamed(row_function, begin * kGrain, stop, out);
                         row_function ? job.run_rows(row_function, begin * kGrain, stop, out)
                                      : job.run_tiles(begin * kGrain, stop, out, nullptr);
                       });
}

}  // namespace headrace::cpu
