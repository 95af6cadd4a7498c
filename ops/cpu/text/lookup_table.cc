#include "ops/cpu/text/lookup_table.h"

#include "core/dispatch.h"
#include "ops/data/number_text.h"
#include "ops/runtime/resources.h"

namespace headrace::cpu {
namespace {

constexpr std::int64_t kNsPerLookup = 10;
constexpr std::int64_t kNsPerInsertion = 50;

std::string key_text(const Tensor& keys, std::int64_t at) {
  if (keys.dtype() == DType::kString) return excerpt(keys.values<std::string>()[at]);
  return std::to_string(as_int64(keys).values<std::int64_t>()[at]);
}

/// Writes the values of the keys from `begin` to `end`. `defaults` has one row, or one for each
/// key.
template <class T>
void write_found_values(const KeyIndex& index, const Tensor& keys, const T* values,
                        std::int64_t width, const T* defaults, std::int64_t default_step,
                        std::int64_t begin, std::int64_t end, T* output) {
  std::array<int, KeyIndex::kMostFoundAtOnce> rows;
  for (; begin < end; begin += std::ssize(rows)) {
    const std::int64_t count = std::min(end - begin, std::ssize(rows));
    index.find(keys, begin, std::span(rows).first(count));
    for (std::int64_t i = 0, at = begin; i < count; ++i, ++at) {
      const T* found =
          rows[i] == KeyIndex::kAbsent ? defaults + at * default_step : values + rows[i] * width;
      if (width == 1) {
        output[at] = *found;
      } else {
        std::copy_n(found, width, output + at * width);
      }
    }
  }
}

}  // namespace

LookupTable::LookupTable(std::string name, Spec spec)
    : name(std::move(name)), spec(std::move(spec)), contents_(no_contents()) {}

LookupTable::Contents LookupTable::no_contents() const {
  return {{},
          {spec.key_dtype, key_shape_.num_elements()},
          {spec.value_dtype, spec.value_shape.num_elements()}};
}

std::unique_lock<std::mutex> LookupTable::lock_for_reading() const {
  if (is_mutable()) return lock_resource(mutex_);
  if (!is_filled_)
    fail(ErrorCode::kFailedPrecondition, "table '{}' has not been initialized", name);
  return {};
}

void LookupTable::require_mutable() const {
  if (!is_mutable()) fail(ErrorCode::kUnimplemented, "table '{}' is immutable", name);
}

Shape LookupTable::shape_of_keys(const Tensor& keys) const {
  if (keys.dtype() != spec.key_dtype) {
    reject("table '{}' has {} keys, not {}", name, to_string(spec.key_dtype),
           to_string(keys.dtype()));
  }
  Shape shape = keys.shape();
  if (key_shape_.is_scalar()) return shape;
  if (shape.is_scalar() || shape.back() != key_shape_[0]) {
    reject("the keys of table '{}' have the shape {}, but these are {}", name,
           to_string(key_shape_), to_string(shape));
  }
  shape.erase(shape.rank() - 1);
  return shape;
}

void LookupTable::check_values(const Tensor& values, const Shape& shape) const {
  if (values.dtype() == spec.value_dtype && values.shape() == shape) return;
  reject("table '{}' needs {} values here, not {}", name, to_string(Type{spec.value_dtype, shape}),
         to_string(Type::of(values)));
}

/// A key that is a vector becomes a string that no other vector gives.
Tensor LookupTable::as_scalar_keys(const Tensor& keys) const {
  if (key_shape_.is_scalar()) return keys;
  Tensor spelled(DType::kString, {keys.size() / key_shape_[0]});
  const auto spellings = spelled.mutable_values<std::string>();
  const bool has_strings = keys.dtype() == DType::kString;
  for (std::int64_t i = 0; i < keys.size(); ++i) {
    std::string& spelling = spellings[i / key_shape_[0]];
    if (has_strings) {
      const std::string& part = keys.values<std::string>()[i];
      spelling.append(std::to_string(part.size())).append(":").append(part);
    } else {
      spelling.append(static_cast<const char*>(element_at(keys.data(), keys.dtype(), i)),
                      size_of(keys.dtype()));
    }
  }
  return spelled;
}

void LookupTable::refuse_reserved(const Tensor& scalar_keys) const {
  for (std::int64_t i = 0; reserved_.size() > 0 && i < scalar_keys.size(); ++i) {
    if (reserved_.find(scalar_keys, i) != KeyIndex::kAbsent)
      reject("key {} is the empty_key or the deleted_key of table '{}'", i, name);
  }
}

void LookupTable::reserve_keys(std::span<const Tensor> keys) {
  const auto lock = lock_resource(mutex_);
  const Shape& shape = keys[0].shape();
  if (shape.rank() > 1 || keys[0].size() == 0)
    reject("a key must be a scalar, or a vector that is not empty, not {}", to_string(shape));
  if (keys.back().shape() != shape || (keys.size() > 1 && keys[0] == keys[1]))
    reject("the empty_key and the deleted_key must differ, and have one shape");
  if (reserved_.size() > 0) {
    if (shape != key_shape_) reject("the shared table '{}' has keys of another shape", name);
    return;
  }
  key_shape_ = shape;
  contents_ = no_contents();
  for (const Tensor& key : keys) reserved_.add(as_scalar_keys(key), 0);
}

void LookupTable::fill(const Tensor& keys, const Tensor& values, Cancellation& cancellation) {
  const auto lock = lock_resource(mutex_);
  const Shape shape = shape_of_keys(keys);
  const std::int64_t count = shape.num_elements();
  // A dense table is saved as two matrices, in which its free places have the reserved keys.
  const bool is_saved = spec.kind == Kind::kDense && keys.rank() == 2 && keys.shape()[0] == count;
  check_values(values, is_saved ? Shape{count, spec.value_shape.num_elements()}
                                : chained_shape(shape, spec.value_shape));
  if (!is_mutable() && count == 0) reject("table '{}' cannot be initialized without keys", name);
  if (is_filled_) {
    if (count == given_keys_ || count == contents_.index.size()) return;
    fail(ErrorCode::kFailedPrecondition, "table '{}' has been initialized with other keys", name);
  }
  const Tensor scalars = as_scalar_keys(keys);
  Contents fresh = no_contents();
  for (std::int64_t i = 0; i < count; ++i) {
    cancellation.check(kNsPerInsertion);
    if (reserved_.find(scalars, i) != KeyIndex::kAbsent) continue;
    int row = fresh.index.find(scalars, i);
    if (row == KeyIndex::kAbsent) {
      row = fresh.index.size();
      fresh.index.add(scalars, i);
      fresh.keys.reserve(row + 1);
      fresh.values.reserve(row + 1);
    } else if (!is_mutable() && !fresh.values.equals(row, values, i)) {
      fail(ErrorCode::kFailedPrecondition, "table '{}' is given two values for the key {}", name,
           key_text(keys, i));
    }
    fresh.keys.set(row, keys, i);
    fresh.values.set(row, values, i);
  }
  contents_ = std::move(fresh);
  given_keys_ = count;
  is_filled_ = !is_mutable();
}

Tensor LookupTable::find(const Tensor& keys, const Tensor& defaults,
                         const KernelContext& context) const {
  const auto lock = lock_for_reading();
  Shape shape = shape_of_keys(keys);
  for (const std::int64_t dim : spec.value_shape) shape.push_back(dim);
  const bool is_default_shared = defaults.shape() != shape;
  check_values(defaults, is_default_shared ? spec.value_shape : shape);
  const Tensor scalars = as_scalar_keys(keys);
  refuse_reserved(scalars);
  Tensor output(spec.value_dtype, shape);
  if (output.size() == 0) return output;
  const std::int64_t width = output.size() / scalars.size();
  // As in TensorFlow, an immutable table takes only the first of several defaults.
  const std::int64_t default_step = is_default_shared || !is_mutable() ? 0 : width;
  void* written = output.mutable_data();
  context.parallel_for(scalars.size(), static_cast<double>(kNsPerLookup + width),
                       [&](std::int64_t begin, std::int64_t end) {
                         dispatch_storage(spec.value_dtype, [&]<class T>() {
                           write_found_values(
                               contents_.index, scalars,
                               static_cast<const T*>(contents_.values.elements().data()), width,
                               static_cast<const T*>(defaults.data()), default_step, begin, end,
                               static_cast<T*>(written));
                         });
                       });
  return output;
}

void LookupTable::insert(const Tensor& keys, const Tensor& values) {
  require_mutable();
  const auto lock = lock_resource(mutex_);
  check_values(values, chained_shape(shape_of_keys(keys), spec.value_shape));
  const Tensor scalars = as_scalar_keys(keys);
  refuse_reserved(scalars);
  auto& [index, key_rows, value_rows] = contents_;
  for (std::int64_t i = 0; i < scalars.size(); ++i) {
    int row = index.find(scalars, i);
    if (row == KeyIndex::kAbsent) {
      row = index.size();
      key_rows.reserve(row + 1);
      value_rows.reserve(row + 1);
      key_rows.set(row, keys, i);
      index.add(scalars, i);
    }
    value_rows.set(row, values, i);
  }
}

void LookupTable::remove(const Tensor& keys) {
  require_mutable();
  const auto lock = lock_resource(mutex_);
  shape_of_keys(keys);
  const Tensor scalars = as_scalar_keys(keys);
  refuse_reserved(scalars);
  for (std::int64_t i = 0; i < scalars.size(); ++i) {
    const int row = contents_.index.find(scalars, i);
    if (row == KeyIndex::kAbsent) continue;
    contents_.index.remove(row);
    if (const int last = contents_.index.size(); last != row) {
      for (TableRows* rows : {&contents_.keys, &contents_.values})
        rows->set(row, rows->elements(), last);
    }
  }
}

std::int64_t LookupTable::size() const {
  if (!is_mutable() && !is_filled_) return 0;
  const auto lock = lock_for_reading();
  return contents_.index.size();
}

std::pair<Tensor, Tensor> LookupTable::entries() const {
  const auto lock = lock_for_reading();
  const auto shape_with = [&](const Shape& row) {
    const std::int64_t count = contents_.index.size();
    return spec.kind == Kind::kDense ? Shape{count, row.num_elements()}
                                     : chained_shape({count}, row);
  };
  return {contents_.keys.leading(shape_with(key_shape_)),
          contents_.values.leading(shape_with(spec.value_shape))};
}

}  // namespace headrace::cpu
