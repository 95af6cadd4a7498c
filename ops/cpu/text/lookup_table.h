#pragma once

#include <atomic>
#include <utility>

#include "core/process/fork.h"
#include "ops/cpu/text/key_index.h"
#include "ops/cpu/text/table_rows.h"
#include "ops/runtime/fillable_table.h"

namespace headrace::cpu {

/// Each of TensorFlow's hash tables. Thread-safe; an immutable one is read without a lock.
class LookupTable final : public FillableTable {
 public:
  static constexpr std::string_view kKind = "a lookup table";

  enum class Kind : std::uint8_t { kImmutable, kMutable, kDense };
  struct Spec {
    Kind kind;
    DType key_dtype;
    DType value_dtype;
    Shape value_shape;
    bool operator==(const Spec& other) const = default;
  };

  LookupTable(std::string name, Spec spec);

  DType key_dtype() const override { return spec.key_dtype; }
  DType value_dtype() const override { return spec.value_dtype; }
  bool is_mutable() const override { return spec.kind != Kind::kImmutable; }
  bool is_filled() const override { return is_filled_; }
  void fill(const Tensor& keys, const Tensor& values, Cancellation& cancellation) override;

  /// For a dense table, before any other use: the keys that no entry may have, whose shape is that
  /// of all keys. Only the first call counts.
  void reserve_keys(std::span<const Tensor> keys);

  Tensor find(const Tensor& keys, const Tensor& defaults, const KernelContext& context) const;
  void insert(const Tensor& keys, const Tensor& values);
  void remove(const Tensor& keys);
  std::int64_t size() const;
  /// The keys and the values.
  std::pair<Tensor, Tensor> entries() const;

  const std::string name;
  const Spec spec;

 private:
  struct Contents {
    KeyIndex index;
    TableRows keys;
    TableRows values;
  };

  Contents no_contents() const;
  std::unique_lock<std::mutex> lock_for_reading() const;
  void require_mutable() const;
  /// The shape without that of one key. Throws unless the keys suit the table.
  Shape shape_of_keys(const Tensor& keys) const;
  void check_values(const Tensor& values, const Shape& shape) const;
  void refuse_reserved(const Tensor& scalar_keys) const;
  Tensor as_scalar_keys(const Tensor& keys) const;

  mutable ForkSafeMutex mutex_;  // guards the rest, until an immutable table is filled
  std::atomic<bool> is_filled_ = false;
  std::int64_t given_keys_ = 0;  // when it was filled, with their repeats
  Shape key_shape_;
  KeyIndex reserved_;
  Contents contents_;
};

}  // namespace headrace::cpu
