#include <algorithm>

#include <fmt/format.h>

#include <headrace/matching.h>

#include "passes/support/hoister.h"

namespace headrace {
namespace {

/// A While, rebuilt with its varying values first and then what its body captures.
class LoopRebuilder {
 public:
  LoopRebuilder(Rewriter& rewriter, const Node& loop) : rewriter_(rewriter), loop_(loop) {
    const std::vector<const Node*> parameters = body_of("body").arguments();
    const std::vector<const Node*> results = body_of("body").results();
    if (parameters.size() != loop.inputs.size() || results.size() != loop.inputs.size())
      refuse("its body does not fit its inputs");
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Value& given = loop.inputs[i];
      const Shape& declared = loop.outputs[i].shape;
      is_invariant_.push_back(results[i]->inputs[0].node == parameters[i] &&
                              !given.node->has(kUnknownOp) &&
                              (!given.constant() || declared.is_compatible_with(given.shape())));
    }
  }

  void run(const PassContext& context) {
    StageFunction body(rewriter_.module());
    Hoister hoister(rewriter_, context, loop_, body);
    Values results =
        varying(hoister.call(loop_.attr<FunctionRef>("body"), arguments_in(body, "body")));
    if ((!has_constants_ && !hoister.has_hoisted()) || !rewriter_.may_rewrite(loop_)) return;

    StageFunction condition(rewriter_.module());
    const Values tested = arguments_in(condition, "cond");
    NodeSpec spec{loop_.op, varying(loop_.inputs), loop_.attrs, loop_.name};
    std::vector<Shape> shapes;
    for (const Value& output : varying(outputs_of(loop_))) shapes.push_back(output.shape());
    for (const Value& outer : Values(body.captures())) {
      spec.inputs.push_back(outer);
      shapes.push_back(outer.shape());
      results.push_back(body.capture(outer));
      condition.capture(outer);
    }
    const Values verdict = condition.call(loop_.attr<FunctionRef>("cond"), tested);
    const auto set_function = [&](const char* attr, Function function) {
      spec.attrs.at(attr) =
          rewriter_.add_function(loop_.attr<FunctionRef>(attr).name, std::move(function));
    };
    set_function("cond", std::move(condition).finish(verdict));
    set_function("body", std::move(body).finish(results));
    std::erase_if(spec.attrs, [](const auto& attr) {
      return attr.first == "T" || attr.first.starts_with('_');  // hints that count the old inputs
    });
    spec.attrs.at("output_shapes") = shapes;
    replace_with(rewriter_.add(std::move(spec)));
  }

 private:
  const Graph& body_of(const char* attr) const {
    return rewriter_.module().function(loop_.attr<FunctionRef>(attr).name).body;
  }

  Values varying(const Values& all) const {
    Values kept;
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (!is_invariant_[i]) kept.push_back(all[i]);
    }
    return kept;
  }

  /// Arguments for the loop's function of this attribute, which is to be copied into `function`.
  Values arguments_in(StageFunction& function, const char* attr) {
    const auto parameters = body_of(attr).arguments();
    Values arguments(is_invariant_.size());
    if (parameters.size() != arguments.size())
      refuse(fmt::format("its {} does not fit its inputs", attr));
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (!is_invariant_[i]) arguments[i] = function.argument(parameters[i]->outputs[0]);
    }
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (!is_invariant_[i]) continue;
      const Tensor* constant = loop_.inputs[i].constant();
      has_constants_ |= constant != nullptr;
      arguments[i] = constant ? function.constant(*constant) : function.capture(loop_.inputs[i]);
    }
    return arguments;
  }

  /// What read an invariant from the old loop still waits for the new one.
  void replace_with(const Node& rebuilt) {
    Values outputs;
    int port = 0;
    for (std::size_t i = 0; i < is_invariant_.size(); ++i) {
      if (!is_invariant_[i]) {
        outputs.push_back(rebuilt.output(port++));
        continue;
      }
      const Attrs shape = {{"shape", loop_.outputs[i].shape}};
      outputs.push_back(
          rewriter_.add({"EnsureShape", {loop_.inputs[i]}, shape, {}, {&rebuilt}}).output());
    }
    rewriter_.replace(loop_, outputs);
  }

  Rewriter& rewriter_;
  const Node& loop_;
  std::vector<bool> is_invariant_;
  bool has_constants_ = false;
};

}  // namespace

void hoist_from_loop(Rewriter& rewriter, const PassContext& context, const Node& loop) {
  LoopRebuilder(rewriter, loop).run(context);
}

}  // namespace headrace
