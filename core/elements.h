#pragma once

#include <cstddef>
#include <cstdint>

#include <headrace/tensor.h>

// Moving elements about without regard to what they mean.
namespace headrace {

inline const void* element_at(const void* data, DType dtype, std::int64_t index) {
  return static_cast<const std::byte*>(data) + index * static_cast<std::int64_t>(size_of(dtype));
}
inline void* element_at(void* data, DType dtype, std::int64_t index) {
  return static_cast<std::byte*>(data) + index * static_cast<std::int64_t>(size_of(dtype));
}

void copy_elements(DType dtype, const void* from, void* to, std::int64_t count);
void fill_elements(DType dtype, const void* value, void* to, std::int64_t count);

/// Whether there are at least two elements and all have the same bits.
bool is_uniform(const Tensor& tensor);

/// The steps, in elements, along each axis of a row-major array.
Dims row_major_strides(const Dims& dims);

/// Copies elements `begin` to `end`, counted in row-major order, of the array with these `dims`
/// and `strides` (in elements; zero and negative too) that starts at `from`. The first goes to
/// `to`.
void gather_strided(DType dtype, const void* from, const Dims& dims, const Dims& strides,
                    std::int64_t begin, std::int64_t end, void* to);

/// The values of an int32 or int64 tensor that lists axes or sizes.
Dims to_dims(const Tensor& indices);

}  // namespace headrace
