#include <algorithm>

#include <fmt/format.h>

#include "formats/tf1_flow/flow_branches.h"
#include "formats/tf1_flow/flow_steps.h"

// Once each vertex has its guard, deadness is no longer needed: an output of a Switch is an
// Identity with a narrower guard, and a Merge is a choice by the predicate that parts its inputs.
namespace headrace::flow {
namespace {

class CondLowering {
 public:
  CondLowering(FlowGraph& graph, Library& library, bool is_function)
      : graph_(graph),
        library_(library),
        is_function_(is_function),
        live_(graph),
        guard_of_(live_.of_vertex) {}

  void run() {
    const std::vector<int> ends = find_ends();
    const int count = graph_.size();
    for (int id = 0; id < count; ++id) {
      if (graph_[id].is_gone) continue;
      if (graph_[id].is("ControlTrigger")) graph_[id].become("NoOp");
      if (guard_of_[id] == Guards::kNever) continue;
      std::erase_if(graph_[id].inputs, [&](const Edge& input) {
        return input.is_control() && guard_of_[input.node] == Guards::kNever;
      });
    }
    split_switches();
    for (const auto& [id, merging] : live_.merges) lower_merge(id, merging);
    for (const int id : ends) keep_end(id);
    drop_unneeded();
    outline_branches(graph_, live_.guards, guard_of_, choices_, library_);
  }

 private:
  int guarded(int id, int guard) {
    guard_of_.resize(graph_.size());
    guard_of_[id] = guard;
    return id;
  }

  /// What `tf.cond` and `tf.while_loop` leave unused.
  bool is_litter(const Vertex& vertex) const {
    if (vertex.is_made || vertex.is_leftover || vertex.is("Const")) return true;
    if (!vertex.is("Identity")) return false;
    const Vertex& producer = graph_[vertex.inputs[0].node];
    return vertex.spec.name.ends_with("/pred_id") ||
           (producer.is("Switch") && producer.inputs[0] == producer.inputs[1] &&
            vertex.spec.name.find("/switch_") != std::string::npos);
  }

  /// The vertices that count though they may be dead, and though no Merge needs them.
  std::vector<int> find_ends() const {
    std::vector<bool> is_used(graph_.size());
    for (int id = 0; id < graph_.size(); ++id) {
      if (graph_[id].is_gone) continue;
      for (const Edge& input : graph_[id].inputs) is_used[input.node] = true;
    }
    std::vector<int> ends;
    for (int id = 0; id < graph_.size(); ++id) {
      const Vertex& vertex = graph_[id];
      if (vertex.is_gone || (guard_of_[id] == Guards::kAlways && !vertex.is("Switch"))) continue;
      if (is_function_ ? vertex.is_stateful || vertex.is("_Retval")
                       : !is_used[id] && !is_litter(vertex))
        ends.push_back(id);
    }
    return ends;
  }

  void split_switches() {
    std::map<Edge, int> sides;
    for (const auto& [id, found] : live_.switches) {
      const Vertex& vertex = graph_[id];
      std::vector<Edge> waits = vertex.controls();
      if (vertex.inputs[1] != found.predicate) waits.push_back(after(vertex.inputs[1].node));
      for (const int side : {0, 1}) {
        const std::string name = vertex.spec.name + (side == 1 ? "/true" : "/false");
        sides[{id, side}] =
            guarded(graph_.add_identity(name, vertex.inputs[0], waits), found.guards[side]);
      }
    }
    const auto reroute = [&](Edge& value) {
      if (const auto side = sides.find(value); side != sides.end()) value = {side->second};
    };
    for (int id = 0; id < graph_.size(); ++id) std::ranges::for_each(graph_[id].inputs, reroute);
    for (Guards::Fork& fork : live_.guards.forks()) reroute(fork.predicate);
    // What is left is for those who wait for the Switch itself.
    for (const auto& entry : live_.switches) {
      for (Edge& input : graph_[entry.first].inputs) input = after(input.node);
      graph_[entry.first].become("NoOp");
    }
  }

  void lower_merge(int id, const Guards::Merging& merging) {
    Vertex& merge = graph_[id];
    if (merging.guard == Guards::kNever) return;
    if (merging.item == kNone) {
      return make_failure(
          merge,
          graph_.describe(id) +
              " cannot be run, as its inputs are not the branches of a conditional: "
              "two of them can be live at once, or none",
          library_);
    }
    const std::string& name = merge.spec.name;
    const int count = merge.data_count();
    std::vector<int> joined;
    // An item's value and its value_index.
    const auto add_item = [&](int item, int guard, std::vector<Edge>& inputs) {
      if (item >= count) {
        inputs.insert(inputs.end(), {{joined[item - count], 0}, {joined[item - count], 1}});
        return;
      }
      inputs.push_back(merge.inputs[item]);
      inputs.push_back(
          {guarded(graph_.add_constant(name + "/index", Tensor::scalar(item)), guard)});
    };
    std::vector<Edge> inputs;
    for (const Guards::Join& join : merging.joins) {
      for (const int side : {0, 1})
        add_item(join.items[side], Guards::branch(join.fork, side), inputs);
      const bool is_result = count + std::ssize(joined) == merging.item;
      if (!is_result) {
        joined.push_back(add_choice(name + "/part", std::exchange(inputs, {}), join.fork));
        continue;
      }
      choices_.push_back({id, join.fork});
      break;
    }
    if (merging.item < count) {
      add_item(merging.item, merging.guard, inputs);
      merge.become("IdentityN");
    }
    const std::vector<Edge> controls = merge.controls();
    inputs.insert(inputs.end(), controls.begin(), controls.end());
    merge.inputs = std::move(inputs);
  }

  int add_choice(const std::string& name, const std::vector<Edge>& inputs, int fork) {
    std::vector<DType> dtypes = graph_.dtypes(inputs);
    dtypes.resize(dtypes.size() / 2);
    const int id = graph_.add({{"If", {}, {}, name}, inputs, dtypes});
    choices_.push_back({guarded(id, live_.guards.forks()[fork].parent), fork});
    return id;
  }

  /// Gives the values outside all branches, or fails if they are dead. Returns the vertex for that.
  int demand(std::vector<Edge> values, int guard, const std::string& name) {
    Vertex failure{{"", {}, {}, name}, {}, graph_.dtypes(values)};
    make_failure(failure,
                 fmt::format("'{}' has no value, as it is in a branch that is not taken", name),
                 library_);
    if (guard == Guards::kNever) return guarded(graph_.add(failure), Guards::kAlways);
    // Each level becomes two functions. Paying now keeps a graph that is too large from piling up.
    constexpr int kLevelWeight = 16;
    int choice = kNone;
    for (; guard != Guards::kAlways; guard = live_.guards.parent(guard)) {
      library_.spend(kLevelWeight * (1 + std::ssize(values)));
      const int other = guarded(graph_.add(failure), guard ^ 1);
      std::vector<Edge> inputs = values;
      for (int i = 0; i < std::ssize(values); ++i) inputs.push_back({other, i});
      if (Guards::side_of(guard) == 1)
        std::ranges::rotate(inputs, inputs.begin() + std::ssize(values));
      choice = add_choice(name, inputs, Guards::fork_of(guard));
      for (int i = 0; i < std::ssize(values); ++i) values[i] = {choice, i};
    }
    return choice;
  }

  void keep_end(int id) {
    Vertex& end = graph_[id];
    const int guard = guard_of_[id];
    if (live_.switches.contains(id)) {
      guard_of_[id] = Guards::kAlways;
      make_failure(end,
                   fmt::format("node '{}' (Switch) cannot be run, as no Merge joins its outputs",
                               end.spec.name),
                   library_);
    } else if (end.is("_Retval")) {
      const std::string& name = graph_[end.inputs[0].node].spec.name;
      const int value =
          guarded(graph_.add_identity(name + "/result", end.inputs[0], end.controls()), guard);
      end.inputs = {{demand({{value}}, guard, name)}};
      guard_of_[id] = Guards::kAlways;
    } else if (is_function_) {
      if (guard != Guards::kNever) effects_.push_back(id);
    } else if (end.dtypes.empty()) {
      Vertex stand_in{{"NoOp", {}, {}, end.spec.name}};
      if (guard != Guards::kNever) stand_in.inputs = {after(id)};
      graph_[guarded(graph_.add(std::move(stand_in)), Guards::kAlways)].is_made = false;
    } else {
      std::vector<Edge> values(end.dtypes.size());
      for (int i = 0; i < std::ssize(values); ++i) values[i] = {id, i};
      graph_[demand(values, guard, end.spec.name)].is_made = false;
    }
  }

  void drop_unneeded() {
    std::vector<int> roots = effects_;
    for (int id = 0; id < graph_.size(); ++id) {
      const bool is_rest_of_switch = live_.switches.contains(id) && graph_[id].is("NoOp");
      if (!graph_[id].is_gone && guard_of_[id] == Guards::kAlways && !is_rest_of_switch)
        roots.push_back(id);
    }
    std::vector<int> closed_fork(graph_.size(), kNone);
    for (const auto& [id, fork] : choices_) closed_fork[id] = fork;
    const auto add_predicates = [&](int id, std::vector<int>& needs) {
      for (const int fork : {closed_fork[id], Guards::fork_of(guard_of_[id])}) {
        if (fork != kNone) needs.push_back(live_.guards.forks()[fork].predicate.node);
      }
    };
    const std::vector<bool> is_needed = graph_.reachable_from(std::move(roots), add_predicates);
    for (int id = 0; id < graph_.size(); ++id) graph_[id].is_gone = !is_needed[id];
  }

  FlowGraph& graph_;
  Library& library_;
  bool is_function_;
  Liveness live_;
  std::vector<int> guard_of_;
  std::vector<Choice> choices_;
  std::vector<int> effects_;  // of a function
};

}  // namespace

void structure_conds(FlowGraph& graph, Library& library, bool is_function) {
  CondLowering(graph, library, is_function).run();
}

}  // namespace headrace::flow
