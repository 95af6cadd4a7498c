#include <algorithm>
#include <map>

#include <fmt/format.h>

#include <headrace/analysis.h>
#include <headrace/matching.h>
#include <headrace/shape_rules.h>
#include <headrace/symbolic_shapes.h>

#include "passes/builtin_passes.h"

// A function declares less of its parameters than a caller may know, as when an input's shape is
// pinned. Such a caller gets a copy that declares it all, and then knows more of its results.
namespace headrace {
namespace {

using ShapeList = std::vector<Shape>;

template <class Combine>
ShapeList combined(ShapeList shapes, const ShapeList& others, const Combine& combine) {
  if (shapes.size() != others.size()) refuse("a function does not fit its caller");
  std::ranges::transform(shapes, others, shapes.begin(), combine);
  return shapes;
}
ShapeList merged(ShapeList shapes, const ShapeList& others) {
  return combined(std::move(shapes), others, &Shape::merged_with);
}

ShapeList parameter_shapes(const Graph& body) {
  ShapeList shapes;
  for (const Node* parameter : body.arguments()) shapes.push_back(parameter->outputs[0].shape);
  return shapes;
}

/// A function as it is for arguments of some shapes.
class Specialized {
 public:
  Specialized(const Module& module, const FunctionRef& source, const ShapeList& given)
      : module_(module), source_(source), original_(module.function(source.name)) {
    const ShapeList declared = parameter_shapes(original_.body);
    if (const ShapeList known = merged(declared, given); known != declared) copy_with(known);
  }

  bool is_new() const { return copy_.has_value(); }

  ShapeList result_shapes() const {
    SymbolicShapes symbolic(module_);  // which sees through the loops inside it
    ShapeList shapes;
    for (const Node* result : (copy_ ? *copy_ : original_).body.results()) {
      const Value& value = result->inputs[0];
      Shape& shape = shapes.emplace_back(value.type().is_ref ? Shape::unknown() : value.shape());
      if (!shape.has_rank() || shape.is_fully_known()) continue;
      for (int axis = 0; const SymbolicSize& size : symbolic.shape_of(value))
        shape[axis++] = size.is_number() ? size.factor : kUnknownDim;
    }
    return shapes;
  }

  FunctionRef add_to(Rewriter& rewriter) && {
    if (!copy_) return source_;
    return {rewriter.add_function(source_.name, *std::move(copy_)).name, source_.attrs};
  }

 private:
  void copy_with(const ShapeList& parameters) {
    const Graph& body = original_.body;
    if (has_trait(body, kUnknownOp)) refuse("a function has an unknown op");
    Function& copy = copy_.emplace(Function{Graph(body.ops()), original_.attrs});
    copy.attrs.erase("_input_shapes");
    std::vector<const Node*> copies(body.id_limit());
    for (const Node* node : body.nodes()) {
      NodeSpec spec = body.spec_of(*node, copies);
      if (node->op == "_Arg") {
        spec.attrs.insert_or_assign("shape", parameters[node->attr<std::int64_t>("index")]);
        spec.attrs.erase("_output_shapes");
      }
      copies[node->id] = &copy.body.add(std::move(spec));
    }
  }

  const Module& module_;
  FunctionRef source_;
  const Function& original_;
  std::optional<Function> copy_;
};

/// The shapes that a loop's values keep: those that the body returns if it is given them all.
ShapeList invariant_shapes(const Module& module, const FunctionRef& body, ShapeList shapes) {
  constexpr int kMostRounds = 4;
  for (int round = 0; round < kMostRounds; ++round) {
    ShapeList kept =
        combined(shapes, Specialized(module, body, shapes).result_shapes(), common_shape);
    if (kept == shapes) return shapes;
    shapes = std::move(kept);
  }
  return {shapes.size(), Shape::unknown()};
}

std::vector<FunctionRef> functions_in(const Node& node, const std::string& attr) {
  if (node.attrs.at(attr).get_if<Attr::List>()) return node.list_attr<FunctionRef>(attr);
  return {node.attr<FunctionRef>(attr)};
}

void propagate_through(Rewriter& rewriter, const Node& node) {
  const Module& module = rewriter.module();
  const CallKind kind = call_kind(node);
  ShapeList given;
  for (const Value& input : std::span(node.inputs).subspan(kind == CallKind::kConditional ? 1 : 0))
    given.push_back(input.type().is_ref ? Shape::unknown() : input.shape());
  std::optional<ShapeList> results;
  if (kind == CallKind::kLoop)
    results = given = invariant_shapes(module, node.attr<FunctionRef>("body"), given);

  std::multimap<std::string, Specialized> functions;  // by attribute
  bool has_gain = false;
  for (const std::string& attr : node.def->function_attrs) {
    for (const FunctionRef& source : functions_in(node, attr)) {
      const Specialized& function =
          functions.emplace(attr, Specialized(module, source, given))->second;
      has_gain |= function.is_new();
      if (kind == CallKind::kLoop) continue;
      const ShapeList shapes = function.result_shapes();
      results = results ? combined(*results, shapes, common_shape) : shapes;
    }
  }
  if (!results) return;
  ShapeList stated;
  for (const Type& output : node.outputs) stated.push_back(output.shape);
  const ShapeList known = merged(stated, *results);
  if ((!has_gain && known == stated) || !rewriter.may_rewrite(node)) return;

  NodeSpec spec{node.op, node.inputs, node.attrs, {}, {}, node.device};
  for (const std::string& attr : node.def->function_attrs) {
    Attr::List added;
    for (auto [entry, end] = functions.equal_range(attr); entry != end; ++entry)
      added.emplace_back(std::move(entry->second).add_to(rewriter));
    spec.attrs.at(attr) = node.attrs.at(attr).get_if<Attr::List>() ? Attr(added) : added[0];
  }
  spec.attrs.insert_or_assign(kind == CallKind::kCall ? kResultShapesAttr : "output_shapes", known);
  rewriter.replace(node, rewriter.add(std::move(spec)));
}

void propagate_shapes(Rewriter& rewriter, const PassContext& /*context*/) {
  if (!has_callers(rewriter.graph())) return;
  rewriter.for_each_node([&](const Node& node) {
    if (call_kind(node) == CallKind::kNone || !rewriter.may_rewrite(node)) return;
    try {
      propagate_through(rewriter, node);
    } catch (const Error& error) {
      // A function that is bound to fail may never be called.
      rewriter.decline(node, fmt::format("its shapes cannot be worked out: {}", error.what()));
    }
  });
}

}  // namespace

Pass shape_propagation_pass() {
  return {.name = "shape_propagation",
          .summary = "Carries known shapes into calls, branches and loops, and out of them again.",
          .run = propagate_shapes,
          .growth = Growth::kCopiesFunctions};
}

}  // namespace headrace
