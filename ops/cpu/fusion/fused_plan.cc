#include "ops/cpu/fusion/fused_plan.h"

#include <algorithm>

#include "core/block_pool.h"
#include "core/elements.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/base/streamed_output.h"
#include "ops/shapes/array_shapes.h"

namespace headrace::cpu {
namespace {

using Kind = FusedProgram::Kind;
using Addresses = SmallScratch<std::byte*, 128>;

// A block of rows has about this many elements: enough to pay for going through the nests, and
// few enough for a core's own caches.
constexpr std::int64_t kBlockElements = 8192;

std::byte* address_of(const Tensor& tensor) {
  return static_cast<std::byte*>(const_cast<void*>(tensor.data()));
}

}  // namespace

class FusedPlan::Run {
 public:
  Run(const FusedPlan& plan, KernelContext& context)
      : plan_(plan),
        code_(plan.program_.instructions),
        schedule_(plan.schedule_),
        context_(context),
        values_(code_.size()),
        memory_(plan.whole_bytes_) {
    std::byte** const at = values_.data();
    for (int value = 0; value < std::ssize(code_); ++value) {
      const Kind kind = code_[value].kind;
      at[value] = kind == Kind::kInput ? address_of(context.input(value))
                                       : address_of(schedule_.constants[value]);
      if (kind == Kind::kView)
        at[value] =
            at[code_[value].operands[0]] + schedule_.views[value].offset * element_size(value);
    }
    for (const auto& [value, offset] : plan.whole_) at[value] = memory_.data() + offset;
    for (int port = 0; const int value : plan.program_.outputs) {
      const DType dtype = code_[value].dtype;
      at[value] = static_cast<std::byte*>(
          plan.may_overwrite_input_
              ? context.allocate_output_in_place(port, dtype, shape(value))
              : context.allocate_output(port, dtype, shape(value)).mutable_data());
      is_in_place_ =
          plan.may_overwrite_input_ && std::count(at, at + context.input_count(), at[value]) > 0;
      ++port;
    }
    if (plan.epilogue_) at[plan.product_value_] = at[plan.epilogue_->of->writes.back()];
  }

  bool run() {
    if (plan_.product_value_ >= 0 && !plan_.epilogue_) multiply({});
    const std::span nests(plan_.nests_);
    for (const Nest& nest : nests.first(plan_.first_by_rows_)) {
      if (&nest == plan_.epilogue_ && plan_.finish_) {
        const auto [bias, addend, rectifier] = plan_.finish_.value();
        const auto at = [&](int value) { return value < 0 ? nullptr : values_.data()[value]; };
        multiply({{at(bias), at(addend), rectifier}});
        continue;
      }
      if (nest.loop) nest.loop->expect(kBlockElements);
      if (nest.reducer) {
        reduce_whole(nest);
      } else if (&nest == plan_.epilogue_) {
        const auto apply = [&](const OutputTile& tile) {
          if (!nest.loop->run_in_place(values_.data(), tile)) has_failed_ = true;
        };
        multiply({{}, apply, nest.loop->ns_per_element()});
      } else {
        map_whole(nest);
      }
      if (has_failed_) return false;
    }
    if (plan_.first_by_rows_ < nests.size()) run_by_rows(nests.subspan(plan_.first_by_rows_));
    return !has_failed_;
  }

 private:
  const Shape& shape(int value) const { return schedule_.views[value].shape; }
  std::int64_t element_size(int value) const {
    return static_cast<std::int64_t>(size_of(code_[value].dtype));
  }
  static std::int64_t size(const Shape& shape) { return extent(shape, 0, shape.rank()); }

  void map(const Nest& nest, std::byte* const* values, std::int64_t begin, std::int64_t end,
           bool is_in_place) {
    if (!nest.loop->run(values, begin, end, is_in_place)) has_failed_ = true;
  }

  /// Heavier arithmetic hides ordinary stores, and would have to wait for streamed ones.
  bool suits_streaming(const Nest& nest) const {
    constexpr double kMostNsPerByte = 4 * kNsPerByte;
    const int result = nest.of->writes[0];
    return !is_in_place_ && nest.of->writes.size() == 1 &&
           StreamedOutput::suits(plan_.bytes_of(result)) &&
           nest.loop->ns_per_element() <=
               kMostNsPerByte * static_cast<double>(element_size(result));
  }

  void map_streamed(const Nest& nest) {
    const int result = nest.of->writes[0];
    const std::int64_t grain = nest.loop->grain();
    const std::int64_t tile = ceil_div(StreamedOutput::kUsualTile, grain) * grain;
    const std::int64_t total = size(nest.of->shape);
    const auto map_tiles = [&](std::int64_t begin, std::int64_t end) {
      Addresses values(code_.size());
      std::copy_n(values_.data(), code_.size(), values.data());
      StreamedOutput stream(values.data()[result], element_size(result), tile);
      for (const int value : nest.of->reads) {
        if (code_[value].kind != Kind::kView && size(shape(value)) == total)
          stream.read_ahead(values.data()[value], element_size(value));
      }
      for (std::int64_t first = begin * tile; first < end * tile; first += tile) {
        const std::int64_t count = std::min(tile, total - first);
        values.data()[result] = stream.stand_in(first);
        map(nest, values.data(), first, first + count, false);
        stream.store(first, count);
      }
    };
    context_.parallel_for(ceil_div(total, tile),
                          static_cast<double>(tile) * nest.loop->ns_per_element(), map_tiles);
  }

  void map_whole(const Nest& nest) {
    if (suits_streaming(nest)) return map_streamed(nest);
    const std::int64_t grain = nest.loop->grain();
    const std::int64_t total = size(nest.of->shape);
    context_.parallel_for(
        ceil_div(total, grain), static_cast<double>(grain) * nest.loop->ns_per_element(),
        [&](std::int64_t begin, std::int64_t end) {
          map(nest, values_.data(), begin * grain, std::min(end * grain, total), is_in_place_);
        });
  }

  void multiply(const Epilogue& epilogue) {
    const auto factor = [&](int i) -> const Tensor& {
      const int value = code_[plan_.product_value_].operands[i];
      return code_[value].kind == Kind::kInput ? context_.input(value) : schedule_.constants[value];
    };
    plan_.product_(context_, factor(0), factor(1), values_.data()[plan_.product_value_], epilogue);
  }

  void reduce_whole(const Nest& nest) {
    const FusedProgram::Instruction& reduction = code_[nest.of->reduction];
    const int operand = reduction.operands[0];
    Elements elements{shape(operand), nest.loop ? nullptr : values_.data()[operand]};
    if (nest.loop) {
      elements.ns_each = nest.loop->ns_per_element();
      elements.compute = [&](std::int64_t first, std::int64_t count, void* tile) {
        Addresses values(code_.size());
        std::copy_n(values_.data(), code_.size(), values.data());
        values.data()[operand] = static_cast<std::byte*>(tile) - first * element_size(operand);
        map(nest, values.data(), first, first + count, false);
      };
    }
    const Tensor result =
        reduce(context_, *nest.reducer, elements, axis_mask(reduction.axes, shape(operand).rank()));
    std::copy_n(address_of(result), result.byte_size(), values_.data()[nest.of->reduction]);
  }

  void run_by_rows(std::span<const Nest> nests) {
    const std::int64_t length = schedule_.row_length;
    double ns_per_row = 0;
    for (const Nest& nest : nests) {
      const std::int64_t per_row = size(nest.of->shape) == schedule_.rows ? 1 : length;
      if (nest.loop) nest.loop->expect(per_row * plan_.block_rows_);
      ns_per_row +=
          static_cast<double>(per_row) * (nest.loop ? nest.loop->ns_per_element() : 4 * kNsPerByte);
    }
    context_.parallel_for(schedule_.rows, ns_per_row, [&](std::int64_t begin, std::int64_t end) {
      const Scratch<std::byte> memory(plan_.block_bytes_);
      Addresses values(code_.size());
      std::copy_n(values_.data(), code_.size(), values.data());
      for (std::int64_t row = begin; row < end; row += plan_.block_rows_) {
        // Each is addressed as if it were whole.
        for (const auto& [value, offset] : plan_.by_rows_) {
          const std::int64_t per_row = size(shape(value)) == schedule_.rows ? 1 : length;
          values.data()[value] = memory.data() + offset - row * per_row * element_size(value);
        }
        run_block(nests, values.data(), row, std::min(plan_.block_rows_, end - row));
      }
    });
  }

  void run_block(std::span<const Nest> nests, std::byte* const* values, std::int64_t row,
                 std::int64_t rows) {
    const std::int64_t length = schedule_.row_length;
    for (const Nest& nest : nests) {
      if (!nest.reducer) {
        const std::int64_t per_row = size(nest.of->shape) == schedule_.rows ? 1 : length;
        map(nest, values, row * per_row, (row + rows) * per_row,
            is_in_place_ && &nest == &nests.back());
        continue;
      }
      const int result = nest.of->reduction;
      const std::int64_t bytes = element_size(result);
      reduce_rows(*nest.reducer, values[result] + row * bytes,
                  values[code_[result].operands[0]] + row * length * bytes, rows, length);
    }
  }

  const FusedPlan& plan_;
  const std::vector<FusedProgram::Instruction>& code_;
  const FusedSchedule& schedule_;
  KernelContext& context_;
  Addresses values_;
  SmallScratch<std::byte, 1024> memory_;
  bool is_in_place_ = false;
  std::atomic<bool> has_failed_ = false;
};

FusedPlan::FusedPlan(const FusedProgram& program, FusedSchedule schedule, const Product& product)
    : program_(program), product_(product), schedule_(std::move(schedule)) {
  const auto& code = program.instructions;
  if (schedule_.rows > 0)
    block_rows_ = std::min(schedule_.rows, ceil_div(kBlockElements, schedule_.row_length));
  for (const FusedSchedule::Nest& of : schedule_.nests) {
    Nest& nest = nests_.emplace_back(Nest{&of});
    if (!of.writes.empty()) nest.loop.emplace(schedule_, of, block_rows_);
    if (of.reduction >= 0)
      nest.reducer = make_reducer(code[of.reduction].reduction, code[of.reduction].dtype);
    if (!of.is_by_rows) ++first_by_rows_;
  }
  if (program.has(Kind::kProduct)) {
    product_value_ = static_cast<int>(
        std::ranges::find(code, Kind::kProduct, &FusedProgram::Instruction::kind) - code.begin());
    const auto reads_product = [&](const Nest& nest) {
      return std::ranges::count(nest.of->reads, product_value_) > 0;
    };
    const auto reader = std::ranges::find_if(nests_, reads_product);
    if (std::ranges::count_if(nests_, reads_product) == 1 &&
        reader->of->shape == schedule_.views[product_value_].shape &&
        code[reader->of->writes.back()].dtype == code[product_value_].dtype) {
      epilogue_ = &*reader;
      finish_ = as_finish(*reader->of);
      reader->loop.emplace(schedule_, *reader->of, block_rows_, true);
    }
  }
  // A failed run is repeated unfused, and a view or a product reads other elements than it gives.
  may_overwrite_input_ = program.outputs.size() == 1 && !program.may_fail() &&
                         !program.has(Kind::kView) && product_value_ < 0 &&
                         !nests_.back().reducer && nests_.back().loop->suits_in_place() &&
                         nests_.back().of->writes == program.outputs;
  place_temporaries();
}

std::optional<FusedPlan::FinishValues> FusedPlan::as_finish(const FusedSchedule::Nest& nest) const {
  const LoopBody& body = nest.body;
  const auto end = static_cast<int>(body.steps.size());
  if (body.results != std::vector{end - 1}) return std::nullopt;
  int sum = static_cast<int>(std::ranges::find(nest.reads, product_value_) - nest.reads.begin());
  int next = body.operand_count;
  // Takes the next step if it adds to the sum a value in memory that has these strides.
  const auto take_addition = [&](const Dims& strides) {
    if (next == end || (body.steps[next].op != "AddV2" && body.steps[next].op != "Add")) return -1;
    const std::vector<int>& operands = body.steps[next].operands;
    const int other = operands[operands[0] == sum ? 1 : 0];
    if (std::ranges::count(operands, sum) != 1 || other >= body.operand_count ||
        nest.reads[other] == product_value_) {
      return -1;
    }
    const Dims actual = schedule_.strides_in(nest.shape, nest.reads[other]);
    for (int axis = 0; axis < nest.shape.rank(); ++axis) {
      if (nest.shape[axis] > 1 && actual[axis] != strides[axis]) return -1;
    }
    sum = next++;
    return nest.reads[other];
  };
  Dims along_rows = Dims::filled(nest.shape.rank(), 0);
  along_rows.back() = 1;
  FinishValues finish;
  finish.bias = take_addition(along_rows);
  finish.addend = take_addition(row_major_strides(nest.shape));
  const auto is_bounded_by = [&](const LoopBody::Step& step, std::string_view op, double bound) {
    if (step.op != op || step.operands[1] >= body.operand_count) return false;
    const Tensor& constant = schedule_.constants[nest.reads[step.operands[1]]];
    return constant.size() == 1 && constant.reshaped({}) == cast(Tensor::scalar(bound), step.dtype);
  };
  // Older graphs spell Relu6 with Minimum and Maximum.
  bool has_floor = false;
  bool has_ceiling = false;
  for (; next < end && body.steps[next].operands[0] == sum; sum = next++) {
    const LoopBody::Step& step = body.steps[next];
    const bool floors =
        step.op == "Relu" || step.op == "Relu6" || is_bounded_by(step, "Maximum", 0);
    const bool caps = step.op == "Relu6" || is_bounded_by(step, "Minimum", 6);
    if (!floors && !caps) return std::nullopt;
    has_floor |= floors;
    has_ceiling |= caps;
  }
  if (has_ceiling && !has_floor) return std::nullopt;
  if (has_floor) finish.rectifier = has_ceiling ? Rectifier::kRelu6 : Rectifier::kRelu;
  return sum == end - 1 ? std::optional(finish) : std::nullopt;
}

std::int64_t FusedPlan::bytes_of(int value) const {
  return schedule_.views[value].shape.num_elements() *
         static_cast<std::int64_t>(size_of(program_.instructions[value].dtype));
}

void FusedPlan::place_temporaries() {
  constexpr auto kAlignment = static_cast<std::int64_t>(kBlockAlignment);

  const auto place = [&](int value, bool is_by_rows) {
    if (std::ranges::count(program_.outputs, value) > 0) return;
    std::int64_t& used = is_by_rows ? block_bytes_ : whole_bytes_;
    (is_by_rows ? by_rows_ : whole_).push_back({value, used});
    const std::int64_t bytes =
        is_by_rows ? bytes_of(value) / schedule_.rows * block_rows_ : bytes_of(value);
    used += ceil_div(bytes, kAlignment) * kAlignment;
  };
  if (product_value_ >= 0 && !epilogue_) place(product_value_, false);
  for (const FusedSchedule::Nest& nest : schedule_.nests) {
    for (const int value : nest.reduction < 0 ? nest.writes : std::vector{nest.reduction})
      place(value, nest.is_by_rows);
  }
}

bool FusedPlan::run(KernelContext& context) const { return Run(*this, context).run(); }

}  // namespace headrace::cpu
