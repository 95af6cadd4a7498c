#pragma once

#include <optional>
#include <span>
#include <string_view>

#include <headrace/node.h>
#include <headrace/term.h>

// What the operands of a term's op are for.
namespace headrace {

/// One name for ops that differ in nothing else.
std::string_view canonical_op(std::string_view op);

const OpDef& def_of(const Term& term);

/// The input that operand `index` of `count` belongs to.
const ArgDef& arg_at(const OpDef& def, std::size_t count, std::size_t index);

/// Whether an input holds axes, sizes or positions.
bool is_index_arg(const ArgDef& arg);

/// If the operand lists axes: the operand whose axes they are.
std::optional<int> owner_of_axes(const OpDef& def, std::size_t count, std::size_t index);

/// For a literal among the operands. `dtypes` has those of the others, and else kUnknown.
Tensor typed_literal(const Term& term, std::size_t index, std::span<const DType> dtypes,
                     DType usual);

}  // namespace headrace
