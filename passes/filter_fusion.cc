#include <algorithm>
#include <ranges>

#include "ops/fused_filter.h"
#include "passes/builtin_passes.h"

namespace headrace {
namespace {

using Predicates = std::vector<Predicate>;

bool is_filter(const Node& node) { return node.op == "FilterDataset" || node.op == kFusedFilterOp; }

/// One function that has the results of several predicates, in their order.
class MergedBody {
 public:
  MergedBody(const Module& module, const Node& filter)
      : module_(module), function_{Graph(module.graph.ops())} {
    const auto dtypes = filter.list_attr<DType>("output_types");
    const auto shapes = filter.list_attr<Shape>("output_shapes");
    for (std::size_t i = 0; i < std::min(dtypes.size(), shapes.size()); ++i) {
      element_.push_back(add_argument({dtypes[i], shapes[i]}));
    }
  }

  /// Throws if the predicate does not fit the element.
  void append(const Predicate& predicate) {
    const Graph& source = module_.function(predicate.function.name).body;
    std::vector<const Node*> actuals = element_;
    for (const Value& capture : predicate.captures) actuals.push_back(capture_argument(capture));
    const std::vector<const Node*> formals = source.arguments();
    const auto always_fits = [](const Node* formal, const Node* actual) {
      const Type& given = actual->outputs[0];
      return Type{formal->outputs[0].dtype, given.shape.merged_with(formal->outputs[0].shape)} ==
             given;
    };
    if (!std::ranges::equal(formals, actuals, always_fits) || source.results().empty()) {
      throw Error(ErrorCode::kInvalidArgument, "the predicate does not fit the element");
    }
    std::vector<const Node*> copies(source.id_limit());
    for (std::size_t i = 0; i < formals.size(); ++i) copies[formals[i]->id] = actuals[i];
    for (const Node* node : source.nodes()) {
      if (copies[node->id]) continue;
      NodeSpec spec = source.spec_of(*node, copies);
      spec.name = function_.body.unique_name(spec.name);
      if (node->op == "_Retval")
        spec.attrs.at("index") = result_count_ + node->attr<std::int64_t>("index");
      copies[node->id] = &function_.body.add(std::move(spec));
    }
    result_count_ += std::ssize(source.results());
  }

  /// Whether running this on an element that an earlier predicate rejected would go unnoticed.
  bool is_harmless() const {
    return std::ranges::none_of(function_.body.nodes(), [](const Node* node) {
      const bool is_bad_result =
          node->op == "_Retval" && node->inputs[0].type() != Type{DType::kBool, Shape()};
      return node->has(kStateful) || node->may_fail() || is_bad_result;
    });
  }

  Predicate finish(Rewriter& rewriter) && {
    return {rewriter.add_function("fused_predicate", std::move(function_)), captures_};
  }

 private:
  const Node* add_argument(const Type& type) {
    const Attrs attrs = {{"T", type.dtype}, {"index", arguments_.size()}, {"shape", type.shape}};
    return arguments_.emplace_back(
        &function_.body.add({"_Arg", {}, attrs, function_.body.unique_name("arg")}));
  }

  const Node* capture_argument(const Value& capture) {
    const auto known = std::ranges::find(captures_, capture);
    if (known != captures_.end()) return arguments_[element_.size() + (known - captures_.begin())];
    captures_.push_back(capture);
    return add_argument(capture.type());
  }

  const Module& module_;
  Function function_;
  std::vector<const Node*> arguments_;
  std::vector<const Node*> element_;
  std::vector<Value> captures_;
  std::int64_t result_count_ = 0;
};

enum class Safety : std::uint8_t { kMustStayApart, kMayLead, kMayFollow };

Safety safety_of(const Module& module, const Node& filter, const Predicate& predicate) {
  try {
    MergedBody trial(module, filter);
    trial.append(predicate);
    return trial.is_harmless() ? Safety::kMayFollow : Safety::kMayLead;
  } catch (const Error&) {
    return Safety::kMustStayApart;  // its error belongs to the first element that reaches it
  }
}

/// Joins each predicate that is pure and cannot fail to the one before it.
Predicates merge_bodies(Rewriter& rewriter, const Node& filter, const Predicates& predicates) {
  std::vector<Safety> safety;
  for (const Predicate& predicate : predicates) {
    safety.push_back(safety_of(rewriter.module(), filter, predicate));
  }
  Predicates merged;
  for (std::size_t first = 0, end = 1; first < predicates.size(); first = end++) {
    while (safety[first] != Safety::kMustStayApart && end < safety.size() &&
           safety[end] == Safety::kMayFollow)
      ++end;
    if (end == first + 1) {
      merged.push_back(predicates[first]);
      continue;
    }
    MergedBody body(rewriter.module(), filter);
    for (std::size_t i = first; i < end; ++i) body.append(predicates[i]);
    merged.push_back(std::move(body).finish(rewriter));
  }
  return merged;
}

/// Why `filter` cannot absorb the filter that is its input, or null if it can.
const char* obstacle(const Graph& graph, const Node& filter) {
  const Node& input = *filter.inputs[0].node;
  const int uses = graph.use_count(input);
  if (uses > 1)
    return uses == 2 ? "its input has two consumers" : "its input has several consumers";
  return element_attrs(input) == element_attrs(filter) ? nullptr
                                                       : "its input declares other element types";
}

bool absorbs_input(const Graph& graph, const Node& node) {
  return is_filter(node) && is_filter(*node.inputs[0].node) && !obstacle(graph, node);
}

void fuse_chain(Rewriter& rewriter, const Node& last) {
  std::vector<const Node*> chain = {&last};
  while (absorbs_input(rewriter.graph(), *chain.back()))
    chain.push_back(chain.back()->inputs[0].node);
  const Value source = chain.back()->inputs[0];
  if (is_filter(*source.node))
    rewriter.decline(*chain.back(), obstacle(rewriter.graph(), *chain.back()));
  if (chain.size() == 1 || !rewriter.may_rewrite(last)) return;

  Predicates predicates;
  for (const Node* filter : std::views::reverse(chain)) {
    std::ranges::move(predicates_of(*filter), std::back_inserter(predicates));
  }
  NodeSpec fused{kFusedFilterOp, {source}};
  Attr::List functions;
  Attr::List capture_counts;
  for (const Predicate& predicate : merge_bodies(rewriter, last, predicates)) {
    functions.emplace_back(predicate.function);
    capture_counts.emplace_back(predicate.captures.size());
    fused.inputs.insert(fused.inputs.end(), predicate.captures.begin(), predicate.captures.end());
  }
  fused.attrs = element_attrs(last);
  fused.attrs.insert({{"predicates", functions}, {"capture_counts", capture_counts}});
  rewriter.replace(last, rewriter.add(std::move(fused)));
}

void fuse_filters(Rewriter& rewriter, const PassContext& /*context*/) {
  rewriter.for_each_node([&](const Node& node) {
    if (!is_filter(node)) return;
    const std::vector<Use> uses = rewriter.graph().uses(node);
    const bool is_absorbed_later = uses.size() == 1 && uses[0].input == 0 &&
                                   absorbs_input(rewriter.graph(), *uses[0].consumer);
    if (!is_absorbed_later) fuse_chain(rewriter, node);
  });
}

}  // namespace

Pass filter_fusion_pass() {
  return {"filter_fusion",
          "Turns a chain of dataset filters into one that tries their predicates in order.",
          fuse_filters};
}

}  // namespace headrace
