#include "formats/onnx/export/spellings.h"

#include "formats/onnx/carried.h"

namespace headrace::onnx::exporting {

const Spelling* find_spelling(const Node& node) {
  static const Spellings& all = *[] {
    auto* table = new Spellings{{kSourceNodeAttr, spell_carried}};
    for (const auto add : {add_elementwise_spellings, add_reduction_spellings, add_shape_spellings,
                           add_slice_spellings, add_indexing_spellings, add_product_spellings,
                           add_layer_spellings, add_spectral_spellings, add_control_spellings})
      add(*table);
    return table;
  }();
  const auto is_complex = [](DType dtype) { return contains(kComplexes, dtype); };
  const bool has_complex = std::ranges::any_of(node.inputs, is_complex, &Value::dtype) ||
                           std::ranges::any_of(node.outputs, is_complex, &Type::dtype);
  if (has_complex && !takes_complex_pairs(node.op)) return nullptr;
  const auto found = all.find(
      node.has(kUnknownOp) && node.attrs.contains(kSourceNodeAttr) ? kSourceNodeAttr : node.op);
  return found == all.end() ? nullptr : &found->second;
}

}  // namespace headrace::onnx::exporting
