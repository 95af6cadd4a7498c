#include "workbench/measure/statistics.h"

#include <cmath>
#include <random>

#include <gtest/gtest.h>

#include <headrace/error.h>

namespace headrace::workbench {
namespace {

constexpr double kTrueRatio = 1.3;

/// Each sample takes one second, and scatters around kTrueRatio by `noise`.
Sampling sample_synthetic(std::mt19937& engine, double noise, double precision, double seconds,
                          std::optional<int> most_samples = {}) {
  std::normal_distribution<double> normal;
  double spent = 0;
  const auto draw = [&](int /*index*/, double fraction) {
    EXPECT_TRUE(fraction >= 0 && fraction <= 1);
    ++spent;
    return std::vector{kTrueRatio * std::exp(noise * normal(engine))};
  };
  return Sampler{precision, seconds, most_samples, draw, [&] { return spent; }}.run();
}

TEST(Statistics, QuietSamplesStopAtTheFirstLook) {
  std::mt19937 engine(1);
  const Sampling sampling = sample_synthetic(engine, 0, 0.05, 100);
  EXPECT_EQ(sampling.count, kFewestSamples);
  EXPECT_FALSE(sampling.is_noisy);
  EXPECT_NEAR(sampling.estimates[0].value, kTrueRatio, 1e-12);
  EXPECT_NEAR(sampling.precision, kResolution, 1e-12);
}

TEST(Statistics, TheFirstIntervalIsStudents) {
  const auto draw = [](int index, double /*fraction*/) {
    return std::vector{std::exp(index % 2 == 0 ? 0.1 : -0.1)};
  };
  const Sampling sampling = Sampler{0.05, 0, {}, draw, [] { return 1.0; }}.run();
  // With 7 degrees of freedom, 0.1% of the distribution lies above 4.785.
  EXPECT_NEAR(sampling.estimates[0].high, 1.02 * std::exp(4.785 * 0.1 / std::sqrt(7)), 1e-4);
}

TEST(Statistics, NoiseTakesMoreSamplesUntilALimit) {
  std::mt19937 engine(2);
  const Sampling patient = sample_synthetic(engine, 0.1, 0.05, 1e6);
  EXPECT_GT(patient.count, 64);
  EXPECT_LE(patient.precision, 0.05);
  EXPECT_FALSE(patient.is_noisy);

  const Sampling hurried = sample_synthetic(engine, 0.1, 0.05, 40);
  EXPECT_EQ(hurried.count, 28);
  EXPECT_TRUE(hurried.is_noisy);
  EXPECT_GT(hurried.seconds_needed, 42);
  EXPECT_EQ(sample_synthetic(engine, 0.1, 0.05, 1e6, 18).count, 18);
  EXPECT_EQ(sample_synthetic(engine, 0.1, 0.05, 0).count, kFewestSamples);
}

TEST(Statistics, IntervalsHoldWhereverSamplingStops) {
  constexpr int kTrials = 4000;
  std::mt19937 engine(3);
  // From stopping at once by luck to running out of time. The resolution is too small to help.
  for (const double precision : {0.9, 0.5, 0.3, 0.1}) {
    int misses = 0;
    for (int trial = 0; trial < kTrials; ++trial) {
      const Estimate estimate = sample_synthetic(engine, 0.6, precision, 100).estimates[0];
      misses += estimate.low > kTrueRatio || estimate.high < kTrueRatio ? 1 : 0;
    }
    EXPECT_LE(misses, kTrials / 100) << precision;
  }
}

TEST(Statistics, OnlyIntervalsThatLieApartNameAWinner) {
  using Places = std::vector<std::size_t>;
  EXPECT_EQ(tied_for_highest({{10, 9, 11}, {20, 18, 22}, {15, 13, 17}}), Places{1});
  EXPECT_EQ(tied_for_highest({{10, 5, 19}, {20, 18, 22}, {15, 13, 17}}), (Places{0, 1}));
}

TEST(Statistics, ARuleThatCannotSucceedIsRefused) {
  EXPECT_NO_THROW(StoppingRule{}.check());
  for (const double precision : {kResolution, 5.0, std::nan("")})
    EXPECT_THROW(StoppingRule{precision}.check(), Error);
  EXPECT_THROW((StoppingRule{0.05, -1}.check()), Error);
}

}  // namespace
}  // namespace headrace::workbench
