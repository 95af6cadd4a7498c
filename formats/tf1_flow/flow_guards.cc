#include "formats/tf1_flow/flow_guards.h"

#include <algorithm>
#include <set>

#include "core/fail.h"

namespace headrace::flow {
namespace {

/// By Switch, its predicate. `tf.cond` tests both a tensor and an Identity of it, which must count
/// as one. Other copies may be fed, and so count as one only with `joins_all_copies`.
std::map<int, Edge> find_predicates(const FlowGraph& graph, const std::vector<int>& order,
                                    bool joins_all_copies) {
  std::set<Edge> pivots;
  for (const int id : order) {
    if (graph[id].is("Switch") && graph[id].inputs[0] == graph[id].inputs[1])
      pivots.insert(graph[id].inputs[0]);
  }
  std::map<Edge, Edge> originals;
  const auto original = [&](Edge value) {
    const auto found = originals.find(value);
    return found == originals.end() ? value : found->second;
  };
  std::map<int, Edge> predicates;
  for (const int id : order) {
    const Vertex& vertex = graph[id];
    if (!vertex.is("Identity") && !vertex.is("Switch")) continue;
    const Edge input = vertex.inputs[0];
    if (vertex.is("Switch")) predicates[id] = original(vertex.inputs[1]);
    if (graph.dtype(input) != DType::kBool) continue;
    if (joins_all_copies && !graph[input.node].spec.op.starts_with("Variable")) {
      originals[{id, 0}] = originals[{id, 1}] = original(input);
    } else if (vertex.is("Identity") && pivots.contains(input) && !pivots.contains({id})) {
      originals[{id}] = input;
    }
  }
  return predicates;
}

/// Returns how many Merges cannot be joined.
int find_guards(const FlowGraph& graph, bool joins_all_copies, Liveness& live) {
  const std::vector<int> order = graph.order();
  const std::map<int, Edge> predicates = find_predicates(graph, order, joins_all_copies);
  live.guards = {};
  live.of_vertex.assign(graph.size(), Guards::kAlways);
  int failures = 0;
  for (const int id : order) {
    const Vertex& vertex = graph[id];
    int& guard = live.of_vertex[id];
    // These wait for their control inputs, but run even if those are dead.
    if (vertex.is("ControlTrigger") || vertex.is("_Target")) continue;
    if (vertex.is("Merge")) {
      std::vector<int> inputs(vertex.data_count());
      for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = live.of(vertex.inputs[i]);
      const Guards::Merging& merging = live.merges[id] = live.guards.merge(inputs);
      guard = merging.guard;
      if (merging.item == kNone && guard != Guards::kNever) ++failures;
      continue;
    }
    for (const Edge& input : vertex.inputs) guard = live.guards.both(guard, live.of(input));
    if (!vertex.is("Switch")) continue;
    const Edge predicate = predicates.at(id);
    live.switches[id] = {
        predicate, {live.guards.with(guard, predicate, 0), live.guards.with(guard, predicate, 1)}};
  }
  return failures;
}

}  // namespace

int Guards::fork(int parent, Edge predicate) {
  constexpr int kMaxDepth = 1000;
  if (depth(parent) == kMaxDepth)
    fail(ErrorCode::kResourceExhausted, "conditionals are nested over {} deep", kMaxDepth);
  const auto [entry, is_new] =
      fork_ids_.try_emplace({parent, predicate}, static_cast<int>(forks_.size()));
  if (is_new) forks_.push_back({parent, predicate, depth(parent) + 1});
  return entry->second;
}

std::vector<Guards::Test> Guards::tests(int guard) const {
  std::vector<Test> found(depth(guard));
  for (; guard > kNever; guard = parent(guard))
    found[depth(guard) - 1] = {forks_[fork_of(guard)].predicate, side_of(guard)};
  return found;
}

int Guards::common_parent(int first, int second) const {
  while (first != second) {
    int& deeper = depth(first) > depth(second) ? first : second;
    deeper = parent(deeper);
  }
  return first;
}

int Guards::with(int guard, Edge predicate, int side) {
  if (guard == kNever) return kNever;
  for (int at = guard; at != kAlways; at = parent(at)) {
    if (forks_[fork_of(at)].predicate == predicate) return side_of(at) == side ? guard : kNever;
  }
  return branch(fork(guard, predicate), side);
}

int Guards::both(int first, int second) {
  if (first == kNever || second == kNever) return kNever;
  if (first == kAlways) return second;
  const int common = common_parent(first, second);
  if (common == first) return second;
  if (common == second) return first;
  const std::vector<Test> more = tests(second);
  for (std::size_t i = depth(common); i < more.size(); ++i)
    first = with(first, more[i].first, more[i].second);
  return first;
}

int Guards::fork_between(int when_false, int when_true) {
  if (depth(when_false) != depth(when_true)) return kNone;
  const std::vector<Test> others = tests(when_true);
  const std::set<Test> wanted(others.begin(), others.end());
  int shared = kAlways;
  Edge differing;
  for (const auto& [predicate, side] : tests(when_false)) {
    if (wanted.contains({predicate, side})) {
      shared = branch(fork(shared, predicate), side);
    } else if (differing == Edge() && side == 0 && wanted.contains({predicate, 1})) {
      differing = predicate;
    } else {
      return kNone;
    }
  }
  return differing == Edge() ? kNone : fork(shared, differing);
}

Guards::Merging Guards::merge(const std::vector<int>& inputs) {
  Merging merging;
  std::map<int, int> open;  // by guard; of inputs that are live together, any may be taken
  const auto join = [&](int at, int when_false, int when_true) {
    merging.joins.push_back({at, {open.at(when_false), open.at(when_true)}});
    open.erase(when_false);
    open.erase(when_true);
    open.try_emplace(forks_[at].parent, static_cast<int>(inputs.size() + merging.joins.size()) - 1);
  };
  for (int i = 0; i < std::ssize(inputs); ++i) {
    if (inputs[i] == kNever) continue;
    open.try_emplace(inputs[i], i);
    for (int at = inputs[i]; at != kAlways && open.contains(at ^ 1); at = parent(at))
      join(fork_of(at), branch(fork_of(at), 0), branch(fork_of(at), 1));
  }
  if (open.size() == 2) {
    const std::array pair = {open.begin()->first, open.rbegin()->first};
    for (const int side : {0, 1}) {
      const int at = fork_between(pair[side], pair[1 - side]);
      if (at != kNone) join(at, pair[side], pair[1 - side]);
    }
  }
  if (open.empty()) return merging;
  merging.guard = open.begin()->first;
  for (const auto& entry : open) merging.guard = common_parent(merging.guard, entry.first);
  if (open.size() == 1) merging.item = open.begin()->second;
  return merging;
}

Liveness::Liveness(const FlowGraph& graph) {
  const int failures = find_guards(graph, false, *this);
  if (failures > 0 && find_guards(graph, true, *this) >= failures) find_guards(graph, false, *this);
}

int Liveness::of(Edge value) const {
  const auto sides = value.is_control() ? switches.end() : switches.find(value.node);
  return sides == switches.end() ? of_vertex[value.node] : sides->second.guards[value.port];
}

}  // namespace headrace::flow
