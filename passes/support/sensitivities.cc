#include "passes/support/sensitivities.h"

#include <cmath>
#include <ranges>
#include <set>

#include <headrace/analysis.h>
#include <headrace/formula.h>
#include <headrace/matching.h>

#include "core/cast.h"
#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/fusion/fused_op.h"

namespace headrace {
namespace {

using Marks = detail::Sensitivities::Marks;

bool may_read_bits(const OpDef& def) { return (def.traits & kReadsBits) != 0 || def.composite; }

bool may_hold_floats(DType dtype) {
  return contains(kFloats | kHalves | kComplexes, dtype) || is_handle(dtype);
}

/// The exponent of a Pow that is defined and smooth everywhere.
std::optional<double> whole_exponent(const Node& node) {
  const auto power = node.op == "Pow" ? uniform_value(node.inputs[1]) : std::nullopt;
  return power && *power >= 0 && std::floor(*power) == *power ? power : std::nullopt;
}

Sensitivity sensitivity_of(const Node& node, int input) {
  if (whole_exponent(node)) return Sensitivity::kSmooth;
  if (node.def->sensitivity_rule) return node.def->sensitivity_rule(node, input);
  const auto is_discrete = [](const Type& type) { return contains(kInts | kBools, type.dtype); };
  const bool is_step = !node.has(kStateful) && !node.has(kForwardsInput) &&
                       std::ranges::any_of(node.outputs, is_discrete);
  return is_step ? Sensitivity::kStep : Sensitivity::kSmooth;
}

bool is_square_or_magnitude(const Node& node) {
  return is_any_of(node, {"Square", "SquaredDifference", "Abs"}) ||
         (node.op == "Mul" && node.inputs[0] == node.inputs[1]) ||
         std::fmod(whole_exponent(node).value_or(1), 2) == 0;
}

/// Whether a product may be exact, since its weights only select, add up or filter. Trained ones
/// have many significant bits.
bool has_plain_weights(const Node& product) {
  const auto has_few_bits = [](double weight) {
    int exponent = 0;
    const double leading_bits = std::frexp(weight, &exponent) * 0x1p6;
    return leading_bits == std::floor(leading_bits);
  };
  const auto is_plain = [&](const Value& operand) {
    const Tensor* weights = operand.constant();
    if (!weights || !contains(kFloats | kHalves, weights->dtype())) return false;
    for (std::int64_t i = 0; i < weights->size(); ++i) {
      double weight = 0;
      cast_elements(weights->dtype(), element_at(weights->data(), weights->dtype(), i),
                    DType::kFloat64, &weight, 1);
      if (!has_few_bits(weight)) return is_uniform(*weights);
    }
    return true;
  };
  return std::ranges::any_of(product.inputs, is_plain);
}

/// Which of a node's own marks its inputs get.
Marks passed_on(const Node& node, Marks marks) {
  if (marks == 0) return 0;
  // These have rounded too often for a program to count on their inputs' last bits. If the marks
  // went on, one ArgMax would keep a whole model from being optimized.
  const bool multiplies =
      is_product(node) || node.op == "Einsum" || node.op.starts_with("Conv2DBackprop");
  if (multiplies ? !has_plain_weights(node) : is_any_of(node, {"Softmax", "LogSoftmax"}))
    return marks & kShowsNanBits;
  if ((marks & kFeedsEdge) != 0 &&
      (multiplies || is_any_of(node, {"Sum", "Mean", "AvgPool", "Cumsum"})))
    return (marks & ~kFeedsEdge) | kFeedsEdgeInSum;
  return marks;
}

Marks demanded_of_input(const Node& node, std::size_t input) {
  if (node.has(kReadsBits)) return kShowsNanBits;
  const Sensitivity sensitivity = sensitivity_of(node, static_cast<int>(input));
  if (sensitivity == Sensitivity::kSmooth) return 0;
  return sensitivity == Sensitivity::kStep ? kFeedsStep : kFeedsEdge;
}

/// Sweeps each graph from its results to its inputs, and again whenever it may have gained a mark.
class MarkSpreader {
 public:
  MarkSpreader(const Module& module, std::map<const Graph*, std::vector<Marks>>& marks)
      : module_(module), marks_(marks) {
    marks_[&module.graph].resize(module.graph.id_limit());
    for (const auto& entry : module.functions)
      marks_[&entry.second.body].resize(entry.second.body.id_limit());
  }

  void run() {
    for (Marks stored_before = ~stored_; stored_before != stored_;) {
      stored_before = stored_;
      for (const auto& entry : marks_) pending_.insert(entry.first);
      // A round takes each graph once, so a caller of many functions is not swept for each.
      while (!pending_.empty()) {
        for (const Graph* graph : std::exchange(pending_, {})) sweep(*graph);
      }
    }
  }

 private:
  void sweep(const Graph& graph) {
    std::vector<Marks>& marks = marks_.at(&graph);
    const std::vector<const Node*> nodes = graph.nodes();
    bool has_marked_argument = false;
    for (const Node* node : std::views::reverse(nodes)) {
      if (node->has(kReadsOnlyShape) || node->has(kUnknownOp)) continue;
      Marks& own = marks[node->id];
      if ((own & kFeedsEdgeInSum) != 0 && is_square_or_magnitude(*node)) own &= ~kFeedsEdgeInSum;
      const std::vector<Marks> wanted = marks_for_inputs(graph, *node, own);
      for (std::size_t i = 0; i < wanted.size(); ++i) {
        const Value& input = node->inputs[i];
        if (!may_hold_floats(input.dtype())) continue;
        if ((wanted[i] & ~marks[input.node->id]) != 0 && input.node->op == "_Arg")
          has_marked_argument = true;
        marks[input.node->id] |= wanted[i];
      }
    }
    if (has_marked_argument) pending_.insert(callers_[&graph].begin(), callers_[&graph].end());
  }

  std::vector<Marks> marks_for_inputs(const Graph& graph, const Node& node, Marks own) {
    if (const std::vector<std::string> names = called_functions(node); !names.empty())
      return through_functions(graph, node, own, names);
    std::shared_ptr<const Graph> formula;
    if (node.def->composite && succeeds([&] { formula = formula_of(node); }))
      return through_formula(*formula, own);
    // Which write a read sees is not worked out: any may be the one.
    if (node.has(kStateful)) own = stored_ |= own;
    std::vector<Marks> wanted(node.inputs.size(), passed_on(node, own));
    for (std::size_t i = 0; i < wanted.size(); ++i) wanted[i] |= demanded_of_input(node, i);
    return wanted;
  }

  std::vector<Marks> through_formula(const Graph& formula, Marks own) {
    std::vector<Marks>& marks = marks_[&formula] = std::vector<Marks>(formula.id_limit());
    for (const Node* result : formula.results()) marks[result->id] = own;
    sweep(formula);
    std::vector<Marks> wanted;
    for (const Node* argument : formula.arguments()) wanted.push_back(marks[argument->id]);
    marks_.erase(&formula);
    return wanted;
  }

  std::vector<Marks> through_functions(const Graph& graph, const Node& node, Marks own,
                                       const std::vector<std::string>& names) {
    const CallKind kind = call_kind(node);
    const bool runs_once = kind == CallKind::kCall || kind == CallKind::kConditional;
    std::vector<Marks> wanted(node.inputs.size());
    std::vector<const Graph*> bodies;
    for (const std::string& name : names) {
      const Graph& body = *bodies.emplace_back(&module_.function(name).body);
      callers_[&body].insert(&graph);
      std::size_t input = kind == CallKind::kConditional ? 1 : 0;
      for (const Node* argument : body.arguments()) {
        const Marks marks = marks_.at(&body)[argument->id];
        // A loop's results come round as arguments, and a stage's arguments come from its dataset.
        if (!runs_once) own |= marks;
        if (runs_once && input < wanted.size()) wanted[input++] |= marks;
      }
    }
    for (const Graph* body : bodies) {
      for (const Node* result : body->results()) {
        Marks& marks = marks_.at(body)[result->id];
        if ((own & ~marks) != 0) pending_.insert(body);
        marks |= own;
      }
    }
    if (!runs_once) std::ranges::fill(wanted, own);
    if (kind == CallKind::kConditional) wanted[0] |= kFeedsStep;
    return wanted;
  }

  const Module& module_;
  std::map<const Graph*, std::vector<Marks>>& marks_;
  std::map<const Graph*, std::set<const Graph*>> callers_;
  std::set<const Graph*> pending_;
  Marks stored_ = 0;  // of all that is read from variables, queues and iterators
};

}  // namespace

Marks detail::Sensitivities::of(const Graph& graph, const Node& node) {
  if (marks_.empty()) MarkSpreader(module_, marks_).run();
  const auto found = marks_.find(&graph);
  return found != marks_.end() && node.id < std::ssize(found->second) ? found->second[node.id] : 0;
}

bool detail::Sensitivities::shows_nan_bits(const Graph& graph, const Node& node) {
  if (!has_nan_reader_.has_value()) {
    const auto has_reader = [](const Graph& any) { return has_op_that(any, may_read_bits); };
    has_nan_reader_ =
        has_reader(module_.graph) || std::ranges::any_of(module_.functions, [&](const auto& entry) {
          return has_reader(entry.second.body);
        });
  }
  return *has_nan_reader_ && (of(graph, node) & kShowsNanBits) != 0;
}

}  // namespace headrace
