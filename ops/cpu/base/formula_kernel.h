#pragma once

#include <headrace/formula.h>

#include "ops/runtime/kernel_call.h"

namespace headrace::cpu {

/// Runs a composite node as its formula, one node after another.
class FormulaKernel {
 public:
  FormulaKernel(const Device& device, const KernelSetup& setup)
      : body_(formula_of(setup.node)), slot_count_(static_cast<int>(setup.node.inputs.size())) {
    std::vector<int> first_slot(body_->id_limit());
    const auto slot_of = [&](const Value& value) {
      return first_slot[value.node->id] + value.port;
    };
    for (const Node* node : body_->nodes()) {
      if (node->op == "_Arg")
        first_slot[node->id] = static_cast<int>(node->attr<std::int64_t>("index"));
      if (node->has(kBoundary)) continue;
      first_slot[node->id] = slot_count_;
      Step step{device.make_kernel({*node, setup.resources, setup.functions}), slot_count_};
      for (const Value& input : node->inputs) step.inputs.push_back(slot_of(input));
      steps_.push_back(std::move(step));
      slot_count_ += static_cast<int>(node->outputs.size());
    }
    for (const Node* result : body_->results()) results_.push_back(slot_of(result->inputs[0]));
  }

  void operator()(KernelContext& context) const {
    std::vector<Slot> slots(slot_count_);
    for (int i = 0; i < context.input_count(); ++i) slots[i].value = &context.input(i);
    for (const Step& step : steps_) {
      KernelContext inner =
          Contexts::inside(context, slots.data(), step.inputs, &slots[step.first_output]);
      step.kernel(inner);
    }
    for (int port = 0; const int slot : results_) context.set_output(port++, *slots[slot].value);
  }

 private:
  struct Step {
    Kernel kernel;
    int first_output;
    std::vector<int> inputs = {};
  };

  std::shared_ptr<const Graph> body_;
  int slot_count_;
  std::vector<Step> steps_;
  std::vector<int> results_;
};

}  // namespace headrace::cpu
