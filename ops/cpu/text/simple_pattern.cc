#include "ops/cpu/text/simple_pattern.h"

#include <cctype>
#include <cstring>

#include <re2/re2.h>

#include "ops/cpu/text/ascii.h"

namespace headrace::cpu {
namespace {

bool is_literal_pattern(const std::string& pattern) {
  return !pattern.empty() && is_ascii(pattern) &&
         pattern.find_first_of("\\.+*?()|[]{}^$") == std::string::npos;
}

bool is_ascii_punctuation(char c) { return c > ' ' && c <= '~' && std::isalnum(c) == 0; }

/// Whether it is one escape like `\s` or `\.`, or one pair of brackets without a named class.
bool is_one_class(std::string_view pattern) {
  if (pattern.size() == 2 && pattern[0] == '\\') {
    return is_ascii_punctuation(pattern[1]) ||
           std::string_view("dDsSwWnrt").find(pattern[1]) != std::string_view::npos;
  }
  if (!pattern.starts_with('[') || pattern.find("[:") != std::string_view::npos) return false;
  std::size_t at = pattern.starts_with("[^") ? 2 : 1;
  // A bracket in the first place is a member.
  for (const std::size_t first = at; at < pattern.size() && (pattern[at] != ']' || at == first);)
    at += pattern[at] == '\\' ? 2 : 1;
  return at + 1 == pattern.size();
}

/// False only if the class has no character above ASCII.
bool may_match_beyond_ascii(std::string_view pattern) {
  if (pattern.starts_with("[^") || !is_ascii(pattern)) return true;
  for (std::size_t at = 0; at + 1 < pattern.size(); ++at) {
    if (pattern[at] != '\\') continue;
    const char escaped = pattern[++at];
    if (!is_ascii_punctuation(escaped) &&
        std::string_view("dswnrtfv ").find(escaped) == std::string_view::npos)
      return true;
  }
  return false;
}

}  // namespace

std::optional<SimpleReplacer> SimpleReplacer::of(const RE2& regex, const std::string& rewrite) {
  SimpleReplacer replacer;
  if (is_literal_pattern(regex.pattern())) {
    replacer.literal_ = regex.pattern();
  } else if (!replacer.read_class(regex)) {
    return std::nullopt;
  }
  if (!replacer.read_rewrite(rewrite, regex.NumberOfCapturingGroups())) return std::nullopt;
  return replacer;
}

bool SimpleReplacer::read_class(const RE2& regex) {
  std::string_view pattern = regex.pattern();
  if (pattern.starts_with('(') && pattern.ends_with(')'))
    pattern = pattern.substr(1, pattern.size() - 2);
  takes_runs_ = pattern.ends_with('+') && pattern != "\\+";
  if (takes_runs_) pattern.remove_suffix(1);
  if (!is_one_class(pattern)) return false;
  needs_ascii_ = may_match_beyond_ascii(pattern);
  for (int byte = 0; byte < 128; ++byte)
    members_[byte] = RE2::FullMatch(std::string(1, static_cast<char>(byte)), regex);
  return true;
}

/// The only group that a simple pattern can have is the whole match.
bool SimpleReplacer::read_rewrite(std::string_view rewrite, int group_count) {
  for (std::size_t at = 0; at < rewrite.size(); ++at) {
    const bool is_escape = rewrite[at] == '\\';
    if (is_escape && ++at == rewrite.size()) return false;
    if (!is_escape || rewrite[at] == '\\') {
      rewrite_parts_.back() += rewrite[at];
    } else if (rewrite[at] >= '0' && rewrite[at] <= '0' + group_count) {
      rewrite_parts_.emplace_back();
    } else {
      return false;
    }
  }
  return true;
}

bool SimpleReplacer::can_handle(std::string_view text) const {
  return !needs_ascii_ || is_ascii(text);
}

std::string SimpleReplacer::without_members(std::string_view text) const {
  std::string result(text);
  char* end = result.data();
  for (const char byte : text) {
    *end = byte;
    end += is_member(byte) ? 0 : 1;
  }
  result.resize(end - result.data());
  return result;
}

std::string_view SimpleReplacer::first_match(std::string_view text) const {
  if (!literal_.empty()) {
    const void* found = memmem(text.data(), text.size(), literal_.data(), literal_.size());
    return {static_cast<const char*>(found), found ? literal_.size() : 0};
  }
  const auto is_in = [this](char byte) { return is_member(byte); };
  const auto start = std::ranges::find_if(text, is_in);
  if (start == text.end()) return {};
  return {start, takes_runs_ ? std::find_if_not(start, text.end(), is_in) : start + 1};
}

std::string SimpleReplacer::replaced(std::string_view text) const {
  const bool only_deletes = rewrite_parts_.size() == 1 && rewrite_parts_[0].empty();
  if (only_deletes && literal_.empty()) return without_members(text);
  std::string_view match = first_match(text);
  if (match.empty()) return std::string(text);
  std::string result;
  result.reserve(text.size() + text.size() / 4);
  for (; !match.empty(); match = first_match(text)) {
    result.append(text.substr(0, match.begin() - text.begin())).append(rewrite_parts_[0]);
    for (std::size_t i = 1; i < rewrite_parts_.size(); ++i)
      result.append(match).append(rewrite_parts_[i]);
    text = {match.end(), text.end()};
  }
  result += text;
  return result;
}

}  // namespace headrace::cpu
