#include "session/optimize.h"

#include <numeric>
#include <set>

#include <headrace/formula.h>

#include "core/dispatch.h"
#include "core/fail.h"
#include "core/process/graph_work.h"
#include "core/process/interruption.h"
#include "executor/thread_pool.h"
#include "graph/infer.h"
#include "ops/runtime/function_runtime.h"
#include "ops/runtime/kernel_call.h"
#include "ops/runtime/resources.h"
#include "passes/manager.h"
#include "session/accelerators.h"
#include "session/frozen_variables.h"
#include "session/instruments.h"
#include "session/placement/placement.h"

namespace headrace {
namespace {

class NoFunctions final : public FunctionRuntime {
  std::shared_ptr<const PreparedFunction> prepare(const FunctionRef& function) override {
    refuse(function);
  }
  const Graph& body(const FunctionRef& function) override { refuse(function); }

  [[noreturn]] static void refuse(const FunctionRef& function) {
    fail(ErrorCode::kUnimplemented, "function '{}' cannot be called while folding", function.name);
  }
};

bool has_cpu_kernel(const Node& node) { return cpu_device().has_kernel(node.op); }

std::vector<Tensor> evaluate(const Node& node, std::span<const Tensor> inputs, Workers& workers);

std::vector<Tensor> evaluate_formula(const Node& node, std::span<const Tensor> inputs,
                                     Workers& workers) {
  const std::shared_ptr<const Graph> formula = formula_of(node);
  std::vector<std::vector<Tensor>> values(formula->id_limit());
  std::vector<Tensor> results(formula->results().size());
  for (const Node* step : formula->nodes()) {
    std::vector<Tensor> operands;
    for (const Value& input : step->inputs) operands.push_back(values[input.node->id][input.port]);
    if (step->op == "_Arg") {
      values[step->id] = {inputs[step->attr<std::int64_t>("index")]};
    } else if (step->op == "_Retval") {
      results[step->attr<std::int64_t>("index")] = operands[0];
    } else {
      values[step->id] = evaluate(*step, operands, workers);
    }
  }
  return results;
}

std::vector<Tensor> evaluate(const Node& node, std::span<const Tensor> inputs, Workers& workers) {
  if (!std::ranges::equal(inputs, node.inputs, {}, &Tensor::dtype, &Value::dtype)) {
    reject("the tensors do not match the inputs of {}", node.describe());
  }
  if (!has_cpu_kernel(node) && node.def->composite) return evaluate_formula(node, inputs, workers);
  ResourceManager resources;
  NoFunctions functions;
  const Kernel kernel = cpu_device().make_kernel({node, resources, functions});
  std::vector<Slot> slots(inputs.size() + node.outputs.size());
  std::vector<int> input_slots(inputs.size());
  std::iota(input_slots.begin(), input_slots.end(), 0);
  for (std::size_t i = 0; i < inputs.size(); ++i) slots[i].value = &inputs[i];
  std::atomic<bool> is_cancelled = false;
  const std::function<bool()> poll = Interruption::is_due;
  Cancellation cancellation(is_cancelled, &poll);
  KernelContext context =
      Contexts::on(slots.data(), input_slots, slots.data() + inputs.size(), workers, cancellation);
  kernel(context);
  std::vector<Tensor> outputs;
  for (const Slot& slot : std::span(slots).subspan(inputs.size())) {
    if (!slot.value) fail(ErrorCode::kInternal, "the kernel did not set an output");
    outputs.push_back(slot.value->owned());
  }
  return outputs;
}

/// Whether the node would run on the device, and might give other bits there than on the host.
bool may_round_differently(const Accelerator& accelerator, const Module& module, const Node& node,
                           std::span<const Tensor> inputs) {
  const auto has_floats = [](const Tensor& input) {
    return contains(kFloats | kHalves | kComplexes, input.dtype()) && input.size() > 0;
  };
  if (node.def->composite && !has_cpu_kernel(node)) return true;  // its parts may
  return std::ranges::any_of(inputs, has_floats) && accelerator.obstacle(module, node).empty() &&
         !accelerator.rounds_as_host(node);
}

/// The entries of `declared` that have these names, and new ones for the other names.
std::vector<Interface::Entry> entries_for(const std::vector<std::string>& names,
                                          const std::vector<Interface::Entry>& declared,
                                          const Graph& graph) {
  std::map<std::string_view, const Interface::Entry*> by_name;
  for (const Interface::Entry& entry : declared) by_name[entry.name] = &entry;
  std::vector<Interface::Entry> entries;
  entries.reserve(names.size());
  for (const std::string& name : names) {
    const auto found = by_name.find(name);
    entries.push_back(found != by_name.end() ? *found->second
                                             : Interface::Entry{name, graph.value(name).type()});
  }
  return entries;
}

/// The interface of the part of `whole` that `graph` is.
Interface narrowed_interface(const Module& whole, const Signature& signature, const Graph& graph) {
  Interface interface = whole.interface;
  const bool is_narrowed = !signature.fetches.empty() || !signature.targets.empty();
  if (interface.outputs.empty()) {
    if (is_narrowed) interface.fetches = signature.fetches;
    return interface;
  }
  if (is_narrowed)
    interface.outputs = entries_for(signature.fetches, interface.outputs, whole.graph);
  std::vector<std::string> inputs;
  for (const Interface::Entry& input : interface.inputs) {
    if (graph.find(input.name)) inputs.push_back(input.name);
  }
  for (const std::string& feed : signature.feeds) {
    if (std::ranges::count(inputs, feed) == 0) inputs.push_back(feed);
  }
  interface.inputs = entries_for(inputs, interface.inputs, whole.graph);
  return interface;
}

/// Folding can reveal that a node must fail, and a file with such a node would not load.
void check_loadable(const Graph& graph) {
  for (const Node* node : graph.nodes()) {
    try {
      infer_outputs(*node);
    } catch (...) {
      rethrow_in(node->describe());
    }
  }
}

}  // namespace

Signature whole_nodes(const Module& module, const Signature& signature) {
  std::vector<const Node*> nodes;
  for (const auto* names : {&signature.fetches, &signature.targets}) {
    for (const std::string& name : *names)
      nodes.push_back(&module.graph.node(module.graph.locate(name).node));
  }
  Signature whole{signature.feeds};
  const bool is_all = nodes.empty();
  if (is_all && !module.interface.outputs.empty()) {
    for (const Interface::Entry& output : module.interface.outputs)
      nodes.push_back(module.graph.value(output.name).node);
    // A model keeps even the inputs that it does not use, since its callers feed them.
    for (const Interface::Entry& input : module.interface.inputs) {
      const Node* const node = module.graph.value(input.name).node;
      if (node->op != "Placeholder") {
        nodes.push_back(node);
      } else if (std::ranges::count(whole.feeds, input.name) == 0) {
        whole.feeds.push_back(input.name);
      }
    }
  } else if (is_all) {
    nodes = module.graph.nodes();
    std::erase_if(nodes, [&](const Node* node) { return module.graph.use_count(*node) > 0; });
    for (const std::string& fetch : module.interface.fetches) {
      if (const Node* node = module.graph.find(module.graph.locate(fetch).node))
        nodes.push_back(node);
    }
  }
  std::set<const Node*> seen;
  for (const Node* node : nodes) {
    if (!seen.insert(node).second) continue;
    if (node->outputs.empty())
      (node->op == "_Retval" ? whole.fetches : whole.targets).push_back(node->name);
    for (int port = 0; port < std::ssize(node->outputs); ++port)
      whole.fetches.push_back(node->output(port).name());
  }
  return whole;
}

PassReport optimize_binding(Binding& binding, const Pipeline& pipeline, Workers& workers,
                            const Accelerator* accelerator, const PassHooks& hooks,
                            ResourceManager* resources) {
  make_reads_explicit(binding.module.graph);
  for (auto& entry : binding.module.functions) make_reads_explicit(entry.second.body);
  if (resources && pipeline.named.contains("freeze"))
    reconcile_frozen_variables(binding.module, *resources);
  const Evaluator on_host = [&](const Node& node, std::span<const Tensor> inputs) {
    if (accelerator && may_round_differently(*accelerator, binding.module, node, inputs))
      fail(ErrorCode::kUnimplemented, "the GPU may round it differently");
    if (!resources && node.has(kUnpacks))
      fail(ErrorCode::kUnimplemented, "only a session unpacks weights, so that files stay small");
    return evaluate(node, inputs, workers);
  };
  return run_passes(pipeline, pass_registry(), binding.module, on_host, hooks, &cpu_device());
}

void expand_ops_without_kernels(Module& module) {
  const auto expand = [&](Graph& graph) {
    Rewriter rewriter(module, graph);
    expand_composites(rewriter, has_cpu_kernel);
    rewriter.finish();
  };
  expand(module.graph);
  for (auto& entry : module.functions) expand(entry.second.body);
}

Module optimize(const Module& module, const Signature& signature, std::string_view passes,
                PassReport* report) {
  return optimize_with({}, module, signature, passes, report);
}

Module optimize_with(const PassHooks& hooks, const Module& module, const Signature& signature,
                     std::string_view passes, PassReport* report, std::string_view device) {
  const GraphWork work;
  const Accelerator* accelerator = find_accelerator(device);
  const Pipeline pipeline = Pipeline::parse(passes, pass_registry(), accelerator != nullptr);
  verify(module);
  check_signature(module, signature);
  const Signature whole = whole_nodes(module, signature);
  Binding binding = bind_signature(module, whole);
  PassReport made;
  if (!pipeline.items.empty())
    made = optimize_binding(binding, pipeline, *make_thread_pool(0, 0), accelerator, hooks);
  if (report) *report = made;
  if (accelerator && hooks.on_event) {
    Module placed = binding.module;
    make_reads_explicit(placed.graph);
    inline_for_placement(placed);
    place(placed, *accelerator, hooks);
  }
  Module result = unbind(std::move(binding), module, whole);
  check_loadable(result.graph);
  result.interface = narrowed_interface(module, signature, result.graph);
  return result;
}

}  // namespace headrace
