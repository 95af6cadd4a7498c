#pragma once

#include <memory>
#include <mutex>

#include "ops/cpu/control/list_items.h"
#include "ops/runtime/holder.h"

namespace headrace::cpu {

/// An immutable list of tensors. Lists that grew from one another share their items, so a loop
/// that sets each place once, or pushes, or pops, takes constant time for each.
class TensorList final : public Holder {
 public:
  TensorList(DType dtype, Shape item_shape, ListItems items, std::int64_t most_items = -1);

  /// Throws unless the tensor holds a list.
  static const TensorList& of(const Tensor& handle);
  Tensor as_tensor() &&;

  DType dtype() const { return dtype_; }
  const Shape& item_shape() const { return item_shape_; }
  std::size_t size() const { return size_; }

  /// An item that was never set has no value.
  Tensor at(std::size_t index) const;
  ListItems items() const;
  void list_handles(std::vector<Tensor>& handles) const override {
    if (is_handle(dtype_)) append_handles(items(), handles);
  }

  /// Grows to hold the index. Throws if the item does not fit.
  TensorList with_item(std::size_t index, const Tensor& item) const;
  TensorList without_last() const;
  TensorList with_items(ListItems items) const;

 private:
  /// A list sees only the items that were written up to its own version.
  struct Storage {
    ~Storage() { std::ranges::for_each(items, let_go_of); }

    std::mutex mutex;
    ListItems items;
    PooledVector<std::int64_t> written_in;
    std::int64_t version = 0;
  };

  void check_fits(const Tensor& item) const;

  DType dtype_;
  Shape item_shape_;
  std::int64_t most_items_;
  std::size_t size_;
  std::int64_t version_ = 0;
  std::shared_ptr<Storage> storage_ = std::make_shared<Storage>();
};

/// ZerosLike and AddN of lists and optionals, which the gradients of loops and branches use.
void output_zeros_like_list(KernelContext& context);
void output_sum_of_lists(KernelContext& context);

}  // namespace headrace::cpu
