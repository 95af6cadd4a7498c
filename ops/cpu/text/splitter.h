#pragma once

#include <cstdint>
#include <string_view>

#include "ops/cpu/base/pooled_vector.h"

namespace headrace::cpu {

using TokenViews = PooledVector<std::string_view>;

/// A way to cut strings into tokens. It must not outlive its delimiters or its separator.
class Splitter {
 public:
  /// As StringSplit: at each of these bytes, or with none, between all bytes.
  static Splitter at_any_of(std::string_view delimiters, bool skips_empty);
  /// As StringSplitV2 and Python: at the whole separator, or with none, at runs of white space. A
  /// negative `most_cuts` is no limit.
  static Splitter at(std::string_view separator, std::int64_t most_cuts);

  /// Appends views of `text`.
  void split(std::string_view text, TokenViews& tokens) const;

 private:
  enum class Kind : std::uint8_t { kBytes, kRuns, kDelimiters, kSeparator };

  void split_at_runs(std::string_view text, TokenViews& tokens) const;
  void split_at_delimiters(std::string_view text, TokenViews& tokens) const;
  void split_at_separator(std::string_view text, TokenViews& tokens) const;
  /// A bit for each of the first 64 bytes, which is set if it is a delimiter.
  std::uint64_t delimiter_bits(std::string_view text) const;

  Kind kind_ = Kind::kBytes;
  std::string_view separator_;  // or the delimiters
  std::int64_t most_cuts_ = -1;
};

}  // namespace headrace::cpu
