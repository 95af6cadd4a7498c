#include "formats/onnx/import/canvas.h"

#include <ranges>

#include <headrace/analysis.h>
#include <headrace/shape_rules.h>

#include "core/fail.h"
#include "graph/storage/graph_editor.h"

namespace headrace::onnx::importing {

Kind Kind::or_else(const Kind& other) const {
  // Nothing is known of what follows an op that we lack.
  if (type.dtype == DType::kUnknown || other.type.dtype == DType::kUnknown)
    fail(ErrorCode::kUnimplemented, "a result of unknown type");
  if (type.dtype != other.type.dtype || item_dtype != other.item_dtype)
    reject("a value is {} in one place and {} in another", to_string(type), to_string(other.type));
  Kind either{{type.dtype, common_shape(type.shape, other.type.shape)},
              item_dtype,
              item_shape ? item_shape : other.item_shape};
  if (item_shape && other.item_shape)
    either.item_shape = common_shape(*item_shape, *other.item_shape);
  return either;
}

Canvas::Canvas(Context& context)
    : context_(context), scratch_(context.module().graph.ops()), builder_(scratch_) {}

Kind Canvas::kind_of(const Expr& value) const {
  const auto found = sequences_.find(key_of(value));
  return found == sequences_.end() ? Kind{value.value().type()} : found->second;
}

Expr Canvas::with_kind(const Expr& value, const Kind& kind) {
  if (kind.item_dtype != DType::kUnknown) sequences_.insert_or_assign(key_of(value), kind);
  return value;
}

const Exprs* Canvas::items_of(const Expr& sequence) const {
  const bool is_renamed = sequence.node().op == "Identity";
  const Value list = is_renamed ? sequence.node().inputs[0] : sequence.value();
  const auto found = items_.find({list.node->id, list.port});
  return found == items_.end() ? nullptr : &found->second;
}

void Canvas::note_items(const Expr& sequence, Exprs items) {
  items_[key_of(sequence)] = std::move(items);
}

void Canvas::name_exactly(const Node& node, const std::string& name) {
  if (node.name == name) return;
  if (const Node* holder = graph().find(name)) name_like(*holder, name + "_");
  GraphEditor(scratch_.graph).rename(node, name);
}

void Canvas::name_like(const Node& node, std::string base) {
  std::ranges::replace_if(base, [](char c) { return c == ':' || c == '^'; }, '_');
  std::string name = scratch_.graph.unique_name(base);
  while (reserved_.contains(name)) name = scratch_.graph.unique_name(name + "_");
  GraphEditor(scratch_.graph).rename(node, name);
}

void Canvas::label(const Expr& value, int first_id, const std::string& stem,
                   const std::string& origin) {
  for (std::vector pending = {&value.node()}; !pending.empty();) {
    const Node& node = *pending.back();
    pending.pop_back();
    if (node.id < first_id || !node.origins.empty()) continue;
    GraphEditor(scratch_.graph).origins(node) = {origin};
    name_like(node, stem + "/" + node.op);
    std::ranges::copy(predecessors_of(graph(), node), std::back_inserter(pending));
  }
}

Graph Canvas::finish() && {
  Graph& graph = scratch_.graph;
  const std::vector<const Node*> nodes = graph.nodes();
  for (const Node* node : std::views::reverse(nodes)) {
    if (graph.use_count(*node) == 0 && !node->has(kBoundary) && !kept_.contains(node))
      GraphEditor(graph).erase(*node);
  }
  return graph;
}

Canvas::Drawn Canvas::draw_function(const std::vector<Kind>& parameters, const Body& body) {
  Canvas inner(context_);
  Exprs arguments;
  for (const Kind& kind : parameters) {
    const Attrs attrs = {
        {"T", kind.type.dtype}, {"index", arguments.size()}, {"shape", kind.type.shape}};
    arguments.push_back(inner.with_kind(
        inner.add({"_Arg", {}, attrs, inner.scratch_.graph.unique_name("arg")}), kind));
  }
  std::vector<Kind> results;
  for (const Expr& result : body(inner, arguments)) {
    Graph& graph = inner.scratch_.graph;
    graph.add(
        {"_Retval", {result.value()}, {{"index", results.size()}}, graph.unique_name("result")});
    results.push_back(inner.kind_of(result));
  }
  context_.count_nodes(std::ssize(arguments) + std::ssize(results));
  return {{std::move(inner).finish()}, results};
}

}  // namespace headrace::onnx::importing
