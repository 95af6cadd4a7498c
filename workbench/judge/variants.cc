#include "workbench/judge/variants.h"

#include <cmath>
#include <set>

#include <fmt/core.h>

#include <headrace/analysis.h>
#include <headrace/fusion_role.h>
#include <headrace/matching.h>

#include "graph/infer.h"
#include "session/optimize.h"
#include "workbench/check/behavior.h"

namespace headrace::workbench {
namespace {

using ValueKey = std::pair<const Node*, int>;

bool is_float_value(const Type& type) { return is_floating(type.dtype) && !type.is_ref; }

/// Ops that only move, choose or exactly change their floats. Noise around them would hide a wrong
/// threshold or tie.
bool never_rounds(const Node& node) {
  return node.has(kForwardsInput) || node.has(kReadsOnlyShape) ||
         node.def->fusion_role == FusionRole::kSlice ||
         is_any_of(node, {"Abs",
                          "BatchToSpaceND",
                          "BroadcastTo",
                          "Ceil",
                          "CheckNumerics",
                          "ClipByValue",
                          "ConcatV2",
                          "DepthToSpace",
                          "EnsureShape",
                          "ExpandDims",
                          "Fill",
                          "Floor",
                          "Gather",
                          "GatherNd",
                          "GatherV2",
                          "Max",
                          "MaxPool",
                          "Maximum",
                          "Min",
                          "Minimum",
                          "MirrorPad",
                          "Neg",
                          "OneHot",
                          "Pack",
                          "Pad",
                          "PadV2",
                          "Relu",
                          "Relu6",
                          "ReluGrad",
                          "Reshape",
                          "ReverseV2",
                          "Rint",
                          "Round",
                          "Select",
                          "SelectV2",
                          "Sign",
                          "SpaceToBatchND",
                          "SpaceToDepth",
                          "SplitV",
                          "Squeeze",
                          "Tile",
                          "TopKV2",
                          "Transpose"});
}

/// Copies a graph, and lets `compute` put other nodes in the place of each pure one.
class VariantWriter {
 public:
  VariantWriter(const Graph& source, std::set<std::string> fed)
      : source_(source), fed_(std::move(fed)), graph_(source.ops()), copies_(source.id_limit()) {}
  VariantWriter(const VariantWriter&) = delete;
  VariantWriter& operator=(const VariantWriter&) = delete;
  virtual ~VariantWriter() = default;

  Graph write() && {
    for (const Node* node : source_.nodes()) {
      NodeSpec spec = source_.spec_of(*node, copies_);
      const auto is_opaque = [](const Value& input) {
        return input.type().is_ref || is_handle(input.dtype()) || input.dtype() == DType::kUnknown;
      };
      const bool is_plain = !node->has(kStateful) && !node->has(kBoundary) &&
                            !node->has(kReadsBits) && !fed_.contains(node->name) &&
                            called_functions(*node).empty() &&
                            std::ranges::none_of(node->inputs, is_opaque) &&
                            std::ranges::none_of(node->outputs, is_handle, &Type::dtype);
      // The name goes to what has the node's own results, for those who fetch it or wait for it.
      if (auto results = is_plain ? compute(*node, spec) : std::vector<Value>(); !results.empty())
        spec = {"IdentityN", std::move(results), {}, node->name};
      copies_[node->id] = &graph_.add(std::move(spec));
    }
    return std::move(graph_);
  }

 protected:
  /// Nothing to leave the node as it is.
  virtual std::vector<Value> compute(const Node& node, NodeSpec spec) = 0;

  const Node& add(NodeSpec spec) {
    do {
      spec.name = fmt::format("_variant_{}", ++added_);
    } while (source_.find(spec.name));
    return graph_.add(std::move(spec));
  }

 private:
  const Graph& source_;
  std::set<std::string> fed_;
  Graph graph_;
  std::vector<const Node*> copies_;
  int added_ = 0;
};

class JitterWriter final : public VariantWriter {
 public:
  JitterWriter(const Graph& source, std::set<std::string> fed, int& seed,
               std::optional<double> rounding)
      : VariantWriter(source, std::move(fed)), seed_(seed), rounding_(rounding) {}

 private:
  std::vector<Value> compute(const Node& node, NodeSpec spec) override {
    if (std::ranges::none_of(node.outputs, is_float_value)) return {};
    if (is_mask(node)) masks_.insert(&node);
    if (masks_.contains(&node) || never_rounds(node) ||
        std::ranges::none_of(node.inputs, is_float_value, &Value::type))
      return {};
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const Value& input = node.inputs[i];
      // The other factor's noise tells as much, at far less cost.
      constexpr std::int64_t kMostJitteredWeights = 4096;
      const bool is_weights =
          i == 1 && is_product(node) && input.shape().num_elements() > kMostJitteredWeights;
      if (!is_float_value(input.type()) || masks_.contains(input.node) || is_weights) continue;
      Value& moved = jittered_[{input.node, input.port}];
      if (!moved.node) moved = jitter(spec.inputs[i], 1);
      // Else `x - x` would have no noise, though `x - (x + y)` is a fair way to write `x - x - y`.
      spec.inputs[i] = i > 0 && input == node.inputs[0] ? jitter(moved, 1) : moved;
    }
    const Node& copy = add(std::move(spec));
    std::vector<Value> results;
    for (int port = 0; port < std::ssize(node.outputs); ++port) {
      const Value result = copy.output(port);
      results.push_back(is_float_value(result.type()) ? jitter(result, inner_roundings(node))
                                                      : result);
      jittered_[{&node, port}] = results.back();
    }
    return results;
  }

  /// Whole numbers that no order of computing would round. Noise in `(1 - mask) * -1e9` would drown
  /// all else.
  bool is_mask(const Node& node) const {
    if (node.op == "Const") {
      const Tensor& value = *node.output().constant();
      return value.size() <= 4096 && std::ranges::all_of(as_doubles(value), [](double x) {
               return x == 0 || std::abs(x) == 1;
             });
    }
    if (node.op == "Cast" && !is_floating(node.inputs[0].dtype())) return true;
    const bool shifts = (is_addition(node) || node.op == "Sub") &&
                        std::ranges::any_of(node.inputs, &Value::constant);
    return (shifts || never_rounds(node)) &&
           std::ranges::all_of(node.inputs, [&](const Value& input) {
             return !is_floating(input.dtype()) || masks_.contains(input.node);
           });
  }

  /// A long sum rounds many times, and another order of its terms as often.
  static double inner_roundings(const Node& node) {
    if (node.def->fusion_role != FusionRole::kReduction && node.op != "Cumsum") return 1;
    double terms = 1;
    for (const std::int64_t dim : node.inputs[0].shape())
      terms *= dim > 0 ? static_cast<double>(dim) : 16;
    for (const std::int64_t dim : node.op == "Cumsum" ? Shape() : node.outputs[0].shape)
      terms /= dim > 0 ? static_cast<double>(dim) : 16;
    return is_half(node.outputs[0].dtype) ? 1 : std::clamp(std::sqrt(terms) / 8, 1.0, 16.0);
  }

  Value jitter(const Value& value, double times) {
    constexpr double kRoundings = 3;
    const double size =
        rounding_ ? kRoundings * times * std::max(*rounding_, epsilon_of(value.dtype())) : 0;
    return add({"_Jitter", {value}, {{"size", size}, {"seed", ++seed_}}}).output();
  }

  int& seed_;
  std::optional<double> rounding_;  // with none, it only flushes
  std::map<ValueKey, Value> jittered_;
  std::set<const Node*> masks_;
};

class WideWriter final : public VariantWriter {
 public:
  using VariantWriter::VariantWriter;

 private:
  std::vector<Value> compute(const Node& node, NodeSpec spec) override {
    const auto is_complex = [](DType dtype) { return contains(kComplexes, dtype); };
    if (node.inputs.empty() || node.outputs.empty() ||
        std::ranges::any_of(node.inputs, is_complex, &Value::dtype) ||
        std::ranges::any_of(node.outputs, is_complex, &Type::dtype) ||
        !widen_types(*node.def, spec.attrs))
      return {};
    const std::vector<Type> declared = declared_inputs({.def = node.def, .attrs = spec.attrs});
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (declared[i].dtype == node.inputs[i].dtype()) continue;
      Value& wide = wide_[{node.inputs[i].node, node.inputs[i].port}];
      if (!wide.node) wide = converted(spec.inputs[i], DType::kFloat64);
      spec.inputs[i] = wide;
    }
    const Node& copy = add(std::move(spec));
    std::vector<Value> results;
    for (int port = 0; port < std::ssize(node.outputs); ++port) {
      if (copy.outputs[port].dtype == DType::kFloat64) wide_[{&node, port}] = copy.output(port);
      results.push_back(converted(copy.output(port), node.outputs[port].dtype));
    }
    return results;
  }

  static bool widen_types(const OpDef& def, Attrs& attrs) {
    bool has_changed = false;
    for (const auto* args : {&def.inputs, &def.outputs}) {
      for (const ArgDef& arg : *args) {
        const auto attr = attrs.find(arg.type_attr);
        const DType* dtype = attr == attrs.end() ? nullptr : attr->second.get_if<DType>();
        if (!dtype || widened(*dtype) != DType::kFloat32) continue;
        attr->second = DType::kFloat64;
        has_changed = true;
      }
    }
    return has_changed;
  }

  Value converted(const Value& value, DType dtype) {
    return value.dtype() == dtype ? value : add({"Cast", {value}, {{"DstT", dtype}}}).output();
  }

  std::map<ValueKey, Value> wide_;
};

template <class Write>
Subject variant_of(Subject subject, const Write& write) {
  expand_ops_without_kernels(subject.module);
  std::set<std::string> fed;
  for (const Feeds* feeds : {&subject.feeds, &subject.init_feeds}) {
    for (const auto& feed : *feeds) fed.emplace(parse_tensor_name(feed.first).node);
  }
  subject.module.graph = write(subject.module.graph, fed);
  for (auto& entry : subject.module.functions) entry.second.body = write(entry.second.body, {});
  return subject;
}

}  // namespace

double epsilon_of(DType dtype) {
  if (dtype == DType::kFloat64 || dtype == DType::kComplex128) return 0x1p-52;
  if (is_half(dtype)) return dtype == DType::kFloat16 ? 0x1p-10 : 0x1p-7;
  return 0x1p-23;
}

Subject jittered(const Subject& subject, int seed, double rounding) {
  constexpr int kSeedsOfOneCopy = 1 << 20;
  seed *= kSeedsOfOneCopy;
  return variant_of(subject, [&](const Graph& graph, const std::set<std::string>& fed) {
    return JitterWriter(graph, fed, seed, rounding).write();
  });
}

Subject flushed(const Subject& subject) {
  int seed = 0;
  return variant_of(subject, [&](const Graph& graph, const std::set<std::string>& fed) {
    return JitterWriter(graph, fed, seed, std::nullopt).write();
  });
}

Subject in_float64(const Subject& subject) {
  return variant_of(subject, [](const Graph& graph, const std::set<std::string>& fed) {
    return WideWriter(graph, fed).write();
  });
}

}  // namespace headrace::workbench
