#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "core/fail.h"

// The encoding of protocol buffers, for the kernels that read records in place.
namespace headrace::cpu::wire {

static_assert(std::endian::native == std::endian::little);

enum Kind : std::uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

constexpr std::uint64_t tag(unsigned field, Kind kind) { return field << 3 | kind; }

/// Reads one message. Throws rather than pass its end, with the `kName` of `Message`.
template <class Message>
class FieldReader {
 public:
  explicit FieldReader(std::string_view bytes) : at_(bytes.data()), end_(at_ + bytes.size()) {}

  [[noreturn]] static void reject_malformed() {
    reject("it is not a valid serialized {}", Message::kName);
  }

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

  /// The same for each of a run of varints, whose lengths a processor cannot predict.
  [[gnu::always_inline]] std::uint64_t packed_varint() {
    constexpr std::uint32_t kContinuations = 0x80808080;
    std::uint32_t word = kContinuations;
    if (end_ - at_ >= 4) std::memcpy(&word, at_, sizeof(word));
    const std::uint32_t ends = ~word & kContinuations;
    if (ends == 0) return varint();
    at_ += std::countr_zero(ends) / 8 + 1;
    word &= ends ^ (ends - 1);
    return (word & 0x7F) | (word >> 1 & 0x3F80) | (word >> 2 & 0x1FC000) | (word >> 3 & 0xFE00000);
  }

  [[gnu::always_inline]] std::string_view bytes(std::uint64_t count) {
    if (count > static_cast<std::uint64_t>(end_ - at_)) reject_malformed();
    at_ += count;
    return {at_ - count, count};
  }
  [[gnu::always_inline]] std::string_view delimited() { return bytes(varint()); }

  /// Passes the value of a field that is not wanted.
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

}  // namespace headrace::cpu::wire
