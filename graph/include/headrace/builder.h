#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include <headrace/graph.h>

namespace headrace {

class Builder;

/// A value under construction, with operators: `(x * 2 + y).named("z")`.
class Expr {
 public:
  Expr(Builder& builder, Value value) : builder_(&builder), value_(value) {}

  Builder& builder() const { return *builder_; }
  const Node& node() const { return *value_.node; }
  Value value() const { return value_; }
  DType dtype() const { return value_.dtype(); }
  const Shape& shape() const { return value_.shape(); }
  /// What to feed or fetch this value by.
  std::string name() const { return value_.name(); }

  /// Another output of the same node.
  Expr operator[](int port) const { return {*builder_, node().output(port)}; }
  /// Renames the node. Throws if the name is taken.
  Expr named(std::string name) const;

 private:
  Builder* builder_;
  Value value_;
};

/// Adds nodes to a module's main graph. The module and the Builder must outlive its Exprs.
class Builder {
 public:
  using Body = std::function<std::vector<Expr>(Builder&, const std::vector<Expr>& arguments)>;

  explicit Builder(Module& module) : module_(module), graph_(module.graph) {}
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  const Module& module() const { return module_; }
  const Graph& graph() const { return graph_; }

  Expr placeholder(std::string name, DType dtype, const Shape& shape = Shape::unknown());
  Expr constant(const Tensor& value);
  template <Element T>
  Expr constant(T value) {
    return constant(Tensor::scalar(std::move(value)));
  }

  /// Adds any op, to run after the nodes of `after`. For an op without outputs, the result serves
  /// only to name its node.
  Expr op(std::string op, const std::vector<Expr>& inputs = {}, Attrs attrs = {},
          const std::vector<Expr>& after = {});

  /// A function of the module. `captures` holds the values of this Builder that the body used;
  /// they follow the declared parameters.
  struct Closure {
    FunctionRef function;
    std::vector<Expr> captures;
    std::vector<Type> results;
  };
  Closure function(std::string_view name, const std::vector<Type>& parameters, const Body& body);

  /// The innermost of two Builders, which can use the values of both.
  static Builder& inner(Builder& a, Builder& b) { return a.depth_ >= b.depth_ ? a : b; }

 private:
  friend class Expr;
  Builder(Builder& outer, Graph& body)
      : module_(outer.module_), graph_(body), outer_(&outer), depth_(outer.depth_ + 1) {}
  Expr add_argument(const Type& type);
  Value local(const Expr& expr);

  Module& module_;
  Graph& graph_;
  Builder* outer_ = nullptr;
  int depth_ = 0;
  std::vector<Expr> arguments_;
  std::vector<Expr> captures_;  // of `outer_`, one for each of the last arguments
  std::map<std::pair<const Node*, int>, Value> argument_of_capture_;
};

/// An operand of an operator: an Expr, or a number that takes the other operand's dtype.
class Operand {
 public:
  Operand(Expr expr) : operand_(expr) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  Operand(T number) : operand_(Tensor::scalar(number)) {}

  /// Throws if a number does not fit the dtype.
  friend Expr binary_op(std::string op, const Operand& a, const Operand& b);

 private:
  std::variant<Expr, Tensor> operand_;
};
Expr binary_op(std::string op, const Operand& a, const Operand& b);

/// Keeps the operators below away from everything but Exprs.
template <class A, class B>
concept ExprOperands = (std::same_as<A, Expr> || std::same_as<B, Expr>) &&
                       std::convertible_to<A, Operand> && std::convertible_to<B, Operand>;

// clang-format off
template <class A, ExprOperands<A> B> Expr operator+(A a, B b) { return binary_op("AddV2", a, b); }
template <class A, ExprOperands<A> B> Expr operator-(A a, B b) { return binary_op("Sub", a, b); }
template <class A, ExprOperands<A> B> Expr operator*(A a, B b) { return binary_op("Mul", a, b); }
/// Integers divide toward zero, as in C++.
template <class A, ExprOperands<A> B> Expr operator/(A a, B b) { return binary_op("Div", a, b); }
/// The remainder has the divisor's sign, as in TensorFlow.
template <class A, ExprOperands<A> B> Expr operator%(A a, B b) { return binary_op("FloorMod", a, b); }
template <class A, ExprOperands<A> B> Expr operator<(A a, B b) { return binary_op("Less", a, b); }
template <class A, ExprOperands<A> B> Expr operator<=(A a, B b) { return binary_op("LessEqual", a, b); }
template <class A, ExprOperands<A> B> Expr operator>(A a, B b) { return binary_op("Greater", a, b); }
template <class A, ExprOperands<A> B> Expr operator>=(A a, B b) { return binary_op("GreaterEqual", a, b); }
template <class A, ExprOperands<A> B> Expr operator==(A a, B b) { return binary_op("Equal", a, b); }
template <class A, ExprOperands<A> B> Expr operator!=(A a, B b) { return binary_op("NotEqual", a, b); }
template <class A, ExprOperands<A> B> Expr operator&(A a, B b) { return binary_op("LogicalAnd", a, b); }
template <class A, ExprOperands<A> B> Expr operator|(A a, B b) { return binary_op("LogicalOr", a, b); }
// clang-format on
inline Expr operator-(Expr x) { return x.builder().op("Neg", {x}); }
inline Expr operator!(Expr x) { return x.builder().op("LogicalNot", {x}); }

}  // namespace headrace
