#pragma once

#include <cstdint>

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

/// On this thread, sets the m-by-n matrix at `out` to a (m by k) times b (k by n). For float and
/// double.
template <class T>
void gemm(std::int64_t m, std::int64_t n, std::int64_t k, MatrixView<T> a, MatrixView<T> b, T* out,
          std::int64_t out_stride);

}  // namespace headrace::cpu
