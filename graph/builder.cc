#include <headrace/builder.h>

#include "core/dispatch.h"
#include "core/process/graph_work.h"
#include "graph/infer.h"
#include "graph/storage/graph_editor.h"

namespace headrace {
namespace {

Expr number_like(const Tensor& number, const Expr& other) {
  const GraphWork work;
  const Tensor converted = cast(number, other.dtype());
  if (contains(kInts | kBools, other.dtype()) &&
      cast(converted, DType::kFloat64) != cast(number, DType::kFloat64)) {
    reject("{} does not fit the dtype {} of '{}'", to_string(number), to_string(other.dtype()),
           other.name());
  }
  return other.builder().constant(converted);
}

}  // namespace

Expr Expr::named(std::string name) const {
  if (name == node().name) return *this;
  check_plain_name(name);
  GraphEditor(builder_->graph_).rename(node(), std::move(name));
  return *this;
}

Expr Builder::placeholder(std::string name, DType dtype, const Shape& shape) {
  return op("Placeholder", {}, {{"dtype", dtype}, {"shape", shape}}).named(std::move(name));
}

Expr Builder::constant(const Tensor& value) { return op("Const", {}, {{"value", value}}); }

Expr Builder::op(std::string op, const std::vector<Expr>& inputs, Attrs attrs,
                 const std::vector<Expr>& after) {
  const GraphWork work;
  check_spelling(graph_.ops(), op, attrs);
  NodeSpec spec{std::move(op), {}, std::move(attrs)};
  for (const Expr& input : inputs) spec.inputs.push_back(local(input));
  for (const Expr& control : after) spec.control_inputs.push_back(&control.node());
  return {*this, {&graph_.add(std::move(spec)), 0}};
}

Expr Builder::add_argument(const Type& type) {
  Attrs attrs = {{"T", type.dtype}, {"index", arguments_.size()}, {"shape", type.shape}};
  return arguments_.emplace_back(op("_Arg", {}, std::move(attrs)).named(graph_.unique_name("arg")));
}

Value Builder::local(const Expr& expr) {
  if (&expr.builder() == this) return expr.value();
  if (!outer_) reject("'{}' belongs to another graph", expr.name());
  const Expr captured(*outer_, outer_->local(expr));
  const std::pair key(&captured.node(), captured.value().port);
  if (const auto known = argument_of_capture_.find(key); known != argument_of_capture_.end())
    return known->second;
  captures_.push_back(captured);
  return argument_of_capture_[key] = add_argument(captured.value().type()).value();
}

Builder::Closure Builder::function(std::string_view name, const std::vector<Type>& parameters,
                                   const Body& body) {
  Function function{Graph(graph_.ops())};
  Builder nested(*this, function.body);
  for (const Type& parameter : parameters) nested.add_argument(parameter);
  Closure closure;
  for (const Expr& result : body(nested, std::vector(nested.arguments_))) {
    nested.op("_Retval", {result}, {{"index", closure.results.size()}})
        .named(function.body.unique_name("result"));
    closure.results.push_back(result.value().type());
  }
  closure.captures = nested.captures_;
  closure.function = module_.add_function(name, std::move(function));
  return closure;
}

Expr binary_op(std::string op, const Operand& a, const Operand& b) {
  const auto resolve = [](const Operand& operand, const Operand& other) {
    if (const auto* expr = std::get_if<Expr>(&operand.operand_)) return *expr;
    if (!std::holds_alternative<Expr>(other.operand_)) reject("one operand must be an Expr");
    return number_like(std::get<Tensor>(operand.operand_), std::get<Expr>(other.operand_));
  };
  const Expr x = resolve(a, b);
  const Expr y = resolve(b, a);
  return Builder::inner(x.builder(), y.builder()).op(std::move(op), {x, y});
}

}  // namespace headrace
