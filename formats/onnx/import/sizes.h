#pragma once

#include <optional>
#include <vector>

#include <headrace/builder.h>

namespace headrace::onnx::importing {

using Integers = std::vector<std::int64_t>;

/// The numbers in an integer scalar or short vector, if they are the same in every run.
std::optional<Integers> known_integers(const Expr& values);

/// An int64 that is known now or only in a run. Arithmetic on known ones adds no node, so one
/// lowering serves both fixed and open shapes.
class Size {
 public:
  Size(std::int64_t number) : value_(number) {}
  /// From any tensor with one number in it.
  explicit Size(const Expr& single);

  std::optional<std::int64_t> known() const;
  bool is(std::int64_t number) const { return known() == number; }
  /// As a scalar of this dtype.
  Expr on(Builder& builder, DType dtype = DType::kInt64) const;

  friend Size operator+(const Size& a, const Size& b);
  friend Size operator-(const Size& a, const Size& b);
  friend Size operator*(const Size& a, const Size& b);
  /// Rounds down.
  friend Size operator/(const Size& a, const Size& b);
  friend Size larger(const Size& a, const Size& b);
  friend Size smaller(const Size& a, const Size& b);

 private:
  static Size computed(const char* op, const Size& a, const Size& b);

  std::variant<std::int64_t, Expr> value_;
};

using Sizes = std::vector<Size>;

/// A negative axis counts from the end, even if the rank is unknown.
Size size_along(const Expr& x, std::int64_t axis);
/// Of the axes from `begin` up to `end`, or to the last.
Sizes sizes_of(const Expr& x, int begin = 0, std::optional<int> end = {});
/// The elements of a vector, whose length must be known.
Sizes entries_of(const Expr& vector);
Size product_of(const Sizes& sizes);
Sizes operator+(Sizes a, const Sizes& b);
std::optional<Integers> known_integers(const Sizes& sizes);

Expr vector_of(Builder& builder, const Sizes& sizes, DType dtype = DType::kInt64);

}  // namespace headrace::onnx::importing
