#pragma once

#include "core/elements.h"
#include "ops/cpu/elementwise/loops.h"

namespace headrace::cpu {

/// Adds runs of one tensor's elements to another's. The dtype is any number but a 16-bit float.
class RowAdder {
 public:
  RowAdder(const Tensor& terms, Tensor& sums)
      : dtype_(terms.dtype()),
        add_(find_loop("AddV2", dtype_).by_scalar_mask[0]),
        terms_(terms.data()),
        sums_(sums.mutable_data()) {}

  void add(std::int64_t from, std::int64_t to, std::int64_t count) const {
    void* const sums = element_at(sums_, dtype_, to);
    const std::array<const void*, 2> operands = {sums, element_at(terms_, dtype_, from)};
    add_(sums, operands.data(), count);
  }
  void copy(std::int64_t from, std::int64_t to, std::int64_t count) const {
    copy_elements(dtype_, element_at(terms_, dtype_, from), element_at(sums_, dtype_, to), count);
  }

 private:
  DType dtype_;
  Loop::Function add_;
  const void* terms_;
  void* sums_;
};

}  // namespace headrace::cpu
