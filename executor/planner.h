#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>

#include "executor/plan.h"
#include "ops/runtime/function_runtime.h"

namespace headrace {

/// Makes the plans of one module, and prepares each of its functions at most once.
class Planner final : public FunctionRuntime {
 public:
  Planner(const Module& module, const Device& device, ResourceManager& resources,
          std::shared_ptr<ThreadPool> threads, std::shared_ptr<Trace> trace)
      : module_(module),
        device_(device),
        resources_(resources),
        threads_(std::move(threads)),
        trace_(std::move(trace)) {}

  /// Makes the kernel of a node, in any graph, that runs elsewhere and names itself in errors.
  /// Empty for the others.
  using OtherKernels = std::function<Kernel(const KernelSetup&)>;

  /// Plans the main graph, whose `parameters` are given for each run. Throws, naming them all, if
  /// it needs ops that have no kernel.
  std::shared_ptr<const Plan> plan_main(std::span<const Node* const> parameters,
                                        const OtherKernels& others = {});

  std::shared_ptr<const PreparedFunction> prepare(const FunctionRef& function) override;
  const Graph& body(const FunctionRef& function) override {
    return module_.function(function.name).body;
  }

 private:
  std::shared_ptr<Plan> plan(const Graph& graph, std::span<const Node* const> parameters);
  /// Adds the step of a node to the trace, and returns its place there.
  int trace_step(const Graph& graph, const Node& node, std::vector<int> predecessors);
  /// Those in which `first_effect` finds something.
  const std::set<std::string>& impure_functions();
  /// Those that reach a node for which `draws_in_order` holds.
  const std::set<std::string>& ordered_functions();
  /// Whether the node, or one in a function that it runs, is unbounded.
  bool may_never_end(const Node& node);

  const Module& module_;
  const Device& device_;
  ResourceManager& resources_;
  std::shared_ptr<ThreadPool> threads_;
  std::shared_ptr<Trace> trace_;
  std::set<const Graph*> traced_bodies_;  // of the functions that traced calls and branches run
  OtherKernels others_;
  std::map<std::string, std::shared_ptr<const PreparedFunction>>
      functions_;  // null while being made
  int nesting_ = 0;
  // Names of functions, found when first asked for.
  std::optional<std::set<std::string>> impure_;
  std::optional<std::set<std::string>> ordered_;
  std::optional<std::set<std::string>> unbounded_;
};

/// The ops that `graph` and the functions it calls need, but `device` has no kernel for, each with
/// one node that needs it.
std::map<std::string, const Node*> missing_ops(const Module& module, const Device& device,
                                               bool only_needed);

}  // namespace headrace
