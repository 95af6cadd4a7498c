#include <headrace/datasets.h>

#include "core/fail.h"
#include "datasets/builder/exprs.h"

namespace headrace {
namespace {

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

Exprs get_next(const Expr& iterator, const std::vector<Type>& types) {
  return outputs_of(
      iterator.builder().op("IteratorGetNext", {iterator}, with_element_types({}, types)));
}

}  // namespace

DatasetExpr::DatasetExpr(const std::string& op, const Exprs& inputs, std::vector<Type> types,
                         Attrs attrs)
    : types_(std::move(types)),
      handle_(
          innermost_builder(inputs).op(op, inputs, with_element_types(std::move(attrs), types_))) {}

DatasetExpr DatasetExpr::then(const std::string& op, const std::vector<std::int64_t>& arguments,
                              Attrs attrs) const {
  return {op, with_constants({handle_}, arguments), types_, std::move(attrs)};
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
