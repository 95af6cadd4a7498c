#pragma once

#include "ops/cpu/gemm/product.h"

// Matrix products of float and double. Each element is summed in blocks of the depth: a block is
// one chain of fused multiply-adds, and the blocks are added in order. Their length follows from
// the depth alone, so no other size, nor the packing, the threads or the vector width, changes a
// bit.
namespace headrace::cpu {

/// A row-major matrix, or the transpose of one.
template <class T>
struct MatrixView {
  const T* data;
  std::int64_t stride;  // between the rows as they are stored
  bool is_transposed = false;

  MatrixView from(std::int64_t row, std::int64_t col) const {
    return {data + (is_transposed ? col * stride + row : row * stride + col), stride,
            is_transposed};
  }
  T at(std::int64_t row, std::int64_t col) const { return *from(row, col).data; }
};

/// Where the matrices of a batch start in each operand. By default there is one.
struct MatrixBatch {
  std::pair<std::int64_t, std::int64_t> offsets(std::int64_t index) const;

  Shape dims;
  Dims a_strides;
  Dims b_strides;
};

/// No block of the depth is longer.
inline constexpr std::int64_t kMostBlockDepth = 320;

/// Some rows of a left factor, over one block of the depth. The block is in pieces, and a piece of
/// a row may lie anywhere.
template <class T>
struct RowBlock {
  std::int64_t offset;  // of the factor in its batch
  std::int64_t first_row;
  std::int64_t rows;
  std::int64_t first_col;
  std::int64_t depth;
  T* copies;  // room for all of the block, if the factor asked for it

  // What the factor fills in.
  const T** starts;       // by piece, and then by row
  std::int64_t* lengths;  // by piece
  std::int64_t pieces = 1;
  std::int64_t step = 1;  // between the elements of a piece
};

/// A matrix whose rows are read where they lie.
template <class T>
class LeftFactor {
 public:
  virtual ~LeftFactor() = default;
  virtual void locate(RowBlock<T>& block) const = 0;
  virtual std::int64_t most_pieces(std::int64_t /*depth*/) const { return 1; }
  virtual bool makes_copies() const = 0;
  /// All that some rows are read from, if it is in one piece.
  virtual std::span<const T> memory_of(std::int64_t /*first_row*/, std::int64_t /*rows*/) const {
    return {};
  }
};

template <class T>
class LeftMatrix final : public LeftFactor<T> {
 public:
  explicit LeftMatrix(MatrixView<T> matrix) : matrix_(matrix) {}
  void locate(RowBlock<T>& block) const override;
  bool makes_copies() const override { return matrix_.is_transposed; }
  std::span<const T> memory_of(std::int64_t first_row, std::int64_t rows) const override {
    if (matrix_.is_transposed) return {};
    return {matrix_.from(first_row, 0).data, matrix_.from(first_row + rows, 0).data};
  }

 private:
  MatrixView<T> matrix_;
};

/// A batch of products of m-by-k and k-by-n matrices.
template <class T>
struct Gemm {
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  const LeftFactor<T>& a;
  MatrixView<T> b;
  T* out;
  const T* packed_b = nullptr;  // from `pack_right_factors`, if it was kept
  const MatrixBatch* batch = nullptr;
  bool is_side_by_side = false;  // the batch's results are, and not one below the other
};

template <class T>
void multiply(const KernelContext& context, const Gemm<T>& gemm, const Epilogue& epilogue = {});

/// The form in which `count` k-by-n matrices, which lie side by side in `b`, are read fastest. No
/// value if they have it already.
template <class T>
Tensor pack_right_factors(MatrixView<T> b, std::int64_t k, std::int64_t n, std::int64_t count);

}  // namespace headrace::cpu
