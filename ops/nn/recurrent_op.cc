#include "core/fail.h"
#include "ops/nn/recurrence.h"
#include "ops/shapes/nn_shapes.h"
#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

/// In the order of `Activation::Kind`, with the defaults of the parameters that each takes.
struct ActivationName {
  std::string_view lower_case;
  std::optional<float> alpha = {};
  std::optional<float> beta = {};
};
constexpr std::array<ActivationName, 11> kActivationNames = {{{"sigmoid"},
                                                              {"tanh"},
                                                              {"relu"},
                                                              {"affine", 1, 0},
                                                              {"leakyrelu", 0.01},
                                                              {"thresholdedrelu", 1},
                                                              {"scaledtanh", 1, 1},
                                                              {"hardsigmoid", 0.2, 0.5},
                                                              {"elu", 1},
                                                              {"softsign"},
                                                              {"softplus"}}};

/// Only the activations that have a parameter take one from its list.
std::vector<Recurrence::Activation> listed_activations(const Node& node) {
  const auto taker = [&](const char* attr) {
    return [values = node.list_attr<float>(attr),
            next = std::size_t{0}](std::optional<float> usual) mutable {
      return usual && next < values.size() ? values[next++] : usual.value_or(0);
    };
  };
  auto take_alpha = taker("activation_alpha");
  auto take_beta = taker("activation_beta");
  std::vector<Recurrence::Activation> activations;
  for (const std::string& name : node.list_attr<std::string>("activations")) {
    const auto* const found =
        std::ranges::find_if(kActivationNames, [&](const ActivationName& known) {
          return std::ranges::equal(name, known.lower_case, {},
                                    [](unsigned char c) { return std::tolower(c); });
        });
    if (found == kActivationNames.end()) reject("no activation is named '{}'", name);
    activations.push_back(
        {static_cast<Recurrence::Activation::Kind>(found - kActivationNames.begin()),
         take_alpha(found->alpha), take_beta(found->beta)});
  }
  return activations;
}

double recurrence_cost(const Node& node) {
  const Shape& x = node.inputs[Recurrence::kX].shape();
  const auto weights = static_cast<double>(node.inputs[Recurrence::kW].shape().num_elements() +
                                           node.inputs[Recurrence::kR].shape().num_elements());
  return static_cast<double>(x[0]) *
         (200 + 2 * kNsPerMultiplyAdd * static_cast<double>(x[1]) * weights);
}

}  // namespace

Recurrence::Recurrence(const Node& node)
    : cell(choice_attr<Cell>(node, "cell", {"RNN", "GRU", "LSTM"})),
      direction(choice_attr<Direction>(node, "direction", {"forward", "reverse", "bidirectional"})),
      activations(listed_activations(node)),
      clip(node.attr<float>("clip")),
      couples_input_and_forget(node.attr<bool>("input_forget")),
      is_linear_before_reset(node.attr<bool>("linear_before_reset")) {
  const std::int64_t count = directions() * activations_per_direction();
  if (!activations.empty() && std::ssize(activations) < count)
    reject("it needs {} activations, but has {}", count, activations.size());
  while (std::ssize(activations) < count) {
    const bool is_for_gates =
        cell != Cell::kRnn && std::ssize(activations) % activations_per_direction() == 0;
    activations.push_back({is_for_gates ? Activation::kSigmoid : Activation::kTanh});
  }
}

std::vector<Shape> Recurrence::output_shapes(const Shape& x, const Shape& r) const {
  require_rank(x, 3, "the input");
  require_rank(r, 3, "the recurrent weights");
  const Shape steps = x.has_rank() ? x : Shape::of_rank(3);
  const std::int64_t hidden = r.has_rank() ? r[2] : kUnknownDim;
  const Shape state{directions(), steps[1], hidden};
  return {
      {steps[0], directions(), steps[1], hidden}, state, cell == Cell::kLstm ? state : Shape{0}};
}

void add_recurrent_op(OpRegistry& ops) {
  ops.add(OpDef("_Recurrent",
                "x: T, w: T, r: T, bias: T, lengths: int32, initial_h: T, initial_c: T, "
                "peepholes: T -> y: T, h: T, c: T")
              .attr("cell", "LSTM")
              .attr("direction", "forward")
              .attr("activations", Attr::List())
              .attr("activation_alpha", Attr::List())
              .attr("activation_beta", Attr::List())
              .attr("clip", 0.0)
              .attr("input_forget", false)
              .attr("linear_before_reset", false)
              .shapes([](const Node& node) {
                return Recurrence(node).output_shapes(node.inputs[Recurrence::kX].shape(),
                                                      node.inputs[Recurrence::kR].shape());
              })
              .cost(recurrence_cost));
}

}  // namespace headrace
