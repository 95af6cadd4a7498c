#include "graph/storage/census.h"

#include "core/fail.h"
#include "graph/storage/graph_editor.h"
#include "graph/storage/graph_impl.h"

namespace headrace {
namespace {

constexpr std::int64_t kOutputsPerNodeOrEdge = 4;

struct AttrSurvey {
  void visit(const Attrs& attrs) {
    for (const auto& [name, attr] : attrs) {
      bytes += name.size();
      visit(attr);
    }
  }

  void visit(const Attr& attr) {
    bytes += sizeof(Attr);
    if (const auto* text = attr.get_if<std::string>()) {
      bytes += text->size();
    } else if (const auto* opaque = attr.get_if<OpaqueAttr>()) {
      bytes += opaque->bytes.size();
    } else if (const auto* function = attr.get_if<FunctionRef>()) {
      names_function = true;
      bytes += function->name.size();
      visit(function->attrs);
    } else if (const auto* list = attr.get_if<Attr::List>()) {
      for (const Attr& item : *list) visit(item);
    }
  }

  std::size_t bytes = 0;
  bool names_function = false;
};

std::int64_t constant_bytes_of(const Node& node) {
  const Tensor* value = node.inputs.empty() ? Value{&node}.constant() : nullptr;
  return value ? stored_bytes(*value) : 0;
}

}  // namespace

const Census& Census::of(const Graph& graph) { return GraphEditor::inside(graph).census; }

bool Census::has_trait(Trait trait) const {
  return has_op_that([&](const OpDef& def) { return (def.traits & trait) != 0; });
}

bool Census::may_have(std::initializer_list<std::string_view> ops) const {
  return has_op_that([&](const OpDef& def) {
    return (def.traits & kUnknownOp) != 0 || std::ranges::count(ops, def.name) > 0;
  });
}

void Census::add(const Node& node, std::size_t control_count) {
  constexpr std::size_t kBytesPerNode = 512;  // with its vertex, and the allocator's share
  constexpr std::size_t kBytesPerEdge = 96;
  ++count_of(node.def);
  AttrSurvey survey;
  survey.visit(node.attrs);
  if (node.has(kStateful) || node.has(kUnbounded) || node.has(kBoundary)) anchors_.push_back(&node);
  if (survey.names_function || node.has(kUnknownOp)) callers_.push_back(&node);

  const std::size_t edges = node.inputs.size() + control_count;
  std::size_t bytes = kBytesPerNode + kBytesPerEdge * edges + survey.bytes;
  bytes += node.name.size() + node.device.size();
  for (const std::string& origin : node.origins) bytes += sizeof(std::string) + origin.size();
  bytes_spent_ += static_cast<std::int64_t>(bytes);
  spare_outputs_ -= kOutputsPerNodeOrEdge * static_cast<std::int64_t>(1 + edges);
  add_outputs(std::ssize(node.outputs));
  constant_bytes_ += constant_bytes_of(node);
}

void Census::remove(const Node& node) {
  --count_of(node.def);
  constant_bytes_ -= constant_bytes_of(node);
}

void Census::add_outputs(std::int64_t count) {
  spare_outputs_ += count;
  bytes_spent_ += count * std::int64_t{sizeof(Type)};
}

std::vector<const Node*> Census::live(std::vector<const Node*> nodes) {
  std::erase_if(nodes, [](const Node* node) { return node->is_erased; });
  return nodes;
}

int& Census::count_of(const OpDef* def) {
  const auto found = std::ranges::find(ops_, def, &OpCount::def);
  return found != ops_.end() ? found->count : ops_.emplace_back(OpCount{def, 0}).count;
}

void check_spare_outputs(std::int64_t count) {
  constexpr std::int64_t kMostSpareOutputs = 1 << 20;
  if (count <= kMostSpareOutputs) return;
  fail(ErrorCode::kResourceExhausted,
       "there are too many outputs: the limit is {}, and {} more for each node and edge",
       kMostSpareOutputs, kOutputsPerNodeOrEdge);
}

std::int64_t stored_bytes(const Tensor& tensor) {
  std::size_t bytes = tensor.byte_size();
  if (tensor.dtype() == DType::kString) {
    for (const std::string& text : tensor.values<std::string>()) bytes += text.size();
  }
  return static_cast<std::int64_t>(bytes);
}

}  // namespace headrace
