#include "ops/fusion/fused_program.h"

#include <algorithm>

#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/fusion/fused_op.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/nn_shapes.h"

namespace headrace {
namespace {

using Kind = FusedProgram::Kind;
using Instruction = FusedProgram::Instruction;
using Shapes = FusedProgram::Shapes;
using ShapeRule = std::function<View(Shapes)>;

View same_shapes(Shapes shapes) { return View::whole(shapes[0].merged_with(shapes[1])); }

/// Select's other form, in which a vector picks whole rows, is left to its own kernel.
View selected_shape(Shapes shapes) {
  if (!shapes[0].is_scalar()) same_shapes(shapes);
  return same_shapes(shapes.subspan(1));
}

View biased_last_axis(Shapes shapes) {
  return View::whole(biased_shape(shapes[0], shapes[1], false));
}

/// The bias, shaped to broadcast along axis 1 of the value.
View bias_of_first_axis(Shapes shapes) {
  Shape shape(Dims::filled(biased_shape(shapes[1], shapes[0], true).rank() - 1, 1));
  shape[0] = shapes[0][0];
  return View::whole(shape);
}

View repeated_scalar(Shapes shapes) { return {shapes[1], Dims::filled(shapes[1].rank(), 0)}; }

ShapeRule product_shape(const Node& node) {
  if (is_batch_matmul(node)) {
    return [op = BatchMatMul(node)](Shapes shapes) {
      return View::whole(op.output_shape(shapes[0], shapes[1]));
    };
  }
  if (is_convolution(node)) {
    return [window = Window(node)](Shapes shapes) {
      return View::whole(window.convolve(shapes[0], shapes[1]).output_shape(false));
    };
  }
  return [a = node.attr<bool>("transpose_a"), b = node.attr<bool>("transpose_b")](Shapes shapes) {
    return View::whole(matmul_shape(shapes[0], a, shapes[1], b));
  };
}

class Lowering final : IndexingSteps {
 public:
  Lowering(const Graph& body, bool takes_indexing)
      : values_(body.id_limit()), takes_indexing_(takes_indexing) {
    for (const Node* argument : body.arguments()) {
      const Type& type = argument->outputs[0];
      const auto as_declared = [declared = type.shape](Shapes given) {
        return View::whole(declared.merged_with(given[0]));
      };
      values_[argument->id] = {add({Kind::kInput, type.dtype, {}, as_declared})};
    }
    for (const Node* node : body.nodes()) {
      // Only a value that is used gets computed, so a node that is merely waited for would be lost.
      if (!body.control_inputs(*node).empty()) reject("a node has control inputs");
      if (node->op == "_Arg" || node->op == "_Retval") continue;
      // Nests are planned from what each value's uses need.
      if (body.use_count(*node) == 0 && node->op != "Const") reject("a node has no use");
      values_[node->id] = lower(*node);
    }
    for (const Node* result : body.results()) {
      const int value = operand(*result, 0);
      const bool is_own =
          at(value).is_computed() && std::ranges::count(program.outputs, value) == 0;
      program.outputs.push_back(is_own ? value : copied(value));
    }
    if (may_skip_work_ && program.may_fail()) reject("an error might be missed");
  }

  FusedProgram program;

 private:
  const Instruction& at(int value) const { return program.instructions[value]; }

  int add(Instruction instruction) {
    if (!contains(kPlainTypes, instruction.dtype)) reject("a value is not a number");
    program.instructions.push_back(std::move(instruction));
    return static_cast<int>(program.instructions.size()) - 1;
  }

  int operand(const Node& node, int input) const {
    return values_[node.inputs[input].node->id].at(node.inputs[input].port);
  }

  int stored_operand(const Node& node, int input) const override {
    const int value = operand(node, input);
    if (at(value).kind > Kind::kConstant) reject("an input of the region is needed");
    return value;
  }

  int constant(const Tensor& value) override {
    return add({.kind = Kind::kConstant, .dtype = value.dtype(), .constant = value});
  }

  int copied(int value) { return add({Kind::kCast, at(value).dtype, {value}}); }

  int converted(int value, DType dtype) override {
    const DType from = at(value).dtype;
    if (from == dtype) return value;
    if (at(value).kind == Kind::kConstant) return constant(cast(at(value).constant, dtype));
    if ((is_half(from) || is_half(dtype)) && from != DType::kFloat32 && dtype != DType::kFloat32) {
      value = converted(value, DType::kFloat32);
    }
    return add({Kind::kCast, dtype, {value}});
  }

  int apply(std::string op, DType dtype, std::vector<int> operands, ShapeRule shape_rule = {}) {
    for (int& value : operands) value = converted(value, widened(at(value).dtype));
    IntegerRule rule = find_elementwise_op(op)->rule;
    const Instruction& last = at(operands.back());
    if (!contains(kInts, last.dtype) ||
        (last.kind == Kind::kConstant && succeeds([&] { check_operand(rule, last.constant); }))) {
      rule = IntegerRule::kAny;
    }
    return converted(add({Kind::kOp, widened(dtype), std::move(operands), std::move(shape_rule),
                          std::move(op), rule}),
                     dtype);
  }

  int compute(const char* op, int a, int b) override { return apply(op, at(a).dtype, {a, b}); }

  int read(DType dtype, std::vector<int> operands, IndexRule rule, const Node* checker) override {
    return add({.kind = Kind::kIndexed,
                .dtype = dtype,
                .operands = std::move(operands),
                .shape_rule = [rule](Shapes shapes) { return View::whole(rule(shapes).shape); },
                .index_rule = rule,
                .checker = checker ? checker->describe() : ""});
  }

  int reduce(Reduction reduction, int value, const Dims& axes, bool keep_dims) {
    if (at(value).kind == Kind::kView || at(value).kind == Kind::kIndexed) value = copied(value);
    const auto shape_rule = [axes, keep_dims](Shapes shapes) {
      return View::whole(reduced_shape(shapes[0], axis_mask(axes, shapes[0].rank()), keep_dims));
    };
    return add({.kind = Kind::kReduce,
                .dtype = at(value).dtype,
                .operands = {value},
                .shape_rule = shape_rule,
                .reduction = reduction,
                .axes = axes});
  }

  int lower_elementwise(const Node& node) {
    const DType dtype = node.outputs[0].dtype;
    std::vector<int> in(node.inputs.size());
    for (int i = 0; i < std::ssize(in); ++i) in[i] = operand(node, i);
    if (node.op == "Cast") return converted(in[0], dtype);
    if (node.has(kReadsOnlyShape)) {
      may_skip_work_ = true;
      const int value = constant(cast(Tensor::scalar(int{node.op == "OnesLike"}), dtype));
      return add({Kind::kView, dtype, {value, in[0]}, repeated_scalar});
    }
    if (node.op == "Select") return apply("SelectV2", dtype, in, selected_shape);
    if (node.op == "AddN") {
      for (const int term : std::span(in).subspan(1))
        in[0] = apply("AddV2", dtype, {in[0], term}, same_shapes);
      return in[0];
    }
    if (node.op == "BiasAdd") {
      if (!is_channels_first(node)) return apply("AddV2", dtype, in, biased_last_axis);
      in[1] = add({Kind::kView, dtype, {stored_operand(node, 1), in[0]}, bias_of_first_axis});
      return apply("AddV2", dtype, in);
    }
    if (const Tensor parameter = parameter_operand(node); parameter.has_value())
      in.push_back(constant(parameter));
    return apply(node.op, dtype, in);
  }

  int lower_softmax(int logits) {
    const DType dtype = at(logits).dtype;
    const int shifted = apply("Sub", dtype, {logits, reduce(Reduction::kMax, logits, {-1}, true)});
    const int powers = apply("Exp", dtype, {shifted});
    const int scale = apply("Reciprocal", dtype, {reduce(Reduction::kSum, powers, {-1}, true)});
    return apply("Mul", dtype, {powers, scale});
  }

  int lower_reduction(const Node& node) {
    const DType dtype = node.outputs[0].dtype;
    const DType wide = widened(node.op == "Mean" ? dtype_summed_by_mean(dtype) : dtype);
    const int input = converted(operand(node, 0), wide);
    const std::optional<Reduction> reduction = reduction_of(node.op);
    if (!reduction) return converted(lower_softmax(input), dtype);
    const Dims axes = to_dims(*node.inputs[1].constant());
    const int result = reduce(*reduction, input, axes, node.attr<bool>("keep_dims"));
    if (node.op != "Mean") return converted(result, dtype);
    const int count = add({.kind = Kind::kCount, .dtype = wide, .operands = {input}, .axes = axes});
    return converted(add({Kind::kOp, wide, {result, count}, {}, "Div"}), dtype);
  }

  std::vector<int> lower_slices(const Node& node) {
    std::vector<int> parts(node.outputs.size());
    for (int port = 0; port < std::ssize(parts); ++port) {
      const auto rule = [slicer = Slicer(node),
                         indices = constant_indices(node).value_or(std::vector<Dims>()),
                         port](Shapes shapes) { return slicer.view(shapes[0], indices, port); };
      parts[port] = add({Kind::kView,
                         node.outputs[port].dtype,
                         {stored_operand(node, Slicer::data_input(node))},
                         rule});
    }
    return parts;
  }

  std::vector<int> lower_indexing(const Node& node, const IndexingOp& op) {
    std::vector<int> results(node.outputs.size());
    for (int port = 0; port < std::ssize(results); ++port)
      results[port] = op.formula(node, port, *this);
    return results;
  }

  std::vector<int> lower(const Node& node) {
    if (node.op == "Const") return {constant(node.attr<Tensor>("value"))};
    if (node.def->composite) reject("a composite is fused as its formula");
    if (const IndexingOp* op = takes_indexing_ ? find_indexing_op(node.op) : nullptr)
      return lower_indexing(node, *op);
    const FusionRole role = fusability(node).role;
    if (role == FusionRole::kElementwise) return {lower_elementwise(node)};
    if (role == FusionRole::kReduction) return {lower_reduction(node)};
    if (role == FusionRole::kSlice) return lower_slices(node);
    if (role != FusionRole::kProduct || program.product) reject("a node cannot be fused");
    program.product = &node;
    return {add({Kind::kProduct,
                 node.outputs[0].dtype,
                 {stored_operand(node, 0), stored_operand(node, 1)},
                 product_shape(node)})};
  }

  std::vector<std::vector<int>> values_;  // by node id and port
  bool takes_indexing_;
  bool may_skip_work_ = false;  // a value may be needed only for its shape
};

}  // namespace

std::optional<FusedProgram> FusedProgram::lower(const Graph& body, bool takes_indexing) {
  std::optional<FusedProgram> program;
  succeeds([&] { program = Lowering(body, takes_indexing).program; });
  if (program && program->product && program->has(Kind::kReduce)) return std::nullopt;
  return program;
}

bool FusedProgram::has(Kind kind) const {
  return std::ranges::count(instructions, kind, &Instruction::kind) > 0;
}

bool FusedProgram::may_fail() const {
  return checks_indices() || std::ranges::any_of(instructions, [](const Instruction& instruction) {
           return instruction.rule != IntegerRule::kAny;
         });
}

bool FusedProgram::checks_indices() const {
  return std::ranges::any_of(
      instructions, [](const Instruction& instruction) { return !instruction.checker.empty(); });
}

}  // namespace headrace
