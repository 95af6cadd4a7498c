#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include <headrace/graph.h>

// Where a variable's handle goes, and whether anything may change the variable through it.
namespace headrace {

/// Whether the node's first input, if it is a variable, is only read.
bool reads_variable(const Node& node);

/// A call, a conditional or a loop: its inputs from `first_input` on are its functions' arguments.
struct Invocation {
  /// With no functions for any other node.
  explicit Invocation(const Node& node);

  int first_input = 0;
  std::vector<std::string> functions;
  std::string loop_body;  // the one among them whose results are the next arguments
};

class VariableUses {
 public:
  struct Verdict {
    std::string obstacle;    // why the variable may change; empty if it is only read
    std::set<int> returned;  // the graph's results that are the handle
  };

  explicit VariableUses(const Module& module) : module_(module) {}

  Verdict follow(const Graph& graph, Value handle);
  /// Here `returned` has the outputs of the call, conditional or loop that are the handle again.
  Verdict follow_into(const Node& node, int input);

 private:
  Verdict follow_argument(const std::string& function, int index);

  const Module& module_;
  std::map<std::pair<std::string, int>, Verdict> arguments_;
  int depth_ = 0;  // of the function that is being followed
};

}  // namespace headrace
