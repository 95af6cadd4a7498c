#include "ops/shapes/schemas.h"

// The branches of a differentiated `cond` hand out their intermediate values in optionals.
namespace headrace {

void add_optional_ops(OpRegistry& ops) {
  ops.add(OpDef("OptionalNone", "-> optional: variant").shape(scalar_shape).cannot_fail_if(always));
  ops.add(OpDef("OptionalFromValue", "components: *Toutput_types -> optional: variant")
              .shape(scalar_shape)
              .cost(no_cost)
              .cannot_fail_if([](const Node& node) {
                return std::ranges::none_of(node.inputs, is_handle, &Value::dtype);
              }));
  ops.add(OpDef("OptionalHasValue", "optional: variant -> has_value: bool").shape(scalar_shape));
  ops.add(OpDef("OptionalGetValue", "optional: variant -> components: *output_types")
              .shapes(output_shapes_attr)
              .cost(no_cost));
  ops.add(OpDef("FakeParam", "-> output: dtype").shape([](const Node& node) {
    return shape_attr(node, "shape");
  }));
}

}  // namespace headrace
