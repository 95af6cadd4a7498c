#include <headrace/datasets.h>

#include "core/fail.h"

namespace headrace {
namespace {

using Exprs = DatasetExpr::Exprs;

Attrs with_element_types(Attrs attrs, const std::vector<Type>& types) {
  Attr::List dtypes;
  Attr::List shapes;
  for (const Type& type : types) {
    dtypes.emplace_back(type.dtype);
    shapes.emplace_back(type.shape);
  }
  attrs.try_emplace(attrs.contains("Toutput_types") ? "Toutput_types" : "output_types", dtypes);
  attrs.emplace("output_shapes", shapes);
  return attrs;
}

std::vector<Type> types_of(const Exprs& components) {
  if (components.empty()) reject("a dataset needs at least one component");
  std::vector<Type> types;
  for (const Expr& component : components) types.push_back({component.dtype(), component.shape()});
  return types;
}

Attrs source_attrs(const Exprs& components) {
  std::vector<DType> dtypes;
  for (const Expr& component : components) dtypes.push_back(component.dtype());
  return {{"Toutput_types", dtypes}};
}

Builder& innermost_builder(const Exprs& inputs) {
  Builder* builder = &inputs[0].builder();
  for (const Expr& input : inputs) builder = &Builder::inner(*builder, input.builder());
  return *builder;
}

Exprs with_captures(const Expr& dataset, Exprs captures) {
  captures.insert(captures.begin(), dataset);
  return captures;
}

Exprs get_next(const Expr& iterator, const std::vector<Type>& types) {
  const Expr next =
      iterator.builder().op("IteratorGetNext", {iterator}, with_element_types({}, types));
  Exprs components;
  for (int i = 0; i < std::ssize(types); ++i) components.push_back(next[i]);
  return components;
}

Expr only(const Exprs& components) {
  if (components.size() != 1)
    reject("the function takes 1 component, but there are {}", components.size());
  return components[0];
}

}  // namespace

DatasetExpr::DatasetExpr(const std::string& op, const Exprs& inputs, std::vector<Type> types,
                         Attrs attrs)
    : types_(std::move(types)),
      handle_(
          innermost_builder(inputs).op(op, inputs, with_element_types(std::move(attrs), types_))) {}

DatasetExpr DatasetExpr::from_tensors(const Exprs& components) {
  return {"TensorDataset", components, types_of(components), source_attrs(components)};
}

DatasetExpr DatasetExpr::from_tensor_slices(const Exprs& components) {
  std::vector<Type> types = types_of(components);
  for (Type& type : types) {
    if (type.shape.is_scalar()) reject("a scalar cannot be sliced");
    if (type.shape.has_rank()) type.shape.erase(0);
  }
  return {"TensorSliceDataset", components, types, source_attrs(components)};
}

DatasetExpr DatasetExpr::range(Builder& builder, std::int64_t start, std::int64_t stop,
                               std::int64_t step) {
  return {"RangeDataset",
          {builder.constant(start), builder.constant(stop), builder.constant(step)},
          {{DType::kInt64, Shape()}}};
}

DatasetExpr DatasetExpr::repeat(std::int64_t count) const {
  return {"RepeatDataset", {handle_, handle_.builder().constant(count)}, types_};
}

DatasetExpr DatasetExpr::take(std::int64_t count) const {
  return {"TakeDataset", {handle_, handle_.builder().constant(count)}, types_};
}

DatasetExpr DatasetExpr::batch(std::int64_t size, bool drop_remainder) const {
  if (size <= 0) reject("the batch size must be positive, not {}", size);
  std::vector<Type> types = types_;
  for (Type& type : types) {
    if (type.shape.has_rank()) type.shape.insert(0, drop_remainder ? size : kUnknownDim);
  }
  Builder& builder = handle_.builder();
  return {
      "BatchDatasetV2", {handle_, builder.constant(size), builder.constant(drop_remainder)}, types};
}

DatasetExpr DatasetExpr::filter(const std::function<Expr(const Exprs&)>& predicate) const {
  const auto closure = handle_.builder().function(
      "predicate", types_,
      [&](Builder& /*body*/, const Exprs& element) { return Exprs{predicate(element)}; });
  const Type& result = closure.results[0];
  if (result.dtype != DType::kBool || !result.shape.is_compatible_with({})) {
    reject("a predicate must return a scalar bool, not {}", to_string(result));
  }
  return {"FilterDataset",
          with_captures(handle_, closure.captures),
          types_,
          {{"predicate", closure.function}}};
}

DatasetExpr DatasetExpr::map(const std::function<Exprs(const Exprs&)>& function) const {
  const auto closure = handle_.builder().function(
      "map", types_, [&](Builder& /*body*/, const Exprs& element) { return function(element); });
  return {"MapDataset",
          with_captures(handle_, closure.captures),
          closure.results,
          {{"f", closure.function}}};
}

DatasetExpr DatasetExpr::filter(const std::function<Expr(Expr)>& predicate) const {
  return filter([&](const Exprs& element) { return predicate(only(element)); });
}

DatasetExpr DatasetExpr::map(const std::function<Expr(Expr)>& function) const {
  return map([&](const Exprs& element) { return Exprs{function(only(element))}; });
}

DatasetExpr::Iteration DatasetExpr::make_iterator() const {
  Builder& builder = handle_.builder();
  const Expr iterator = builder.op("IteratorV2", {}, with_element_types({}, types_));
  return {builder.op("MakeIterator", {handle_, iterator}), get_next(iterator, types_)};
}

Exprs DatasetExpr::one_shot(Builder& builder, const std::function<DatasetExpr(Builder&)>& make) {
  std::vector<Type> types;
  const auto factory =
      builder.function("make_dataset", {}, [&](Builder& body, const Exprs& /*none*/) {
        const DatasetExpr dataset = make(body);
        types = dataset.types_;
        return Exprs{dataset.handle_};
      });
  if (!factory.captures.empty()) {
    reject("a one-shot iterator cannot capture '{}': use make_iterator",
           factory.captures[0].name());
  }
  return get_next(builder.op("OneShotIterator", {},
                             with_element_types({{"dataset_factory", factory.function}}, types)),
                  types);
}

}  // namespace headrace
