#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include <headrace/graph.h>

#include "formats/onnx/export/wire.h"
#include "formats/onnx/onnx.pb.h"

namespace headrace::onnx::exporting {

/// Old enough for most runtimes, and new enough to take every list of axes as an input.
inline constexpr std::int64_t kUsualOpset = 18;

/// What all graphs of a model share while it is written.
class Draft {
 public:
  Draft(const Module& module, std::int64_t opset);

  const Module& module() const { return module_; }

  /// Spellings are for this opset. One that needs a later one says so, and the model is written
  /// again.
  std::int64_t opset() const { return opset_; }
  void need_opset(std::int64_t opset) { needed_opset_ = std::max(needed_opset_, opset); }
  std::int64_t needed_opset() const { return needed_opset_; }

  /// No value of our main graph has it, so those can be given out later.
  Name fresh_name(const std::string& base);
  /// Throws once there are more nodes than a file may have.
  std::string fresh_node_name(const std::string& base);

  /// An initializer of the main graph. A tensor that is used in many places is stored once.
  Name weights(const Tensor& tensor, const Dims& permutation, const std::string& base);

  std::map<Name, Tensor> initializers;
  std::map<std::string, std::int64_t> other_opsets;  // by domain

 private:
  const Module& module_;
  std::int64_t opset_;
  std::int64_t needed_opset_;
  /// Each name that is taken, with the last number that was put after it.
  std::unordered_map<std::string, int> names_;
  std::unordered_map<std::string, int> node_names_;
  /// By the source's address and shape and the permutation. Each entry holds its source too.
  std::map<std::pair<const void*, std::vector<std::int64_t>>, std::pair<Tensor, Name>> weights_;
};

/// One of the model's graphs, while nodes are added to it.
class Sheet {
 public:
  Sheet(Draft& draft, proto::Graph& graph) : draft_(draft), graph_(graph) {}

  Draft& draft() const { return draft_; }
  proto::Graph& graph() const { return graph_; }

  /// It is named after `source`, and has fresh outputs. Empty lists among `attrs` are left out.
  proto::Node& add(const Node& source, const std::string& op, const Names& inputs,
                   const Attrs& attrs = {}, int outputs = 1);
  Name constant(const Tensor& tensor, const std::string& base);

  /// The tensor that gives the wire's value when it is transposed by `layout`.
  Name in_layout(const Node& source, const Wire& wire, const Dims& layout);

  /// Adds an output to a subgraph, which must compute it itself.
  void add_output(const Node& source, const Wire& wire, const Type& type);

 private:
  struct AttrHash {
    std::size_t operator()(const Attr& attr) const { return attr.hash(); }
  };

  Draft& draft_;
  proto::Graph& graph_;
  std::map<std::pair<Name, std::vector<std::int64_t>>, Name> transposed_;
  std::unordered_map<Attr, Name, AttrHash> small_constants_;
};

/// Erases the nodes that no output needs. Adds to `used` each name that the rest read.
void prune(proto::Graph& graph, std::set<Name>& used);
void rename_values(proto::Graph& graph, const std::map<Name, Name>& new_names);

}  // namespace headrace::onnx::exporting
