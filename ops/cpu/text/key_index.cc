#include "ops/cpu/text/key_index.h"

#include <bit>
#include <cstring>
#include <limits>

#include <farmhash.h>

#include "core/dispatch.h"
#include "core/process/entropy.h"

namespace headrace::cpu {
namespace {

/// Keys come from data. With a secret in the hash, no pattern among them fills one bucket.
const std::uint64_t kKeySecret = unpredictable_seed();
const std::uint64_t kSecondKeySecret = unpredictable_seed();

constexpr std::size_t kMostPackedBytes = 15;  // the sixteenth holds their number
constexpr TypeList<std::int32_t, std::int64_t, std::string> kKeyTypes;

/// From place 16 - n on, a mask for the first n of 16 bytes.
constexpr auto kLeadingByteMasks = [] {
  std::array<std::uint8_t, 32> bytes{};
  std::fill_n(bytes.begin(), 16, 0xFF);
  return bytes;
}();

}  // namespace

inline std::uint64_t KeyIndex::Packed::hash() const {
  const auto product = static_cast<__uint128_t>(low ^ kKeySecret) * (high ^ kSecondKeySecret);
  return static_cast<std::uint64_t>(product ^ product >> 64) * IdTable::kOddMultiplier;
}

inline KeyIndex::Packed KeyIndex::pack(const std::string& key) {
  static_assert(std::endian::native == std::endian::little);
  const std::size_t size = key.size();
  if (size > kMostPackedBytes)
    return {util::Hash64WithSeed(key.data(), size, kKeySecret), ~std::uint64_t{0}};
  std::array<std::uint64_t, 2> words{};
  std::array<std::uint64_t, 2> masks{};
  // A copy of a fixed length has no branch to mispredict, and a string has room for one as a rule.
  if (key.capacity() >= kMostPackedBytes) {
    std::memcpy(words.data(), key.data(), sizeof words);
  } else {
    std::memcpy(words.data(), key.data(), size);
  }
  std::memcpy(masks.data(), &kLeadingByteMasks[sizeof masks - size], sizeof masks);
  return {words[0] & masks[0], (words[1] & masks[1]) | (size << 56)};
}

void KeyIndex::find(const Tensor& keys, std::int64_t first, std::span<int> rows) const {
  dispatch(kKeyTypes, keys.dtype(), [&]<class Key>() {
    const Key* key = keys.values<Key>().data() + first;
    // With the hashes done first, a mispredicted search throws away little work.
    std::array<std::uint64_t, kMostFoundAtOnce> hashes;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      hashes[i] = pack(key[i]).hash();
      rows_.prefetch(hashes[i]);
    }
    for (std::size_t i = 0; i < rows.size(); ++i) {
      rows[i] = rows_.find(hashes[i], [&](int row) {
        if (packed_[row] != pack(key[i])) return false;
        if constexpr (std::is_same_v<Key, std::string>) {
          return key[i].size() <= kMostPackedBytes || long_keys_[row] == key[i];
        }
        return true;
      });
    }
  });
}

int KeyIndex::find(const Tensor& keys, std::int64_t at) const {
  int row = kAbsent;
  find(keys, at, {&row, 1});
  return row;
}

void KeyIndex::add(const Tensor& keys, std::int64_t at) {
  const int row = size();
  if (row == std::numeric_limits<int>::max())
    fail(ErrorCode::kResourceExhausted, "a table must have fewer than 2^31 keys");
  // The row counts only once `rows_` has it, so a failed allocation leaves no half of an entry.
  packed_.resize(row + 1);
  long_keys_.resize(row + 1);
  dispatch(kKeyTypes, keys.dtype(), [&]<class Key>() {
    const Key& key = keys.values<Key>()[at];
    packed_[row] = pack(key);
    if constexpr (std::is_same_v<Key, std::string>) {
      if (key.size() > kMostPackedBytes) long_keys_[row] = key;
    }
  });
  // Few searches go past their first slot if most slots are free.
  rows_.reserve(2 * (static_cast<std::size_t>(row) + 1));
  rows_.insert(packed_[row].hash(), row);
}

void KeyIndex::remove(int row) {
  const int last = size() - 1;
  rows_.erase(packed_[row].hash(), row);
  if (row != last) {
    rows_.erase(packed_[last].hash(), last);
    rows_.insert(packed_[last].hash(), row);
    packed_[row] = packed_[last];
    long_keys_[row] = std::move(long_keys_[last]);
  }
  packed_.resize(last);
  long_keys_.resize(last);
}

}  // namespace headrace::cpu
