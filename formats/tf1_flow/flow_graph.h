#pragma once

#include <compare>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "graph/assemble.h"

/// The import of TensorFlow 1 control flow. `control_flow.h` is the way in.
namespace headrace::flow {

inline constexpr int kNone = -1;

struct Edge {
  int node = kNone;
  int port = 0;

  bool is_control() const { return port == kControlPort; }
  auto operator<=>(const Edge& other) const = default;
};

inline Edge after(int node) { return {node, kControlPort}; }

struct Vertex {
  bool is(std::string_view op) const { return spec.op == op; }
  int data_count() const;
  std::vector<Edge> controls() const;
  /// Keeps the name, the device and the inputs.
  void become(std::string op, Attrs attrs = {});

  NodeSpec spec;
  std::vector<Edge> inputs = {};  // the control inputs come last
  std::vector<DType> dtypes = {};
  /// If output 0 is a ref or stands for one: the variable's node, with its shared name spelled out.
  std::shared_ptr<const NodeSpec> variable = {};
  std::vector<int> ref_inputs = {};
  bool is_made = true;       // not from the file, so its name gives way and nobody asks for it
  bool is_stateful = false;  // known to be
  bool is_unknown = false;   // its op is neither registered nor control flow
  bool is_ref_form = false;  // was RefSwitch, RefEnter or the like
  bool is_leftover = false;  // was an Exit, which TensorFlow makes whether it is wanted or not
  bool is_gone = false;
};

/// A graph that may have cycles and is edited freely. Vertices keep their addresses.
class FlowGraph {
 public:
  FlowGraph() = default;
  /// Works out all dtypes. Throws on a cycle that does not pass through a NextIteration.
  FlowGraph(const OpRegistry& ops, std::vector<LooseNode> nodes);

  Vertex& operator[](int id) { return vertices_[id]; }
  const Vertex& operator[](int id) const { return vertices_[id]; }
  int size() const { return static_cast<int>(vertices_.size()); }

  int add(Vertex vertex);
  int add_identity(std::string name, Edge value, const std::vector<Edge>& controls = {});
  int add_constant(std::string name, const Tensor& value, std::vector<Edge> controls = {});
  /// Another node for the variable of `ref`.
  int add_alias(std::string name, const Vertex& ref, std::vector<Edge> controls = {});

  DType dtype(Edge value) const;
  std::vector<DType> dtypes(const std::vector<Edge>& values) const;
  std::string describe(int id) const;
  bool is_back_edge(int consumer, Edge input) const;

  /// The vertices that are not gone: producers first, but for back edges.
  std::vector<int> order() const;
  /// By id: the roots and all that they depend on. `add_needs` may append what a vertex depends on
  /// besides its inputs.
  std::vector<bool> reachable_from(
      std::vector<int> roots,
      const std::function<void(int id, std::vector<int>& needs)>& add_needs = {}) const;
  /// Its vertices, with their inputs and outputs: a measure of its memory.
  std::int64_t weight() const;

  /// The vertices that are not gone, under names that differ.
  std::vector<LooseNode> to_nodes() &&;

 private:
  std::deque<Vertex> vertices_;
};

/// Switch, Merge, Enter and their companions, in the plain and the Ref form.
bool is_flow_op(std::string_view op);

}  // namespace headrace::flow
