#pragma once

#include "formats/onnx/import/scope.h"

// What we cannot import becomes an unknown op, which fails only a run that needs it.
namespace headrace::onnx::importing {

/// `operands` are all that the node reads. `obstacle` says why, if we do have its op.
Exprs stand_in(Scope& scope, const proto::Node& node, const Exprs& operands,
               const std::string& obstacle = {});

/// For an input or an initializer.
Expr stand_in_for_value(Canvas& canvas, const std::string& op, const std::string& obstacle);

}  // namespace headrace::onnx::importing
