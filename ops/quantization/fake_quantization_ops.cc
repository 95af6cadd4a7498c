#include <headrace/batching.h>

#include "core/fail.h"
#include "ops/quantization/ranges.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

// Ops that round floats to the values that a quantized model can hold, and their gradients.
namespace headrace {
namespace {

OpDef rounding_op(const std::string& name, std::string_view signature) {
  return OpDef(name, signature).sensitivity(at_a_step);
}

OpDef fake_quant_op(const std::string& name, std::string_view signature) {
  OpDef def = rounding_op("FakeQuantWithMinMax" + name, signature);
  if (name.starts_with("Args")) def.attr("min", -6.0F).attr("max", 6.0F);
  return def.attr("num_bits", 8).attr("narrow_range", false);
}

/// For an op whose first inputs are a gradient and the values that were rounded.
Shape rounded_gradient_shape(const Node& node) {
  return node.inputs[0].shape().merged_with(node.inputs[1].shape());
}

/// For an op whose last inputs are the ends of its ranges.
Shape fake_quant_range_shape(const Node& node, const Shape& input) {
  const bool is_per_channel = node.op.find("PerChannel") != std::string::npos;
  if (is_per_channel && !input.has_rank()) return Shape::of_rank(1);
  return checked_range_shape(input, fake_quant_axis(is_per_channel, input),
                             node.inputs[node.inputs.size() - 2].shape(),
                             node.inputs.back().shape());
}

void add_fake_quant_ops(OpRegistry& ops) {
  ops.add(fake_quant_op("Args", "inputs: float32 -> outputs: float32")
              .shape(first_input_shape)
              .batches(batch_each_item));
  ops.add(fake_quant_op("ArgsGradient", "gradients: float32, inputs: float32 -> backprops: float32")
              .shape(rounded_gradient_shape));
  for (const std::string name : {"Vars", "VarsPerChannel"}) {
    ops.add(fake_quant_op(name, "inputs: float32, min: float32, max: float32 -> outputs: float32")
                .shape([](const Node& node) {
                  fake_quant_range_shape(node, node.inputs[0].shape());
                  return node.inputs[0].shape();
                })
                .batches(name == "Vars" ? batch_each_item : batch_last_axis));
    ops.add(fake_quant_op(name + "Gradient",
                          "gradients: float32, inputs: float32, min: float32, max: float32 -> "
                          "backprops_wrt_input: float32, backprop_wrt_min: float32, "
                          "backprop_wrt_max: float32")
                .shapes([](const Node& node) {
                  const Shape input = rounded_gradient_shape(node);
                  const Shape range = fake_quant_range_shape(node, input);
                  return std::vector{input, range, range};
                }));
  }
}

void add_round_trip_ops(OpRegistry& ops) {
  const auto round_trip = [](const std::string& version, const std::string& more_inputs) {
    return rounding_op("QuantizeAndDequantize" + version,
                       "input: T, input_min: T, input_max: T" + more_inputs + " -> output: T")
        .attr("signed_input", true)
        .attr("narrow_range", false)
        .attr("axis", kOneRange)
        .shape(first_input_shape);
  };
  for (const char* version : {"V2", "V4"})
    ops.add(round_trip(version, "")
                .attr("num_bits", 8)
                .attr("range_given", false)
                .attr("round_mode", "HALF_TO_EVEN"));
  ops.add(round_trip("V3", ", num_bits: int32").attr("range_given", true));
  ops.add(rounding_op("QuantizeAndDequantizeV4Grad",
                      "gradients: T, input: T, input_min: T, input_max: T -> "
                      "input_backprop: T, input_min_backprop: T, input_max_backprop: T")
              .attr("axis", kOneRange)
              .shapes([](const Node& node) {
                const Shape input = rounded_gradient_shape(node);
                const Shape range = range_shape(input, node.attr<std::int64_t>("axis"));
                return std::vector{input, range, range};
              }));
}

}  // namespace

Shape range_shape(const Shape& input, std::int64_t axis) {
  if (axis == kOneRange) return {};
  if (axis < 0 || (input.has_rank() && axis >= input.rank()))
    reject("axis {} is neither -1 nor an axis of {}", axis, to_string(input));
  return {input.has_rank() ? input[axis] : kUnknownDim};
}

Shape checked_range_shape(const Shape& input, std::int64_t axis, const Shape& low,
                          const Shape& high) {
  const Shape wanted = range_shape(input, axis);
  if (!wanted.is_compatible_with(low) || !wanted.is_compatible_with(high)) {
    reject("the minimum and the maximum must have shape {}, but have {} and {}", to_string(wanted),
           to_string(low), to_string(high));
  }
  return wanted.merged_with(low).merged_with(high);
}

std::int64_t fake_quant_axis(bool is_per_channel, const Shape& input) {
  if (!is_per_channel) return kOneRange;
  require_least_rank(input, 1, "the input");
  return input.rank() - 1;
}

void add_fake_quantization_ops(OpRegistry& ops) {
  add_fake_quant_ops(ops);
  add_round_trip_ops(ops);
}

}  // namespace headrace
