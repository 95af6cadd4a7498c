#pragma once

#include <span>
#include <vector>

#include <headrace/tensor.h>

namespace headrace {

using Int64s = std::span<const std::int64_t>;

/// The entries of a sparse tensor, in any order, and the shape of the whole.
struct Sparse {
  /// Throws unless the shapes of the three fit together. The indices may be out of bounds.
  void check() const;
  void check_bounds() const;
  /// Throws unless the indices are in row-major order, with none repeated.
  void check_order() const;

  std::int64_t count() const { return values.size(); }
  int rank() const { return static_cast<int>(shape.size()); }
  Int64s dims() const { return shape.values<std::int64_t>(); }
  Int64s index(std::int64_t entry) const {
    return {static_cast<const std::int64_t*>(indices.data()) + entry * rank(),
            static_cast<std::size_t>(rank())};
  }

  /// The entries from `entry` on that are in this row, without their first axis. Moves `entry` past
  /// them.
  Sparse next_row(std::int64_t row, std::int64_t& entry) const;

  Tensor indices;  // int64[count, rank]
  Tensor values;
  Tensor shape;  // int64[rank]
};

/// Where an index that is within its bounds lies in a dense tensor.
inline std::int64_t dense_offset(Int64s index, Int64s dims) {
  std::int64_t offset = 0;
  for (std::size_t axis = 0; axis < index.size(); ++axis)
    offset = offset * dims[axis] + index[axis];
  return offset;
}

/// Writes the entries, which must be within bounds, into the elements of a dense tensor.
void write_entries(const Sparse& sparse, void* dense);
/// The same into zeros or empty strings.
Tensor to_dense(const Sparse& sparse);

/// "[1,2]", for messages.
std::string index_text(Int64s index);

/// One of the three variants that stand for a sparse tensor, as in an element of a dataset.
struct PackedTensor final : Object {
  Tensor tensor;
};

/// Sets three handles.
void pack_sparse(Sparse&& sparse, Handle* parts);
/// Null if the handle is of another kind.
const Tensor* packed_tensor(const Handle& handle);

/// The shape in which a tensor of shape [..., 3] lists sparse tensors.
Shape shape_of_triples(const Tensor& triples);
/// Stacks the sparse tensors whose parts these are, three for each, along the axes of `outer`.
/// Each of their own axes becomes as long as the longest.
Sparse stack_sparse(std::span<const Tensor* const> parts, const Shape& outer);
/// The same for a variant tensor of shape [..., 3].
Sparse unpack_sparse(const Tensor& variants);

}  // namespace headrace
