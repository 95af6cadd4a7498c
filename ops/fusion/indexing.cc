#include "ops/fusion/indexing.h"

#include <algorithm>

#include "core/dispatch.h"

namespace headrace {
namespace {

/// Such work stays on the host, where a region with an indexing op runs node by node.
bool may_index_a_shape(const Node& node) {
  const Type& input = node.inputs[0].type();
  return contains(kInts, input.dtype) && input.shape.has_rank() && input.shape.rank() <= 1 &&
         input.shape.num_elements() <= kMaxRank;
}

}  // namespace

int IndexingSteps::read_inputs(const Node& node, std::initializer_list<int> inputs, IndexRule rule,
                               bool may_fail) {
  std::vector<int> operands;
  for (const int input : inputs) operands.push_back(stored_operand(node, input));
  return read(node.outputs[0].dtype, std::move(operands), std::move(rule),
              may_fail ? &node : nullptr);
}

const IndexingOps& indexing_ops() {
  static const auto& all = *[] {
    auto* ops = new IndexingOps;
    add_gather_formulas(*ops);
    add_layout_formulas(*ops);
    add_resize_formulas(*ops);
    return ops;
  }();
  return all;
}

const IndexingOp* find_indexing_op(std::string_view op) {
  const auto found = indexing_ops().find(op);
  return found == indexing_ops().end() ? nullptr : &found->second;
}

bool is_indexing_head(const Node& node) {
  const IndexingOp* op = find_indexing_op(node.op);
  const auto is_constant = [&](int input) { return node.inputs[input].constant() != nullptr; };
  const auto is_plain = [](const Value& input) { return contains(kPlainTypes, input.dtype()); };
  return op && std::ranges::all_of(op->parameters, is_constant) &&
         std::ranges::all_of(node.inputs, is_plain) &&
         (node.op == "OneHot" || !may_index_a_shape(node)) &&
         (!op->gains_from_fusion || op->gains_from_fusion(node));
}

const Tensor& indexing_parameter(const Node& node, int input) {
  const Tensor* value = node.inputs[input].constant();
  if (!value) reject("input {} is not constant", input);
  return *value;
}

}  // namespace headrace
