#include "ops/cpu/math/long_fourier.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "ops/cpu/base/pooled_vector.h"

namespace headrace::cpu {
namespace {

/// exp(-2 pi i m / n) for any m below n, as a product from two short tables.
class UnitRoots {
 public:
  explicit UnitRoots(std::int64_t n)
      : shift_(static_cast<int>(std::bit_width(static_cast<std::uint64_t>(n))) / 2),
        fine_(std::int64_t{1} << shift_),
        coarse_((n >> shift_) + 1) {
    const auto root = [n](std::int64_t m) {
      return std::polar(1.0,
                        -2 * std::numbers::pi * static_cast<double>(m) / static_cast<double>(n));
    };
    for (std::int64_t i = 0; i < std::ssize(fine_); ++i) fine_[i] = root(i);
    for (std::int64_t i = 0; i < std::ssize(coarse_); ++i) coarse_[i] = root(i << shift_);
  }

  Phasor operator[](std::int64_t m) const {
    return coarse_[m >> shift_] * fine_[m & (std::ssize(fine_) - 1)];
  }

 private:
  int shift_;
  PooledVector<Phasor> fine_;
  PooledVector<Phasor> coarse_;
};

/// Left unset, so that its pages are first touched where the run can be cancelled.
Tensor phasor_scratch(std::int64_t n) { return {DType::kComplex128, {n}}; }

template <class Step>
void for_each_point(const KernelContext& context, std::int64_t n, const Step& step) {
  constexpr double kPointNs = 10;
  context.parallel_for(n, kPointNs, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) step(i);
  });
}

/// Cooley and Tukey's step: as a matrix, the line has its columns transformed and then its rows.
void transform_as_matrix(const KernelContext& context, std::span<Phasor> line, std::int64_t rows) {
  const std::int64_t columns = std::ssize(line) / rows;
  const UnitRoots roots(std::ssize(line));
  Tensor scratch = phasor_scratch(std::ssize(line));
  const std::span matrix = scratch.mutable_values<Phasor>();
  context.parallel_for(columns, 2 * fourier_ns(rows), [&](std::int64_t begin, std::int64_t end) {
    PooledVector<Phasor> column(rows);
    for (std::int64_t c = begin; c < end; ++c) {
      for (std::int64_t r = 0; r < rows; ++r) column[r] = line[r * columns + c];
      Phasor* const result = &matrix[c * rows];
      fourier_forward(column.data(), result, rows);
      for (std::int64_t r = 1; r < rows; ++r) result[r] *= roots[r * c];
    }
  });
  context.parallel_for(rows, 2 * fourier_ns(columns), [&](std::int64_t begin, std::int64_t end) {
    PooledVector<Phasor> row(columns);
    PooledVector<Phasor> result(columns);
    for (std::int64_t r = begin; r < end; ++r) {
      for (std::int64_t c = 0; c < columns; ++c) row[c] = matrix[c * rows + r];
      fourier_forward(row.data(), result.data(), columns);
      for (std::int64_t c = 0; c < columns; ++c) line[c * rows + r] = result[c];
    }
  });
}

/// Bluestein's algorithm, for a length with a large prime factor.
void transform_as_convolution(const KernelContext& context, std::span<Phasor> line) {
  const std::int64_t n = std::ssize(line);
  const auto padded = static_cast<std::int64_t>(std::bit_ceil(2 * line.size()));
  const UnitRoots roots(2 * n);
  const auto chirp = [&](std::int64_t i) { return roots[i * i % (2 * n)]; };
  std::array scratch = {phasor_scratch(padded), phasor_scratch(padded)};
  const std::span signal = scratch[0].mutable_values<Phasor>();
  const std::span filter = scratch[1].mutable_values<Phasor>();
  for_each_point(context, padded, [&](std::int64_t i) {
    const std::int64_t distance = std::min(i, padded - i);
    signal[i] = i < n ? line[i] * chirp(i) : 0;
    filter[i] = distance < n ? std::conj(chirp(distance)) / static_cast<double>(padded) : 0;
  });
  long_fourier_forward(context, signal);
  long_fourier_forward(context, filter);
  // Between two conjugations, the forward transform is the inverse one.
  for_each_point(context, padded,
                 [&](std::int64_t i) { signal[i] = std::conj(signal[i] * filter[i]); });
  long_fourier_forward(context, signal);
  for_each_point(context, n, [&](std::int64_t i) { line[i] = std::conj(signal[i]) * chirp(i); });
}

}  // namespace

void long_fourier_forward(const KernelContext& context, std::span<Phasor> line) {
  const std::int64_t n = std::ssize(line);
  auto rows = static_cast<std::int64_t>(std::sqrt(static_cast<double>(n)));
  while (n % rows != 0) --rows;
  if (n / rows > kLongestDirectFourier) return transform_as_convolution(context, line);
  transform_as_matrix(context, line, rows);
}

}  // namespace headrace::cpu
