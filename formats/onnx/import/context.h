#pragma once

#include <map>
#include <tuple>

#include <headrace/graph.h>

#include "formats/onnx/external_data.h"

namespace headrace::onnx::importing {

/// "" for ONNX's own, however it is spelled.
std::string domain_of(const std::string& spelled);

/// What all graphs of one model share while it is imported.
class Context {
 public:
  Context(const proto::Model& model, Module& module, const std::filesystem::path& path,
          Allowance& allowance);

  Module& module() const { return module_; }

  /// Each message is read once, however often its function or its loop is imported.
  const Tensor& tensor(const proto::Tensor& message);
  const Tensor& tensor(const proto::SparseTensor& message);
  /// Each tensor is transposed once, however many nodes use it.
  const Tensor& transposed(const Tensor& weights, const Dims& permutation);

  /// The model's own function that this node calls, or null.
  const proto::Function* function_for(const proto::Node& node) const;

  /// Counts nodes against the limit of a file. Those of a function count once for each call.
  void count_nodes(std::int64_t count);

  /// For as long as it lives, the import is one function or subgraph deeper.
  class Nesting {
   public:
    explicit Nesting(Context& context);
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { --context_.depth_; }

   private:
    Context& context_;
  };

 private:
  Module& module_;
  Allowance& allowance_;
  ExternalData external_;
  std::map<std::tuple<std::string, std::string, std::string>, const proto::Function*> functions_;
  std::map<const void*, Tensor> tensors_;  // by message
  /// By the source's address and shape and the permutation. Each entry holds its source too.
  std::map<std::pair<const void*, std::vector<std::int64_t>>, std::pair<Tensor, Tensor>>
      transposed_;
  std::int64_t nodes_left_;
  int depth_ = 0;
};

}  // namespace headrace::onnx::importing
