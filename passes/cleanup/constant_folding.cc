#include <algorithm>
#include <ranges>
#include <set>

#include <fmt/format.h>

#include <headrace/analysis.h>
#include <headrace/matching.h>

#include "passes/builtin_passes.h"

namespace headrace {
namespace {

bool is_foldable(const Node& node) {
  const auto is_data = [](const Type& type) { return !is_handle(type.dtype); };
  const auto is_known = [&](const Value& input) {
    return input.constant() || (node.has(kReadsOnlyShape) && input.shape().is_fully_known());
  };
  return !node.has(kStateful) && !node.has(kBoundary) && !node.inputs.empty() &&
         !node.outputs.empty() && std::ranges::all_of(node.inputs, is_known) &&
         std::ranges::all_of(node.outputs, is_data);
}

/// Whether the result is sure to be no larger than the inputs together, or than `max_bytes`.
bool has_modest_result(const Node& node, std::int64_t max_bytes) {
  std::vector<const Tensor*> inputs;
  for (const Value& input : node.inputs) {
    if (input.constant()) inputs.push_back(input.constant());
  }
  std::size_t longest_text = 0;  // that an element can get from joining one of each input
  for (const Tensor* input : inputs) {
    if (input->dtype() != DType::kString || input->size() == 0) continue;
    longest_text +=
        std::ranges::max(input->values<std::string>() | std::views::transform(&std::string::size));
  }
  double output_bytes = 0;
  for (const Type& output : node.outputs) {
    const std::size_t text = output.dtype == DType::kString ? longest_text : 0;
    output_bytes +=
        static_byte_size(output) * (1 + static_cast<double>(text) / sizeof(std::string));
  }
  if (output_bytes <= static_cast<double>(max_bytes)) return true;
  // An input that is repeated counts once, or a chain of joins could double for ever.
  std::int64_t input_bytes = 0;
  for (const Tensor* input : std::set(inputs.begin(), inputs.end()))
    input_bytes += stored_bytes(*input);
  return output_bytes <= static_cast<double>(input_bytes);
}

void fold(Rewriter& rewriter, const PassContext& context, const Node& node) {
  if (!node.has(kUnpacks) && !has_modest_result(node, context.option<std::int64_t>("max_bytes")))
    return rewriter.decline(node, "its result is larger than its inputs and than max_bytes");
  if (!rewriter.may_rewrite(node)) return;

  // Where only the shape is read, the producer must still run if it could fail.
  std::vector<const Node*> waits;
  std::vector<Tensor> results;
  try {
    std::vector<Tensor> inputs;
    for (const Value& input : node.inputs) {
      const Tensor* constant = input.constant();
      inputs.push_back(constant ? *constant : Tensor::view(input.dtype(), input.shape(), nullptr));
      if (!constant && !(input.node->has(kBoundary) && input.node->inputs.empty()))
        waits.push_back(input.node);
    }
    results = context.evaluate(node, inputs);
  } catch (const Error& error) {
    // The error belongs to the run, and this branch may never be run.
    return rewriter.decline(node, fmt::format("evaluating it failed: {}", error.what()));
  }
  std::vector<Value> constants;
  constants.reserve(results.size());
  for (const Tensor& result : results) {
    constants.push_back(rewriter.add({"Const", {}, {{"value", result}}, {}, waits}).output());
  }
  rewriter.replace(node, constants);
}

void fold_constants(Rewriter& rewriter, const PassContext& context) {
  if (!may_have_op(rewriter.graph(), {"Const"}) && !has_trait(rewriter.graph(), kReadsOnlyShape))
    return;
  rewriter.for_each_node([&](const Node& node) {
    if (is_foldable(node)) fold(rewriter, context, node);
  });
}

}  // namespace

Pass constant_folding_pass() {
  Pass pass{"constant_folding",
            "Evaluates pure nodes whose inputs are constants, and shapes that are known.",
            fold_constants,
            {{"max_bytes", 1 << 20}}};
  pass.growth = Growth::kComputesConstants;
  return pass;
}

}  // namespace headrace
