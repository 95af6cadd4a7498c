#include "passes/support/op_details.h"

#include <algorithm>

#include "core/fail.h"
#include "graph/gradients.h"
#include "ops/control/condition.h"
#include "ops/nn/batch_norm.h"
#include "ops/runtime/product_marks.h"
#include "ops/shapes/array_shapes.h"

namespace headrace {

bool selects_everything(const Node& strided_slice) {
  const Shape& input = strided_slice.inputs[0].shape();
  const auto begin = constant_dims(strided_slice, 1);
  const auto end = constant_dims(strided_slice, 2);
  const auto strides = constant_dims(strided_slice, 3);
  if (!input.has_rank() || !begin || !end || !strides) return false;
  if (!input.is_fully_known())
    return StridedSlice(strided_slice).keeps_all(input.rank(), *begin, *end, *strides);
  const auto selection = StridedSlice(strided_slice).select(input, *begin, *end, *strides);
  const bool is_reversed =
      std::ranges::any_of(selection.step, [](std::int64_t step) { return step < 0; });
  return selection.shape == input && selection.count == input && !is_reversed;
}

std::vector<FunctionRef> branches_of(const Node& conditional) {
  if (conditional.op.ends_with("Case")) return conditional.list_attr<FunctionRef>("branches");
  return {conditional.attr<FunctionRef>("then_branch"),
          conditional.attr<FunctionRef>("else_branch")};
}

FunctionRef branch_chosen_by(const Tensor& choice, const Node& conditional) {
  const std::vector<FunctionRef> branches = branches_of(conditional);
  if (branches.empty()) reject("it has no branches");
  if (conditional.op.ends_with("Case")) return branches[chosen_branch(choice, branches.size())];
  return branches[holds_true(choice) ? 0 : 1];
}

bool is_batch_norm(const Node& node) { return std::ranges::count(kBatchNormOps, node.op) > 0; }

BatchNormSettings batch_norm_settings(const Node& batch_norm) {
  const BatchNorm norm(batch_norm);
  return {norm.rank, norm.channel_axis(), norm.is_training, norm.epsilon};
}

std::int64_t batch_norm_channels(const Node& batch_norm) {
  std::array<Shape, 5> shapes;
  std::ranges::transform(batch_norm.inputs, shapes.begin(), &Value::shape);
  return BatchNorm(batch_norm).channels(shapes);
}

std::optional<Attrs> with_freedom(const Node& product, Freedom freedom) {
  constexpr std::array kNames = {kTf32Attr, kFlushAttr, kWinogradAttr};
  Attrs attrs = product.attrs;
  return attrs.emplace(kNames.at(static_cast<int>(freedom)), true).second ? std::optional(attrs)
                                                                          : std::nullopt;
}

void forget_gradient(Function& function) {
  for (const char* attr : {kGradientAttr, kGradientOfAttr}) function.attrs.erase(attr);
}

}  // namespace headrace
