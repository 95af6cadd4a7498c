#include "formats/onnx/import/lowerings.h"

namespace headrace::onnx::importing {
namespace {

Expr negative_log_likelihood(Source& node, const Expr& log_probabilities) {
  Expr labels = cast_to(node[1], DType::kInt64);
  const Expr zero = zero_like(log_probabilities);
  std::optional<Expr> is_ignored;
  if (node.has("ignore_index")) {
    is_ignored = labels == node.integer("ignore_index");
    labels = select(*is_ignored, like(labels, 0), labels);
  }
  const std::optional<Expr> class_weights = node.optional(2);
  Expr weights = class_weights ? gather(*class_weights, labels, 0)
                               : op("Fill", {shape_of(labels), like(zero, 1)});
  Expr losses =
      -squeeze(op("_GatherElements", {log_probabilities, unsqueeze(labels, 1)}, {{"axis", 1}}),
               {1}) *
      weights;
  if (is_ignored) {
    losses = select(*is_ignored, zero, losses);
    weights = select(*is_ignored, zero, weights);
  }
  const std::string reduction = node.choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none") return losses;
  const auto total = [](const Expr& x) { return reduce("Sum", flatten(x), {0}, false); };
  return reduction == "sum" ? total(losses) : total(losses) / total(weights);
}

}  // namespace

void add_loss_lowerings(Lowerings& table) {
  table.add("NegativeLogLikelihoodLoss",
            [](Source& node) { return negative_log_likelihood(node, node[0]); });
  table.add("SoftmaxCrossEntropyLoss", [](Source& node) {
    const Expr log_probabilities = channels_first(op("LogSoftmax", {channels_last(node[0])}));
    return Outputs{negative_log_likelihood(node, log_probabilities), log_probabilities};
  });
}

}  // namespace headrace::onnx::importing
