#include "ops/cpu/base/streamed_output.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>

#ifdef __SSE2__
#include <immintrin.h>
#endif

namespace headrace::cpu {
namespace {

constexpr std::int64_t kLineBytes = 64;

void stream_line(std::byte* to, const std::byte* from) {
#ifdef __AVX512F__
  _mm512_stream_si512(reinterpret_cast<__m512i*>(to), _mm512_loadu_si512(from));
#elif defined(__SSE2__)
  for (int i = 0; i < kLineBytes / 16; ++i) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to) + i,
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(from) + i));
  }
#else
  std::memcpy(to, from, kLineBytes);
#endif
}

}  // namespace

StreamedOutput::StreamedOutput(void* output, std::size_t element_size, std::int64_t longest_tile)
    : output_(static_cast<std::byte*>(output)),
      element_size_(static_cast<std::int64_t>(element_size)),
      tile_(longest_tile * element_size) {}

StreamedOutput::~StreamedOutput() {
#ifdef __SSE2__
  _mm_sfence();  // no lock or atomic is sure to publish such stores
#endif
}

void StreamedOutput::read_ahead(const void* input, std::size_t element_size) {
  if (input_count_ == inputs_.size()) return;
  inputs_[input_count_++] = {static_cast<const std::byte*>(input),
                             static_cast<std::int64_t>(element_size)};
}

void StreamedOutput::store(std::int64_t first, std::int64_t count) const {
  std::byte* const to = output_ + first * element_size_;
  const std::byte* const from = tile_.data();
  const std::int64_t bytes = count * element_size_;
  std::int64_t done = std::min(bytes, -std::bit_cast<std::int64_t>(to) & (kLineBytes - 1));
  std::memcpy(to, from, done);
  const std::int64_t line_elements = kLineBytes / element_size_;
  for (std::int64_t next = first + count; done + kLineBytes <= bytes; done += kLineBytes) {
    for (const auto& [data, size] : std::span(inputs_).first(input_count_)) {
      for (std::int64_t at = 0; at < line_elements * size; at += kLineBytes)
        __builtin_prefetch(data + next * size + at, 0, 2);
    }
    next += line_elements;
    stream_line(to + done, from + done);
  }
  std::memcpy(to + done, from + done, bytes - done);
}

}  // namespace headrace::cpu
