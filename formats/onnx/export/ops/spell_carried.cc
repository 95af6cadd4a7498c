#include "formats/onnx/carried.h"
#include "formats/onnx/export/draft.h"
#include "formats/onnx/export/spellings.h"

namespace headrace::onnx::exporting {
namespace {

/// Whether a node of this op may be invalid, or mean something else, in a later opset.
bool changed_between_opsets(std::string_view op) {
  constexpr std::array kOps = {"BatchNormalization",
                               "Clip",
                               "DFT",
                               "Dropout",
                               "GridSample",
                               "GroupNormalization",
                               "HammingWindow",
                               "Hardmax",
                               "LogSoftmax",
                               "OneHot",
                               "Pad",
                               "Resize",
                               "RoiAlign",
                               "Scatter",
                               "Slice",
                               "Softmax",
                               "Split",
                               "Squeeze",
                               "TopK",
                               "Unsqueeze",
                               "Upsample"};
  return op.starts_with("Reduce") || std::ranges::count(kOps, op) > 0;
}

}  // namespace

Wires spell_carried(const Target& target) {
  Draft& draft = target.frame.sheet().draft();
  proto::Node source;
  if (!source.ParseFromString(target.node.attr<std::string>(kSourceNodeAttr)))
    reject("its attribute '{}' is damaged", kSourceNodeAttr);
  const std::int64_t opset = target.node.attr<std::int64_t>(kSourceOpsetAttr);
  const bool is_standard = source.domain().empty() || source.domain() == "ai.onnx";
  if (is_standard) draft.need_opset(opset);
  if (is_standard && opset < draft.opset() && changed_between_opsets(source.op_type())) {
    fail(ErrorCode::kUnimplemented,
         "it could not be imported, so it cannot be moved from opset {} to {}", opset,
         draft.opset());
  }
  if (!is_standard && draft.other_opsets.emplace(source.domain(), opset).first->second != opset)
    unspellable(fmt::format("two versions of domain '{}'", source.domain()));
  Names inputs;
  for (int next = 0; const std::string& input : source.input()) {
    if (!input.empty() && next == std::ssize(target.node.inputs)) reject("it has too few inputs");
    inputs.push_back(input.empty() ? "" : target[next++]);
  }
  proto::Node& node =
      target.frame.sheet().add(target.node, source.op_type(), inputs, {}, source.output_size());
  node.set_domain(source.domain());
  *node.mutable_attribute() = source.attribute();
  for (int i = 0; i < source.output_size(); ++i) {
    if (source.output(i).empty()) node.set_output(i, "");
  }
  return {node.output().begin(), node.output().end()};
}

}  // namespace headrace::onnx::exporting
