#pragma once

#include <random>

#include <headrace/node.h>

#include "passes/rules/operands.h"

// Operands and attributes that an op is likely to accept, going by the names in its schema. The op
// itself has the last word.

namespace headrace::workbench {

std::size_t plausible_operand_count(const OpDef& def, std::mt19937& engine);

/// The operand that the others are made to fit.
std::size_t first_data_operand(const OpDef& def, std::size_t count);

/// `wish`, unless the op needs another rank.
Shape plausible_first_shape(const OpDef& def, const Shape& wish, std::mt19937& engine);

/// Those that the op needs, and some that it merely takes.
Attrs plausible_attrs(const OpDef& def, const Shape& first, std::mt19937& engine);

/// A value of the same kind for an attribute, and mostly another one.
Attr other_value(const std::string& name, const Attr& usual, std::mt19937& engine);

/// For a further operand that holds data.
Shape plausible_shape(const OpDef& def, const ArgDef& arg, const Shape& first, const Attrs& attrs,
                      std::mt19937& engine);

/// For one that holds axes, sizes or positions.
Tensor plausible_indices(const OpDef& def, const ArgDef& arg, const Shape& first,
                         std::mt19937& engine);

}  // namespace headrace::workbench
