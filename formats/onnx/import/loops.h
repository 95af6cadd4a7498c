#pragma once

#include "formats/onnx/import/canvas.h"
#include "formats/onnx/import/exprs.h"

// Loops as ONNX has them, built as a While over two functions.
namespace headrace::onnx::importing {

struct Loop {
  std::optional<Expr> count;      // the most rounds
  std::optional<Expr> condition;  // for the first round
  Exprs carried;
  Exprs fixed = {};  // that the body only reads
  std::int64_t stacked_count = 0;
};

/// The body takes the round's number, the condition, the carried values and the fixed ones. It
/// returns the condition for the next round, the carried values, and those to be stacked. The
/// loop gives the last two kinds. The body may be drawn several times, until the shapes settle.
Exprs repeat(Canvas& canvas, const Loop& loop, const Canvas::Body& body);

/// A loop over the first axis of `sequences`. Its body takes the states, an item of each sequence
/// and the fixed values, and returns the states and those to be stacked.
Exprs scan(Canvas& canvas, const Exprs& states, const Exprs& sequences, const Exprs& fixed,
           std::int64_t stacked_count, const Canvas::Body& body);

/// A sequence without items.
Expr empty_list(Canvas& canvas, DType dtype);
Expr appended(Canvas& canvas, const Expr& list, const Expr& item);
/// The `element_shape` input of a TensorList op.
Expr item_shape_input(Builder& builder, const std::optional<Shape>& shape);

}  // namespace headrace::onnx::importing
