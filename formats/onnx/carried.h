#pragma once

// Attributes by which import leaves a note for export.
namespace headrace::onnx {

/// On the stand-in for a node that we cannot run, so that it can be written again: the node without
/// its subgraphs, the version of its domain, and the declared type of each output, all serialized.
inline constexpr const char* kSourceNodeAttr = "_onnx_node";
inline constexpr const char* kSourceOpsetAttr = "_onnx_opset";
inline constexpr const char* kSourceTypesAttr = "_onnx_types";

/// On a convolution whose number of groups does not follow from the shapes that are known.
inline constexpr const char* kGroupsAttr = "_groups";

}  // namespace headrace::onnx
