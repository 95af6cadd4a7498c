#pragma once

#include "formats/onnx/import/source.h"

namespace headrace::onnx::importing {

/// As NumPy's `matmul`: a vector is a row on the left and a column on the right.
Expr matmul(const Expr& a, const Expr& b);

/// A Conv node's work on these operands, which have their channels first.
Expr convolved(Source& node, const Expr& x, const Expr& weights, const std::optional<Expr>& bias);
/// The same for bytes, with a zero point for the input and one or more for the weights.
Expr convolved_bytes(Source& node, const Expr& x, const Expr& weights, const Expr& x_zero,
                     const Expr& weight_zero);

}  // namespace headrace::onnx::importing
