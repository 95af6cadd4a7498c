#include "formats/onnx/import/subgraphs.h"

namespace headrace::onnx::importing {

Subgraphs::Subgraphs(Scope& outer, std::initializer_list<const proto::Graph*> graphs)
    : outer_(outer) {
  std::set<std::string> names;
  for (const proto::Graph* graph : graphs) names.merge(outer_names(*graph));
  for (const std::string& name : names) {
    if (outer.is_left_out(name)) continue;
    const Expr value = outer.find(name);
    if (const Tensor* constant = value.value().constant()) {
      constants_.emplace(name, *constant);
    } else {
      captured_names_.push_back(name);
      captures_.push_back(value);
    }
  }
}

Exprs Subgraphs::draw(const proto::Graph& graph, Canvas& canvas, const Exprs& arguments) const {
  Scope scope = outer_.inner(canvas);
  canvas.context().count_nodes(std::ssize(constants_));
  for (const auto& [name, constant] : constants_)
    scope.bind(name, canvas.builder().constant(constant));
  const auto first_capture = arguments.end() - std::ssize(captures_);
  for (auto capture = first_capture; const std::string& name : captured_names_)
    scope.bind(name, *capture++);
  return scope.add_graph(graph, {arguments.begin(), first_capture});
}

}  // namespace headrace::onnx::importing
