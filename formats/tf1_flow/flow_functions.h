#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "formats/tf1_flow/flow_graph.h"

namespace headrace::flow {

/// Where the new functions go.
struct Library {
  /// Names the function after `hint`, in the characters that TensorFlow allows.
  FunctionRef add(std::string_view hint, FlowGraph body);
  /// Throws once the import has made too much, in the units of `FlowGraph::weight`.
  void spend(std::int64_t weight);

  Module& module;
  const std::set<std::string>& reserved_names;
  std::int64_t weight_left;
};

/// What the functions of one If or While take from the graph around it.
struct Captures {
  int index_of(Edge value);

  std::vector<Edge> values;
  std::map<Edge, int> indices;
  std::set<int> waits;
};

/// A function in the making, from copies of some vertices. Their other inputs are captured.
class Outline {
 public:
  Outline(const FlowGraph& source, const std::vector<int>& members, Captures& captures);

  void add_result(Edge value);
  /// A result that nothing reads, where only the other branch has a value.
  void add_filler_result(DType dtype);
  void add_target(int id);
  /// Call this once nothing more will be captured, by this function or by its partner.
  FlowGraph finish() &&;

 private:
  /// No edge, for a control input from outside.
  Edge copy_of(Edge edge);
  /// No function takes a ref, so one from outside is replaced by an alias.
  Edge copy_of_ref(Edge ref);
  int argument(int index);

  const FlowGraph& source_;
  Captures& captures_;
  FlowGraph body_;
  std::unordered_map<int, int> copies_;
  std::vector<int> arguments_;
  std::vector<Edge> targets_;
  int result_count_ = 0;
};

/// Turns a vertex into one with the same outputs and no inputs, which fails with `message` if run.
void make_failure(Vertex& vertex, const std::string& message, Library& library);

}  // namespace headrace::flow
