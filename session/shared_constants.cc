#include "session/shared_constants.h"

#include <map>

#include "core/ownership.h"
#include "graph/storage/census.h"
#include "graph/storage/graph_editor.h"

namespace headrace {
namespace {

constexpr std::size_t kLeastSharedBytes = 1024;

struct ConstantPool final : Object {
  static constexpr std::string_view kKind = "a pool of constants";

  /// The mutex must be held.
  const Tensor& equal_to(const Attr& value) {
    // Constants that begin alike hash alike, and comparing all their pairs would be quadratic.
    constexpr int kMostRivals = 64;
    const Tensor& tensor = *value.get_if<Tensor>();
    const std::size_t hash = value.hash();
    auto [rival, end] = by_hash.equal_range(hash);
    for (int count = 0; rival != end; ++rival, ++count) {
      const Tensor& known = rival->second;
      const bool is_same = known.data() == tensor.data() && Type::of(known) == Type::of(tensor);
      if (is_same || count == kMostRivals) return tensor;
      if (known == tensor) return known;
    }
    return by_hash.emplace(hash, tensor)->second;
  }

  /// Several entries may be views of one buffer, which then none of them is the last to hold.
  void forget_unused() {
    std::map<const void*, int> holders;
    for (const auto& entry : by_hash) ++holders[entry.second.data()];
    std::erase_if(by_hash, [&](const auto& entry) {
      return --holders[entry.second.data()] > 0 || Ownership::is_sole(entry.second);
    });
  }

  ForkSafeMutex mutex;
  std::multimap<std::size_t, Tensor> by_hash;
};

void share_constants_of(Graph& graph, ConstantPool& pool) {
  if (std::cmp_less(Census::of(graph).constant_bytes(), kLeastSharedBytes)) return;
  for (const Node* node : graph.nodes()) {
    const Tensor* value = node->op == "Const" ? node->output().constant() : nullptr;
    if (!value || value->byte_size() < kLeastSharedBytes || !Ownership::has_buffer(*value))
      continue;
    const std::lock_guard lock(pool.mutex);
    GraphEditor(graph).annotate(*node, "value", pool.equal_to(node->attrs.at("value")));
  }
}

}  // namespace

void share_constants(Module& module, ResourceManager& resources) {
  auto& pool = *resources.only<ConstantPool>();
  {
    const std::lock_guard lock(pool.mutex);
    pool.forget_unused();
  }
  share_constants_of(module.graph, pool);
  for (auto& entry : module.functions) share_constants_of(entry.second.body, pool);
}

}  // namespace headrace
