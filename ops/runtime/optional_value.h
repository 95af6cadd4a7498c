#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ops/runtime/holder.h"

namespace headrace {

/// What an optional variant points to: some tensors, or none. It never changes.
class OptionalValue final : public Holder {
 public:
  /// These two make scalar variants. Throws if optionals are nested too deep to be freed.
  static Tensor none();
  static Tensor holding(std::vector<Tensor> components);

  /// Null unless the tensor is one variant that holds an optional.
  static const OptionalValue* in(const Tensor& tensor);
  /// The same, but throws in place of null.
  static const OptionalValue& of(const Tensor& tensor);

  bool has_value() const { return components_.has_value(); }
  /// Throws if there is no value.
  std::span<const Tensor> components() const;
  /// Whether it leads to any object but other optionals.
  bool holds_objects() const { return holds_objects_; }

  void list_handles(std::vector<Tensor>& handles) const override;

 private:
  std::optional<std::vector<Tensor>> components_;
  int depth_ = 1;
  bool holds_objects_ = false;
};

}  // namespace headrace
