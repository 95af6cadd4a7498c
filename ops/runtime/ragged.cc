#include "ops/runtime/ragged.h"

#include <typeinfo>

#include <headrace/shape_rules.h>

#include "core/elements.h"
#include "core/fail.h"

namespace headrace {
namespace {

using RaggedParts = std::span<const Ragged* const>;

std::span<const Handle> handles_in(const Tensor& variants) {
  return {static_cast<const Handle*>(variants.data()), static_cast<std::size_t>(variants.size())};
}

/// The level that has a row for each part.
Tensor splits_between(RaggedParts parts) {
  Tensor splits(DType::kInt64, {std::ssize(parts) + 1});
  std::int64_t* split = splits.mutable_values<std::int64_t>().data();
  *split = 0;
  for (const Ragged* part : parts) {
    split[1] = split[0] + part->rows(0);
    ++split;
  }
  return splits;
}

Tensor joined_level(RaggedParts parts, int level, std::int64_t rows) {
  Tensor splits(DType::kInt64, {rows + 1});
  std::int64_t* split = splits.mutable_values<std::int64_t>().data();
  *split = 0;
  for (const Ragged* part : parts) {
    const std::int64_t before = *split;
    for (const std::int64_t end : part->level(level).subspan(1)) *++split = before + end;
  }
  return splits;
}

/// A part with no values may have any item shape, as one that was made of an empty list has.
Tensor joined_values(RaggedParts parts, std::int64_t rows) {
  const auto has_values = [](const Ragged* part) { return part->values.shape()[0] > 0; };
  const auto first = std::ranges::find_if(parts, has_values);
  Shape shape = (first == parts.end() ? parts[0] : *first)->values.shape();
  shape[0] = rows;
  const DType dtype = parts[0]->values.dtype();
  Tensor values(dtype, shape);
  void* to = values.mutable_data();
  for (const Ragged* part : parts) {
    if (!has_values(part)) continue;
    const Tensor& from = part->values;
    if (!std::ranges::equal(std::span(from.shape()).subspan(1), std::span(shape).subspan(1))) {
      reject("cannot stack ragged tensors whose items have the shapes {} and {}",
             to_string((*first)->item_shape()), to_string(part->item_shape()));
    }
    copy_elements(dtype, from.data(), to, from.size());
    to = element_at(to, dtype, from.size());
  }
  return values;
}

}  // namespace

Tensor even_splits(std::int64_t rows, std::int64_t length) {
  Tensor splits(DType::kInt64, {rows + 1});
  for (std::int64_t at = 0; std::int64_t& split : splits.mutable_values<std::int64_t>())
    split = std::exchange(at, at + length);
  return splits;
}

void check_row_splits(const Tensor& splits, std::int64_t count) {
  require_rank(splits.shape(), 1, "row splits");
  const Int64s values = splits.values<std::int64_t>();
  if (values.empty() || values[0] != 0) reject("row splits must start with 0");
  if (!std::ranges::is_sorted(values)) reject("row splits must not decrease");
  if (values.back() != count)
    reject("row splits end at {}, but there are {} values to split", values.back(), count);
}

void Ragged::check() const {
  if (depth() > 0 && values.rank() == 0) reject("the values of a ragged tensor cannot be a scalar");
  for (int at = depth() - 1; at >= 0; --at) check_row_splits(splits[at], rows(at + 1));
}

Handle pack_ragged(Ragged ragged) {
  if (is_handle(ragged.values.dtype())) reject("a packed ragged tensor cannot hold handles");
  auto packed = std::make_shared<PackedRagged>();
  packed->ragged = std::move(ragged);
  return packed;
}

const Ragged* packed_ragged(const Handle& handle) {
  const Object* object = handle.get();
  if (!object || typeid(*object) != typeid(PackedRagged)) return nullptr;
  return &static_cast<const PackedRagged*>(object)->ragged;
}

Ragged unpack_ragged(const Tensor& variants) {
  std::vector<const Ragged*> parts;
  parts.reserve(variants.size());
  for (const Handle& handle : handles_in(variants)) {
    const Ragged* part = parts.emplace_back(packed_ragged(handle));
    if (!part) reject("a variant holds no ragged tensor");
    if (part->depth() != parts[0]->depth() || part->values.dtype() != parts[0]->values.dtype())
      reject("ragged tensor {} differs from the first in its dtype or its rank", parts.size() - 1);
    if (variants.rank() > 0 && part->values.rank() == 0) reject("a scalar is no ragged row");
  }
  if (variants.rank() == 0) return *parts[0];

  Ragged stacked;
  std::int64_t rows = variants.shape()[0];
  for (int axis = 1; axis < variants.rank(); rows *= variants.shape()[axis++])
    stacked.splits.push_back(even_splits(rows, variants.shape()[axis]));
  stacked.splits.push_back(splits_between(parts));
  const auto items = [&] { return stacked.level(stacked.depth() - 1).back(); };
  for (int level = 0; level < parts[0]->depth(); ++level)
    stacked.splits.push_back(joined_level(parts, level, items()));
  stacked.values = joined_values(parts, items());
  return stacked;
}

std::int64_t bytes_with_contents(const Tensor& tensor) {
  std::size_t bytes = tensor.byte_size();
  if (tensor.dtype() == DType::kString) {
    for (const std::string& text : tensor.values<std::string>()) bytes += text.size();
  } else if (tensor.dtype() == DType::kVariant) {
    for (const Handle& handle : handles_in(tensor)) {
      if (const Tensor* part = packed_tensor(handle)) {
        bytes += sizeof(PackedTensor) + bytes_with_contents(*part);
      } else if (const Ragged* ragged = packed_ragged(handle)) {
        bytes += sizeof(PackedRagged) + bytes_with_contents(ragged->values);
        for (const Tensor& splits : ragged->splits) bytes += sizeof(Tensor) + splits.byte_size();
      }
    }
  }
  return static_cast<std::int64_t>(bytes);
}

}  // namespace headrace
