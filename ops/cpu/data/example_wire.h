#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "core/fail.h"

// The protocol-buffer encoding of tf.train.Example:
//
//     Example  { Features features = 1; }
//     Features { map<string, Feature> feature = 1; }
//     Feature  { oneof { BytesList = 1; FloatList = 2; Int64List = 3; } }
//     ...List  { repeated ... value = 1; }
namespace headrace::cpu::wire {

static_assert(std::endian::native == std::endian::little);

enum Kind : std::uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

constexpr std::uint64_t tag(unsigned field, Kind kind) { return field << 3 | kind; }

[[noreturn]] inline void reject_malformed() { reject("it is not a valid serialized Example"); }

/// Reads one message. Throws rather than pass its end.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : at_(bytes.data()), end_(at_ + bytes.size()) {}

  bool is_done() const { return at_ == end_; }

  [[gnu::always_inline]] std::uint64_t varint() {
    if (at_ != end_ && static_cast<signed char>(*at_) >= 0) [[likely]]
      return static_cast<std::uint8_t>(*at_++);
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64 && at_ != end_; shift += 7) {
      const auto byte = static_cast<std::uint8_t>(*at_++);
      value |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return value;
    }
    reject_malformed();
  }

  [[gnu::always_inline]] std::string_view bytes(std::uint64_t count) {
    if (count > static_cast<std::uint64_t>(end_ - at_)) reject_malformed();
    at_ += count;
    return {at_ - count, count};
  }
  [[gnu::always_inline]] std::string_view delimited() { return bytes(varint()); }

  /// Passes the value of a field that Example does not define.
  [[gnu::always_inline]] void skip(std::uint64_t unknown_tag) {
    const std::uint64_t kind = unknown_tag & 7;
    if (unknown_tag < tag(1, kVarint)) reject_malformed();
    if (kind == kVarint || kind == kDelimited) {
      const std::uint64_t value = varint();
      if (kind == kDelimited) bytes(value);
    } else if (kind == kFixed64 || kind == kFixed32) {
      bytes(kind == kFixed64 ? 8 : 4);
    } else {
      reject_malformed();
    }
  }

 private:
  const char* at_;
  const char* end_;
};

/// Calls `visit(key, serialized Feature)` for each entry of the map. Examples that were written
/// one after another are one Example.
template <class Visit>
void for_each_feature(std::string_view serialized, const Visit& visit) {
  for (Reader example(serialized); !example.is_done();) {
    if (const std::uint64_t next = example.varint(); next != tag(1, kDelimited)) {
      example.skip(next);
      continue;
    }
    for (Reader features(example.delimited()); !features.is_done();) {
      if (features.varint() != tag(1, kDelimited)) reject_malformed();
      std::string_view key;
      std::string_view feature;
      for (Reader entry(features.delimited()); !entry.is_done();) {
        const std::uint64_t part = entry.varint();
        if (part == tag(1, kDelimited)) {
          key = entry.delimited();
        } else if (part == tag(2, kDelimited)) {
          feature = entry.delimited();
        } else {
          reject_malformed();
        }
      }
      visit(key, feature);
    }
  }
}

// These return how many values a list has, and write those that there is `room` for.

inline std::int64_t read_list(Reader list, std::string* values, std::int64_t room) {
  std::int64_t count = 0;
  for (; !list.is_done(); ++count) {
    if (list.varint() != tag(1, kDelimited)) reject_malformed();
    const std::string_view value = list.delimited();
    if (count < room) values[count] = value;
  }
  return count;
}

inline std::int64_t read_list(Reader list, float* values, std::int64_t room) {
  std::int64_t count = 0;
  while (!list.is_done()) {
    const std::uint64_t next = list.varint();
    if (next != tag(1, kDelimited) && next != tag(1, kFixed32)) reject_malformed();
    const std::string_view run = list.bytes(next == tag(1, kFixed32) ? 4 : list.varint());
    if (run.size() % sizeof(float) != 0) reject_malformed();
    const auto length = static_cast<std::int64_t>(run.size() / sizeof(float));
    if (length == 1 && count < room) {  // spares a call
      std::memcpy(values + count, run.data(), sizeof(float));
    } else if (length > 0 && count + length <= room) {
      std::memcpy(values + count, run.data(), run.size());
    }
    count += length;
  }
  return count;
}

inline std::int64_t read_list(Reader list, std::int64_t* values, std::int64_t room) {
  std::int64_t count = 0;
  const auto add = [&](std::uint64_t value) {
    if (count < room) values[count] = static_cast<std::int64_t>(value);
    ++count;
  };
  while (!list.is_done()) {
    const std::uint64_t next = list.varint();
    if (next == tag(1, kDelimited)) {
      for (Reader packed(list.delimited()); !packed.is_done();) add(packed.varint());
    } else if (next == tag(1, kVarint)) {
      add(list.varint());
    } else {
      reject_malformed();
    }
  }
  return count;
}

}  // namespace headrace::cpu::wire
