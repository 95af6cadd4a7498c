#pragma once

#include <array>
#include <map>
#include <vector>

#include "formats/tf1_flow/flow_graph.h"

namespace headrace::flow {

/// A guard says when a value is live: when each of some predicates has a given value. Guards form a
/// tree, in which a predicate is live wherever it is tested.
class Guards {
 public:
  static constexpr int kAlways = 0;
  static constexpr int kNever = 1;

  /// The two sides of a predicate under a guard.
  struct Fork {
    int parent;
    Edge predicate;
    int depth;
  };
  /// Two of a Merge's inputs, or of the results of its earlier joins, which count on from those.
  struct Join {
    int fork;
    std::array<int, 2> items;  // the false side first
  };
  struct Merging {
    int guard = kNever;
    std::vector<Join> joins = {};
    int item = kNone;  // the result, if the inputs can be joined
  };

  static int fork_of(int guard) { return (guard / 2) - 1; }
  static int side_of(int guard) { return guard % 2; }
  static int branch(int fork, int side) { return (2 * (fork + 1)) + side; }

  const std::vector<Fork>& forks() const { return forks_; }
  std::vector<Fork>& forks() { return forks_; }
  int depth(int guard) const { return guard <= kNever ? 0 : forks_[fork_of(guard)].depth; }
  int parent(int guard) const { return forks_[fork_of(guard)].parent; }

  int with(int guard, Edge predicate, int side);
  int both(int first, int second);
  Merging merge(const std::vector<int>& inputs);

 private:
  using Test = std::pair<Edge, int>;

  /// The outermost first.
  std::vector<Test> tests(int guard) const;
  int fork(int parent, Edge predicate);
  int common_parent(int first, int second) const;
  /// The fork whose sides the two guards are, in whatever order they test their predicates.
  int fork_between(int when_false, int when_true);

  std::vector<Fork> forks_;
  std::map<std::pair<int, Edge>, int> fork_ids_;
};

/// The guards of all values in a graph without frames.
struct Liveness {
  explicit Liveness(const FlowGraph& graph);

  int of(Edge value) const;

  Guards guards;
  std::vector<int> of_vertex;
  struct SwitchSides {
    Edge predicate;
    std::array<int, 2> guards;
  };
  std::map<int, SwitchSides> switches;
  std::map<int, Guards::Merging> merges;
};

}  // namespace headrace::flow
