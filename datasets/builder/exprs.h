#pragma once

#include <vector>

#include <headrace/builder.h>

// What the files behind DatasetExpr share.
namespace headrace {

using Exprs = std::vector<Expr>;

inline Builder& innermost_builder(const Exprs& inputs) {
  Builder* builder = &inputs[0].builder();
  for (const Expr& input : inputs) builder = &Builder::inner(*builder, input.builder());
  return *builder;
}

/// `inputs`, and then a constant for each value.
template <class Value>
Exprs with_constants(Exprs inputs, const std::vector<Value>& values) {
  Builder& builder = innermost_builder(inputs);
  inputs.reserve(inputs.size() + values.size());
  for (const Value& value : values) inputs.push_back(builder.constant(value));
  return inputs;
}

inline Exprs joined(Exprs first, const Exprs& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

inline Exprs outputs_of(const Expr& node) {
  Exprs outputs;
  outputs.reserve(node.node().outputs.size());
  for (int port = 0; port < std::ssize(node.node().outputs); ++port) outputs.push_back(node[port]);
  return outputs;
}

inline std::vector<Type> types_of(const Exprs& values) {
  std::vector<Type> types;
  types.reserve(values.size());
  for (const Expr& value : values) types.push_back({value.dtype(), value.shape()});
  return types;
}

/// Of Exprs or of Tensors.
template <class Value>
std::vector<DType> dtypes_of(const std::vector<Value>& values) {
  std::vector<DType> dtypes(values.size());
  std::ranges::transform(values, dtypes.begin(), &Value::dtype);
  return dtypes;
}

/// The types that admit the values of both. Throws, naming `what`, if the dtypes differ.
std::vector<Type> covering_types(std::vector<Type> first, const std::vector<Type>& second,
                                 std::string_view what);

}  // namespace headrace
