#include <cmath>
#include <set>

#include <headrace/fusion_role.h>
#include <headrace/matching.h>

#include "workbench/check/behavior.h"
#include "workbench/judge/variant_writer.h"
#include "workbench/judge/variants.h"

namespace headrace::workbench {
namespace {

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

}  // namespace headrace::workbench
