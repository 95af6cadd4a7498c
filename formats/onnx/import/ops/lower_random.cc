#include <bit>

#include "formats/onnx/import/lowerings.h"

namespace headrace::onnx::importing {
namespace {

/// A seed makes a model repeat itself here. ONNX does not say which numbers it gives.
Expr drawn(Source& node, const char* distribution, const Expr& sizes, DType dtype) {
  Attrs attrs = {{"dtype", dtype}};
  if (node.has("seed")) {
    attrs.emplace("seed", node.op() == "Dropout" ? node.integer("seed")
                                                 : std::bit_cast<std::int32_t>(node.real("seed")));
    attrs.emplace("seed2", 1);  // two zeros would mean no seed
  }
  return op(distribution, {sizes}, attrs);
}

Outputs lower_random_tensor(Source& node) {
  const bool is_like = node.op().ends_with("Like");
  const Expr sizes =
      is_like ? shape_of(node[0]) : node.builder().constant(Tensor::of(node.integers("shape")));
  const DType dtype = node.dtype("dtype", is_like ? node[0].dtype() : DType::kFloat32);
  if (node.op().starts_with("RandomNormal"))
    return drawn(node, "RandomStandardNormal", sizes, dtype) * node.real("scale", 1) +
           node.real("mean", 0);
  const float low = node.real("low", 0);
  return drawn(node, "RandomUniform", sizes, dtype) * (node.real("high", 1) - low) + low;
}

Outputs lower_bernoulli(Source& node) {
  const Expr chances = cast_to(node[0], widened(node[0].dtype()));
  return cast_to(drawn(node, "RandomUniform", shape_of(chances), chances.dtype()) < chances,
                 node.dtype("dtype", node[0].dtype()));
}

/// The largest of the logits plus Gumbel noise has the distribution of their softmax.
Outputs lower_multinomial(Source& node) {
  const Expr logits = cast_to(with_rank(node[0], 2), widened(node[0].dtype()));
  const Sizes sizes{size_along(logits, 0), node.integer("sample_size", 1), size_along(logits, 1)};
  const Expr uniform =
      drawn(node, "RandomUniform", vector_of(node.builder(), sizes), logits.dtype());
  const Expr noisy = unsqueeze(logits, 1) - op("Log", {-op("Log", {uniform})});
  return cast_to(op("ArgMax", {noisy, Size(2).on(node.builder())}),
                 node.dtype("dtype", DType::kInt32));
}

Outputs lower_dropout(Source& node) {
  const Expr x = node[0];
  const std::optional<Expr> ratio = node.optional(1);
  const std::optional<Expr> is_training = node.optional(2);
  if (!is_training || constant_number(*is_training) == 0) {
    node.ignore("ratio");
    node.ignore("seed");
    return {x, op("Fill",
                  {shape_of(x), node.opset() < 10 ? like(x, 1) : node.builder().constant(true)})};
  }
  const Expr dropped =
      (ratio ? cast_to(as_scalar(*ratio), DType::kFloat32) : node.builder().constant(0.5F)) *
      cast_to(as_scalar(*is_training), DType::kFloat32);
  const Expr is_kept = drawn(node, "RandomUniform", shape_of(x), DType::kFloat32) >= dropped;
  return {x * cast_to(is_kept, x.dtype()) * cast_to(1 / (1 - dropped), x.dtype()), is_kept};
}

}  // namespace

void add_random_lowerings(Lowerings& table) {
  for (const char* name :
       {"RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"})
    table.add(name, lower_random_tensor);
  table.add("Bernoulli", lower_bernoulli);
  table.add("Multinomial", lower_multinomial);
  table.add("Dropout", lower_dropout);
}

}  // namespace headrace::onnx::importing
