#pragma once

#include <map>

#include "formats/onnx/export/target.h"

namespace headrace::onnx::exporting {

using Spellings = std::map<std::string, Spelling, std::less<>>;

/// Null if ONNX has no spelling for the node's op.
const Spelling* find_spelling(const Node& node);

/// For a node that ends a run of nodes which ONNX has one op for. Nothing for another.
std::optional<Wire> spell_idiom(const Target& last);
/// For a node of an ONNX model that we could not import, and kept as it was.
Wires spell_carried(const Target& target);
/// For a convolution or a matrix product, which ONNX can give its bias. Nothing for another node.
std::optional<Wire> spell_with_bias(const Target& product, const Name& bias);
/// ONNX has no ops on complex numbers, so these few work on a last axis of two reals.
bool takes_complex_pairs(std::string_view op);

// Each family has a file in ops/.
void add_elementwise_spellings(Spellings& table);
void add_reduction_spellings(Spellings& table);
void add_shape_spellings(Spellings& table);
void add_slice_spellings(Spellings& table);
void add_indexing_spellings(Spellings& table);
void add_product_spellings(Spellings& table);
void add_layer_spellings(Spellings& table);
void add_spectral_spellings(Spellings& table);
void add_control_spellings(Spellings& table);

}  // namespace headrace::onnx::exporting
