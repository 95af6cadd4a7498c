#include "test/passes/rewrites.h"

#include <cmath>

#include "session/instruments.h"

namespace headrace {

std::string after(const std::string& passes, const std::string& text,
                  const std::vector<std::string>& fetches) {
  return text_of(optimize(parse(text), {.fetches = fetches}, passes));
}

std::string reasons(const std::string& passes, const std::string& text,
                    const std::vector<std::string>& fetches) {
  std::string lines;
  PassHooks hooks;
  hooks.on_event = [&](const PassEvent& event) {
    if (!event.is_rewrite) lines += event.detail + "\n";
  };
  optimize_with(hooks, parse(text), {.fetches = fetches}, passes, nullptr);
  return lines;
}

Tensor y_after(const std::string& passes, const std::string& text, const NamedTensors& feeds) {
  return Session(parse(text), {.passes = passes}).run({"y"}, feeds)[0];
}

testing::AssertionResult is_nearly(const Tensor& got, const Tensor& wanted, double tolerance) {
  const auto is_near = [&](double a, double b) {
    return a == b || (std::isnan(a) && std::isnan(b)) ||
           (std::isfinite(b) && std::abs(a - b) <= tolerance * std::max(1.0, std::abs(b)));
  };
  const Tensor a = cast(got, DType::kFloat64);
  const Tensor b = cast(wanted, DType::kFloat64);
  if (Type::of(got) == Type::of(wanted) &&
      std::ranges::equal(a.values<double>(), b.values<double>(), is_near))
    return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << "got " << to_string(got, 32) << ", wanted " << to_string(wanted, 32);
}

}  // namespace headrace
