#include "formats/onnx/import/sizes.h"

#include <numeric>

#include <headrace/shape_rules.h>
#include <headrace/symbolic_shapes.h>

#include "formats/onnx/import/source.h"

namespace headrace::onnx::importing {
namespace {

/// So that each question takes constant time.
constexpr std::int64_t kMostSizeSteps = 256;

Expr entry_at(const Expr& vector, std::int64_t index) {
  Builder& builder = vector.builder();
  if (index >= 0) return gather(vector, builder.constant(index), 0);
  return op("StridedSlice",
            {vector, vector_of(builder, {index}), vector_of(builder, {index + 1}),
             vector_of(builder, {1})},
            {{"shrink_axis_mask", 1}});
}

}  // namespace

std::optional<Integers> known_integers(const Expr& values) {
  if (const Tensor* constant = values.value().constant(); constant && is_plain(constant->dtype())) {
    const Tensor wide = cast(*constant, DType::kInt64);
    return Integers(wide.values<std::int64_t>().begin(), wide.values<std::int64_t>().end());
  }
  SymbolicShapes symbolic(kMostSizeSteps);
  const std::optional<IndexValues>& listed = symbolic.values_of(values.value());
  if (!listed) return std::nullopt;
  Integers numbers;
  for (const std::optional<SymbolicSize>& entry : listed->entries) {
    if (!entry || !entry->is_number()) return std::nullopt;
    numbers.push_back(entry->factor);
  }
  return numbers;
}

Size::Size(const Expr& single) {
  const Expr scalar = cast_to(as_scalar(single), DType::kInt64);
  if (const auto numbers = known_integers(scalar)) {
    value_ = numbers->at(0);
  } else {
    value_ = scalar;
  }
}

std::optional<std::int64_t> Size::known() const {
  const auto* number = std::get_if<std::int64_t>(&value_);
  return number ? std::optional(*number) : std::nullopt;
}

Expr Size::on(Builder& builder, DType dtype) const {
  const auto number = known();
  return cast_to(number ? builder.constant(*number) : std::get<Expr>(value_), dtype);
}

Size Size::computed(const char* op_name, const Size& a, const Size& b) {
  Builder& builder = std::get<Expr>((a.known() ? b : a).value_).builder();
  Size result(0);
  result.value_ = op(op_name, {a.on(builder), b.on(builder)});
  return result;
}

Size operator+(const Size& a, const Size& b) {
  if (const auto x = a.known(), y = b.known(); x && y) return *x + *y;
  return a.is(0) ? b : (b.is(0) ? a : Size::computed("AddV2", a, b));
}

Size operator-(const Size& a, const Size& b) {
  if (const auto x = a.known(), y = b.known(); x && y) return *x - *y;
  return b.is(0) ? a : Size::computed("Sub", a, b);
}

Size operator*(const Size& a, const Size& b) {
  if (const auto x = a.known(), y = b.known(); x && y) return *x * *y;
  if (a.is(0) || b.is(0)) return 0;
  return a.is(1) ? b : (b.is(1) ? a : Size::computed("Mul", a, b));
}

Size operator/(const Size& a, const Size& b) {
  const auto x = a.known();
  const auto y = b.known();
  if (y && *y <= 0) reject("a size is to be divided by {}", *y);
  if (x && y) return *x / *y - int{*x % *y < 0};
  return b.is(1) ? a : Size::computed("FloorDiv", a, b);
}

Size larger(const Size& a, const Size& b) {
  if (const auto x = a.known(), y = b.known(); x && y) return std::max(*x, *y);
  return Size::computed("Maximum", a, b);
}

Size smaller(const Size& a, const Size& b) {
  if (const auto x = a.known(), y = b.known(); x && y) return std::min(*x, *y);
  return Size::computed("Minimum", a, b);
}

Size size_along(const Expr& x, std::int64_t axis) {
  if (x.shape().has_rank()) {
    axis = normalize_axis(axis, x.shape().rank());
    if (x.shape()[axis] != kUnknownDim) return x.shape()[axis];
  }
  return Size(entry_at(shape_of(x), axis));
}

Sizes sizes_of(const Expr& x, int begin, std::optional<int> end) {
  Sizes sizes;
  for (int axis = begin, last = end ? *end : rank_of(x); axis < last; ++axis)
    sizes.push_back(size_along(x, axis));
  return sizes;
}

Sizes entries_of(const Expr& vector) {
  if (const auto numbers = known_integers(vector);
      numbers && numbers->size() <= std::size_t{2} * kMaxRank)
    return {numbers->begin(), numbers->end()};
  const std::int64_t count = vector.shape().num_elements();
  if (count < 0) unsupported("a list of sizes of unknown length");
  if (count > std::int64_t{2} * kMaxRank) reject("a list of {} sizes is too long", count);
  Sizes sizes;
  for (std::int64_t i = 0; i < count; ++i) sizes.emplace_back(entry_at(vector, i));
  return sizes;
}

Size product_of(const Sizes& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), Size(1), std::multiplies());
}

Sizes operator+(Sizes a, const Sizes& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

std::optional<Integers> known_integers(const Sizes& sizes) {
  Integers numbers;
  for (const Size& size : sizes) {
    const auto number = size.known();
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  return numbers;
}

Expr vector_of(Builder& builder, const Sizes& sizes, DType dtype) {
  if (const auto numbers = known_integers(sizes))
    return builder.constant(cast(Tensor::of(*numbers), dtype));
  Exprs scalars;
  for (const Size& size : sizes) scalars.push_back(size.on(builder, dtype));
  return op("Pack", scalars);
}

}  // namespace headrace::onnx::importing
