#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/tf1_flow/flow_graph.h"

namespace headrace::flow {

/// Which loop each vertex runs in, and the parts of each loop. Throws if frames are malformed.
struct Frames {
  static constexpr int kRoot = 0;

  struct Frame {
    int parent = kNone;
    std::string name = {};
    std::vector<int> members = {};  // without the Enters
    std::vector<int> exits = {};
  };
  /// Of a loop's Merge.
  struct Variable {
    Edge start;
    int next = kNone;
  };

  explicit Frames(const FlowGraph& graph);

  /// What a value is a copy of, by way of Identity nodes.
  Edge source(Edge value) const { return value.port == 0 ? sources[value.node] : value; }

  std::vector<Frame> frames = {{}};  // an inner frame comes after its parent
  /// By vertex, where its outputs are: inside for an Enter, and outside for an Exit.
  std::vector<int> frame_of;
  std::vector<Edge> sources;
  std::map<int, Variable> variables;
  std::map<int, int> loop_switches;  // with the LoopCond of each
};

}  // namespace headrace::flow
