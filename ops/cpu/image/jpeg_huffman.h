#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include <headrace/tensor.h>

#include "ops/cpu/image/jpeg_errors.h"

namespace headrace::cpu {

/// Takes the place of libjpeg's Huffman decoder, where most of a photograph's time goes, for the
/// usual file: one scan without restarts. It needs no suspension, recovery or markers, so it is
/// about twice as fast. It gives the same coefficients, or throws Irregular.
class JpegHuffmanDecoder {
 public:
  /// The data is damaged. Only libjpeg knows what it makes of that.
  struct Irregular {};

  /// `info` has started to decompress, and `scan` is its coded data up to the next marker.
  JpegHuffmanDecoder(const jpeg_decompress_struct& info, std::span<const JOCTET> scan);

  using Hook = boolean (*)(j_decompress_ptr info, JBLOCKROW* blocks);
  /// Has libjpeg call `hook` for each group of blocks.
  static void install(jpeg_decompress_struct& info, Hook hook);

  /// The next group of blocks, which start as zeros. Without `blocks`, they are skipped.
  void decode(const jpeg_decompress_struct& info, JBLOCKROW* blocks);

 private:
  /// A code and the bits of a coefficient that follow it.
  struct Symbol {
    std::uint8_t length;   // of both; 0 in a table where the code is too long for it
    std::uint8_t advance;  // in zigzag order
    std::uint16_t bias;    // all those bits, less this, are the coefficient
  };

  class Table {
   public:
    static constexpr int kIndexBits = 11;

    Table(const JHUFF_TBL& codes, bool is_dc);
    /// These take the next bits, from the top down.
    Symbol quick(std::uint64_t bits) const { return quick_[bits >> (64 - kIndexBits)]; }
    Symbol search(std::uint64_t bits) const;

    const JHUFF_TBL* source;

   private:
    Symbol symbol(int index, unsigned code, int code_length, bool is_positive) const;

    bool is_dc_;
    std::array<Symbol, 1 << kIndexBits> quick_{};
    std::array<std::uint32_t, 16> ends_{};  // by length, past its last code as 16 bits
    std::array<int, 16> index_offsets_{};   // by length, from a code to its place in `source`
  };

  struct Bits {
    /// To at least 56.
    void refill();
    /// Returns the coefficient.
    JCOEF take(Symbol symbol);

    const std::uint8_t* source;
    std::uint64_t buffer = 0;
    unsigned count = 0;
  };

  const Table* table_for(const JHUFF_TBL& codes, bool is_dc);
  template <bool kIsKept>
  static void decode_ac(Bits& stream, const Table& table, JCOEF* block);

  Tensor data_;  // without the zeros that follow 0xFF, and padded
  const std::uint8_t* end_;
  Bits bits_;
  std::vector<Table> tables_;
  std::array<const Table*, MAX_COMPS_IN_SCAN> dc_tables_{};
  std::array<const Table*, MAX_COMPS_IN_SCAN> ac_tables_{};
  std::array<JCOEF, MAX_COMPS_IN_SCAN> last_dc_{};
  JDIMENSION column_ = 0;
};

}  // namespace headrace::cpu
