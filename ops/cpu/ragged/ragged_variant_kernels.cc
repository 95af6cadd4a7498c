#include "core/elements.h"
#include "core/fail.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/ragged/ragged_io.h"
#include "ops/shapes/indices.h"

// Ragged tensors to and from variants, as which a dataset carries them.
namespace headrace::cpu {
namespace {

/// A copy of one row, which has a level less.
Ragged ragged_row(const Ragged& ragged, std::int64_t row) {
  Ragged part;
  std::int64_t begin = row;
  std::int64_t end = row + 1;
  for (int level = 0; level < ragged.depth(); ++level) {
    const Int64s splits = ragged.level(level).subspan(begin, end - begin + 1);
    begin = splits.front();
    end = splits.back();
    if (level == 0) continue;
    Tensor& copy = part.splits.emplace_back(DType::kInt64, Shape{std::ssize(splits)});
    std::ranges::transform(splits, copy.mutable_values<std::int64_t>().begin(),
                           [&](std::int64_t split) { return split - begin; });
  }
  const DType dtype = ragged.values.dtype();
  Shape shape = ragged.item_shape();
  const std::int64_t first = begin * shape.num_elements();
  if (ragged.depth() > 0) shape.insert(0, end - begin);
  part.values = Tensor(dtype, shape);
  copy_elements(dtype, element_at(ragged.values.data(), dtype, first), part.values.mutable_data(),
                part.values.size());
  return part;
}

Kernel make_ragged_to_variant(const KernelSetup& setup) {
  return [is_batch = setup.node.attr<bool>("batched_input")](KernelContext& context) {
    Ragged ragged = ragged_input(context, context.input_count() - 1);
    if (!is_batch) {
      for (Tensor& splits : ragged.splits) splits = splits.owned();
      ragged.values = ragged.values.owned();
      return context.set_output(0,
                                Tensor::holding(DType::kVariant, pack_ragged(std::move(ragged))));
    }
    require_least_rank(ragged.values.shape(), 1, "a batch");
    auto* handles = static_cast<Handle*>(
        context.allocate_output(0, DType::kVariant, {ragged.rows(0)}).mutable_data());
    for (std::int64_t row = 0; row < ragged.rows(0); ++row) {
      handles[row] = pack_ragged(ragged_row(ragged, row));
      context.cancellation().check(100);
    }
  };
}

/// Dense tensors of one shape, where the result is to have no ragged axis.
Tensor stack_dense_variants(const Tensor& variants) {
  const auto* handles = static_cast<const Handle*>(variants.data());
  Tensor stacked;
  for (std::int64_t i = 0; i < variants.size(); ++i) {
    const Ragged* part = packed_ragged(handles[i]);
    if (!part || part->depth() > 0) reject("a variant holds no dense tensor");
    const Tensor& row = part->values;
    const Shape shape = chained_shape(variants.shape(), row.shape());
    if (i == 0) stacked = Tensor(row.dtype(), shape);
    if (row.dtype() != stacked.dtype() || shape != stacked.shape())
      reject("tensor {} differs from the first, but the result has no ragged axis", i);
    copy_elements(row.dtype(), row.data(),
                  element_at(stacked.mutable_data(), row.dtype(), i * row.size()), row.size());
  }
  return stacked;
}

Ragged empty_ragged(const Shape& outer, int depth, DType dtype) {
  Ragged empty{{}, Tensor(dtype, {0})};
  for (int axis = 1; axis <= depth; ++axis) {
    const bool is_outer = axis < outer.rank();
    empty.splits.push_back(
        even_splits(is_outer ? extent(outer, 0, axis) : 0, is_outer ? outer[axis] : 0));
  }
  return empty;
}

Kernel make_ragged_from_variant(const KernelSetup& setup) {
  const Node& node = setup.node;
  return [held_depth = node.attr<std::int64_t>("input_ragged_rank"),
          depth = static_cast<int>(node.outputs.size()) - 1, dtype = node.outputs.back().dtype,
          splits_dtype = node.attr<DType>("Tsplits")](KernelContext& context) {
    const Tensor& variants = context.input(0);
    const bool is_dense = depth == 0 && held_depth <= 0;
    if (!is_dense &&
        (held_depth == -1 ? depth < variants.rank() : depth != held_depth + variants.rank())) {
      reject("variants of shape {} do not give a ragged rank of {}", to_string(variants.shape()),
             depth);
    }
    Ragged ragged = variants.size() == 0              ? empty_ragged(variants.shape(), depth, dtype)
                    : is_dense && variants.rank() > 0 ? Ragged{{}, stack_dense_variants(variants)}
                                                      : unpack_ragged(variants);
    if (ragged.depth() != depth || ragged.values.dtype() != dtype) {
      reject("the variants hold {} of ragged rank {}, but {} of ragged rank {} is expected",
             to_string(ragged.values.dtype()), ragged.depth(), to_string(dtype), depth);
    }
    output_ragged(context, std::move(ragged), splits_dtype);
  };
}

}  // namespace

void add_ragged_variant_kernels(Device& device) {
  device.add("RaggedTensorToVariant", make_ragged_to_variant);
  device.add("RaggedTensorFromVariant", make_ragged_from_variant);
}

}  // namespace headrace::cpu
