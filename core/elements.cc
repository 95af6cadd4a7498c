#include "core/elements.h"

#include <algorithm>
#include <cstring>

#include "core/dispatch.h"

namespace headrace {
namespace {

template <class T>
void gather_row(const T* from, std::int64_t stride, std::int64_t count, T* to) {
  if (stride == 1) {
    std::copy_n(from, count, to);
  } else if (stride == 0) {
    std::fill_n(to, count, *from);
  } else {
    for (std::int64_t i = 0; i < count; ++i) to[i] = from[i * stride];
  }
}

/// Whole rows of a few elements, where a loop per row would cost more than the copying.
template <class T>
void gather_short_rows(const T* from, std::int64_t row_stride, std::int64_t rows,
                       std::int64_t stride, std::int64_t length, T* to) {
  constexpr std::int64_t kRowsInCache = 256;
  for (std::int64_t first = 0; first < rows; first += kRowsInCache) {
    const std::int64_t last = std::min(rows, first + kRowsInCache);
    for (std::int64_t i = 0; i < length; ++i) {
      for (std::int64_t row = first; row < last; ++row) {
        to[row * length + i] = from[row * row_stride + i * stride];
      }
    }
  }
}

template <class T>
void gather(const T* from, const Dims& dims, const Dims& strides, std::int64_t begin,
            std::int64_t end, T* to) {
  constexpr std::int64_t kShortRow = 8;
  const int last = dims.size() - 1;
  Dims index = dims;
  for (std::int64_t axis = last, rest = begin; axis >= 0; rest /= dims[axis--]) {
    index[axis] = rest % dims[axis];
    from += index[axis] * strides[axis];
  }
  for (std::int64_t left = end - begin; left > 0;) {
    int axis = last;
    std::int64_t steps = std::min(left, dims[last] - index[last]);
    std::int64_t copied = steps;
    if (last > 0 && steps == dims[last] && steps <= kShortRow) {
      axis = last - 1;
      steps = std::min(left / dims[last], dims[axis] - index[axis]);
      copied = steps * dims[last];
      gather_short_rows(from, strides[axis], steps, strides[last], dims[last], to);
    } else {
      gather_row(from, strides[last], steps, to);
    }
    to += copied;
    left -= copied;
    index[axis] += steps;
    from += steps * strides[axis];
    for (; axis > 0 && index[axis] == dims[axis]; --axis) {
      from += strides[axis - 1] - dims[axis] * strides[axis];
      index[axis] = 0;
      ++index[axis - 1];
    }
  }
}

}  // namespace

void copy_elements(DType dtype, const void* from, void* to, std::int64_t count) {
  dispatch_storage(dtype, [&]<class T>() {
    std::copy_n(static_cast<const T*>(from), count, static_cast<T*>(to));
  });
}

void fill_elements(DType dtype, const void* value, void* to, std::int64_t count) {
  if (count == 0) return;
  dispatch_storage(dtype, [&]<class T>() {
    std::fill_n(static_cast<T*>(to), count, *static_cast<const T*>(value));
  });
}

bool is_uniform(const Tensor& tensor) {
  if (tensor.size() < 2) return false;
  const Shape all_but_one{tensor.size() - 1};
  const DType dtype = tensor.dtype();
  return Tensor::view(dtype, all_but_one, tensor.data()) ==
         Tensor::view(dtype, all_but_one, element_at(tensor.data(), dtype, 1));
}

Dims row_major_strides(const Dims& dims) {
  Dims strides = dims;
  for (std::int64_t axis = dims.size() - 1, stride = 1; axis >= 0; stride *= dims[axis--]) {
    strides[axis] = stride;
  }
  return strides;
}

void gather_strided(DType dtype, const void* from, const Dims& dims, const Dims& strides,
                    std::int64_t begin, std::int64_t end, void* to) {
  if (begin == end) return;
  if (dims.empty()) return copy_elements(dtype, from, to, 1);
  dispatch_storage(dtype, [&]<class T>() {
    gather(static_cast<const T*>(from), dims, strides, begin, end, static_cast<T*>(to));
  });
}

Dims to_dims(const Tensor& indices) {
  if (indices.rank() > 1) {
    reject("expected a scalar or a vector of indices, got shape {}", to_string(indices.shape()));
  }
  if (indices.dtype() == DType::kInt64) return Dims(indices.values<std::int64_t>());
  Dims dims;
  for (const std::int32_t index : indices.values<std::int32_t>()) dims.push_back(index);
  return dims;
}

}  // namespace headrace
