#pragma once

#include <string_view>
#include <vector>

#include <headrace/id_table.h>
#include <headrace/kernel.h>

namespace headrace::cpu {

/// Numbers the distinct values that it is shown, in order. Both zeros are one value, and each NaN
/// is a new one. The tensors must have one dtype, and must outlive it.
class ValueNumbers {
 public:
  explicit ValueNumbers(Cancellation& cancellation) : cancellation_(cancellation) {}

  /// Of each element of a vector.
  std::vector<std::int64_t> of(const Tensor& tensor);
  std::int64_t count() const { return std::ssize(integers_) + std::ssize(strings_); }

 private:
  template <class Key>
  std::int64_t number(std::vector<Key>& keys, Key key, std::uint64_t hash);

  Cancellation& cancellation_;
  IdTable numbers_;
  // By number. One of the two stays empty.
  std::vector<std::int64_t> integers_;
  std::vector<std::string_view> strings_;
};

}  // namespace headrace::cpu
