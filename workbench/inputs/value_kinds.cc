#include "workbench/inputs/value_kinds.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <headrace/dtype_sets.h>

namespace headrace::workbench {
namespace {

using Engine = std::mt19937;

double bell(Engine& engine) { return std::normal_distribution()(engine); }
double between(Engine& engine, double low, double high) {
  return std::uniform_real_distribution(low, high)(engine);
}
double any_sign(Engine& engine) { return engine() % 2 == 0 ? 1 : -1; }

/// One of the numbers or its negative: itself, a neighbour, or some way off.
double beside(const std::vector<double>& numbers, double largest, Engine& engine) {
  const double number = numbers.empty() ? 0 : numbers[engine() % numbers.size()];
  if (std::abs(number) > largest || (number != 0 && std::abs(number) < 1e-12)) return bell(engine);
  constexpr auto kFactors =
      std::to_array({1.0, 1.0, 1.0, -1.0, 1 + 0x1p-23, 1 - 0x1p-23, 1.001, 0.999, 0.5, 2.0, -2.0});
  return number * kFactors[engine() % kFactors.size()];
}

template <int kExponent>
double scaled(Engine& engine, const Landmarks& /*landmarks*/) {
  return bell(engine) * std::pow(10.0, kExponent) * (kExponent == 4 ? 0.4 : 1);
}

template <int kOffset>
double offset(Engine& engine, const Landmarks& /*landmarks*/) {
  return bell(engine) + kOffset;
}

double halves(Engine& engine, const Landmarks& /*landmarks*/) {
  return (static_cast<double>(engine() % 13) - 6) / 2;
}

double at_thresholds(Engine& engine, const Landmarks& landmarks) {
  return beside(landmarks.thresholds, 1e9, engine);
}
double at_constants(Engine& engine, const Landmarks& landmarks) {
  return beside(landmarks.constants, 1e4, engine);
}
double zero(Engine& /*engine*/, const Landmarks& /*landmarks*/) { return 0; }
double one(Engine& /*engine*/, const Landmarks& /*landmarks*/) { return 1; }
double share(Engine& engine, const Landmarks& /*landmarks*/) { return between(engine, 0, 1); }
double positive(Engine& engine, const Landmarks& /*landmarks*/) {
  return std::pow(10.0, between(engine, -6, 4));
}
double any_magnitude(Engine& engine, const Landmarks& landmarks) {
  return any_sign(engine) * positive(engine, landmarks);
}

constexpr auto kFloatKinds = std::to_array<FloatKind>({
    {"seeded inputs", scaled<0>},
    {"rows of zeros", scaled<0>, FloatKind::kSomeZero},
    {"values in the hundreds", scaled<2>},
    {"ties and halves", halves},
    {"a common offset of 1e4", offset<10'000>},
    {"values around 10", scaled<1>},
    {"values at and beside the graph's thresholds", at_thresholds},
    {"tiny values", scaled<-6>},
    {"values from 0 to 1", share},
    {"values at and beside the graph's constants", at_constants},
    {"zeros", zero},
    {"values up to 1e4", scaled<4>},
    {"a common offset of -200", offset<-200>},
    {"positive values of many magnitudes", positive},
    {"values of many magnitudes", any_magnitude},
    {"small values", scaled<-3>},
    {"rows of one value", scaled<0>, FloatKind::kEachConstant},
    {"a common offset of 100", offset<100>},
    {"ones", one},
    {"values near 1e-10", scaled<-10>},
});

/// In float16 a sound regrouping overflows or underflows on values that float32 finds modest.
double within_float16(double value) {
  const double size = std::abs(value);
  if (size > 8) return std::copysign(8 + std::log2(size / 8), value);
  return size > 0 && size < 0.1 ? std::copysign(0.1 / (1 - std::log10(size * 10)), value) : value;
}

}  // namespace

std::span<const FloatKind> float_kinds() { return kFloatKinds; }

Tensor floats_of_kind(const FloatKind& kind, const Type& type, const Landmarks& landmarks,
                      Engine& engine) {
  Tensor wide(contains(kComplexes, type.dtype) ? DType::kComplex128 : DType::kFloat64, type.shape);
  const std::span values(static_cast<double*>(wide.mutable_data()),
                         wide.byte_size() / sizeof(double));
  const std::size_t row_length =
      values.empty() || wide.rank() == 0 ? 1 : values.size() / wide.size() * type.shape.back();
  for (std::size_t start = 0; start < values.size(); start += row_length) {
    const std::span row = values.subspan(start, row_length);
    for (double& value : row) value = kind.draw(engine, landmarks);
    if (kind.rows == FloatKind::kEachConstant) std::ranges::fill(row, double{row[0]});
    if (kind.rows == FloatKind::kSomeZero && (engine() % 3 == 0 || start == row_length))
      std::ranges::fill(row, 0);
  }
  if (type.dtype == DType::kFloat16 && landmarks.computes_in_float16)
    std::ranges::transform(values, values.begin(), within_float16);
  return cast(wide, type.dtype);
}

Tensor whole_numbers(int turn, const Type& type, const Domain& domain, const Landmarks& landmarks,
                     Engine& engine) {
  const auto within = [&](std::int64_t low, std::int64_t high) {
    return std::uniform_int_distribution(low, high)(engine);
  };
  const std::int64_t table =
      landmarks.sizes.empty() ? 5 : landmarks.sizes[engine() % landmarks.sizes.size()];
  const std::int64_t repeated = within(0, 2);
  // Where a float, and then an int32, stops telling neighbours apart.
  const std::int64_t brink = turn / kWholeNumberKinds % 2 == 0
                                 ? 1 << 24
                                 : (size_of(type.dtype) == 8 ? std::int64_t{1} << 53 : 1 << 30);
  const auto draw = [&]() -> std::int64_t {
    switch (turn % kWholeNumberKinds) {
      case 0:
        if (engine() % 8 == 0)
          return engine() % 2 == 0 ? std::max<std::int64_t>(domain.least, 0) : domain.most;
        return within(std::max<std::int64_t>(domain.least, 0), domain.most);
      case 1:
        return within(0, 1);
      case 2:
        return within(-9, 9);
      case 3:
        return within(0, table - 1);
      case 4:
        return std::llround(beside(engine() % 2 == 0 ? landmarks.thresholds : landmarks.constants,
                                   1e18, engine)) +
               within(-1, 1);
      case 5:
        return within(domain.least, domain.most);
      case 6:
        return repeated;
      case 7:
        return brink + within(-1, 3);
      default:
        return within(1, 4);
    }
  };
  Tensor numbers(DType::kInt64, type.shape);
  for (std::int64_t& number : numbers.mutable_values<std::int64_t>())
    number = domain.is_unbounded ? draw() : std::clamp(draw(), domain.least, domain.most);
  return cast(numbers, type.dtype);
}

}  // namespace headrace::workbench
