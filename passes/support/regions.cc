#include <algorithm>
#include <limits>
#include <numeric>
#include <ranges>

#include <fmt/format.h>

#include <headrace/analysis.h>
#include <headrace/formula.h>
#include <headrace/fusion.h>

#include "core/elements.h"
#include "graph/storage/node_places.h"
#include "graph/storage/prefetch.h"
#include "ops/fusion/fused_op.h"
#include "ops/shapes/reductions.h"
#include "passes/support/region_heads.h"
#include "passes/support/sensitivities.h"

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
  Levels(const Rewriter& rewriter, const PassContext& context,
         const std::vector<const Node*>& nodes, bool takes_reductions)
      : module_(rewriter.module()), graph_(rewriter.graph()), facts_(graph_.id_limit()) {
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      prefetch_after(nodes, i);
      const Node& node = *nodes[i];
      FusionRole role = role_in(module_, node);
      if (role != FusionRole::kNone && context.sensitivities->shows_nan_bits(graph_, node)) {
        if (!takes_reductions) rewriter.decline(node, kShowsNanBitsReason);
        role = FusionRole::kNone;
      }
      place_early(node, role, takes_reductions);
    }
    const std::vector<const Node*> backward(nodes.rbegin(), nodes.rend());
    for (std::size_t i = 0; i < backward.size(); ++i) {
      prefetch_after(backward, i);
      move_toward_consumers(*backward[i]);
    }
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
    return input != kControlPort && (to.accepts_any || accepts_computed(module_, consumer, input));
  }

 private:
  struct Facts {
    int level = 0;
    bool is_member = false;
    bool accepts_any = false;  // of its inputs may be computed in its region
    bool reduces = false;
    bool reduces_rows = false;
    bool follows_reduction = false;  // within its region
    bool has_lost_rows = false;      // the same, for one without keep_dims
  };

  void place_early(const Node& node, FusionRole role, bool takes_reductions) {
    Facts& facts = facts_[node.id];
    facts.reduces = takes_reductions && role == FusionRole::kReduction;
    facts.reduces_rows = facts.reduces && may_reduce_rows(node);
    facts.is_member = facts.reduces || role == FusionRole::kElementwise;
    facts.accepts_any = node.has(kElementwise);
    facts.follows_reduction = facts.reduces;
    facts.has_lost_rows = facts.reduces && reduction_of(node.op) && !node.attr<bool>("keep_dims");
    for (const Node* control : control_inputs_by_id(graph_, node)) {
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
  for (std::size_t place = 0; place < nodes.size(); ++place) {
    prefetch_after(nodes, place);
    const Node* node = nodes[place];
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
  for (int id = 0; id < std::ssize(parent); ++id) parent[id] = root(id);
  return parent;
}

/// How much of a region's limit the node takes up.
std::int64_t weight_in_region(const Module& module, const Node& node) {
  if (node.op == kFusedOp) return fused_body(module, node).size();
  if (node.def->composite) return formula_of(node)->size();
  return node.op == "AddN" ? std::max<std::int64_t>(1, std::ssize(node.inputs) - 1) : 1;
}

}  // namespace

FusionRole role_in(const Module& module, const Node& node) {
  if (is_kept_unfused(node)) return FusionRole::kNone;
  if (node.op != kFusedOp) return fusability(node).role;
  const Graph& body = fused_body(module, node);
  const auto is_elementwise = [&](const Node* inner) {
    const FusionRole role = fusability(*inner).role;
    return control_inputs_by_id(body, *inner).empty() &&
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
  const Levels levels(rewriter, context, nodes, takes_reductions);
  const std::vector<int> component = components(rewriter, nodes, levels);

  // A component that is too large is cut into runs of consecutive nodes, which makes no cycle.
  const std::int64_t max_nodes = context.option<std::int64_t>(kMaxNodesOption.first);
  struct OpenRegion {
    int place = -1;  // among `regions`
    std::int64_t weight = 0;
  };
  std::vector<OpenRegion> open(component.size());  // by component
  std::vector<Region> regions;
  std::vector<int> place_of(component.size(), -1);  // by node id
  bool has_fused_member = false;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    prefetch_after(nodes, i);
    const Node& node = *nodes[i];
    if (!levels.is_member(node)) continue;
    OpenRegion& region = open[component[node.id]];
    has_fused_member |= node.op == kFusedOp;
    const std::int64_t weight = weight_in_region(rewriter.module(), node);
    if (weight > max_nodes && node.op != kFusedOp) {
      region = {};
      continue;
    }
    if (region.place < 0 || region.weight + weight > max_nodes) {
      region = {static_cast<int>(regions.size()), 0};
      regions.emplace_back();
    }
    region.weight += weight;
    regions[region.place].push_back(&node);
    place_of[node.id] = region.place;
  }

  rewriter.for_each_node([&](const Node& node) {
    const int place = place_of[node.id];
    if (place >= 0 && regions[place].back() == &node) visit(std::move(regions[place]));
  });
  if (has_fused_member) rewriter.erase_unused_functions();
}

std::vector<const Node*> leaders_of(const Rewriter& rewriter, const Region& region,
                                    FusionRole role) {
  return leaders_that(rewriter, region,
                      [role](const Node& node) { return fusability(node).role == role; });
}

std::vector<const Node*> leaders_that(const Rewriter& rewriter, const Region& region,
                                      const std::function<bool(const Node&)>& may_lead) {
  const Graph& graph = rewriter.graph();
  const NodePlaces members(region);
  const auto is_inside = [&](const Use& use) {
    return members.contains(*use.consumer) &&
           accepts_computed(rewriter.module(), *use.consumer, use.input);
  };
  std::int64_t edges = 0;
  for (const Node* node : region) edges += std::ssize(node->inputs);
  std::vector<const Node*> leaders;
  for (const Node* node : region) {
    for (const Value& input : node->inputs) {
      const Node& producer = *input.node;
      // Counting comes first, since listing all uses of a node for each of them is quadratic.
      if (producer.inputs.empty() || members.contains(producer) ||
          graph.use_count(producer) > edges)
        continue;
      if (may_lead(producer) && !is_kept_unfused(producer) &&
          std::ranges::count(leaders, &producer) == 0 &&
          std::ranges::all_of(graph.uses(producer), is_inside)) {
        leaders.push_back(&producer);
      }
    }
  }
  return leaders;
}

void explain_obstacles(Rewriter& rewriter, bool (*concerns)(const Node&)) {
  if (is_fused_body(rewriter.graph())) return;
  rewriter.for_each_node([&](const Node& node) {
    const char* obstacle = concerns(node) ? fusability(node).obstacle : nullptr;
    if (concerns(node) && is_kept_unfused(node)) obstacle = "a pass has kept it unfused";
    if (obstacle) rewriter.decline(node, obstacle);
  });
}

}  // namespace headrace
