#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <headrace/node.h>
#include <headrace/tensor_name.h>

namespace headrace {

/// A node to be added. Attributes with defaults, and those that the inputs imply, may be left out.
struct NodeSpec {
  std::string op;
  std::vector<Value> inputs = {};
  Attrs attrs = {};
  std::string name = {};  // made up from the op if empty
  std::vector<const Node*> control_inputs = {};
  std::string device = {};
  std::vector<std::string> origins = {};
};

/// An edge, seen from its producer. Both numbers are kControlPort for a control edge.
struct Use {
  const Node* consumer;
  int input;  // of the consumer
  int port;   // of the producer
};

/// An acyclic graph with data and control edges. Any number of threads may read it at once.
class Graph {
 public:
  /// `ops` must outlive the graph.
  explicit Graph(const OpRegistry& ops);
  /// A copy leaves out erased nodes and numbers the rest in topological order.
  Graph(const Graph& other);
  Graph(Graph&& other) noexcept;
  Graph& operator=(Graph other) noexcept;
  ~Graph();

  /// Checks the node against its op's schema and infers its outputs' types. On an error, which
  /// names the node, the graph is unchanged.
  const Node& add(NodeSpec spec);

  /// Producers before consumers, and otherwise in the order of addition. Throws on a cycle.
  std::vector<const Node*> nodes() const;
  int size() const;
  int id_limit() const;

  const Node* find(std::string_view name) const;
  /// As `find`, but throws with the nearest name.
  const Node& node(std::string_view name) const;
  /// As `parse_tensor_name`, but a node's own name is never split. One from ONNX may end in ":1".
  TensorName locate(std::string_view tensor_name) const;
  /// Looks up "node" or "node:port".
  Value value(std::string_view tensor_name) const;
  /// `base`, with a number after it if that is taken.
  std::string unique_name(std::string_view base);

  std::vector<const Node*> control_inputs(const Node& node) const;
  std::vector<Use> uses(const Node& node) const;
  /// Data and control edges. A fetch or a function's result counts as a use.
  int use_count(const Node& node) const;

  /// By node id: the roots and all that they depend on. A path ends at any of `cuts`.
  std::vector<bool> reachable_from(std::span<const Node* const> roots,
                                   std::span<const Value> cuts = {}) const;

  /// What would add this node again, in a graph that has `copies[n.id]` for each node n before it.
  NodeSpec spec_of(const Node& node, std::span<const Node* const> copies) const;

  /// The `_Arg` and `_Retval` nodes, in the order of their `index` attributes.
  std::vector<const Node*> arguments() const;
  std::vector<const Node*> results() const;

  const OpRegistry& ops() const;

 private:
  friend class GraphEditor;
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

/// A body whose parameters are `_Arg` nodes and whose results are `_Retval` nodes. Its stateful
/// nodes always run, and so do the control inputs of its `_Target` nodes. An unknown op counts only
/// where one of those, or a result, needs it.
struct Function {
  Graph body;
  Attrs attrs = {};
};

/// What a model takes and gives, in order, where its file says so as an ONNX model does.
struct Interface {
  struct Entry {
    std::string name;  // of a value in the main graph
    Type type;         // as it was declared
    /// One for each axis, or none. A run need not give axes of one name the same size.
    std::vector<std::string> axis_names = {};
  };
  std::vector<Entry> inputs;
  std::vector<Entry> outputs;
  std::map<std::string, std::string> metadata;
  int onnx_opset = 0;  // that the model came in, and so that whoever runs it has

  // For exporting a graph that declares nothing. Files do not store these.
  std::vector<std::string> fetches;            // that it was optimized for
  std::map<std::string, std::string> aliases;  // by value, the name that a signature gives it
};

/// A graph with the functions that it calls.
struct Module {
  explicit Module(const OpRegistry& ops) : graph(ops) {}

  /// Throws with the nearest name.
  const Function& function(std::string_view name) const;
  /// Adds the function under `name`, or a numbered form of it if that is taken.
  FunctionRef add_function(std::string_view name, Function function);

  Graph graph;
  std::map<std::string, Function, std::less<>> functions;
  /// The GraphDef version of the TensorFlow that wrote the graph; 0 if none is recorded.
  int producer = 0;
  /// Without outputs here, a model's outputs are taken to be the nodes that nothing uses.
  Interface interface = {};
};

/// Throws unless every edge joins live nodes of fitting types, there is no cycle, and every
/// function that is named exists and has a well-formed signature.
void verify(const Module& module);

}  // namespace headrace
