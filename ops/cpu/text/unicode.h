#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "ops/cpu/base/pooled_vector.h"

struct UConverter;

// Unicode, by way of ICU.
namespace headrace::cpu {

enum class UnicodeForm : std::uint8_t { kUtf8, kUtf16BigEndian, kUtf32BigEndian };

/// Whether the number is in Unicode's range, and no surrogate.
bool is_unicode_scalar(std::int64_t code_point);
/// The number must be in that range. UTF-8 has U+FFFD for a surrogate.
void append_code_point(std::int32_t code_point, UnicodeForm form, std::string& text);
/// ICU's number for the script, or -1.
std::int32_t script_of(std::int32_t code_point);

/// By the rules of no particular language. What is not UTF-8 becomes U+FFFD.
std::string utf8_in_case(std::string_view text, bool is_upper);

struct DecodedCharacter {
  static constexpr std::int32_t kMalformed = -1;
  std::int32_t code_point;
  std::int64_t offset;  // of its first byte
};

/// Reads strings in one of the encodings that ICU knows. For one thread at a time.
class CharacterDecoder {
 public:
  /// Throws if there is no such encoding.
  explicit CharacterDecoder(const std::string& encoding);

  /// Valid until the next call.
  const PooledVector<DecodedCharacter>& decode(std::string_view text);

 private:
  struct Close {
    void operator()(UConverter* converter) const;
  };

  void convert(std::string_view text);

  std::unique_ptr<UConverter, Close> converter_;  // null for UTF-8, which needs none
  PooledVector<DecodedCharacter> characters_;
};

}  // namespace headrace::cpu
