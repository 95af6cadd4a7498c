#include <headrace/analysis.h>
#include <headrace/matching.h>

#include "passes/builtin_passes.h"

namespace headrace {
namespace {

bool transposes_constant_matrix(const Node& node) {
  if (node.op != "Transpose" || node.has(kUnknownOp)) return false;
  const Tensor* matrix = node.inputs[0].constant();
  const Tensor* axes = node.inputs[1].constant();
  return matrix && axes && matrix->rank() == 2 &&
         (matrix->dtype() == DType::kFloat32 || matrix->dtype() == DType::kFloat64) &&
         cast(*axes, DType::kInt64) == Tensor::of<std::int64_t>({1, 0});
}

/// A product packs its weights from either layout, so a transposed copy would only take memory.
void fold_transposes(Rewriter& rewriter, const PassContext& /*context*/) {
  if (!may_have_op(rewriter.graph(), {"Transpose"})) return;
  rewriter.for_each_node([&](const Node& node) {
    if (!is_any_of(node, {"MatMul", "BatchMatMulV2"}) || node.has(kUnknownOp)) return;
    const Node& transpose = *node.inputs[1].node;
    if (!transposes_constant_matrix(transpose)) return;
    apply_rule(rewriter, node, [&]() -> Match {
      const char* const flag = node.op == "MatMul" ? "transpose_b" : "adj_y";
      Attrs attrs = node.attrs;
      attrs.insert_or_assign(flag, !node.attr<bool>(flag));
      return rewriter.add(node.op, {node.inputs[0], transpose.inputs[0]}, attrs);
    });
  });
}

}  // namespace

Pass transpose_folding_pass() {
  return {"transpose_folding", "Has a product read its constant weights through their Transpose.",
          fold_transposes};
}

}  // namespace headrace
