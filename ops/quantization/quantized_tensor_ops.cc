#include "ops/quantization/ranges.h"
#include "ops/shapes/schemas.h"

// From floats to TensorFlow's quantized dtypes, and back.
namespace headrace {

void add_quantized_tensor_ops(OpRegistry& ops) {
  const auto conversion = [](const char* name, const char* signature, unsigned traits) {
    return OpDef(name, signature, traits)
        .attr("mode", "MIN_COMBINED")
        .attr("narrow_range", false)
        .attr("axis", kOneRange);
  };
  ops.add(conversion("QuantizeV2",
                     "input: float32, min_range: float32, max_range: float32 -> "
                     "output: T, output_min: float32, output_max: float32",
                     0)
              .attr("round_mode", "HALF_AWAY_FROM_ZERO")
              .attr("ensure_minimum_range", 0.01F)
              .shapes([](const Node& node) {
                const Shape& input = node.inputs[0].shape();
                const Shape range = range_shape(input, node.attr<std::int64_t>("axis"));
                return std::vector{input, range, range};
              })
              .sensitivity(at_a_step));
  ops.add(conversion("Dequantize",
                     "input: T, min_range: float32, max_range: float32 -> output: dtype", kUnpacks)
              .attr("dtype", DType::kFloat32)
              .shape(first_input_shape));
}

}  // namespace headrace
