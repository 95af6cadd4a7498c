#pragma once

#include "ops/cpu/math/reduce.h"

namespace headrace::cpu {

/// The softmax of adjacent rows of float or double, on this thread.
template <class T>
class RowSoftmax {
 public:
  /// `out` may be `logits`.
  void operator()(const T* logits, T* out, std::int64_t rows, std::int64_t length) const;

 private:
  Reducer sum_ = make_reducer(Reduction::kSum, kDTypeOf<T>);
};

}  // namespace headrace::cpu
