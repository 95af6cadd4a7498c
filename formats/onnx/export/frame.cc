#include "formats/onnx/export/frame.h"

#include <ranges>

#include <headrace/analysis.h>

#include "core/process/interruption.h"
#include "formats/onnx/export/spellings.h"

namespace headrace::onnx::exporting {
namespace {

/// Most ops took bfloat16 in opset 22, and a few only later.
std::int64_t opset_for_bfloat16(std::string_view op) {
  return op == "Einsum" || op == "ReverseSequence" || op.starts_with("Unique") ? 28 : 22;
}

}  // namespace

std::vector<const Node*> exported_nodes(const Graph& graph, std::span<const Node* const> roots) {
  std::vector<bool> is_needed(graph.id_limit());
  for (const Node* root : roots) is_needed[root->id] = true;
  std::vector<const Node*> nodes = graph.nodes();
  for (const Node* node : std::views::reverse(nodes)) {
    if (node->op == "Assert") is_needed[node->id] = false;
    if (!is_needed[node->id]) continue;
    for (const Node* before : predecessors_of(graph, *node)) is_needed[before->id] = true;
  }
  std::erase_if(nodes, [&](const Node* node) { return !is_needed[node->id]; });
  return nodes;
}

std::vector<const Node*> exported_nodes(const Function& function) {
  std::vector<const Node*> roots = anchors_of(function.body);
  std::erase_if(roots, [](const Node* node) { return node->has(kUnknownOp); });
  return exported_nodes(function.body, roots);
}

void Frame::write(const std::vector<const Node*>& nodes) {
  for (const Node* node : nodes) {
    if (!wires_[node->id].empty()) continue;
    Interruption::check();
    try {
      const Spelling* const spelling = find_spelling(*node);
      if (!spelling) unspellable("its op");
      const Target target(*this, *node);
      if (std::ranges::count(node->inputs, DType::kBFloat16, &Value::dtype) > 0)
        target.need_opset(opset_for_bfloat16(node->op));
      const std::optional<Wire> idiom = spell_idiom(target);
      wires_[node->id] = idiom ? Wires(*idiom) : (*spelling)(target);
    } catch (...) {
      rethrow_in(node->describe());
    }
  }
}

const Wire& Frame::wire(const Value& value) const {
  const Wires& wires = wires_[value.node->id];
  if (value.port >= std::ssize(wires))
    unspellable(fmt::format("output {} of {}", value.port, value.node->describe()));
  return wires[value.port];
}

Frame Frame::enter(const Function& function, Sheet& sheet, const Wires& arguments) const {
  if (depth_ == kMaxCallDepth)
    fail(ErrorCode::kResourceExhausted, "functions are recursive, or nested over {} deep",
         kMaxCallDepth);
  const std::vector<const Node*> parameters = function.body.arguments();
  if (parameters.size() != arguments.size())
    reject("its function takes {} inputs, but is given {}", parameters.size(), arguments.size());
  Frame inner(function.body, sheet, depth_ + 1);
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    // Spellings go by the ranks that the body knows, so it gets no layout that it could not follow.
    const bool is_usable = arguments[i].layout.empty() ||
                           arguments[i].layout.size() == parameters[i]->outputs[0].shape.rank();
    inner.bind(*parameters[i],
               is_usable ? arguments[i] : Wire(Target(inner, *parameters[i]).plain(arguments[i])));
  }
  inner.write(exported_nodes(function));
  return inner;
}

Wires Frame::call(const Function& function, Sheet& sheet, const Wires& arguments) const {
  const Frame inner = enter(function, sheet, arguments);
  Wires results;
  for (const Node* result : function.body.results())
    results.push_back(inner.wire(result->inputs[0]));
  return results;
}

}  // namespace headrace::onnx::exporting
