#include "ops/cpu/array/value_numbers.h"

#include <bit>
#include <cmath>
#include <limits>

#include <farmhash.h>

#include "core/dispatch.h"
#include "core/process/entropy.h"
#include "ops/shapes/array_shapes.h"

namespace headrace::cpu {
namespace {

/// Keys come from data. With a secret in the hash, no pattern among them fills one bucket.
const std::uint64_t kHashSecret = unpredictable_seed();

std::uint64_t hash_of_integer(std::int64_t key) {
  return scrambled_bits(static_cast<std::uint64_t>(key) ^ kHashSecret);
}

}  // namespace

template <class Key>
std::int64_t ValueNumbers::number(std::vector<Key>& keys, Key key, std::uint64_t hash) {
  constexpr std::int64_t kLookUpNs = 30;
  cancellation_.check(kLookUpNs);
  const int known = numbers_.find(hash, [&](int at) { return keys[at] == key; });
  if (known != IdTable::kNone) return known;
  numbers_.insert(hash, static_cast<int>(keys.size()));
  keys.push_back(key);
  return std::ssize(keys) - 1;
}

std::vector<std::int64_t> ValueNumbers::of(const Tensor& tensor) {
  require_rank(tensor.shape(), 1, "each list");
  if (tensor.size() > std::numeric_limits<int>::max() - count())
    fail(ErrorCode::kResourceExhausted, "the lists must have fewer than 2^31 elements");
  std::vector<std::int64_t> numbers;
  numbers.reserve(tensor.size());
  if (tensor.dtype() == DType::kString) {
    for (const std::string_view text : tensor.values<std::string>()) {
      numbers.push_back(
          number(strings_, text, util::Hash64WithSeed(text.data(), text.size(), kHashSecret)));
    }
  } else if (contains(kFloats | kHalves, tensor.dtype())) {
    const Tensor wide = cast(tensor, DType::kFloat64);
    for (const double value : wide.values<double>()) {
      const auto bits = std::bit_cast<std::int64_t>(value == 0 ? 0.0 : value);
      if (std::isnan(value)) integers_.push_back(bits);  // where no look-up finds it
      numbers.push_back(std::isnan(value) ? count() - 1
                                          : number(integers_, bits, hash_of_integer(bits)));
    }
  } else {
    if (!contains(kInts | kBools, tensor.dtype())) fail_unsupported(tensor.dtype());
    const Tensor wide = cast(tensor, DType::kInt64);
    for (const std::int64_t value : wide.values<std::int64_t>())
      numbers.push_back(number(integers_, value, hash_of_integer(value)));
  }
  return numbers;
}

}  // namespace headrace::cpu
