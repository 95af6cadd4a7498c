#pragma once

#include <algorithm>
#include <string>

#include "ops/cpu/data/wire.h"

// The protocol-buffer encoding of tf.train.Example:
//
//     Example  { Features features = 1; }
//     Features { map<string, Feature> feature = 1; }
//     Feature  { oneof { BytesList = 1; FloatList = 2; Int64List = 3; } }
//     ...List  { repeated ... value = 1; }
//
// A SequenceExample is an Example with one more field:
//
//     SequenceExample { Features context = 1; FeatureLists feature_lists = 2; }
//     FeatureLists    { map<string, FeatureList> feature_list = 1; }
//     FeatureList     { repeated Feature feature = 1; }
namespace headrace::cpu::wire {

struct Example {
  static constexpr const char* kName = "Example";
};
using Reader = FieldReader<Example>;

[[noreturn]] inline void reject_malformed() { Reader::reject_malformed(); }

inline constexpr unsigned kFeaturesField = 1;
inline constexpr unsigned kFeatureListsField = 2;

/// Calls `visit(key, serialized value)` for each entry of the map in that field. Examples that were
/// written one after another are one Example.
template <unsigned kField, class Visit>
void for_each_entry(std::string_view serialized, const Visit& visit) {
  for (Reader example(serialized); !example.is_done();) {
    if (const std::uint64_t next = example.varint(); next != tag(kField, kDelimited)) {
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

/// Eight bytes at a time, since the lists are too short for vectors to pay.
inline std::int64_t count_varints(std::string_view run) {
  constexpr std::uint64_t kContinuations = 0x8080808080808080;
  std::int64_t count = 0;
  for (std::uint64_t word = 0; run.size() >= sizeof(word); run.remove_prefix(sizeof(word))) {
    std::memcpy(&word, run.data(), sizeof(word));
    count += std::popcount(~word & kContinuations);
  }
  for (const char byte : run) count += static_cast<signed char>(byte) >= 0 ? 1 : 0;
  return count;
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
      const std::string_view run = list.delimited();
      if (room == 0) {
        if (!run.empty() && static_cast<signed char>(run.back()) < 0) reject_malformed();
        count += count_varints(run);
        continue;
      }
      for (Reader packed(run); !packed.is_done();) add(packed.packed_varint());
    } else if (next == tag(1, kVarint)) {
      add(list.varint());
    } else {
      reject_malformed();
    }
  }
  return count;
}

}  // namespace headrace::cpu::wire
