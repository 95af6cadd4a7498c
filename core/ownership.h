#pragma once

#include <headrace/tensor.h>

namespace headrace {

/// Who holds a tensor's elements, for code that frees or overwrites them early.
struct Ownership {
  /// Whether the elements are in a block of their own, which `clear()` may free.
  static bool has_buffer(const Tensor& tensor) { return tensor.storage_.buffer != nullptr; }
  /// Numbers that lie in `owner`'s memory, which is kept alive and never written to.
  static Tensor shared_with(Handle owner, DType dtype, const Shape& shape, const void* data);
  /// Whether writing would change nothing that another tensor or the lender can see.
  static bool is_sole(const Tensor& tensor) { return tensor.is_sole_owner(); }
};

}  // namespace headrace
