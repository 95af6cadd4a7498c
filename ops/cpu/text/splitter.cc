#include "ops/cpu/text/splitter.h"

#include <bit>
#include <cstring>
#include <utility>

namespace headrace::cpu {
namespace {

constexpr std::size_t kSplitStretch = 64;

/// Visits the bytes of `text` whose bits are set.
template <class Visit>
void for_each_set_bit(std::uint64_t bits, std::string_view text, const Visit& visit) {
  if (text.size() < kSplitStretch) bits &= (std::uint64_t{1} << text.size()) - 1;
  for (; bits != 0; bits &= bits - 1) visit(text.data() + std::countr_zero(bits));
}

}  // namespace

Splitter Splitter::at_any_of(std::string_view delimiters, bool skips_empty) {
  Splitter splitter;
  if (!delimiters.empty()) splitter.kind_ = skips_empty ? Kind::kRuns : Kind::kDelimiters;
  splitter.separator_ = delimiters;
  return splitter;
}

Splitter Splitter::at(std::string_view separator, std::int64_t most_cuts) {
  Splitter splitter = at_any_of(separator.empty() ? " \t\n\v\f\r" : separator, true);
  if (!separator.empty() || most_cuts == 0) splitter.kind_ = Kind::kSeparator;
  splitter.most_cuts_ = most_cuts;
  return splitter;
}

// Bytes are compared in bulk and without a branch, since the lengths of words cannot be predicted.
std::uint64_t Splitter::delimiter_bits(std::string_view text) const {
  using Bytes [[gnu::vector_size(32)]] = char;
  using Words [[gnu::vector_size(32)]] = std::uint64_t;
  constexpr std::uint64_t kGathersLowBits = 0x0102040810204080;  // of 8 bytes, into the top one
  Bytes halves[2] = {};
  if (text.size() >= kSplitStretch) {
    std::memcpy(halves, text.data(), kSplitStretch);
  } else {
    std::memcpy(halves, text.data(), text.size());
  }
  std::uint64_t bits = 0;
  for (const Bytes& bytes : halves) {
    Bytes flags = {};
    for (const char delimiter : separator_) flags |= bytes == delimiter;
    const auto words = reinterpret_cast<Words>(flags & 1);
    for (int i = 0; i < 4; ++i)
      bits = bits >> 8 | (words[i] * kGathersLowBits & 0xFF00000000000000);
  }
  return bits;
}

void Splitter::split(std::string_view text, TokenViews& tokens) const {
  switch (kind_) {
    case Kind::kBytes:
      for (const char& byte : text) tokens.emplace_back(&byte, 1);
      return;
    case Kind::kRuns:
      return split_at_runs(text, tokens);
    case Kind::kDelimiters:
      if (!text.empty()) split_at_delimiters(text, tokens);
      return;
    case Kind::kSeparator:
      return separator_.size() == 1 && most_cuts_ < 0 ? split_at_delimiters(text, tokens)
                                                      : split_at_separator(text, tokens);
  }
}

void Splitter::split_at_runs(std::string_view text, TokenViews& tokens) const {
  const std::size_t first = tokens.size();
  const char* start = nullptr;
  for (std::size_t at = 0; at < text.size(); at += kSplitStretch) {
    const std::uint64_t bits = delimiter_bits(text.substr(at));
    for_each_set_bit(bits ^ (bits << 1 | (start ? 0 : 1)), text.substr(at), [&](const char* edge) {
      if (start) tokens.emplace_back(start, edge);
      start = start ? nullptr : edge;
    });
  }
  const char* end = text.data() + text.size();
  if (start) tokens.emplace_back(start, end);
  if (most_cuts_ < 0 || std::cmp_less(tokens.size() - first, most_cuts_)) return;
  // What is left after the last cut is a token, as in TensorFlow even if it is empty.
  const std::size_t rest = first + most_cuts_;
  const std::string_view remainder(rest < tokens.size() ? tokens[rest].data() : end, end);
  tokens.resize(rest);
  tokens.push_back(remainder);
}

void Splitter::split_at_delimiters(std::string_view text, TokenViews& tokens) const {
  const char* start = text.data();
  for (std::size_t at = 0; at < text.size(); at += kSplitStretch) {
    for_each_set_bit(delimiter_bits(text.substr(at)), text.substr(at), [&](const char* cut) {
      tokens.emplace_back(start, cut);
      start = cut + 1;
    });
  }
  tokens.emplace_back(start, text.data() + text.size());
}

void Splitter::split_at_separator(std::string_view text, TokenViews& tokens) const {
  for (std::int64_t cuts = 0; cuts != most_cuts_; ++cuts) {
    // Unlike `find`, this takes linear time whatever the separator.
    const void* found = memmem(text.data(), text.size(), separator_.data(), separator_.size());
    if (!found) break;
    tokens.emplace_back(text.data(), static_cast<const char*>(found));
    text.remove_prefix(tokens.back().size() + separator_.size());
  }
  tokens.push_back(text);
}

}  // namespace headrace::cpu
