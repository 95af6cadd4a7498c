#include "formats/onnx/export/spellings.h"

namespace headrace::onnx::exporting {
namespace {

Name with_part_axis(const Target& t, const Name& x) {
  return t.add("Unsqueeze", {x, t.integers({-1})});
}
Name part_of(const Target& t, const Name& pairs, int part) {
  return t.add("Gather", {pairs, t.scalar(DType::kInt64, part)}, {{"axis", -1}});
}

/// Along the last axis but one. Before opset 20 that is an attribute, and since then the default.
Name fourier_transform(const Target& t, const Name& signal, Attrs attrs) {
  const Name length = t.node.inputs.size() > 1 ? t.add("Squeeze", {t.as_vector(1)}) : "";
  if (t.opset() < 20) attrs.emplace("axis", -2);
  return t.add("DFT", {signal, length}, attrs);
}

}  // namespace

bool takes_complex_pairs(std::string_view op) {
  constexpr std::array kOps = {"Complex", "Real", "Imag", "ComplexAbs",
                               "FFT",     "IFFT", "RFFT", "IRFFT"};
  return std::ranges::count(kOps, op) > 0;
}

void add_spectral_spellings(Spellings& table) {
  table["Complex"] = [](const Target& t) {
    // Each part gets the shape of both.
    const auto part = [&](int input) {
      return with_part_axis(t, t.add("Expand", {t[input], t.add("Shape", {t[1 - input]})}));
    };
    return t.add("Concat", {part(0), part(1)}, {{"axis", -1}});
  };
  table["Real"] =
      table["Imag"] = [](const Target& t) { return part_of(t, t[0], t.node.op == "Imag"); };
  table["ComplexAbs"] = [](const Target& t) {
    return t.add("ReduceL2", {t[0], t.integers({-1})}, {{"keepdims", false}});
  };
  table["FFT"] = table["IFFT"] = [](const Target& t) {
    return fourier_transform(t, t[0], {{"inverse", t.node.op == "IFFT"}});
  };
  table["RFFT"] = [](const Target& t) {
    return fourier_transform(t, with_part_axis(t, t[0]), {{"onesided", true}});
  };
  table["IRFFT"] = [](const Target& t) {
    t.need_opset(20);
    return part_of(t, fourier_transform(t, t[0], {{"onesided", true}, {"inverse", true}}), 0);
  };
}

}  // namespace headrace::onnx::exporting
