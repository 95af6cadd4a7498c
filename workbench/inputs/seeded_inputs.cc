#include "workbench/inputs/seeded_inputs.h"

#include <cmath>
#include <limits>
#include <numeric>

#include "core/dispatch.h"
#include "workbench/inputs/landmarks.h"

namespace headrace::workbench {
namespace {

double special_float(DType dtype, std::mt19937& engine) {
  const bool is_double = dtype == DType::kFloat64 || dtype == DType::kComplex128;
  const bool is_short = dtype == DType::kFloat16;
  const double largest =
      is_double ? std::numeric_limits<double>::max() : (is_short ? 65504 : 3.3e38);
  const double subnormal = is_double ? 1e-310 : (is_short ? 1e-7 : 1e-40);
  const std::array<double, 10> magnitudes = {
      0, 0, NAN, INFINITY, 1, 0.5, 2.5, largest, subnormal, static_cast<double>(engine() % 100)};
  return magnitudes[engine() % magnitudes.size()] * (engine() % 2 == 0 ? 1 : -1);
}

double seeded_number(DType dtype, Values values, std::mt19937& engine) {
  if (dtype == DType::kBool) return static_cast<double>(engine() % 2);
  // Integers are mostly small, since they are often sizes and indices.
  if (contains(kInts, dtype))
    return static_cast<double>(values == Values::kOrdinary ? 1 + engine() % 4 : engine() % 13) -
           (values == Values::kOrdinary ? 0 : 3);
  if (values == Values::kSpecial && engine() % 2 == 0) return special_float(dtype, engine);
  const double normal = std::normal_distribution()(engine);
  return values >= Values::kWide ? std::ldexp(normal, static_cast<int>(engine() % 81) - 40)
                                 : normal;
}

struct Guess {
  int rank;
  std::int64_t size;
};

Shape guessed_shape(Shape shape, Guess guess) {
  constexpr std::int64_t kBatch = 8;
  if (!shape.has_rank()) return Shape(Dims::filled(guess.rank, guess.size));
  if (shape.rank() > 0 && shape[0] == kUnknownDim) shape[0] = std::min(kBatch, guess.size);
  std::ranges::replace(shape, kUnknownDim, guess.size);
  return shape;
}

std::vector<Guess> shape_guesses(const Module& module) {
  std::vector<Guess> guesses = {{2, 8}, {1, 32}, {2, 28}, {3, 4}, {4, 224}, {2, 784}, {4, 3}};
  // An open size often has to fit one of the graph's own.
  constexpr std::size_t kMostGuesses = 24;
  for (const std::int64_t size : Landmarks(module).sizes) {
    if (size <= 1024 && guesses.size() < kMostGuesses) guesses.push_back({2, size});
  }
  guesses.push_back({0, 1});  // last, since it broadcasts with anything and shows least
  return guesses;
}

/// What is left to try where ordinary values fail, as they do for labels of a few classes.
enum class Fallback : std::uint8_t { kNone, kBinaryIntegers, kBinaryNumbers, kZeros };

Tensor first_values(DType dtype, const Shape& shape, Fallback fallback, std::mt19937& engine) {
  const bool is_binary =
      fallback >= (contains(kInts, dtype) ? Fallback::kBinaryIntegers : Fallback::kBinaryNumbers);
  if (!is_binary || !is_plain(dtype)) return seeded_tensor(dtype, shape, Values::kOrdinary, engine);
  if (fallback == Fallback::kZeros) return Tensor::zeros(dtype, shape);
  return cast(seeded_tensor(DType::kBool, shape, Values::kOrdinary, engine), dtype);
}

void feed_guess(Subject& subject, const std::vector<const Node*>& placeholders, Guess guess,
                Fallback fallback, double most_elements) {
  std::mt19937 engine(1);
  for (const Node* node : placeholders) {
    const Type& type = node->outputs[0];
    // An image's size suits only the dimensions of a known rank.
    Guess fitting{guess.rank,
                  type.shape.has_rank() ? guess.size : std::min<std::int64_t>(guess.size, 32)};
    const auto elements = [&] {
      const Shape shape = guessed_shape(type.shape, fitting);
      return std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies());
    };
    while (fitting.size > 1 && elements() > most_elements) fitting.size /= 2;
    subject.feeds[node->name] =
        first_values(type.dtype, guessed_shape(type.shape, fitting), fallback, engine);
  }
}

}  // namespace

Tensor seeded_tensor(DType dtype, const Shape& shape, Values values, std::mt19937& engine) {
  if (dtype == DType::kString) {
    Tensor texts(dtype, shape);
    for (std::string& text : texts.mutable_values<std::string>())
      text.assign(engine() % 3, static_cast<char>('a' + engine() % 3));
    return texts;
  }
  if (values == Values::kHuge && contains(kInts, dtype)) {
    Tensor integers(DType::kInt64, shape);
    for (std::int64_t& value : integers.mutable_values<std::int64_t>()) {
      const auto bits = static_cast<std::int64_t>(std::uint64_t{engine()} << 32 | engine());
      // One time in four the dtype's lowest or highest, and otherwise of any length.
      const std::int64_t lowest = std::int64_t{1} << (8 * size_of(dtype) - 1);
      value = engine() % 4 == 0 ? lowest - (bits & 1) : bits >> (engine() % 64);
    }
    return cast(integers, dtype);
  }
  const bool is_sparse = values == Values::kSparse && contains(kFloats | kHalves, dtype);
  Tensor wide(DType::kComplex128, shape);
  for (auto& value : wide.mutable_values<std::complex<double>>()) {
    value.real(seeded_number(dtype, values, engine));
    value.imag(contains(kComplexes, dtype) ? seeded_number(dtype, values, engine) : 0);
    if (is_sparse && engine() % (shape.rank() > 0 ? shape.back() : 1) == 0)
      value = std::array{INFINITY, -INFINITY, NAN}[engine() % 3];
  }
  return cast(wide, dtype);
}

void feed_placeholders(Subject& subject, double most_elements) {
  const std::vector<const Node*> unfed = subject.unfed_placeholders();
  if (unfed.empty()) return;
  const bool is_open = std::ranges::any_of(
      unfed, [](const Node* node) { return !node->outputs[0].shape.is_fully_known(); });
  const std::vector<Guess> guesses = is_open ? shape_guesses(subject.module) : std::vector{Guess{}};
  const Patience patience = subject.run_patience();
  std::optional<Instance> instance;
  std::string first_error;
  for (const Guess guess : guesses) {
    for (const Fallback fallback :
         {Fallback::kNone, Fallback::kBinaryIntegers, Fallback::kBinaryNumbers, Fallback::kZeros}) {
      feed_guess(subject, unfed, guess, fallback, most_elements);
      try {
        if (!instance) instance.emplace(subject, SessionOptions{.passes = "none"});
        Watchdog(patience).watch(
            [&](const std::function<bool()>& should_cancel) { instance->run({should_cancel}); });
        return;
      } catch (const Error& error) {
        if (error.code() == ErrorCode::kDeadlineExceeded || error.code() == ErrorCode::kCancelled)
          throw;
        if (error.code() != ErrorCode::kInvalidArgument) return;  // no other input would help
        if (first_error.empty()) first_error = error.what();
      }
    }
  }
  if (!is_open) return feed_guess(subject, unfed, guesses[0], Fallback::kNone, most_elements);
  reject("no seeded input of a guessed shape runs, so feed the placeholders yourself: {}",
         first_error);
}

Json describe_feeds(const Feeds& feeds) {
  Json json = Json::object();
  for (const auto& [name, value] : feeds) json[name] = to_string(Type::of(value));
  return json;
}

}  // namespace headrace::workbench
