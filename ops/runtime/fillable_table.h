#pragma once

#include <headrace/kernel.h>

#include "core/fail.h"

namespace headrace {

/// A lookup table, as the kernels that fill it from files and datasets see it. Thread-safe.
class FillableTable : public Object {
 public:
  virtual DType key_dtype() const = 0;
  virtual DType value_dtype() const = 0;
  virtual bool is_mutable() const = 0;
  /// Whether it is immutable and has its contents.
  virtual bool is_filled() const = 0;
  /// Replaces the contents of a mutable table. An immutable one keeps the first that it is given.
  virtual void fill(const Tensor& keys, const Tensor& values, Cancellation& cancellation) = 0;
};

/// The table of an initializer, which must be immutable.
inline FillableTable& table_to_initialize(const Tensor& handle) {
  auto* table = dynamic_cast<FillableTable*>(handle.handle().get());
  if (!table || table->is_mutable()) reject("the resource is not an immutable lookup table");
  return *table;
}

}  // namespace headrace
