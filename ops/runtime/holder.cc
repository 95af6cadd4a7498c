#include "ops/runtime/holder.h"

#include <set>

#include "core/fail.h"

namespace headrace {

void append_handles(std::span<const Tensor> tensors, std::vector<Tensor>& handles) {
  std::ranges::copy_if(tensors, std::back_inserter(handles), is_handle, &Tensor::dtype);
}

void Container::refuse_ring(const Tensor& value) const {
  std::set<Handle> seen;
  for (std::vector pending = {value}; !pending.empty();) {
    const Tensor next = std::move(pending.back());
    pending.pop_back();
    const auto* const first = static_cast<const Handle*>(next.data());
    for (const Handle& handle : std::span(first, next.size())) {
      if (handle.get() == this)
        reject("a container cannot hold its own handle, directly or not: it would never be freed");
      const auto* holder = dynamic_cast<const Holder*>(handle.get());
      if (!holder || !seen.insert(handle).second) continue;
      const auto* container = dynamic_cast<const Container*>(holder);
      if (container) container->is_held_ = true;
      // No container leads to one that none holds, which keeps a loop that nests them linear.
      if (!container || is_held_) holder->list_handles(pending);
    }
  }
}

}  // namespace headrace
