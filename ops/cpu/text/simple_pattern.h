#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

namespace re2 {
class RE2;
}

namespace headrace::cpu {

/// Replaces all matches of the patterns that cleaning text mostly needs, without the cost of
/// starting a regex engine for each: a literal, or one class of characters, which may be repeated
/// by `+` and captured.
class SimpleReplacer {
 public:
  /// Nothing for another pattern. The regex must be valid, and is asked what its class holds.
  static std::optional<SimpleReplacer> of(const re2::RE2& regex, const std::string& rewrite);

  /// False where the text is not ASCII, and the class may hold other characters.
  bool can_handle(std::string_view text) const;
  std::string replaced(std::string_view text) const;

 private:
  bool read_class(const re2::RE2& regex);
  bool read_rewrite(std::string_view rewrite, int group_count);
  bool is_member(char byte) const { return members_[static_cast<unsigned char>(byte)]; }
  std::string without_members(std::string_view text) const;
  /// Empty if there is none.
  std::string_view first_match(std::string_view text) const;

  std::string literal_;  // empty for a class
  std::array<bool, 256> members_{};
  bool takes_runs_ = false;
  bool needs_ascii_ = false;
  std::vector<std::string> rewrite_parts_ = {""};  // the match goes between them
};

}  // namespace headrace::cpu
