#include "ops/cpu/text/unicode.h"

#include <array>
#include <utility>

#include <unicode/locid.h>
#include <unicode/uchar.h>
#include <unicode/ucnv.h>
#include <unicode/unistr.h>
#include <unicode/uscript.h>
#include <unicode/utf16.h>
#include <unicode/utf8.h>

#include "core/fail.h"
#include "ops/data/number_text.h"

namespace headrace::cpu {
namespace {

std::int32_t icu_length(std::string_view text) {
  constexpr std::size_t kMostBytes = std::size_t{1}
                                     << 29;  // ICU counts in int32, and text may grow
  if (text.size() > kMostBytes)
    fail(ErrorCode::kResourceExhausted, "a Unicode string has at most {} MiB", kMostBytes >> 20);
  return static_cast<std::int32_t>(text.size());
}

void append_big_endian(std::uint32_t unit, int bytes, std::string& text) {
  while (bytes-- > 0) text += static_cast<char>(unit >> (8 * bytes));
}

/// Has the converter give a character for malformed bytes, and sets the flag that is its context.
void note_malformed_bytes(const void* flag, UConverterToUnicodeArgs* arguments, const char* bytes,
                          std::int32_t length, UConverterCallbackReason reason,
                          UErrorCode* status) {
  if (reason > UCNV_IRREGULAR) return;  // the converter is being reset or closed
  *static_cast<bool*>(const_cast<void*>(flag)) = true;
  UCNV_TO_U_CALLBACK_SUBSTITUTE(nullptr, arguments, bytes, length, reason, status);
}

}  // namespace

bool is_unicode_scalar(std::int64_t code_point) {
  return code_point >= 0 && code_point <= UCHAR_MAX_VALUE && !U_IS_SURROGATE(code_point);
}

void append_code_point(std::int32_t code_point, UnicodeForm form, std::string& text) {
  if (form == UnicodeForm::kUtf32BigEndian) return append_big_endian(code_point, 4, text);
  int length = 0;
  if (form == UnicodeForm::kUtf8) {
    if (U_IS_SURROGATE(code_point)) code_point = 0xFFFD;
    std::array<char, U8_MAX_LENGTH> bytes{};
    U8_APPEND_UNSAFE(bytes, length, code_point);
    for (int i = 0; i < length; ++i) text += bytes[i];
  } else {
    std::array<std::uint16_t, U16_MAX_LENGTH> units{};
    U16_APPEND_UNSAFE(units, length, code_point);
    for (int i = 0; i < length; ++i) append_big_endian(units[i], 2, text);
  }
}

std::int32_t script_of(std::int32_t code_point) {
  UErrorCode status = U_ZERO_ERROR;
  const UScriptCode script = uscript_getScript(code_point, &status);
  return U_SUCCESS(status) ? script : USCRIPT_INVALID_CODE;
}

std::string utf8_in_case(std::string_view text, bool is_upper) {
  auto wide = icu::UnicodeString::fromUTF8({std::to_address(text.begin()), icu_length(text)});
  is_upper ? wide.toUpper(icu::Locale::getRoot()) : wide.toLower(icu::Locale::getRoot());
  if (wide.isBogus()) throw std::bad_alloc();
  std::string result;
  wide.toUTF8String(result);
  return result;
}

void CharacterDecoder::Close::operator()(UConverter* converter) const { ucnv_close(converter); }

CharacterDecoder::CharacterDecoder(const std::string& encoding) {
  if (ucnv_compareNames(encoding.c_str(), "UTF-8") == 0) return;
  // ICU would take an empty name for the locale's encoding, and a path for a file of its own.
  const bool is_name =
      !encoding.empty() && encoding.find_first_of("/\\\0", 0, 3) == std::string::npos;
  UErrorCode status = U_ZERO_ERROR;
  if (is_name) converter_.reset(ucnv_open(encoding.c_str(), &status));
  if (!converter_) reject("there is no encoding {}", excerpt(encoding));
}

const PooledVector<DecodedCharacter>& CharacterDecoder::decode(std::string_view text) {
  const std::int32_t length = icu_length(text);
  characters_.clear();
  characters_.reserve(length);
  if (converter_) {
    convert(text);
    return characters_;
  }
  static_assert(DecodedCharacter::kMalformed == U_SENTINEL);
  const char* bytes = text.data();
  for (std::int32_t at = 0; at < length;) {
    DecodedCharacter& character = characters_.emplace_back(DecodedCharacter{0, at});
    U8_NEXT(bytes, at, length, character.code_point);  // NOLINT(bugprone-inc-dec-in-conditions)
  }
  return characters_;
}

void CharacterDecoder::convert(std::string_view text) {
  bool is_malformed = false;
  UErrorCode status = U_ZERO_ERROR;
  ucnv_reset(converter_.get());
  ucnv_setToUCallBack(converter_.get(), note_malformed_bytes, &is_malformed, nullptr, nullptr,
                      &status);
  const char* end = text.data() + text.size();
  for (const char* at = text.data(); at < end;) {
    const std::int64_t offset = at - text.data();
    const UChar32 code_point = ucnv_getNextUChar(converter_.get(), &at, end, &status);
    // That includes bytes at the end that are no character, such as a byte-order mark alone.
    const bool has_failed = U_FAILURE(status);
    const bool is_bad = std::exchange(is_malformed, false) || has_failed;
    characters_.push_back({is_bad ? DecodedCharacter::kMalformed : code_point, offset});
    if (has_failed) return;
  }
}

}  // namespace headrace::cpu
