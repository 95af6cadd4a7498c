#include <headrace/datasets.h>

#include "core/fail.h"
#include "datasets/builder/exprs.h"

namespace headrace {

// Both branches must take the same arguments: the operands, what the first captures, and what the
// second does. So the second is built while the first is still open to more arguments.
Exprs cond(Expr predicate, const Exprs& operands, const Builder::Body& if_true,
           const Builder::Body& if_false) {
  if (predicate.dtype() != DType::kBool || !predicate.shape().is_compatible_with({}))
    reject("a condition must be a scalar bool, not {}", to_string(predicate.value().type()));
  Builder& builder = innermost_builder(joined({predicate}, operands));
  Builder::Closure second;
  const auto build_both = [&](Builder& body, const Exprs& arguments) {
    Exprs results = if_true(body, arguments);
    for (Expr& result : results) {
      if (&result.builder() != &body) result = body.op("Identity", {result});  // captures it now
    }
    std::vector<Type> parameters;
    for (const Node* argument : body.graph().arguments())
      parameters.push_back(argument->outputs[0]);
    second = builder.function("if_false", parameters, [&](Builder& other, const Exprs& all) {
      return if_false(other, Exprs(all.begin(), all.begin() + std::ssize(operands)));
    });
    std::size_t index = parameters.size();
    for (const Expr& unused : second.captures) {
      body.op("_Arg", {}, {{"T", unused.dtype()}, {"index", index}, {"shape", unused.shape()}})
          .named(fmt::format("unused_{}", index));
      ++index;
    }
    return results;
  };
  const Builder::Closure first = builder.function("if_true", types_of(operands), build_both);

  Attr::List dtypes;
  Attr::List shapes;
  for (const Type& type : covering_types(first.results, second.results, "the branches")) {
    dtypes.emplace_back(type.dtype);
    shapes.emplace_back(type.shape);
  }
  const Exprs inputs =
      joined(joined(joined({predicate}, operands), first.captures), second.captures);
  return outputs_of(builder.op("If", inputs,
                               {{"then_branch", first.function},
                                {"else_branch", second.function},
                                {"Tout", dtypes},
                                {"output_shapes", shapes}}));
}

}  // namespace headrace
