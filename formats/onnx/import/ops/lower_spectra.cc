#include <numbers>

#include "formats/onnx/import/lowerings.h"

namespace headrace::onnx::importing {
namespace {

struct Transform {
  bool is_inverse = false;
  bool is_one_sided = false;
  std::optional<Size> length = {};
};

/// Cut, or padded with zeros, along the last axis.
Expr with_length(const Expr& x, const Size& length) {
  const Size own = size_along(x, -1);
  if (own.known() && own.known() == length.known()) return x;
  return slice_along(pad_along(x, -1, 0, larger(length - own, 0), zero_like(x)), -1, 0, length);
}

/// Along the last axis but one. The last holds real numbers, or real and imaginary parts.
Expr transformed(const Expr& given, const Transform& how) {
  Builder& builder = given.builder();
  const Expr x = cast_to(given, widened(given.dtype()));
  const std::int64_t parts = x.shape()[rank_of(x) - 1];
  if (parts != 1 && parts != 2) unsupported("a last axis that is not known to be 1 or 2");
  const DType complex = x.dtype() == DType::kFloat32 ? DType::kComplex64 : DType::kComplex128;
  const bool gives_reals = how.is_inverse && how.is_one_sided;
  const Size own = size_along(x, -2);
  const Size length = how.length.value_or(gives_reals ? 2 * (own - 1) : own);
  const Expr stated_length = vector_of(builder, {length}, DType::kInt32);
  const auto part = [&](std::int64_t which) {
    const Expr values = gather(x, builder.constant(which), -1);
    return how.length ? with_length(values, gives_reals ? length / 2 + 1 : length) : values;
  };
  const Expr real = part(0);
  const Expr signal =
      op("Complex", {real, parts == 2 ? part(1) : op("ZerosLike", {real})}, {{"Tout", complex}});
  if (gives_reals)
    return cast_to(unsqueeze(op("IRFFT", {signal, stated_length}, {{"Treal", x.dtype()}}), -1),
                   given.dtype());
  const Expr spectrum = how.is_one_sided && parts == 1
                            ? op("RFFT", {real, stated_length}, {{"Tcomplex", complex}})
                            : op(how.is_inverse ? "IFFT" : "FFT", {signal});
  const Attrs to_real = {{"Tout", x.dtype()}};
  const Expr pairs = op("Pack", {op("Real", {spectrum}, to_real), op("Imag", {spectrum}, to_real)},
                        {{"axis", -1}});
  return cast_to(how.is_one_sided && parts == 2 ? slice_along(pairs, -2, 0, length / 2 + 1) : pairs,
                 given.dtype());
}

Outputs lower_fourier_transform(Source& node) {
  const Expr x = node[0];
  const int rank = rank_of(x);
  if (rank < 2) reject("the input must have at least two axes");
  Transform how{node.flag("inverse"), node.flag("onesided")};
  if (const std::optional<Expr> length = node.optional(1)) how.length = Size(*length);
  const std::optional<Expr> given = node.optional(2);
  const Size axis = given ? Size(*given) : Size(node.opset() < 20 ? node.integer("axis", 1) : -2);
  if (const auto known = axis.known())
    return move_axis(transformed(move_axis(x, *known, -2), how), -2, *known);
  // Only a run will tell the axis, so those before and after it each become one.
  Builder& builder = node.builder();
  const Expr sizes = slice_along(shape_of(x), 0, 0, rank - 1);
  const Expr place =
      iota(builder, rank - 1) - from_the_front(axis.on(builder), Size(rank).on(builder));
  const auto product = [&](const Expr& is_taken) {
    return Size(reduce("Prod", select(is_taken, sizes, like(sizes, 1)), {0}, false));
  };
  const Expr lines =
      reshape(x, {product(place < 0), product(place == 0), product(place > 0), size_along(x, -1)});
  const Expr result = move_axis(transformed(move_axis(lines, 1, 2), how), 2, 1);
  return reshape(result, entries_of(select(place == 0, size_along(result, 1).on(builder), sizes)) +
                             Sizes{size_along(result, 3)});
}

Outputs lower_short_time_transform(Source& node) {
  Builder& builder = node.builder();
  const Expr signal = rank_of(node[0]) == 2 ? unsqueeze(node[0], 2) : with_rank(node[0], 3);
  const Size step(node[1]);
  const std::optional<Expr> window = node.optional(2);
  const std::optional<Expr> stated = node.optional(3);
  const Size length =
      stated ? Size(*stated) : (window ? size_along(*window, 0) : size_along(signal, 1));
  const Size count = (size_along(signal, 1) - length) / step + 1;
  const Expr frames = gather(
      signal, iota_along(builder, count, 0, 2) * step.on(builder) + iota(builder, length), 1);
  return transformed(window ? frames * unsqueeze(*window, 1) : frames,
                     {.is_one_sided = node.flag("onesided", true)});
}

/// The sum of the cosines of 0, 1 and 2 times the phase, with these weights.
Outputs cosine_window(Source& node, double constant, double first, double second) {
  const Size size(node[0]);
  const Expr period =
      (node.flag("periodic", true) ? size : size - 1).on(node.builder(), DType::kFloat64);
  const Expr phase =
      cast_to(iota(node.builder(), size), DType::kFloat64) * (2 * std::numbers::pi) / period;
  return cast_to(constant - op("Cos", {phase}) * first + op("Cos", {phase * 2}) * second,
                 node.dtype("output_datatype", DType::kFloat32));
}

Outputs lower_mel_weights(Source& node) {
  Builder& builder = node.builder();
  const Size bands(node[0]);
  const Size length(node[1]);
  const auto real = [&](int input) { return cast_to(as_scalar(node[input]), DType::kFloat64); };
  const auto mel = [&](int input) { return op("Log", {real(input) / 700 + 1}); };
  const Expr steps =
      cast_to(iota(builder, bands + 2), DType::kFloat64) / (bands + 2).on(builder, DType::kFloat64);
  const Expr hertz = (op("Exp", {steps * (mel(4) - mel(3)) + mel(3)}) - 1) * 700;
  const Expr edges = op("Floor", {hertz * (real(1) + 1) / real(2)});
  const Expr left = slice_along(edges, 0, 0, bands);
  const Expr centre = slice_along(edges, 0, 1, bands + 1);
  const Expr right = slice_along(edges, 0, 2, bands + 2);
  const Expr bin = cast_to(iota_along(builder, length / 2 + 1, 0, 2), DType::kFloat64);
  const Expr slope =
      select(bin < centre, (bin - left) / (centre - left), (right - bin) / (right - centre));
  const Expr weights = select(bin == centre, like(bin, 1), maximum(slope, like(bin, 0)));
  return cast_to(weights, node.dtype("output_datatype", DType::kFloat32));
}

}  // namespace

void add_spectral_lowerings(Lowerings& table) {
  table.add("DFT", lower_fourier_transform);
  table.add("STFT", lower_short_time_transform);
  table.add("HannWindow", [](Source& node) { return cosine_window(node, 0.5, 0.5, 0); });
  table.add("BlackmanWindow", [](Source& node) { return cosine_window(node, 0.42, 0.5, 0.08); });
  table.add("HammingWindow",
            [](Source& node) { return cosine_window(node, 25.0 / 46, 21.0 / 46, 0); });
  table.add(
      "HammingWindow",
      [](Source& node) {
        return cosine_window(node, node.real("alpha", 0.54), node.real("beta", 0.46), 0);
      },
      29);
  table.add("MelWeightMatrix", lower_mel_weights);
}

}  // namespace headrace::onnx::importing
