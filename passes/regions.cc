#include "passes/regions.h"

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>
#include <ranges>
#include <unordered_set>

#include <fmt/core.h>

#include "core/elements.h"
#include "ops/reductions.h"

namespace headrace {
namespace {

const Graph& fused_body(const Module& module, const Node& node) {
  return module.function(node.attr<FunctionRef>("f").name).body;
}

bool accepts_computed(const Module& module, const Node& node, int input) {
  if (input == kControlPort) return false;
  if (node.op != kFusedOp) return may_compute_input(node, input);
  const Graph& body = fused_body(module, node);
  return std::ranges::all_of(body.uses(*body.arguments().at(input)), [](const Use& use) {
    return may_compute_input(*use.consumer, use.input);
  });
}

/// Whether a reduction may be over the last axes, so that its result is needed only within a row.
bool may_reduce_rows(const Node& node) {
  if (!reduction_of(node.op)) return true;
  const Shape& input = node.inputs[0].shape();
  const Tensor& listed = *node.inputs[1].constant();
  if (!input.has_rank() || listed.rank() > 1) return true;
  const Dims axes = to_dims(listed);
  return std::ranges::all_of(axes, [&](std::int64_t axis) {
    return (axis < 0 ? axis + input.rank() : axis) >= input.rank() - axes.size();
  });
}

/// Gives each node a level, which rises along every edge that cannot lie inside a region. A path
/// that leaves a level never returns to it, so no region of one level makes a cycle.
class Levels {
 public:
  Levels(const Rewriter& rewriter, const std::vector<const Node*>& nodes, bool takes_reductions)
      : module_(rewriter.module()), graph_(rewriter.graph()), facts_(graph_.id_limit()) {
    for (const Node* node : nodes) place_early(*node, takes_reductions);
    for (const Node* node : std::views::reverse(nodes)) move_toward_consumers(*node);
  }

  bool is_member(const Node& node) const { return facts_[node.id].is_member; }
  bool are_level(const Node& a, const Node& b) const {
    return facts_[a.id].level == facts_[b.id].level;
  }

  bool may_join(const Node& producer, const Node& consumer, int input) const {
    const Facts& from = facts_[producer.id];
    const Facts& to = facts_[consumer.id];
    if (!from.is_member || !to.is_member || (from.reduces && !from.reduces_rows)) return false;
    // Either would have the region go over all of its input more than once.
    if (to.reduces && (from.has_lost_rows || (from.follows_reduction && !to.reduces_rows)))
      return false;
    return accepts_computed(module_, consumer, input);
  }

 private:
  struct Facts {
    int level = 0;
    bool is_member = false;
    bool reduces = false;
    bool reduces_rows = false;
    bool follows_reduction = false;  // within its region
    bool has_lost_rows = false;      // the same, for one without keep_dims
  };

  void place_early(const Node& node, bool takes_reductions) {
    const FusionRole role = role_in(module_, node);
    Facts& facts = facts_[node.id];
    facts.reduces = takes_reductions && role == FusionRole::kReduction;
    facts.reduces_rows = facts.reduces && may_reduce_rows(node);
    facts.is_member = facts.reduces || role == FusionRole::kElementwise;
    facts.follows_reduction = facts.reduces;
    facts.has_lost_rows = facts.reduces && reduction_of(node.op) && !node.attr<bool>("keep_dims");
    for (const Node* control : graph_.control_inputs(node)) {
      facts.level = std::max(facts.level, facts_[control->id].level + 1);
    }
    for (int i = 0; i < std::ssize(node.inputs); ++i) {
      const Node& producer = *node.inputs[i].node;
      facts.level =
          std::max(facts.level, facts_[producer.id].level + int{!may_join(producer, node, i)});
    }
    for (const Value& input : node.inputs) {
      const Facts& from = facts_[input.node->id];
      if (from.level != facts.level) continue;
      facts.follows_reduction |= from.follows_reduction;
      facts.has_lost_rows |= from.has_lost_rows;
    }
  }

  /// A member moves only to join a consumer. Other nodes move out of the way as far as they can.
  void move_toward_consumers(const Node& node) {
    int latest = std::numeric_limits<int>::max();
    int nearest_partner = -1;
    for (const Use& use : graph_.uses(node)) {
      const int level = facts_[use.consumer->id].level;
      const bool joins = may_join(node, *use.consumer, use.input);
      latest = std::min(latest, level - int{!joins});
      if (joins && (nearest_partner < 0 || level < nearest_partner)) nearest_partner = level;
    }
    if (!is_member(node) || nearest_partner == latest) facts_[node.id].level = latest;
  }

  const Module& module_;
  const Graph& graph_;
  std::vector<Facts> facts_;  // by node id
};

/// By node id, a number that connected members of one level share.
std::vector<int> components(Rewriter& rewriter, const std::vector<const Node*>& nodes,
                            const Levels& levels) {
  std::vector<int> parent(rewriter.graph().id_limit());
  std::iota(parent.begin(), parent.end(), 0);
  const auto root = [&](int id) {
    while (parent[id] != id) id = parent[id] = parent[parent[id]];
    return id;
  };
  for (const Node* node : nodes) {
    for (int i = 0; i < std::ssize(node->inputs); ++i) {
      const Node& producer = *node->inputs[i].node;
      if (levels.are_level(producer, *node)) {
        parent[root(node->id)] = root(producer.id);
      } else if (levels.may_join(producer, *node, i) && !reduction_of(node->op)) {
        rewriter.decline(*node, fmt::format("its input '{}' stays apart: another path between them "
                                            "leaves the region",
                                            producer.name));
      }
    }
  }
  for (const Node* node : nodes) parent[node->id] = root(node->id);
  return parent;
}

}  // namespace

FusionRole role_in(const Module& module, const Node& node) {
  if (node.op != kFusedOp) return fusability(node).role;
  const Graph& body = fused_body(module, node);
  const auto is_elementwise = [&](const Node* inner) {
    const FusionRole role = fusability(*inner).role;
    return body.control_inputs(*inner).empty() &&
           (role == FusionRole::kElementwise || role == FusionRole::kSlice ||
            inner->has(kBoundary) || inner->op == "Const");
  };
  const bool fits =
      body.arguments().size() == node.inputs.size() && body.results().size() == node.outputs.size();
  return fits && std::ranges::all_of(body.nodes(), is_elementwise) ? FusionRole::kElementwise
                                                                   : FusionRole::kNone;
}

void for_each_region(Rewriter& rewriter, const PassContext& context, bool takes_reductions,
                     const std::function<void(Region)>& visit) {
  if (is_fused_body(rewriter.graph())) return;
  const std::vector<const Node*> nodes = rewriter.graph().nodes();
  const Levels levels(rewriter, nodes, takes_reductions);
  const std::vector<int> component = components(rewriter, nodes, levels);

  // A component that is too large is cut into runs of consecutive nodes, which makes no cycle.
  const std::int64_t max_nodes = context.option<std::int64_t>(kMaxNodesOption.first);
  std::map<int, std::pair<Region, std::int64_t>> open;
  std::map<const Node*, Region> by_last_node;
  const auto close = [&](Region& region) {
    if (region.empty()) return;
    const Node* last = region.back();
    by_last_node[last] = std::exchange(region, {});
  };
  bool has_fused_member = false;
  for (const Node* node : nodes) {
    if (!levels.is_member(*node)) continue;
    auto& [region, size] = open[component[node->id]];
    has_fused_member |= node->op == kFusedOp;
    const int weight = node->op == kFusedOp ? fused_body(rewriter.module(), *node).size() : 1;
    size += weight;
    if (size > max_nodes) {
      close(region);
      size = weight;
    }
    region.push_back(node);
  }
  for (auto& entry : open) close(entry.second.first);

  rewriter.for_each_node([&](const Node& node) {
    if (const auto found = by_last_node.find(&node); found != by_last_node.end())
      visit(std::move(found->second));
  });
  if (has_fused_member) rewriter.erase_unused_functions();
}

std::vector<const Node*> leaders_of(const Rewriter& rewriter, const Region& region,
                                    FusionRole role) {
  const std::unordered_set<const Node*> members(region.begin(), region.end());
  const auto is_inside = [&](const Use& use) {
    return members.contains(use.consumer) &&
           accepts_computed(rewriter.module(), *use.consumer, use.input);
  };
  std::vector<const Node*> leaders;
  for (const Node* node : region) {
    for (const Value& input : node->inputs) {
      if (fusability(*input.node).role == role && std::ranges::count(leaders, input.node) == 0 &&
          std::ranges::all_of(rewriter.graph().uses(*input.node), is_inside)) {
        leaders.push_back(input.node);
      }
    }
  }
  return leaders;
}

void explain_obstacles(Rewriter& rewriter, bool (*concerns)(const Node&)) {
  if (is_fused_body(rewriter.graph())) return;
  rewriter.for_each_node([&](const Node& node) {
    const char* obstacle = concerns(node) ? fusability(node).obstacle : nullptr;
    if (obstacle) rewriter.decline(node, obstacle);
  });
}

}  // namespace headrace
