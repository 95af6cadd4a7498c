#include "ops/cpu/image/jpeg_huffman.h"

#include <bit>
#include <cstring>

// clang-format off
#include <jpegint.h>  // after jpeglib.h
// clang-format on
#undef MAX
#undef MIN

namespace headrace::cpu {
namespace {

constexpr int kLastCoefficient = DCTSIZE2 - 1;
constexpr int kEndOfBlock = 128;  // an advance that no run reaches
// After two such symbols, the buffer still holds the next one's index.
constexpr int kLongestQuickSymbol = 22;

constexpr std::array<std::uint8_t, DCTSIZE2> kZigzag = [] {
  std::array<std::uint8_t, DCTSIZE2> places{};
  for (int diagonal = 0, k = 0; diagonal < 2 * DCTSIZE - 1; ++diagonal) {
    for (int i = 0; i <= diagonal; ++i) {
      const int row = diagonal % 2 == 1 ? i : diagonal - i;
      if (row < DCTSIZE && diagonal - row < DCTSIZE) places[k++] = row * DCTSIZE + diagonal - row;
    }
  }
  return places;
}();

}  // namespace

// libjpeg has checked that the codes fit their lengths.
JpegHuffmanDecoder::Table::Table(const JHUFF_TBL& codes, bool is_dc)
    : source(&codes), is_dc_(is_dc) {
  unsigned code = 0;
  for (int length = 1, index = 0; length <= 16; ++length, code *= 2) {
    index_offsets_[length - 1] = index - static_cast<int>(code);
    for (const int end = index + codes.bits[length]; index < end; ++index, ++code) {
      if (length >= kIndexBits) continue;
      const int spare = kIndexBits - length - 1;  // the bit after the code is the sign
      for (const unsigned sign : {0U, 1U}) {
        const Symbol found = symbol(index, code, length, sign == 1);
        if (found.length <= kLongestQuickSymbol)
          std::fill_n(&quick_[(2 * code + sign) << spare], 1 << spare, found);
      }
    }
    ends_[length - 1] = code << (16 - length);
  }
}

JpegHuffmanDecoder::Symbol JpegHuffmanDecoder::Table::symbol(int index, unsigned code,
                                                             int code_length,
                                                             bool is_positive) const {
  const int size = source->huffval[index] % 16;
  const int run = source->huffval[index] / 16;
  const bool ends_block = !is_dc_ && size == 0 && run != 15;
  return {static_cast<std::uint8_t>(code_length + size),
          static_cast<std::uint8_t>(ends_block ? kEndOfBlock : run + 1),
          static_cast<std::uint16_t>((code << size) + (is_positive ? 0 : (1U << size) - 1))};
}

[[gnu::always_inline]] inline JpegHuffmanDecoder::Symbol JpegHuffmanDecoder::Table::search(
    std::uint64_t bits) const {
  const auto top = static_cast<std::uint32_t>(bits >> 48);
  int length = 1;
  for (const std::uint32_t end : ends_) length += top >= end ? 1 : 0;
  if (length > 16) throw Irregular();
  const unsigned code = top >> (16 - length);
  return symbol(static_cast<int>(code) + index_offsets_[length - 1], code, length,
                (bits << length) >> 63 == 1);
}

inline void JpegHuffmanDecoder::Bits::refill() {
  std::uint64_t word = 0;
  std::memcpy(&word, source, sizeof(word));
  if constexpr (std::endian::native == std::endian::little) word = __builtin_bswap64(word);
  buffer |= word >> count;
  source += (63 - count) / 8;
  count |= 56;
}

inline JCOEF JpegHuffmanDecoder::Bits::take(Symbol symbol) {
  const auto value = static_cast<JCOEF>((buffer >> (64 - symbol.length)) - symbol.bias);
  buffer <<= symbol.length;
  count -= symbol.length;
  return value;
}

JpegHuffmanDecoder::JpegHuffmanDecoder(const jpeg_decompress_struct& info,
                                       std::span<const JOCTET> scan) {
  // The end is checked after each group of blocks, whose symbols have under four bytes each.
  constexpr std::int64_t kPadding = 4 * DCTSIZE2 * D_MAX_BLOCKS_IN_MCU + 16;
  data_ = Tensor(DType::kUInt8, {std::ssize(scan) + kPadding});
  std::uint8_t* to = data_.mutable_values<std::uint8_t>().data();
  bits_.source = to;
  while (!scan.empty()) {
    const auto* const mark =
        static_cast<const JOCTET*>(std::memchr(scan.data(), 0xFF, scan.size()));
    const std::size_t count = mark ? mark + 1 - scan.data() : scan.size();
    to = std::copy_n(scan.data(), count, to);
    scan = scan.subspan(std::min(count + 1, scan.size()));
  }
  end_ = to;
  std::fill_n(to, kPadding, 0);
  bits_.refill();

  tables_.reserve(2 * info.comps_in_scan);
  for (int i = 0; i < info.comps_in_scan; ++i) {
    dc_tables_[i] = table_for(*info.dc_huff_tbl_ptrs[info.cur_comp_info[i]->dc_tbl_no], true);
    ac_tables_[i] = table_for(*info.ac_huff_tbl_ptrs[info.cur_comp_info[i]->ac_tbl_no], false);
  }
}

void JpegHuffmanDecoder::install(jpeg_decompress_struct& info, Hook hook) {
  info.entropy->decode_mcu = hook;
}

const JpegHuffmanDecoder::Table* JpegHuffmanDecoder::table_for(const JHUFF_TBL& codes, bool is_dc) {
  const auto found = std::ranges::find(tables_, &codes, &Table::source);
  return found != tables_.end() ? &*found : &tables_.emplace_back(codes, is_dc);
}

/// Each lookup waits for the one before, so all else is kept off that chain: the refills, and the
/// stores, which a processor may not let a later load overtake.
template <bool kIsKept>
[[gnu::noinline]] void JpegHuffmanDecoder::decode_ac(Bits& stream, const Table& table,
                                                     JCOEF* block) {
  Bits bits = stream;  // in registers
  std::size_t k = 0;
  JCOEF value = 0;
  Symbol symbol = table.quick(bits.buffer);
  const auto step = [&]() __attribute__((always_inline)) {
    if (symbol.length != 0) [[likely]] {
      value = bits.take(symbol);
    } else {
      bits.refill();
      symbol = table.search(bits.buffer);
      value = bits.take(symbol);
      bits.refill();
    }
    k += symbol.advance;
    if (k >= kLastCoefficient) return false;
    symbol = table.quick(bits.buffer);
    if constexpr (kIsKept) block[kZigzag[k]] = value;
    return true;
  };
  do {
    bits.refill();
  } while (step() && step());
  stream = bits;
  if (k >= kEndOfBlock) return;
  if (k > kLastCoefficient) throw Irregular();
  if constexpr (kIsKept) block[kLastCoefficient] = value;
}

void JpegHuffmanDecoder::decode(const jpeg_decompress_struct& info, JBLOCKROW* blocks) {
  const bool is_shown =
      blocks && column_ >= info.master->first_iMCU_col && column_ <= info.master->last_iMCU_col;
  if (++column_ == info.MCUs_per_row) column_ = 0;
  Bits& bits = bits_;
  for (int i = 0; i < info.blocks_in_MCU; ++i) {
    const int component = info.MCU_membership[i];
    bits.refill();
    const Symbol quick = dc_tables_[component]->quick(bits.buffer);
    JCOEF& dc = last_dc_[component];
    dc += bits.take(quick.length != 0 ? quick : dc_tables_[component]->search(bits.buffer));
    if (is_shown) {
      (*blocks[i])[0] = dc;
      decode_ac<true>(bits, *ac_tables_[component], *blocks[i]);
    } else {
      decode_ac<false>(bits, *ac_tables_[component], nullptr);
    }
  }
  if (8 * (bits.source - end_) > bits.count) throw Irregular();
}

}  // namespace headrace::cpu
