#include "ops/fusion/fused_schedule.h"

#include <algorithm>
#include <bit>
#include <map>
#include <ranges>

#include <fmt/ranges.h>

#include "core/fail.h"
#include "ops/shapes/array_shapes.h"

namespace headrace {
namespace {

class Scheduling {
  using Kind = FusedProgram::Kind;
  using Instruction = FusedProgram::Instruction;

 public:
  Scheduling(const FusedProgram& program, std::span<const Shape> inputs,
             FusedSchedule::Target target)
      : code_(program.instructions),
        has_cheap_nests_(target.has_cheap_nests),
        size_(static_cast<int>(code_.size())),
        is_by_rows_(size_),
        is_stored_(size_),
        round_(size_) {
    schedule.constants.resize(size_);
    for (int value = 0; value < size_; ++value) schedule.views.push_back(view_of(value, inputs));
    if (!try_rows(target.longest_row)) std::fill(is_by_rows_.begin(), is_by_rows_.end(), false);
    number_rounds();
    for (const int output : program.outputs) is_stored_[output] = true;
    choose_what_is_stored();
    make_nests();
  }

  FusedSchedule schedule;

 private:
  const Shape& shape(int value) const { return schedule.views[value].shape; }
  bool is_reduce(int value) const { return code_[value].kind == Kind::kReduce; }
  std::uint64_t reduced_axes(const Instruction& instruction) const {
    return axis_mask(instruction.axes, shape(instruction.operands[0]).rank());
  }
  std::int64_t reduced_count(const Instruction& instruction) const {
    return reduced_shape(shape(instruction.operands[0]), ~reduced_axes(instruction), false)
        .num_elements();
  }

  View view_of(int value, std::span<const Shape> inputs) {
    const Instruction& instruction = code_[value];
    Tensor& constant = schedule.constants[value] = instruction.constant;
    if (instruction.kind == Kind::kCount)
      constant = cast(Tensor::scalar(reduced_count(instruction)), instruction.dtype);
    if (constant.has_value()) return View::whole(constant.shape());

    std::vector<Shape> shapes;
    shapes.reserve(instruction.operands.size());
    for (const int operand : instruction.operands) shapes.push_back(shape(operand));
    if (instruction.kind == Kind::kInput) shapes.push_back(inputs[value]);
    Shape broadcast;
    if (!instruction.shape_rule) {
      for (const Shape& operand : shapes) broadcast = broadcast_shape(broadcast, operand);
    }
    View view = instruction.shape_rule ? instruction.shape_rule(shapes) : View::whole(broadcast);
    if (view.shape.num_elements() == 0 || std::ranges::count(shapes, 0, &Shape::num_elements) > 0) {
      reject("a value is empty");
    }
    // No tensor is larger, and counts of bytes must not overflow.
    constexpr std::int64_t kMostElements = std::int64_t{1} << 48;
    if (view.shape.num_elements() > kMostElements) reject("a value is too large");
    return view;
  }

  /// Marks the values that are computed a few rows at a time. Fails if one needs another row.
  bool try_rows(std::int64_t longest_row) {
    const auto first = std::ranges::find(code_, Kind::kReduce, &Instruction::kind);
    if (first == code_.end()) return false;
    const Shape& domain = shape(first->operands[0]);
    const std::uint64_t axes = reduced_axes(*first);
    const std::int64_t length = reduced_count(*first);
    if (length < 2 || length > longest_row ||
        std::countr_zero(axes) + std::popcount(axes) != domain.rank()) {
      return false;
    }
    const Shape one_per_row = reduced_shape(domain, axes, true);
    for (int value = 0; value < size_; ++value) {
      const Instruction& instruction = code_[value];
      if (!instruction.is_computed()) continue;
      if (is_reduce(value) &&
          (shape(instruction.operands[0]) != domain || reduced_axes(instruction) != axes)) {
        return false;
      }
      is_by_rows_[value] = is_reduce(value) || shape(value) == domain;
      for (const int operand : instruction.operands) {
        if (!is_by_rows_[operand] || is_reduce(value)) continue;
        is_by_rows_[value] = true;
        if (shape(operand) != shape(value) &&
            (shape(operand) != one_per_row || shape(value) != domain))
          return false;
      }
    }
    schedule.rows = one_per_row.num_elements();
    schedule.row_length = length;
    return true;
  }

  /// Reductions run as early as they can, each starting a round; other values as late as they can.
  void number_rounds() {
    for (int value = 0; value < size_; ++value) {
      for (const int operand : code_[value].operands) {
        if (code_[value].is_computed())
          round_[value] = std::max(round_[value], round_[operand] + int{is_reduce(value)});
      }
    }
    std::vector<int> needed_in(size_, size_);
    for (int value = size_ - 1; value >= 0; --value) {
      if (!code_[value].is_computed()) continue;
      if (!is_reduce(value) && needed_in[value] < size_) round_[value] = needed_in[value];
      for (const int operand : code_[value].operands) {
        needed_in[operand] = std::min(needed_in[operand], round_[value] - int{is_reduce(value)});
      }
    }
  }

  void choose_what_is_stored() {
    // Computing a broadcast value again costs more than keeping it, unless it is nearly as large.
    constexpr std::int64_t kSmall = 4096;
    constexpr std::int64_t kMuchSmaller = 8;
    // Values that take less than this for each element are sooner computed again than stored.
    constexpr double kCheapNs = 0.4;
    std::vector<double> ns(size_);
    for (int value = 0; value < size_; ++value) {
      if (!code_[value].is_computed() || is_reduce(value)) is_stored_[value] = true;
      if (!code_[value].is_computed()) continue;
      const ElementwiseOp* op = find_elementwise_op(code_[value].op);
      ns[value] = op ? op->ns_per_float : ElementwiseOp().ns_per_float;
      for (const int operand : code_[value].operands) {
        const bool is_broadcast = !is_reduce(value) && shape(operand) != shape(value);
        const bool is_small = shape(operand).num_elements() <=
                              std::max(kSmall, shape(value).num_elements() / kMuchSmaller);
        const bool is_handed_on =
            is_by_rows_[operand] && (is_broadcast || round_[operand] != round_[value]);
        const bool is_costly = ns[operand] > kCheapNs;
        const bool is_worth_keeping = shape(operand).num_elements() == schedule.rows ||
                                      (has_cheap_nests_ && (is_reduce(value) || is_costly));
        if ((is_handed_on && is_worth_keeping) ||
            (is_broadcast && is_small && (has_cheap_nests_ || is_costly)))
          is_stored_[operand] = true;
        if (!is_stored_[operand]) ns[value] += ns[operand];
      }
    }
  }

  /// The loop that computes `results` from what is in memory.
  void make_body(FusedSchedule::Nest& nest, const std::vector<int>& results) const {
    std::vector<bool> is_inside(size_);
    std::vector<bool> is_needed(size_);
    for (const int result : results) is_inside[result] = true;
    for (const int value : nest.reads_ahead) is_needed[value] = true;
    for (int value = size_ - 1; value >= 0; --value) {
      if (is_needed[value] && !is_stored_[value]) is_inside[value] = true;
      if (!is_inside[value]) continue;
      for (const int operand : code_[value].operands) is_needed[operand] = true;
    }
    LoopBody& body = nest.body;
    std::vector<int> step_of(size_);
    for (const bool inside : {false, true}) {
      for (int value = 0; value < size_; ++value) {
        if (is_inside[value] != inside || (!inside && !is_needed[value])) continue;
        step_of[value] = static_cast<int>(body.steps.size());
        const Instruction& instruction = code_[value];
        LoopBody::Step& step = body.steps.emplace_back(LoopBody::Step{instruction.dtype});
        if (!inside) {
          nest.reads.push_back(value);
          continue;
        }
        step = {instruction.dtype, instruction.operands, instruction.op, instruction.rule};
        for (int& operand : step.operands) operand = step_of[operand];
      }
    }
    body.operand_count = static_cast<int>(nest.reads.size());
    for (const int result : results) body.results.push_back(step_of[result]);
    nest.writes = results;
  }

  /// The inputs of this shape that the nests so far go through row by row.
  std::vector<int> inputs_read_by_rows(const Shape& domain) const {
    std::vector<int> inputs;
    for (const FusedSchedule::Nest& nest : schedule.nests) {
      for (const int value : nest.reduction < 0 ? nest.reads : code_[nest.reduction].operands) {
        if (nest.is_by_rows && code_[value].kind == Kind::kInput && shape(value) == domain)
          inputs.push_back(value);
      }
    }
    return inputs;
  }

  void make_nests() {
    // Broadcasting only adds elements or axes, so this order has each value before its uses.
    using Place = std::tuple<bool, int, int, std::int64_t, int, std::vector<std::int64_t>>;
    std::map<Place, std::vector<int>> groups;
    for (int value = 0; value < size_; ++value) {
      if (!code_[value].is_computed() || !is_stored_[value]) continue;
      const Shape& dims = shape(value);
      groups[{is_by_rows_[value],
              round_[value],
              is_reduce(value) ? value : size_,
              dims.num_elements(),
              dims.rank(),
              {dims.begin(), dims.end()}}]
          .push_back(value);
    }
    for (const auto& [place, values] : groups) {
      FusedSchedule::Nest& nest = schedule.nests.emplace_back();
      nest.is_by_rows = is_by_rows_[values[0]];
      nest.reduction = is_reduce(values[0]) ? values[0] : -1;
      const std::vector<int>& results = nest.reduction < 0 ? values : code_[values[0]].operands;
      nest.shape = shape(results[0]);
      if (has_cheap_nests_ && nest.is_by_rows && nest.reduction < 0 &&
          schedule.nests.size() == groups.size())
        nest.reads_ahead = inputs_read_by_rows(nest.shape);
      if (nest.reduction < 0 || !is_stored_[results[0]]) make_body(nest, results);
    }
  }

  const std::vector<Instruction>& code_;
  bool has_cheap_nests_;
  int size_;
  std::vector<bool> is_by_rows_;  // these three are by value
  std::vector<bool> is_stored_;
  std::vector<int> round_;
};

}  // namespace

std::string LoopBody::key() const {
  std::string text = fmt::format("{}", fmt::join(results, ","));
  for (const Step& step : steps) {
    fmt::format_to(std::back_inserter(text), ";{} {} {} {}", static_cast<int>(step.dtype), step.op,
                   static_cast<int>(step.rule), fmt::join(step.operands, ","));
  }
  return text;
}

std::optional<FusedSchedule> FusedSchedule::make(const FusedProgram& program,
                                                 std::span<const Shape> inputs, Target target) {
  std::optional<FusedSchedule> schedule;
  succeeds([&] { schedule = std::move(Scheduling(program, inputs, target).schedule); });
  return schedule;
}

}  // namespace headrace
