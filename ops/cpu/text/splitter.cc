#include "ops/cpu/text/splitter.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace headrace::cpu {
namespace {

/// Calls `visit(place)` for each byte that `is_wanted`. The places are gathered without a branch,
/// since the lengths of words cannot be predicted.
template <class Test, class Visit>
void for_each_place(std::string_view text, Test is_wanted, const Visit& visit) {
  constexpr std::size_t kStretch = 512;
  std::array<std::uint16_t, kStretch> places;
  for (std::size_t start = 0; start < text.size(); start += kStretch) {
    const std::size_t length = std::min(kStretch, text.size() - start);
    std::size_t count = 0;
    for (std::size_t i = 0; i < length; ++i) {
      places[count] = static_cast<std::uint16_t>(i);
      count += static_cast<std::size_t>(is_wanted(text[start + i]));
    }
    for (std::size_t i = 0; i < count; ++i) visit(start + places[i]);
  }
}

}  // namespace

Splitter Splitter::at_any_of(std::string_view delimiters, bool skips_empty) {
  Splitter splitter;
  if (!delimiters.empty()) splitter.kind_ = skips_empty ? Kind::kRuns : Kind::kDelimiters;
  for (const char byte : delimiters) splitter.delimiters_[static_cast<unsigned char>(byte)] = true;
  return splitter;
}

Splitter Splitter::at(std::string_view separator, std::int64_t most_cuts) {
  Splitter splitter = at_any_of(separator.empty() ? " \t\n\v\f\r" : separator, true);
  if (!separator.empty() || most_cuts == 0) splitter.kind_ = Kind::kSeparator;
  splitter.separator_ = separator;
  splitter.most_cuts_ = most_cuts;
  return splitter;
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
  const auto is_edge = [this, was_delimiter = true](char byte) mutable {
    return std::exchange(was_delimiter, is_delimiter(byte)) != is_delimiter(byte);
  };
  const char* start = nullptr;
  for_each_place(text, is_edge, [&](std::size_t place) {
    if (start) tokens.emplace_back(start, &text[place]);
    start = start ? nullptr : &text[place];
  });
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
  std::size_t start = 0;
  const auto is_cut = [this](char byte) { return is_delimiter(byte); };
  for_each_place(text, is_cut, [&](std::size_t place) {
    tokens.emplace_back(text.data() + start, place - start);
    start = place + 1;
  });
  tokens.push_back(text.substr(start));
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
