#include "ops/runtime/sparse.h"

#include <typeinfo>

#include <fmt/ranges.h>

#include "core/dispatch.h"
#include "core/elements.h"

namespace headrace {
namespace {

void check_sparse_parts(const Tensor& indices, const Tensor& values, const Tensor& shape) {
  if (indices.dtype() != DType::kInt64 || shape.dtype() != DType::kInt64)
    reject("the indices and the shape of a sparse tensor must be int64");
  if (indices.rank() != 2 || values.rank() != 1 || shape.rank() != 1 ||
      indices.shape()[0] != values.size() || indices.shape()[1] != shape.size()) {
    reject("a sparse tensor needs indices [n,rank], values [n] and a shape [rank], not {}, {}, {}",
           to_string(indices.shape()), to_string(values.shape()), to_string(shape.shape()));
  }
  if (shape.size() > kMaxRank) reject("a sparse tensor has at most {} axes", kMaxRank);
  for (const std::int64_t dim : shape.values<std::int64_t>()) {
    if (dim < 0) reject("a sparse tensor cannot have a dimension of {}", dim);
  }
}

void prefetch_start(const Tensor& tensor) {
  constexpr std::size_t kCacheLine = 64;
  const std::size_t bytes = std::min(tensor.byte_size(), 4 * kCacheLine);
  for (std::size_t offset = 0; offset < bytes; offset += kCacheLine)
    __builtin_prefetch(static_cast<const std::byte*>(tensor.data()) + offset);
}

}  // namespace

std::string index_text(Int64s index) { return fmt::format("[{}]", fmt::join(index, ",")); }

void Sparse::check() const { check_sparse_parts(indices, values, shape); }

void Sparse::check_bounds() const {
  const auto is_within = [](std::int64_t at, std::int64_t dim) { return at >= 0 && at < dim; };
  for (std::int64_t entry = 0; entry < count(); ++entry) {
    if (std::ranges::equal(index(entry), dims(), is_within)) continue;
    reject("index {} is {}, which is outside the shape {}", entry, index_text(index(entry)),
           index_text(dims()));
  }
}

void Sparse::check_order() const {
  for (std::int64_t entry = 1; entry < count(); ++entry) {
    if (std::ranges::lexicographical_compare(index(entry - 1), index(entry))) continue;
    reject("index {} is {}, which is repeated or out of order; tf.sparse.reorder sorts the entries",
           entry, index_text(index(entry)));
  }
}

Sparse Sparse::next_row(std::int64_t row, std::int64_t& entry) const {
  const std::int64_t first = entry;
  while (entry < count() && index(entry)[0] == row) ++entry;
  const DType dtype = values.dtype();
  Sparse part{Tensor(DType::kInt64, {entry - first, rank() - 1}), Tensor(dtype, {entry - first}),
              Tensor(DType::kInt64, {rank() - 1})};
  std::int64_t* to = part.indices.mutable_values<std::int64_t>().data();
  for (std::int64_t i = first; i < entry; ++i) {
    for (const std::int64_t at : index(i).subspan(1)) *to++ = at;
  }
  copy_elements(dtype, element_at(values.data(), dtype, first), part.values.mutable_data(),
                part.count());
  std::ranges::copy(dims().subspan(1), part.shape.mutable_values<std::int64_t>().begin());
  return part;
}

void write_entries(const Sparse& sparse, void* dense) {
  dispatch_storage(sparse.values.dtype(), [&]<class T>() {
    const T* const values = static_cast<const T*>(sparse.values.data());
    const Int64s dims = sparse.dims();
    for (std::int64_t entry = 0; entry < sparse.count(); ++entry)
      static_cast<T*>(dense)[dense_offset(sparse.index(entry), dims)] = values[entry];
  });
}

Tensor to_dense(const Sparse& sparse) {
  Tensor dense = Tensor::zeros(sparse.values.dtype(), Shape(sparse.dims()));
  write_entries(sparse, dense.mutable_data());
  return dense;
}

void pack_sparse(Sparse&& sparse, Handle* parts) {
  if (is_handle(sparse.values.dtype())) reject("a packed sparse tensor cannot hold handles");
  const auto all = std::make_shared<std::array<PackedTensor, 3>>();  // in one allocation
  (*all)[0].tensor = std::move(sparse.indices);
  (*all)[1].tensor = std::move(sparse.values);
  (*all)[2].tensor = std::move(sparse.shape);
  for (PackedTensor& part : *all) *parts++ = Handle(all, &part);
}

const Tensor* packed_tensor(const Handle& handle) {
  const Object* object = handle.get();
  if (!object || typeid(*object) != typeid(PackedTensor)) return nullptr;
  return &static_cast<const PackedTensor*>(object)->tensor;
}

Shape shape_of_triples(const Tensor& triples) {
  Shape outer = triples.shape();
  if (outer.empty() || outer.back() != 3 || triples.size() == 0) {
    reject("serialized sparse tensors must have a shape [..., 3] that is not empty, not {}",
           to_string(outer));
  }
  outer.erase(outer.rank() - 1);
  return outer;
}

Sparse stack_sparse(std::span<const Tensor* const> parts, const Shape& outer) {
  const DType dtype = parts[1]->dtype();
  const std::int64_t inner_rank = parts[2]->size();
  Dims dims = outer;
  std::int64_t count = 0;
  for (std::size_t i = 0; i < parts.size(); i += 3) {
    check_sparse_parts(*parts[i], *parts[i + 1], *parts[i + 2]);
    if (parts[i + 1]->dtype() != dtype || parts[i + 2]->size() != inner_rank)
      reject("sparse tensor {} differs from the first in its dtype or its rank", i / 3);
    for (int axis = outer.rank(); const std::int64_t dim : parts[i + 2]->values<std::int64_t>()) {
      if (i == 0) dims.push_back(0);
      dims[axis] = std::max(dims[axis], dim);
      ++axis;
    }
    count += parts[i + 1]->size();
    // After a shuffle, the parts are no longer in a core's cache.
    for (const Tensor* part : {parts[i], parts[i + 1]}) prefetch_start(*part);
  }
  if (outer.empty()) return {*parts[0], *parts[1], *parts[2]};

  Sparse stacked{Tensor(DType::kInt64, {count, dims.size()}), Tensor(dtype, {count}),
                 Tensor::of<std::int64_t>({dims.begin(), dims.end()})};
  std::int64_t* index = stacked.indices.mutable_values<std::int64_t>().data();
  void* values = stacked.values.mutable_data();
  Dims position = Dims::filled(outer.rank(), 0);
  for (std::size_t i = 0; i < parts.size(); i += 3) {
    const std::int64_t entries = parts[i + 1]->size();
    const std::int64_t* from = parts[i]->values<std::int64_t>().data();
    for (std::int64_t axis = 0, rank = dims.size(); axis < rank; ++axis) {
      const std::int64_t inner = axis - outer.rank();
      const std::int64_t* source = inner < 0 ? &position[axis] : from + inner;
      const std::int64_t step = inner < 0 ? 0 : inner_rank;
      for (std::int64_t entry = 0; entry < entries; ++entry)
        index[entry * rank + axis] = source[entry * step];
    }
    index += entries * dims.size();
    copy_elements(dtype, parts[i + 1]->data(), values, entries);
    values = element_at(values, dtype, entries);
    for (int axis = outer.rank() - 1; axis >= 0 && ++position[axis] == outer[axis]; --axis)
      position[axis] = 0;
  }
  return stacked;
}

Sparse unpack_sparse(const Tensor& variants) {
  const Shape outer = shape_of_triples(variants);
  const auto* handles = static_cast<const Handle*>(variants.data());
  std::vector<const Tensor*> parts(variants.size());
  for (const Tensor*& part : parts) {
    part = packed_tensor(*handles++);
    if (!part) reject("a variant holds no part of a sparse tensor");
  }
  return stack_sparse(parts, outer);
}

}  // namespace headrace
