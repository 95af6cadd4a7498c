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

  std::int64_t count() const { return values.size(); }
  int rank() const { return static_cast<int>(shape.size()); }
  Int64s dims() const { return shape.values<std::int64_t>(); }
  Int64s index(std::int64_t entry) const {
    return {static_cast<const std::int64_t*>(indices.data()) + entry * rank(), dims().size()};
  }

  Tensor indices;  // int64[count, rank]
  Tensor values;
  Tensor shape;  // int64[rank]
};

/// "[1,2]", for messages.
std::string index_text(Int64s index);

/// One of the three variants that stand for a sparse tensor, as in an element of a dataset.
struct PackedTensor final : Object {
  Tensor tensor;
};

/// Sets three handles.
void pack_sparse(Sparse sparse, Handle* parts);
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
