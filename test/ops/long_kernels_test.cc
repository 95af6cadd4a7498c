#include <complex>
#include <numbers>
#include <numeric>

#include "test/support/helpers.h"

// Kernels on one very long line, which is worked on in pieces.
namespace headrace {
namespace {

TEST(LongKernels, AskWhetherToStopAgainAndAgain) {
  constexpr int kLeastPolls = 8;
  std::vector<float> values(1 << 21);
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = static_cast<float>(i * 7919 % 1'000'003);
  const std::string inputs = R"(
    x = Placeholder() dtype=float32
    k = Const() value=int32<>[1000000]
    smooth = Const() value=int32<1>[2097152]
    prime = Const() value=int32<1>[1000003]
    size = Const() value=int32<>[2097152]
    ids = Cast(x) DstT=int32
    last = Const() value=int32<>[1]
    places = ExpandDims(ids, last)
    y = )";
  for (const char* op :
       {"Unique(x)", "ListDiff(x, x)", "TopKV2(x, k)", "RFFT(x, smooth)", "RFFT(x, prime)",
        "AsString(x)", "ScatterNd(places, x, smooth)", "UnsortedSegmentSum(x, ids, size)",
        "Bincount(ids, size, x)", "DynamicStitch(ids, x) N=1 T=float32"}) {
    const Callable step = Session(parse(inputs + op), {"none", 1, 1}).prepare({{"x"}, {"y"}});
    int polls = 0;
    std::vector<Tensor> results;
    EXPECT_THAT(error_of(
                    [&] {
                      step.run(std::array{Tensor::of(values)}, results,
                               {[&] { return ++polls >= kLeastPolls; }});
                    },
                    ErrorCode::kCancelled),
                HasSubstr("cancelled"))
        << op;
  }
}

TEST(LongKernels, FindUniqueIdsWhateverTheirStride) {
  // The strides are bucket counts of common tables, where these ids would take minutes.
  for (const std::int64_t stride : {std::int64_t{712'697}, std::int64_t{1} << 32}) {
    std::vector<std::int64_t> ids(700'000);
    for (std::int64_t i = 0; i < std::ssize(ids); ++i) ids[i] = i * stride;
    EXPECT_EQ(run_op("Unique", {Tensor::of(ids)}), Tensor::of(ids));
  }
}

TEST(LongKernels, RankALongRowAsAStableSortDoes) {
  const Tensor row = random_tensor(DType::kFloat32, {300'001});
  std::vector<std::int32_t> order(row.size());
  std::iota(order.begin(), order.end(), 0);
  const float* const values = row.values<float>().data();
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return values[a] > values[b]; });
  const Session session(
      parse("x = Placeholder() dtype=float32\n k = Placeholder() dtype=int32\n y = TopKV2(x, k)"));
  for (const int k : {1, 70'000, 300'001}) {
    EXPECT_EQ(session.run({"y:1"}, {{"x", row}, {"k", Tensor::scalar(k)}})[0],
              Tensor::of(std::vector(order.begin(), order.begin() + k)));
  }
}

TEST(LongKernels, TransformALongLineAsTheDefinitionSays) {
  using Complex = std::complex<double>;
  const Attrs in_doubles = {{"Treal", DType::kFloat64}, {"Tcomplex", DType::kComplex128}};
  for (const std::int32_t n : {131'072, 90'000, 65'537, 2 * 70'001}) {
    const Tensor signal = random_tensor(DType::kFloat64, {n});
    const auto samples = signal.values<double>();
    const Tensor length = Tensor::of<std::int32_t>({n});
    const Tensor half = run_op("RFFT", {signal, length}, in_doubles);
    const Tensor whole = run_op("FFT", {cast(signal, DType::kComplex128)});
    for (const std::int64_t k : {0, 1, 777, n / 2}) {
      Complex sum = 0;
      for (std::int64_t i = 0; i < n; ++i)
        sum += samples[i] *
               std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(i * k % n) / n);
      EXPECT_LT(std::abs(half.values<Complex>()[k] - sum), 1e-9) << n << " " << k;
      EXPECT_LT(std::abs(whole.values<Complex>()[(n - k) % n] - std::conj(sum)), 1e-9)
          << n << " " << k;
    }
    for (const Tensor& back : {run_op("IRFFT", {half, length}, in_doubles),
                               cast(run_op("IFFT", {whole}), DType::kFloat64)}) {
      EXPECT_TRUE(std::ranges::equal(back.values<double>(), samples, [](double a, double b) {
        return std::abs(a - b) < 1e-12;
      })) << n;
    }
  }
}

}  // namespace
}  // namespace headrace
