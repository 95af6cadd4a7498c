#include <headrace/builder.h>
#include <headrace/ops.h>

#include "ops/cpu/elementwise/loops.h"
#include "ops/elementwise/elementwise.h"
#include "workbench/generated.h"
#include "workbench/seeded_inputs.h"

namespace headrace::workbench {
namespace {

class RandomGraph {
 public:
  RandomGraph(Module& module, unsigned seed) : builder_(module), engine_(seed) {
    lane::for_each_elementwise_op(
        [&](const ElementwiseOp& op, auto... /*formulas*/) { elementwise_.emplace_back(op.name); });
    const DType dtype = pick({DType::kFloat32, DType::kFloat32, DType::kFloat32, DType::kFloat64,
                              DType::kInt32, DType::kFloat16});
    values_ = {builder_.placeholder("x", dtype, {kUnknownDim, kSide}),
               builder_.placeholder("y", dtype, {kSide, kSide})};
  }

  /// May throw, or add nothing, where the choices do not fit together.
  void grow() {
    const Expr x = recent();
    const auto ints = [&](const std::vector<int>& list) {
      return builder_.constant(Tensor::of(list));
    };
    switch (engine_() % 16) {
      case 0:
        return add(pick({"Sum", "Mean", "Max", "Min"}), {x, ints({pick({0, -1})})},
                   {{"keep_dims", pick({true, false})}});
      case 1:
        return add("MatMul", {x, operand(x, {kSide, kSide})},
                   {{"transpose_b", pick({true, false})}});
      case 2:
        return pick({true, false}) ? add("Transpose", {x, ints({1, 0})})
                                   : add("Reshape", {x, ints({-1, kSide})});
      case 3:
        return add(
            "Cast", {x},
            {{"DstT", pick({DType::kFloat32, DType::kFloat32, DType::kInt32, DType::kFloat16})}});
      case 4:
        return pick({true, false}) ? add("Identity", {x})
                                   : add("BiasAdd", {x, constant(x.dtype(), {kSide})});
      case 5:
        return add_elementwise(x.node().op, x);  // an op on itself, as in Neg(Neg(x))
      case 6:
      case 7:
      case 8:
      case 9:
      case 10:
      case 11:
        return add_elementwise(pick({"AddV2", "Sub", "Mul", "RealDiv", "Neg", "Square", "Relu"}),
                               x);
      default:
        return add_elementwise(elementwise_[engine_() % elementwise_.size()], x);
    }
  }

 private:
  static constexpr int kSide = 4;

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[engine_() % choices.size()];
  }

  Expr recent() {
    return values_[values_.size() - 1 -
                   engine_() % std::min<std::size_t>(values_.size(), pick({1, 4, 99}))];
  }

  Expr constant(DType dtype, const Shape& shape) {
    if (pick({true, false, false}))
      return builder_.constant(seeded_tensor(dtype, shape, Values::kOrdinary, engine_));
    const std::vector<double> values(shape.num_elements(),
                                     pick({0.0, 0.0, -0.0, 1.0, 1.0, -1.0, 2.0, 0.5, 3.0, 41.0}));
    return builder_.constant(cast(Tensor::of(shape, values), dtype));
  }

  /// An earlier value of the same dtype, or a constant.
  Expr operand(const Expr& like, const Shape& shape) {
    const Expr other = recent();
    if (other.dtype() == like.dtype() && pick({true, false})) return other;
    const Expr fixed = constant(like.dtype(), shape);
    const bool is_computed = like.dtype() != DType::kBool && pick({true, false, false, false});
    return is_computed ? fixed * constant(like.dtype(), {}) : fixed;
  }

  void add_elementwise(const std::string& op, const Expr& x) {
    if (cpu::find_loop(op, x.dtype()).rule != IntegerRule::kAny) {
      return add(op, {x, builder_.constant(cast(Tensor::scalar(pick({1, 2, 3})), x.dtype()))});
    }
    const std::size_t arity = op_registry().find(op).inputs.size();
    std::vector<Expr> inputs = {x};
    if (arity > 1)
      inputs.insert(inputs.begin() + pick({0, 1, 1}),
                    operand(x, pick({Shape(), Shape(), Shape{kSide}})));
    if (arity > 2 && op != "SelectV2") return add(op, {inputs[0], inputs[1], operand(x, {})});
    if (arity > 2 && x.dtype() == DType::kBool) return;  // bools have no order to select by
    if (arity > 2) inputs.insert(inputs.begin(), inputs[0] < inputs[1]);
    add(op, inputs);
  }

  void add(const std::string& op, const std::vector<Expr>& inputs, const Attrs& attrs = {}) {
    if (inputs[0].dtype() == DType::kBool && (op_registry().find(op).traits & kElementwise) == 0)
      return;
    // An open batch would meet a fixed size in some runs and not in others.
    const auto is_batched = [](const Expr& x) { return !x.shape().is_fully_known(); };
    const auto has_rows = [&](const Expr& x) {
      return !is_batched(x) && x.shape().rank() > 1 && x.shape()[0] > 1;
    };
    if (op != "MatMul" && std::ranges::any_of(inputs, is_batched) &&
        std::ranges::any_of(inputs, has_rows))
      return;
    if ((op == "Transpose" || op == "MatMul") && is_batched(inputs[op == "MatMul" ? 1 : 0])) return;
    for (int copies = pick({1, 1, 1, 1, 1, 2}); copies > 0; --copies) {
      const Expr added = builder_.op(op, inputs, attrs);
      if (!is_batched(added) || added.shape().rank() == 2) values_.push_back(added);
    }
  }

  Builder builder_;
  std::mt19937 engine_;
  std::vector<std::string> elementwise_;
  std::vector<Expr> values_;
};

}  // namespace

Module random_module(unsigned seed) {
  constexpr int kAttempts = 30;
  Module module(op_registry());
  RandomGraph graph(module, seed);
  for (int i = 0; i < kAttempts; ++i) succeeds([&] { graph.grow(); });
  return module;
}

}  // namespace headrace::workbench
