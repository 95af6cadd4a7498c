#include <headrace/shape_rules.h>

#include "core/block_pool.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/base/transpose.h"
#include "ops/cpu/gemm/right_factor.h"
#include "ops/cpu/math/softmax.h"
#include "ops/nn/attention.h"
#include "ops/runtime/product_marks.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/nn_shapes.h"

// A few rows of scores are finished and used while they are in the cache. Rows are whole, and sums
// are in the order of the separate kernels, so the bits are those of the op's formula.
namespace headrace::cpu {
namespace {

/// A batch of matrices somewhere in a tensor. A stride is 0 along an axis that is broadcast.
struct StridedMatrices {
  /// `shape` must be that of the tensor after transposing and broadcasting it.
  StridedMatrices(const Tensor& source, const Dims& axes, const Shape& shape)
      : tensor(source), strides(Dims::filled(shape.rank(), 0)) {
    const Dims own = row_major_strides(source.shape());
    for (int i = 0; i < source.rank(); ++i) {
      const std::int64_t axis = axes.empty() ? i : axes[i];
      if (source.shape()[axis] != 1) strides[shape.rank() - source.rank() + i] = own[axis];
    }
  }

  /// Copies the matrices, unless the elements of a row, or else of a column, are adjacent.
  void make_readable(const KernelContext& context, const Shape& shape, bool may_be_transposed) {
    if (col_stride() == 1 || shape.back() <= 1 || (may_be_transposed && row_stride() == 1)) return;
    Tensor copy(tensor.dtype(), shape);
    if (copy.size() > 0) copy_strided(context, tensor.data(), shape, strides, copy);
    *this = {copy, {}, shape};
  }

  std::int64_t row_stride() const { return strides[strides.size() - 2]; }
  std::int64_t col_stride() const { return strides.back(); }

  template <class T>
  const T* at(const Dims& position, std::int64_t row) const {
    std::int64_t offset = row * row_stride();
    for (int axis = 0; axis < position.size(); ++axis) offset += position[axis] * strides[axis];
    return static_cast<const T*>(tensor.data()) + offset;
  }
  MatrixView<float> matrix(const Dims& position) const {
    const bool is_transposed = col_stride() != 1 && row_stride() == 1;
    return {at<float>(position, 0), is_transposed ? col_stride() : row_stride(), is_transposed};
  }

  Tensor tensor;
  Dims strides;
};

/// Sets each score to `change(score, element of the operand)`.
template <class T, class Change>
void change_row(float* __restrict scores, std::int64_t length, const T* __restrict operand,
                bool varies, const Change& change) {
  if (varies) {
    for (std::int64_t i = 0; i < length; ++i) scores[i] = change(scores[i], operand[i], i);
  } else {
    const T single = *operand;
    for (std::int64_t i = 0; i < length; ++i) scores[i] = change(scores[i], single, i);
  }
}

class AttentionRun {
 public:
  AttentionRun(const Attention& attention, const RowSoftmax<float>& softmax, KernelContext& context)
      : attention_(attention), softmax_(softmax), context_(context) {
    const auto shape_of = [&](int input) {
      return transposed_shape(context.input(input).shape(), attention.input_axes[input]);
    };
    Shape scores = product_shape(shape_of(Attention::kQueries), shape_of(Attention::kKeys));
    for (int input = Attention::kFirstOperand; const Attention::Step step : attention.steps) {
      if (step == Attention::Step::kSoftmax) softmax_length_ = scores.back();
      for (int i = 0; i < Attention::operand_count(step); ++i)
        scores = broadcast_shape(scores, context.input(input++).shape());
    }
    result_ = product_shape(scores, shape_of(Attention::kValues));
    rows_ = result_[result_.rank() - 2];
    depth_ = shape_of(Attention::kQueries).back();
    keys_ = scores.back();
    width_ = result_.back();
  }

  void run(bool flushes_subnormals) {
    Tensor& output = context_.allocate_output(0, DType::kFloat32,
                                              transposed_shape(result_, attention_.result_axes));
    if (keys_ == 0) std::ranges::fill(output.mutable_values<float>(), 0);
    if (keys_ == 0 || output.size() == 0) return;
    locate_inputs();
    locate_output(output);
    // Each task packs its keys and values, which many rows must pay for.
    constexpr std::int64_t kEnoughTasks = 8;
    constexpr std::int64_t kLeastTaskRows = 96;
    constexpr std::int64_t kMostTaskRows = 768;
    const std::int64_t heads = output.size() / (rows_ * width_);
    const std::int64_t task_rows = even_part(
        rows_, std::clamp(heads * rows_ / kEnoughTasks, kLeastTaskRows, kMostTaskRows), kTileRows);
    const std::int64_t parts = ceil_div(rows_, task_rows);
    const double ns_per_score = kNsPerMultiplyAdd * static_cast<double>(depth_ + width_ + 32);
    context_.parallel_for(
        heads * parts, 200 + ns_per_score * static_cast<double>(keys_ * (task_rows + 8)),
        [&](std::int64_t begin, std::int64_t end) {
          const FlushedSubnormals mode(flushes_subnormals);
          for (std::int64_t task = begin; task < end; ++task) {
            const std::int64_t first = task % parts * task_rows;
            attend(position_of(task / parts), first, std::min(rows_, first + task_rows));
          }
        });
  }

 private:
  static constexpr std::int64_t kTileRows = 24;  // a multiple of every height of a tile of sums

  static Shape product_shape(const Shape& a, const Shape& b) {
    const auto batch_of = [](const Shape& shape) {
      return Shape(Dims(std::span(shape.begin(), shape.end() - 2)));
    };
    const Shape matrix =
        matmul_shape({a[a.rank() - 2], a.back()}, false, {b[b.rank() - 2], b.back()}, false);
    Shape shape = broadcast_shape(batch_of(a), batch_of(b));
    for (const std::int64_t size : matrix) shape.push_back(size);
    return shape;
  }

  void locate_inputs() {
    const std::array<std::pair<std::int64_t, std::int64_t>, 3> sizes = {
        {{rows_, depth_}, {depth_, keys_}, {keys_, width_}}};
    inputs_.reserve(context_.input_count());
    for (int input = 0; input < context_.input_count(); ++input) {
      const bool is_operand = input >= Attention::kFirstOperand;
      Shape shape = result_;
      std::tie(shape[shape.rank() - 2], shape.back()) =
          is_operand ? std::pair(rows_, keys_) : sizes[input];
      inputs_.emplace_back(context_.input(input),
                           is_operand ? Dims() : attention_.input_axes[input], shape);
      if (!is_operand) inputs_.back().make_readable(context_, shape, input != Attention::kQueries);
    }
  }

  void locate_output(Tensor& output) {
    out_ = output.mutable_values<float>().data();
    const Dims strides = row_major_strides(output.shape());
    out_strides_ = strides;
    for (int axis = 0; axis < strides.size(); ++axis)
      out_strides_[attention_.result_axes[axis]] = strides[axis];
  }

  Dims position_of(std::int64_t head) const {
    Dims position = Dims::filled(result_.rank() - 2, 0);
    for (int axis = position.size() - 1; axis >= 0; head /= result_[axis--])
      position[axis] = head % result_[axis];
    return position;
  }

  void attend(const Dims& position, std::int64_t begin, std::int64_t end) const {
    constexpr std::int64_t kCachedScores = 8192;
    const RightFactor<float> keys(inputs_[Attention::kKeys].matrix(position), depth_, keys_,
                                  end - begin);
    const RightFactor<float> values(inputs_[Attention::kValues].matrix(position), keys_, width_,
                                    end - begin);
    const std::int64_t block_rows =
        std::clamp<std::int64_t>(kCachedScores / keys_ / kTileRows, 1, 4) * kTileRows;
    const SmallScratch<float, 2048> scores(std::min(block_rows, end - begin) * keys_);
    const StridedMatrices& queries = inputs_[Attention::kQueries];
    const std::int64_t out_stride = out_strides_[position.size()];
    float* out = out_;
    for (int axis = 0; axis < position.size(); ++axis) out += position[axis] * out_strides_[axis];
    for (std::int64_t first = begin; first < end; first += block_rows) {
      const std::int64_t rows = std::min(block_rows, end - first);
      keys.multiply({queries.at<float>(position, first), queries.row_stride()}, rows, scores.data(),
                    keys_);
      for (std::int64_t row = 0; row < rows; ++row)
        take_steps(scores.data() + row * keys_, position, first + row);
      values.multiply({scores.data(), keys_}, rows, out + first * out_stride, out_stride);
    }
  }

  void take_steps(float* scores, const Dims& position, std::int64_t row) const {
    using enum Attention::Step;
    const StridedMatrices* operand = inputs_.data() + Attention::kFirstOperand;
    const auto apply = [&](const auto& change) {
      change_row(scores, keys_, operand->at<float>(position, row), operand->col_stride() != 0,
                 [&](float x, float y, std::int64_t /*key*/) { return change(x, y); });
    };
    for (const Attention::Step step : attention_.steps) {
      switch (step) {
        case kMul:
          apply(std::multiplies<float>());
          break;
        case kRealDiv:
          apply(std::divides<float>());
          break;
        case kAdd:
          apply(std::plus<float>());
          break;
        case kSub:
          apply(std::minus<float>());
          break;
        case kReplaceNan:
          apply([](float x, float y) { return x != x ? y : x; });
          break;
        case kKeepIf:
        case kReplaceIf:
          replace(scores, operand, position, row, step == kReplaceIf);
          break;
        // A later step may have broadcast a single key.
        case kSoftmax:
          softmax_(scores, scores, keys_ / softmax_length_, softmax_length_);
          break;
      }
      operand += Attention::operand_count(step);
    }
  }

  void replace(float* scores, const StridedMatrices* operands, const Dims& position,
               std::int64_t row, bool when) const {
    const auto* const conditions = operands[0].at<std::uint8_t>(position, row);
    const bool varies = operands[0].col_stride() != 0;
    const auto* const others = operands[1].at<float>(position, row);
    if (varies) {
      change_row(scores, keys_, others, operands[1].col_stride() != 0,
                 [=](float x, float other, std::int64_t key) {
                   return (conditions[key] != 0) == when ? other : x;
                 });
    } else if ((*conditions != 0) == when) {
      change_row(scores, keys_, others, operands[1].col_stride() != 0,
                 [](float /*x*/, float other, std::int64_t /*key*/) { return other; });
    }
  }

  const Attention& attention_;
  const RowSoftmax<float>& softmax_;
  KernelContext& context_;
  Shape result_;  // before it is transposed
  std::int64_t rows_;
  std::int64_t depth_;
  std::int64_t keys_;
  std::int64_t width_;
  std::int64_t softmax_length_ = 0;
  std::vector<StridedMatrices> inputs_;
  float* out_ = nullptr;
  Dims out_strides_;
};

}  // namespace

void add_attention_kernel(Device& device) {
  device.add("_Attention", [](const KernelSetup& setup) -> Kernel {
    return [attention = Attention(setup.node), softmax = RowSoftmax<float>(),
            flushes = flushes_subnormals(setup.node)](KernelContext& context) {
      AttentionRun(attention, softmax, context).run(flushes);
    };
  });
}

}  // namespace headrace::cpu
