#include "formats/onnx/import/context.h"

#include <headrace/analysis.h>

#include "core/fail.h"
#include "core/ownership.h"
#include "core/process/interruption.h"
#include "formats/onnx/permutations.h"
#include "formats/onnx/tensors.h"

namespace headrace::onnx::importing {

std::string domain_of(const std::string& spelled) { return spelled == "ai.onnx" ? "" : spelled; }

Context::Context(const proto::Model& model, Module& module, const std::filesystem::path& path,
                 Allowance& allowance)
    : module_(module),
      allowance_(allowance),
      external_(path, allowance),
      nodes_left_(allowance.most_nodes_from(model.ByteSizeLong())) {
  for (const proto::Function& function : model.functions())
    functions_[{domain_of(function.domain()), function.name(), function.overload()}] = &function;
}

const Tensor& Context::tensor(const proto::Tensor& message) {
  Tensor& tensor = tensors_[&message];
  if (!tensor.has_value()) tensor = read_tensor(message, external_);
  return tensor;
}

const Tensor& Context::tensor(const proto::SparseTensor& message) {
  Tensor& tensor = tensors_[&message];
  if (!tensor.has_value()) tensor = read_sparse_tensor(message, external_, allowance_);
  return tensor;
}

const Tensor& Context::transposed(const Tensor& weights, const Dims& permutation) {
  std::vector<std::int64_t> numbers(weights.shape().begin(), weights.shape().end());
  numbers.insert(numbers.end(), permutation.begin(), permutation.end());
  auto& [source, result] = transposed_[{weights.data(), numbers}];
  // A small tensor holds its elements itself, so its address says nothing.
  if (!result.has_value() || !Ownership::has_buffer(weights)) {
    source = weights;
    result = transposed_tensor(weights, permutation);
  }
  return result;
}

const proto::Function* Context::function_for(const proto::Node& node) const {
  const auto found = functions_.find({domain_of(node.domain()), node.op_type(), node.overload()});
  return found == functions_.end() ? nullptr : found->second;
}

void Context::count_nodes(std::int64_t count) {
  Interruption::check();
  nodes_left_ -= count;
  if (nodes_left_ < 0) {
    fail(ErrorCode::kResourceExhausted,
         "with its functions spelled out, it has more nodes than the limit for a file of its size");
  }
}

Context::Nesting::Nesting(Context& context) : context_(context) {
  if (context.depth_ == kMaxCallDepth) {
    fail(ErrorCode::kResourceExhausted,
         "functions and subgraphs are recursive, or nested over {} deep", kMaxCallDepth);
  }
  ++context.depth_;
}

}  // namespace headrace::onnx::importing
