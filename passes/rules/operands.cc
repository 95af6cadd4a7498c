#include "passes/rules/operands.h"

#include <algorithm>
#include <array>

#include <headrace/dtype_sets.h>
#include <headrace/ops.h>

namespace headrace {
std::string_view canonical_op(std::string_view op) {
  if (op == "Add") return "AddV2";
  if (op == "RealDiv") return "Div";
  return op == "Inv" ? "Reciprocal" : op;
}

const OpDef& def_of(const Term& term) { return op_registry().find(term.name()); }

const ArgDef& arg_at(const OpDef& def, std::size_t count, std::size_t index) {
  const auto repeated = static_cast<std::size_t>(
      std::ranges::find_if(def.inputs, &ArgDef::is_variadic) - def.inputs.begin());
  if (index <= repeated) return def.inputs[std::min(index, def.inputs.size() - 1)];
  const std::size_t from_back = count - index;
  return def
      .inputs[from_back < def.inputs.size() - repeated ? def.inputs.size() - from_back : repeated];
}

bool is_index_arg(const ArgDef& arg) {
  constexpr std::array kIndexTypes = {
      "Index",   "TI",           "Taxis", "Tdim",   "Tidx",       "Tindices",   "Tlen",
      "Tlabels", "Tnumsegments", "Tperm", "Tshape", "index_type", "Tmultiples", "Tpaddings"};
  return arg.dtype == DType::kInt32 || arg.dtype == DType::kInt64 ||
         std::ranges::count(kIndexTypes, arg.type_attr) > 0;
}

std::optional<int> owner_of_axes(const OpDef& def, std::size_t count, std::size_t index) {
  constexpr std::array kAxisNames = {"axis", "dimension", "reduction_indices", "split_dim"};
  if (std::ranges::count(kAxisNames, arg_at(def, count, index).name) == 0) return std::nullopt;
  return index == 0 ? 1 : 0;
}

Tensor typed_literal(const Term& term, std::size_t index, std::span<const DType> dtypes,
                     DType usual) {
  const OpDef& def = def_of(term);
  const Tensor& value = term.operands()[index].value();
  const ArgDef& arg = arg_at(def, dtypes.size(), index);
  DType dtype = arg.dtype;
  for (std::size_t i = 0; i < dtypes.size() && dtype == DType::kUnknown && !arg.is_list; ++i) {
    if (arg_at(def, dtypes.size(), i).type_attr == arg.type_attr) dtype = dtypes[i];
  }
  if (dtype == DType::kUnknown) dtype = is_index_arg(arg) ? DType::kInt32 : usual;
  const Tensor typed = cast(value, dtype);
  if (contains(kInts | kBools, dtype) &&
      cast(typed, DType::kFloat64) != cast(value, DType::kFloat64) &&
      (value.size() != 1 || cast(value, DType::kFloat64).item<double>() != 0)) {
    throw Error(ErrorCode::kInvalidArgument,
                to_string(value) + " does not fit " + to_string(dtype));
  }
  return typed;
}

}  // namespace headrace
