#include <algorithm>
#include <numeric>
#include <ranges>
#include <unordered_set>

#include "core/fail.h"
#include "formats/tf1_flow/flow_frames.h"
#include "formats/tf1_flow/flow_steps.h"

// Frames become While nodes from the inside out, and each Exit an Identity of its While. TensorFlow
// runs only the loop variables that a run needs, so a frame may become several Whiles.
namespace headrace::flow {
namespace {

/// The Exits of one While.
struct ExitGroup {
  int frame;
  int loop_cond;
  std::vector<int> exits = {};
  std::vector<int> effects = {};  // run though no Exit needs them
};

/// What one While needs of its frame.
struct LoopParts {
  std::vector<int> cond;
  std::vector<int> cond_targets;
  std::vector<int> body;
  std::vector<int> variables;
  std::string obstacle;
};

class LoopBuilder {
 public:
  LoopBuilder(FlowGraph& graph, Library& library, bool is_function)
      : graph_(graph), library_(library), is_function_(is_function), found_(graph) {}

  void run() {
    if (found_.frames.size() == 1) return;
    turn_targets_into_effects();
    find_needed();
    find_hazards();
    for (const auto& entry : found_.loop_switches) {
      std::vector<Edge>& inputs = graph_[entry.first].inputs;
      inputs.erase(inputs.begin() + 1);
    }
    for (int frame = static_cast<int>(found_.frames.size()) - 1; frame > Frames::kRoot; --frame) {
      for (const ExitGroup& group : groups_of(frame)) build(group);
    }
    for (int id = 0; id < graph_.size(); ++id)
      graph_[id].is_gone = found_.frame_of[id] != Frames::kRoot;
  }

 private:
  bool is_inside(int id, int frame) const {
    return found_.frame_of[id] == frame && !graph_[id].is("Enter");
  }

  void turn_targets_into_effects() {
    for (const int id : found_.frames[Frames::kRoot].members) {
      if (!graph_[id].is("_Target")) continue;
      const auto is_in_loop = [&](Edge input) {
        return found_.frame_of[input.node] != Frames::kRoot;
      };
      for (const Edge& input : graph_[id].inputs) {
        if (is_in_loop(input)) graph_[input.node].is_stateful = true;
      }
      std::erase_if(graph_[id].inputs, is_in_loop);
    }
  }

  void find_needed() {
    std::vector<int> roots = found_.frames[Frames::kRoot].members;
    for (int id = 0; is_function_ && id < graph_.size(); ++id) {
      if (graph_[id].is_stateful || graph_[id].is("Exit")) roots.push_back(id);
    }
    is_needed_ = graph_.reachable_from(std::move(roots));
  }

  void find_hazards() {
    std::vector<std::vector<int>> consumers(graph_.size());
    std::vector<int> pending;
    is_demanding_.resize(graph_.size());
    for (const int id : graph_.order()) {
      const Vertex& vertex = graph_[id];
      is_demanding_[id] = vertex.is_stateful || vertex.is_unknown || vertex.is("Placeholder");
      for (const Edge& input : vertex.inputs) {
        if (is_demanding_[input.node]) is_demanding_[id] = true;
        consumers[input.node].push_back(id);
      }
      if (vertex.is_unknown && found_.frame_of[id] != Frames::kRoot) pending.push_back(id);
    }
    cannot_run_.resize(graph_.size());
    while (!pending.empty()) {
      const int id = pending.back();
      pending.pop_back();
      if (cannot_run_[id]) continue;
      cannot_run_[id] = true;
      if (found_.frame_of[id] != Frames::kRoot)
        pending.insert(pending.end(), consumers[id].begin(), consumers[id].end());
    }
  }

  /// The loop's Switch that an Exit follows, if it follows one as it should.
  int switch_of(int exit) const {
    const Edge source = found_.source(graph_[exit].inputs[0]);
    return source.port == 0 && found_.loop_switches.contains(source.node) ? source.node : kNone;
  }

  Edge exited_value(int exit) const { return found_.source(graph_[switch_of(exit)].inputs[0]); }

  std::vector<ExitGroup> groups_of(int frame) {
    std::map<std::pair<int, bool>, ExitGroup> by_cond;
    for (const int exit : found_.frames[frame].exits) {
      if (!is_needed_[exit]) continue;
      if (switch_of(exit) == kNone) {
        refuse(exit, "it does not follow the false output of a Switch on a LoopCond");
        continue;
      }
      const int cond = found_.loop_switches.at(switch_of(exit));
      const bool is_apart = cannot_run_[exit] && !is_function_;
      by_cond.try_emplace({cond, is_apart}, ExitGroup{frame, cond})
          .first->second.exits.push_back(exit);
    }
    std::vector<ExitGroup> groups;
    for (const auto& [key, group] : by_cond) {
      if (is_function_ || key.second || found_.frames[frame].parent != Frames::kRoot) {
        groups.push_back(group);
      } else {
        add_independent_groups(group, groups);
      }
    }
    if (is_function_) add_effects(frame, groups);
    return groups;
  }

  void add_effects(int frame, std::vector<ExitGroup>& groups) const {
    const std::vector<int>& members = found_.frames[frame].members;
    const auto cond =
        std::ranges::find_if(members, [&](int id) { return graph_[id].is("LoopCond"); });
    std::vector<int> effects = members;
    std::erase_if(effects, [&](int id) { return !graph_[id].is_stateful; });
    if (effects.empty() || cond == members.end()) return;
    if (groups.empty()) groups.push_back({frame, *cond});
    groups[0].effects = std::move(effects);
  }

  /// Whether it costs little and goes unnoticed if several Whiles each decide when to stop.
  bool only_counts(const LoopParts& parts) const {
    constexpr std::size_t kMostNodes = 48;
    const auto is_counting = [&](int id) {
      const auto is_count = [](DType dtype) {
        return dtype == DType::kInt32 || dtype == DType::kInt64 || dtype == DType::kBool;
      };
      return !graph_[id].is_stateful && !graph_[id].is_unknown &&
             std::ranges::all_of(graph_[id].dtypes, is_count);
    };
    return parts.cond.size() + parts.body.size() <= kMostNodes &&
           std::ranges::all_of(parts.cond, is_counting) &&
           std::ranges::all_of(parts.body, is_counting);
  }

  /// Variables that share only the counter get Whiles of their own, if a run could tell: that is,
  /// if they need an effect or a feed.
  void add_independent_groups(const ExitGroup& whole, std::vector<ExitGroup>& groups) const {
    const LoopParts core = parts_of({whole.frame, whole.loop_cond});
    library_.spend(std::ssize(core.cond) + std::ssize(core.body));
    if (!only_counts(core)) return groups.push_back(whole);
    const int count = static_cast<int>(whole.exits.size());
    std::unordered_map<int, int> owners;
    for (const auto* ids : {&core.cond, &core.body, &core.variables}) {
      for (const int id : *ids) owners[id] = kNone;
    }
    std::vector<int> leaders(count);
    std::iota(leaders.begin(), leaders.end(), 0);
    const auto leader = [&](int at) {
      while (leaders[at] != at) at = leaders[at] = leaders[leaders[at]];
      return at;
    };
    std::vector<bool> is_demanding(count);
    for (int i = 0; i < count; ++i) {
      for (std::vector pending = graph_[whole.exits[i]].inputs; !pending.empty();) {
        const int id = pending.back().node;
        pending.pop_back();
        if (!is_inside(id, whole.frame)) {
          if (is_demanding_[id]) is_demanding[i] = true;
          continue;
        }
        const auto [owner, is_new] = owners.try_emplace(id, i);
        if (is_new) {
          if (graph_[id].is_stateful) is_demanding[i] = true;
          pending.insert(pending.end(), graph_[id].inputs.begin(), graph_[id].inputs.end());
        } else if (owner->second != kNone) {
          const int other = leader(owner->second);
          leaders[other] = i;
          if (is_demanding[other]) is_demanding[i] = true;
        }
      }
    }
    std::map<int, std::size_t> positions;
    for (int i = 0; i < count; ++i) {
      const int key = is_demanding[leader(i)] ? leader(i) : kNone;
      const auto [position, is_new] = positions.try_emplace(key, groups.size());
      if (is_new) groups.push_back({whole.frame, whole.loop_cond});
      groups[position->second].exits.push_back(whole.exits[i]);
    }
  }

  LoopParts parts_of(const ExitGroup& group) const {
    LoopParts parts;
    std::unordered_set<int> variables;
    std::vector<Edge> for_cond = {{group.loop_cond}};
    std::vector<Edge> for_body;
    const auto add_cond_targets = [&](int id) {
      for (const Edge& control : graph_[id].controls()) {
        parts.cond_targets.push_back(control.node);
        for_cond.push_back(control);
      }
    };
    const auto walk = [&](std::vector<Edge>& pending, std::unordered_set<int>& seen) {
      while (!pending.empty()) {
        const auto [id, port] = pending.back();
        pending.pop_back();
        if (!is_inside(id, group.frame)) continue;
        if (found_.variables.contains(id)) {
          if (port == 1) parts.obstacle = "its loop reads the value_index of a loop variable";
          if (!variables.insert(id).second) continue;
          parts.variables.push_back(id);
          for_body.push_back({found_.variables.at(id).next});
          add_cond_targets(id);
          continue;
        }
        if (const auto cond = found_.loop_switches.find(id); cond != found_.loop_switches.end()) {
          if (port == 0 || &pending == &for_cond || cond->second != group.loop_cond)
            parts.obstacle = fmt::format("{} is read outside its loop's body", graph_.describe(id));
        }
        if (!seen.insert(id).second) continue;
        (&pending == &for_cond ? parts.cond : parts.body).push_back(id);
        pending.insert(pending.end(), graph_[id].inputs.begin(), graph_[id].inputs.end());
      }
    };
    for (const int exit : group.exits) {
      const Edge value = exited_value(exit);
      if (is_inside(value.node, group.frame) && !found_.variables.contains(value.node))
        parts.obstacle = fmt::format("'{}' is no loop variable", graph_[value.node].spec.name);
      for_body.push_back(value);
      add_cond_targets(exit);
    }
    std::unordered_set<int> in_cond;
    std::unordered_set<int> in_body;
    walk(for_cond, in_cond);
    for (const int id : group.effects) {
      if (!in_cond.contains(id)) for_body.push_back(after(id));
    }
    while (!for_cond.empty() || !for_body.empty()) {
      walk(for_body, in_body);
      walk(for_cond, in_cond);
    }
    for (const int id : parts.cond) {
      if (graph_[id].is_stateful && in_body.contains(id)) {
        parts.obstacle = fmt::format("the condition and the body of its loop share the stateful {}",
                                     graph_.describe(id));
      }
    }
    for (auto* ids : {&parts.cond, &parts.body, &parts.variables}) std::ranges::sort(*ids);
    return parts;
  }

  void refuse(int exit, const std::string& reason) {
    make_failure(graph_[exit],
                 fmt::format("{} cannot be run, as {}", graph_.describe(exit), reason), library_);
  }

  /// In a function, what is left of the loop's own nodes only hands values on.
  FunctionRef add_function(const std::string& name, const std::vector<int>& members,
                           FlowGraph body) {
    std::vector<bool> was_switch(body.size());
    for (int copy = 0; copy < std::ssize(members); ++copy) {
      was_switch[copy] = found_.loop_switches.contains(members[copy]);
      if (was_switch[copy] || body[copy].is("NextIteration") || body[copy].is("LoopCond")) {
        body[copy].become("Identity");
        body[copy].dtypes.resize(1);
      }
    }
    for (int id = 0; id < body.size(); ++id) {
      for (Edge& input : body[id].inputs) {
        if (was_switch[input.node] && !input.is_control()) input.port = 0;
      }
    }
    structure_conds(body, library_, true);
    return library_.add(name, std::move(body));
  }

  void build(const ExitGroup& group) {
    const LoopParts parts = parts_of(group);
    library_.spend(std::ssize(parts.cond) + std::ssize(parts.body));
    if (!parts.obstacle.empty()) {
      if (group.exits.empty()) reject("{}: {}", graph_.describe(group.loop_cond), parts.obstacle);
      for (const int exit : group.exits) refuse(exit, parts.obstacle);
      return;
    }
    Captures captures;
    for (const int merge : parts.variables) captures.index_of({merge});
    for (const int exit : group.exits) captures.index_of(exited_value(exit));
    Outline cond(graph_, parts.cond, captures);
    cond.add_result({group.loop_cond});
    for (const int target : parts.cond_targets) cond.add_target(target);
    Outline body(graph_, parts.body, captures);
    for (const int merge : parts.variables) body.add_result({found_.variables.at(merge).next});
    for (std::size_t i = parts.variables.size(); i < captures.values.size(); ++i)
      body.add_result(captures.values[i]);
    for (const int effect : group.effects) {
      if (std::ranges::binary_search(parts.body, effect)) body.add_target(effect);
    }

    const std::string& cond_name = graph_[group.loop_cond].spec.name;
    const std::string scope = cond_name.substr(0, cond_name.rfind('/'));
    Vertex loop{{"While", {}, {}, scope + "/While"},
                inputs_of(group.frame, captures),
                graph_.dtypes(captures.values)};
    loop.spec.attrs = {
        {"T", loop.dtypes},
        {"cond", add_function(scope + "_cond", parts.cond, std::move(cond).finish())},
        {"body", add_function(scope + "_body", parts.body, std::move(body).finish())}};
    loop.is_stateful = true;
    const int id = graph_.add(std::move(loop));
    const int parent = found_.frames[group.frame].parent;
    found_.frame_of.push_back(parent);
    found_.frames[parent].members.push_back(id);
    for (const int exit : group.exits) {
      graph_[exit].inputs = {{id, captures.index_of(exited_value(exit))}};
      graph_[exit].become("Identity");
      graph_[exit].is_leftover = true;
    }
  }

  /// The captures as the frame's parent has them, before their Enters.
  std::vector<Edge> inputs_of(int frame, const Captures& captures) const {
    std::vector<Edge> inputs;
    inputs.reserve(captures.values.size());
    std::set<int> waits;
    const auto enter = [&](Edge value) {
      if (found_.frame_of[value.node] != frame) return value;
      for (const Edge& control : graph_[value.node].controls()) waits.insert(control.node);
      return graph_[value.node].inputs[0];
    };
    for (const Edge& value : captures.values) {
      const auto variable = found_.variables.find(value.node);
      inputs.push_back(enter(variable == found_.variables.end() ? value : variable->second.start));
    }
    for (const int wait : captures.waits) {
      if (!found_.variables.contains(wait)) waits.insert(enter(after(wait)).node);
    }
    for (const int wait : waits) inputs.push_back(after(wait));
    return inputs;
  }

  FlowGraph& graph_;
  Library& library_;
  bool is_function_;
  Frames found_;
  // All by the id of a vertex that was there at the start.
  std::vector<bool> is_needed_;
  std::vector<bool> is_demanding_;  // needs a feed, an effect or an unknown op
  std::vector<bool> cannot_run_;    // needs an unknown op inside the outermost loop around it
};

}  // namespace

void structure_loops(FlowGraph& graph, Library& library, bool is_function) {
  LoopBuilder(graph, library, is_function).run();
}

}  // namespace headrace::flow
