#include "session/pipelines/fingerprint.h"

#include <bit>

#include <headrace/analysis.h>
#include <headrace/stages.h>

#include "core/checksum.h"
#include "core/process/entropy.h"
#include "graph/storage/graph_editor.h"
#include "ops/runtime/random_streams.h"
#include "session/pipelines/file_shards.h"

namespace headrace {
namespace {

using Hash = std::uint64_t;

/// The others name or annotate a node, or change with each tracing.
bool tells_pipelines_apart(std::string_view attr) {
  if (attr.starts_with('_')) return attr == kDealsAttr || attr == kByFilesAttr;
  constexpr std::array<std::string_view, 9> kLabels = {
      "metadata", "shared_name",  "container",     "debug_name",        "token",
      "config",   "config_proto", "executor_type", "serialized_options"};
  return std::ranges::count(kLabels, attr) == 0;
}

Hash hash_of_shape(const Shape& shape) {
  Hash hash = shape.has_rank() ? 1 : 0;
  for (const std::int64_t dim : shape) hash = derived_seed(hash, dim);
  return hash;
}

Hash hash_of_tensor(const Tensor& tensor) {
  MaskedCrc crc;
  Hash hash = named_seed(to_string(tensor.dtype()), hash_of_shape(tensor.shape()));
  if (tensor.dtype() == DType::kString) {
    for (const std::string& text : tensor.values<std::string>()) {
      crc.add(text);
      hash = derived_seed(hash, text.size());
    }
  } else if (!is_handle(tensor.dtype())) {
    crc.add({static_cast<const char*>(tensor.data()), tensor.byte_size()});
  }
  return derived_seed(hash, crc.value());
}

class Fingerprinter {
 public:
  explicit Fingerprinter(const Module& module) : module_(module) {}

  /// By node id.
  std::vector<Hash> hashes(const Graph& graph, const std::vector<bool>& is_needed,
                           const std::map<std::string, Tensor>& feeds = {}) {
    std::vector<Hash> hashes(graph.id_limit());
    for (const Node* node : graph.nodes()) {
      if (!is_needed[node->id]) continue;
      const auto fed = feeds.find(node->name);
      Hash hash = fed == feeds.end() ? hash_of_node(*node) : hash_of_tensor(fed->second);
      // A variable's value is state, and so is the one with which it came from TensorFlow.
      const bool starts_variable = &graph == &module_.graph && node->op == "AssignVariableOp";
      for (const Value& input :
           std::span(node->inputs).first(starts_variable ? 1 : node->inputs.size()))
        hash = derived_seed(derived_seed(hash, hashes[input.node->id]), input.port);
      for (const Node* control : control_inputs_by_id(graph, *node))
        hash += scrambled_bits(hashes[control->id]);  // in any order
      hashes[node->id] = hash;
    }
    return hashes;
  }

 private:
  Hash hash_of_node(const Node& node) {
    Hash hash = named_seed(node.op);
    // TensorFlow writes a resource's handle, which is its name, as a constant.
    if (node.op == "Const" && node.outputs[0].dtype == DType::kResource) return hash;
    for (const auto& [name, attr] : node.attrs) {
      const auto fallback = node.def->defaults.find(name);
      const bool is_default = fallback != node.def->defaults.end() && fallback->second == attr;
      if (tells_pipelines_apart(name) && !is_default)
        hash = derived_seed(named_seed(name, hash), hash_of_attr(attr));
    }
    return hash;
  }

  Hash hash_of_attr(const Attr& attr) {
    if (const auto* number = attr.get_if<std::int64_t>()) return *number;
    if (const auto* number = attr.get_if<float>()) return std::bit_cast<std::uint32_t>(*number);
    if (const auto* flag = attr.get_if<bool>()) return *flag ? 1 : 0;
    if (const auto* text = attr.get_if<std::string>()) return named_seed(*text);
    if (const auto* dtype = attr.get_if<DType>()) return named_seed(to_string(*dtype));
    if (const auto* shape = attr.get_if<Shape>()) return hash_of_shape(*shape);
    if (const auto* tensor = attr.get_if<Tensor>()) return hash_of_tensor(*tensor);
    if (const auto* function = attr.get_if<FunctionRef>()) return hash_of_function(function->name);
    if (const auto* opaque = attr.get_if<OpaqueAttr>())
      return MaskedCrc().add(opaque->bytes).value();
    Hash hash = 0;
    for (const Attr& item : *attr.get_if<Attr::List>())
      hash = derived_seed(hash, hash_of_attr(item));
    return hash;
  }

  Hash hash_of_function(const std::string& name) {
    const auto [place, is_new] = functions_.emplace(name, 0);  // which a recursive call finds
    if (!is_new || !module_.functions.contains(name)) return place->second;
    const Graph& body = module_.function(name).body;
    const std::vector<Hash> of_nodes = hashes(body, needed_nodes(body));
    Hash hash = 0;
    for (const Node* node : anchors_of(body)) hash += scrambled_bits(of_nodes[node->id]);
    return place->second = hash;
  }

  const Module& module_;
  std::map<std::string, Hash> functions_;
};

}  // namespace

void number_sites(Graph& graph, const Node& last) {
  std::vector<bool> is_seen(graph.id_limit());
  std::int64_t count = 0;
  for (std::vector pending = {&last}; !pending.empty();) {
    const Node& node = *pending.back();
    pending.pop_back();
    if (is_seen[node.id] || node.op == "Const") continue;
    is_seen[node.id] = true;
    // These do not count, so that a pipeline and its shards have the same numbers.
    const bool is_around = node.op == "_Retval" || dealing_of(node);
    GraphEditor(graph).annotate(node, kSiteAttr, is_around ? -1 : count++);
    for (const Value& input : node.inputs) pending.push_back(input.node);
  }
}

std::uint64_t fingerprint(const Module& module, const Node& last,
                          const std::map<std::string, Tensor>& feeds) {
  const std::vector<bool> is_needed = module.graph.reachable_from(std::array{&last});
  return Fingerprinter(module).hashes(module.graph, is_needed, feeds)[last.id];
}

}  // namespace headrace
