#include "ops/runtime/optional_value.h"

#include "core/fail.h"

namespace headrace {

Tensor OptionalValue::none() {
  return Tensor::holding(DType::kVariant, std::make_shared<OptionalValue>());
}

Tensor OptionalValue::holding(std::vector<Tensor> components) {
  constexpr int kDeepest = 64;
  auto made = std::make_shared<OptionalValue>();
  for (Tensor& component : components) {
    component = component.owned();
    if (!is_handle(component.dtype())) continue;
    const auto* const first = static_cast<const Handle*>(component.data());
    for (const Handle& handle : std::span(first, component.size())) {
      const auto* inner = dynamic_cast<const OptionalValue*>(handle.get());
      made->holds_objects_ |= !inner || inner->holds_objects_;
      if (inner) made->depth_ = std::max(made->depth_, inner->depth_ + 1);
    }
  }
  if (made->depth_ > kDeepest)
    fail(ErrorCode::kResourceExhausted, "optionals are nested more than {} deep", kDeepest);
  made->components_ = std::move(components);
  return Tensor::holding(DType::kVariant, std::move(made));
}

const OptionalValue* OptionalValue::in(const Tensor& tensor) {
  if (tensor.dtype() != DType::kVariant || tensor.size() != 1) return nullptr;
  return dynamic_cast<const OptionalValue*>(tensor.handle().get());
}

const OptionalValue& OptionalValue::of(const Tensor& tensor) {
  const OptionalValue* found = in(tensor);
  if (!found) reject("the variant is not one optional");
  return *found;
}

std::span<const Tensor> OptionalValue::components() const {
  if (!components_) reject("the optional has no value");
  return *components_;
}

void OptionalValue::list_handles(std::vector<Tensor>& handles) const {
  if (holds_objects_) append_handles(components(), handles);
}

}  // namespace headrace
