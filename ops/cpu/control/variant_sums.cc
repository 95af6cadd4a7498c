#include "core/fail.h"
#include "ops/cpu/control/tensor_list.h"
#include "ops/runtime/optional_value.h"
#include "ops/runtime/ragged.h"

// ZerosLike and AddN of ragged tensors, lists and optionals. A place of a list that was never set,
// and the empty variant that is read from one, stand for zeros of any form.
namespace headrace::cpu {
namespace {

/// A variant may hold one list many times over, so going through it can take exponential time.
void enter_variant(const KernelContext& context, std::size_t parts, int depth) {
  constexpr int kDeepest = 64;
  constexpr std::int64_t kNsPerPart = 100;
  if (depth > kDeepest)
    fail(ErrorCode::kResourceExhausted, "lists are nested more than {} deep", kDeepest);
  context.cancellation().check(kNsPerPart * static_cast<std::int64_t>(parts + 1));
}

/// A variant tensor whose element `i` is `make(i)`.
Tensor tabulated_variants(const Shape& shape, const std::function<Tensor(std::int64_t)>& make) {
  Tensor result(DType::kVariant, shape);
  for (std::int64_t i = 0; i < result.size(); ++i)
    static_cast<Handle*>(result.mutable_data())[i] = make(i).handle();
  return result;
}

Tensor variant_at(const Tensor& variants, std::int64_t i) {
  return Tensor::holding(DType::kVariant, static_cast<const Handle*>(variants.data())[i]);
}

Tensor ragged_with_values(const Ragged& ragged, Tensor values) {
  return Tensor::holding(DType::kVariant, pack_ragged({ragged.splits, std::move(values)}));
}

Tensor zeros_like_variant(const KernelContext& context, const Tensor& variant, int depth) {
  const auto clear = [&](std::span<Tensor> parts) {
    enter_variant(context, parts.size(), depth);
    ZeroItems zeros;
    for (Tensor& part : parts) {
      if (!part.has_value()) continue;
      part = part.dtype() == DType::kVariant ? zeros_like_variant(context, part, depth + 1)
                                             : zeros.of(part.dtype(), part.shape());
    }
  };
  if (variant.rank() > 0) {
    enter_variant(context, variant.size(), depth);
    return tabulated_variants(variant.shape(), [&](std::int64_t i) {
      return zeros_like_variant(context, variant_at(variant, i), depth);
    });
  }
  if (!variant.handle()) return variant;
  if (const Ragged* ragged = packed_ragged(variant.handle()))
    return ragged_with_values(*ragged,
                              Tensor::zeros(ragged->values.dtype(), ragged->values.shape()));
  if (const OptionalValue* optional = OptionalValue::in(variant)) {
    if (!optional->has_value()) return variant;
    std::vector<Tensor> components(optional->components().begin(), optional->components().end());
    clear(components);
    return OptionalValue::holding(std::move(components));
  }
  const TensorList& list = TensorList::of(variant);
  ListItems items = list.items();
  clear(items);
  return list.with_items(std::move(items)).as_tensor();
}

Tensor sum_of_parts(const KernelContext& context, const Tensor& a, const Tensor& b, int depth) {
  if (!a.has_value() || !b.has_value()) return a.has_value() ? a : b;
  if (a.dtype() != b.dtype())
    reject("{} and {} cannot be added", to_string(a.dtype()), to_string(b.dtype()));
  if (a.dtype() != DType::kVariant) return sum_of_items(context, a, b);
  if (a.shape().merged_with(b.shape()).rank() > 0) {
    enter_variant(context, a.size(), depth);
    return tabulated_variants(a.shape(), [&](std::int64_t i) {
      return sum_of_parts(context, variant_at(a, i), variant_at(b, i), depth);
    });
  }
  if (!a.handle() || !b.handle()) return a.handle() ? a : b;
  if (const Ragged* first = packed_ragged(a.handle())) {
    const Ragged* second = packed_ragged(b.handle());
    if (!second) reject("a ragged tensor can only be added to another");
    return ragged_with_values(*first, sum_of_parts(context, first->values, second->values, depth));
  }
  const auto add = [&](std::span<Tensor> sums, std::span<const Tensor> terms, const char* kind) {
    enter_variant(context, sums.size(), depth);
    if (sums.size() != terms.size())
      reject("{} of {} and {} items cannot be added", kind, sums.size(), terms.size());
    for (std::size_t i = 0; i < sums.size(); ++i)
      sums[i] = sum_of_parts(context, sums[i], terms[i], depth + 1);
  };
  if (const OptionalValue* first = OptionalValue::in(a)) {
    const OptionalValue& second = OptionalValue::of(b);
    if (first->has_value() != second.has_value())
      reject("an optional that has a value and one that has none cannot be added");
    if (!first->has_value()) return a;
    std::vector<Tensor> sums(first->components().begin(), first->components().end());
    add(sums, second.components(), "optionals");
    return OptionalValue::holding(std::move(sums));
  }
  const TensorList& first = TensorList::of(a);
  const TensorList& second = TensorList::of(b);
  check_item_dtype(first.dtype(), second.dtype());
  ListItems sums = first.items();
  add(sums, second.items(), "lists");
  return TensorList(first.dtype(), first.item_shape().merged_with(second.item_shape()),
                    std::move(sums))
      .as_tensor();
}

}  // namespace

void output_zeros_like_list(KernelContext& context) {
  context.set_output(0, zeros_like_variant(context, context.input(0), 1));
}

void output_sum_of_lists(KernelContext& context) {
  Tensor sum = context.input(0);
  for (int i = 1; i < context.input_count(); ++i)
    sum = sum_of_parts(context, sum, context.input(i), 1);
  context.set_output(0, std::move(sum));
}

}  // namespace headrace::cpu
