#pragma once

#include <unordered_map>

#include "formats/onnx/import/canvas.h"

namespace headrace::onnx::importing {

using NodeMessages = google::protobuf::RepeatedPtrField<proto::Node>;
using Attributes = std::map<std::string, const proto::Attribute*, std::less<>>;

/// The names that a subgraph reads from the graphs around it.
std::set<std::string> outer_names(const proto::Graph& graph);

/// The values of one of ONNX's graphs or function calls, by name, as its nodes are imported.
class Scope {
 public:
  /// Its values keep their names exactly.
  static Scope of_model(Canvas& canvas, const proto::Model& model);
  /// For a subgraph, whose nodes go on `canvas`. The caller gives it its inputs and outer values.
  Scope inner(Canvas& canvas) const;

  Canvas& canvas() const { return canvas_; }
  std::int64_t opset_of(const proto::Node& node) const;
  /// With those that refer to an attribute of the function around it resolved.
  Attributes attributes_of(const proto::Node& node) const;
  /// What the file says of a value's type, or null.
  const proto::ValueInfo* declaration_of(const std::string& name) const;

  /// Throws if nothing has this name.
  Expr find(const std::string& name) const;
  bool is_left_out(const std::string& name) const {
    return name.empty() || left_out_.contains(name);
  }
  void bind(const std::string& name, const Expr& value) { values_.insert_or_assign(name, value); }

  void add_initializers(const proto::Graph& graph);
  /// An input of the model. An initializer of its name becomes its default.
  void add_input(const proto::ValueInfo& input);
  /// They may come in any order.
  void add_nodes(const NodeMessages& nodes);
  /// All of a subgraph. Returns its outputs.
  Exprs add_graph(const proto::Graph& graph, const Exprs& inputs);

 private:
  explicit Scope(Canvas& canvas) : canvas_(canvas) {}

  void read_opsets(const google::protobuf::RepeatedPtrField<proto::Opset>& opsets);
  void add_node(const proto::Node& node);
  Exprs translate(const proto::Node& node);
  Exprs call(const proto::Function& function, const proto::Node& node);
  /// Binds the name, and gives it to the value's node.
  void define(const std::string& name, const Expr& value);

  Canvas& canvas_;
  bool is_model_ = false;
  std::string prefix_;  // of the names of its nodes
  std::map<std::string, std::int64_t> opsets_;
  Attributes given_attributes_;     // by the call of a function
  std::set<std::string> left_out_;  // the inputs that this call does not give
  std::unordered_map<std::string, Expr> values_;
  std::unordered_map<std::string, const proto::ValueInfo*> declarations_;
};

}  // namespace headrace::onnx::importing
