#include "ops/cpu/control/tensor_list.h"

#include "core/fail.h"
#include "ops/runtime/optional_value.h"

namespace headrace::cpu {

TensorList::TensorList(DType dtype, Shape item_shape, ListItems items, std::int64_t most_items)
    : dtype_(dtype),
      item_shape_(std::move(item_shape)),
      most_items_(most_items),
      size_(items.size()) {
  for (const Tensor& item : items) {
    if (item.has_value()) check_fits(item);
  }
  storage_->items = std::move(items);
  storage_->written_in.resize(size_);
}

const TensorList& TensorList::of(const Tensor& handle) {
  const auto* list = dynamic_cast<const TensorList*>(handle.handle().get());
  if (!list) reject("the variant is not a tensor list");
  return *list;
}

Tensor TensorList::as_tensor() && {
  return Tensor::holding(DType::kVariant, std::make_shared<TensorList>(std::move(*this)));
}

void TensorList::check_fits(const Tensor& item) const {
  check_item_dtype(dtype_, item.dtype());
  if (!item_shape_.is_compatible_with(item.shape())) {
    reject("an item of shape {} does not fit a list of {}", to_string(item.shape()),
           to_string(item_shape_));
  }
}

Tensor TensorList::at(std::size_t index) const {
  const std::lock_guard lock(storage_->mutex);
  return storage_->written_in[index] <= version_ ? storage_->items[index] : Tensor();
}

ListItems TensorList::items() const {
  ListItems items(size_);
  const std::lock_guard lock(storage_->mutex);
  for (std::size_t i = 0; i < size_; ++i) {
    if (storage_->written_in[i] <= version_) items[i] = storage_->items[i];
  }
  return items;
}

TensorList TensorList::with_item(std::size_t index, const Tensor& item) const {
  check_fits(item);
  TensorList next = *this;
  next.size_ = checked_length(static_cast<std::int64_t>(std::max(size_, index + 1)));
  if (most_items_ >= 0 && std::cmp_greater(next.size_, most_items_))
    reject("the list is full, with {} items", most_items_);
  {
    const std::lock_guard lock(storage_->mutex);
    Storage& shared = *storage_;
    const bool is_newest = shared.version == version_ && shared.items.size() == size_;
    // A list inside its own storage would keep that alive for ever.
    const OptionalValue* optional = OptionalValue::in(item);
    const bool may_hold_list = optional ? optional->holds_objects() : is_handle(dtype_);
    if (is_newest && !may_hold_list && (index >= size_ || !shared.items[index].has_value())) {
      shared.items.resize(next.size_);
      shared.written_in.resize(next.size_);
      shared.items[index] = item.owned();
      next.version_ = shared.written_in[index] = ++shared.version;
      return next;
    }
  }
  ListItems copy = items();
  copy.resize(next.size_);
  copy[index] = item.owned();
  return with_items(std::move(copy));
}

TensorList TensorList::without_last() const {
  if (size_ == 0) reject("the list is empty");
  TensorList next = *this;
  --next.size_;
  return next;
}

TensorList TensorList::with_items(ListItems items) const {
  return {dtype_, item_shape_, std::move(items), most_items_};
}

}  // namespace headrace::cpu
