#include "passes/manager.h"

#include <algorithm>
#include <chrono>

#include <fmt/ranges.h>

#include "core/fail.h"
#include "core/process/interruption.h"
#include "passes/dataset_options.h"
#include "passes/growth.h"
#include "passes/rules/rule_filter.h"
#include "passes/support/sensitivities.h"

namespace headrace {
namespace {

// The built-in passes settle in three rounds. Two that undo each other never would.
constexpr int kMaxRounds = 16;

/// Which nodes a pass may rewrite.
enum class Scope : std::uint8_t { kAll, kUnlessTurnedOff, kWhereTurnedOn };

std::string describe_replacement(const Graph& graph, std::span<const Node* const> nodes) {
  std::vector<std::string> parts;
  for (const Node* node : nodes) {
    std::vector<std::string> inputs;
    for (const Value& input : node->inputs) inputs.push_back(input.name());
    // A new node has a made-up name for now, which would say nothing.
    const bool is_new = graph.use_count(*node) == 0;
    parts.push_back(is_new ? fmt::format("{}({})", node->op, fmt::join(inputs, ", ")) : node->name);
  }
  return parts.empty() ? "erased" : fmt::format("{}", fmt::join(parts, ", "));
}

class Manager {
 public:
  Manager(Module& module, const Evaluator& evaluate, const PassHooks& hooks,
          const Pipeline& pipeline, const Device* kernels)
      : module_(module),
        evaluate_(evaluate),
        hooks_(hooks),
        device_(pipeline.is_for_gpu ? "cuda" : "cpu"),
        kernels_(kernels),
        limits_(module),
        rule_filter_(pipeline) {}

  int run_item(const Pipeline::Item& item) {
    if (!item.pass) return run_to_fixed_point(item.group);
    return run_pass(*item.pass, item.options,
                    item.is_from_preset ? Scope::kUnlessTurnedOff : Scope::kAll);
  }

  int run_pass(const Pass& pass, const Attrs& options, Scope scope) {
    const auto start = std::chrono::steady_clock::now();
    const std::size_t function_count = module_.functions.size();
    detail::Sensitivities sensitivities(module_);
    const PassContext context{options, evaluate_, &sensitivities, device_, kernels_};
    int rewrites = 0;
    try {
      if (is_explaining() || rule_filter_.may_fire(pass, module_)) {
        rewrites = run_on_graph(pass, context, scope, "", module_.graph);
        rewrites += run_on_functions(pass, context, scope);
      }
      if (rewrites > 0) rule_filter_.note_change();
      Interruption::check();
    } catch (...) {
      rethrow_in(fmt::format("pass '{}'", pass.name));
    }
    try {
      if (rewrites > 0 || module_.functions.size() != function_count) verify(module_);
    } catch (...) {
      rethrow_in(fmt::format("pass '{}' left an invalid graph", pass.name));
    }
    const auto [place, is_new] = entry_of_pass_.try_emplace(pass.name, report_.passes.size());
    if (is_new) report_.passes.push_back({pass.name});
    PassReport::Entry* const entry = &report_.passes[place->second];
    ++entry->runs;
    entry->rewrites += rewrites;
    entry->seconds +=
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    if (rewrites > 0 && hooks_.on_change) hooks_.on_change(&pass, module_);
    return rewrites;
  }

  const PassReport& report() const { return report_; }

 private:
  bool is_explaining() const { return hooks_.on_event && hooks_.wants_near_misses; }

  int run_to_fixed_point(const std::vector<Pipeline::Item>& group) {
    int total = 0;
    std::size_t quiet = 0;  // items in a row that changed nothing
    for (std::size_t i = 0; quiet < group.size(); ++i) {
      if (i == kMaxRounds * group.size()) {
        report_.converged = false;
        break;
      }
      const int rewrites = run_item(group[i % group.size()]);
      quiet = rewrites > 0 ? 0 : quiet + 1;
      total += rewrites;
    }
    return total;
  }

  int run_on_functions(const Pass& pass, const PassContext& context, Scope scope) {
    // Only those that exist now, or a pass that adds one for each would never finish.
    std::vector<std::pair<const std::string, Function>*> functions;
    for (auto& entry : module_.functions) functions.push_back(&entry);
    int rewrites = 0;
    for (auto* entry : functions) {
      try {
        rewrites += run_on_graph(pass, context, scope, entry->first, entry->second.body);
      } catch (...) {
        rethrow_in(fmt::format("function '{}'", entry->first));
      }
    }
    return rewrites;
  }

  int run_on_graph(const Pass& pass, const PassContext& context, Scope scope,
                   const std::string& function, Graph& graph) {
    const auto choices = scope == Scope::kAll ? std::nullopt : std::optional(DatasetOptions(graph));
    const GrowthLimits::Meter growth(limits_, pass, graph);
    detail::RewriteObserver observer;
    if (is_explaining()) {
      observer.declined = [&](const Node& node, std::string_view reason) {
        hooks_.on_event({&pass, function, node.name, node.op, false, std::string(reason)});
      };
    }
    if (hooks_.on_event) {
      observer.rewritten = [&](const detail::Rewrite& rewrite) {
        hooks_.on_event({&pass, function, rewrite.node.name, rewrite.node.op, true,
                         describe_replacement(graph, rewrite.replacement),
                         std::string(rewrite.rule)});
        if (hooks_.on_rewrite)
          hooks_.on_rewrite({pass, context.options, function, module_, graph, rewrite});
      };
    }
    observer.allows = [&](const Node& node) {
      if (scope == Scope::kWhereTurnedOn && !choices->turns_on(node, pass.name)) return false;
      if (scope == Scope::kUnlessTurnedOff && choices->turns_off(node, pass.name)) {
        if (observer.declined) observer.declined(node, "the dataset's options turn this pass off");
        return false;
      }
      if (const char* obstacle = growth.obstacle()) {
        if (observer.declined) observer.declined(node, obstacle);
        return false;
      }
      return !hooks_.allows || hooks_.allows(pass);
    };
    Rewriter rewriter(module_, graph, observer);
    pass.run(rewriter, context);
    rewriter.finish();
    return rewriter.rewrite_count();
  }

  Module& module_;
  const Evaluator& evaluate_;
  const PassHooks& hooks_;
  std::string_view device_;
  const Device* kernels_;
  GrowthLimits limits_;
  RuleFilter rule_filter_;
  std::map<std::string, std::size_t> entry_of_pass_;
  PassReport report_;
};

std::set<std::string> passes_that_datasets_request(const Module& module) {
  std::set<std::string> names = DatasetOptions(module.graph).requested_passes();
  for (const auto& entry : module.functions)
    names.merge(DatasetOptions(entry.second.body).requested_passes());
  return names;
}

void run_requested_passes(Manager& manager, const Pipeline& pipeline, const PassRegistry& registry,
                          const Module& module) {
  // A dataset may also name TensorFlow's passes that we do not have, which change no result.
  const std::set<std::string> requested = passes_that_datasets_request(module);
  for (const std::string& name : registry.names()) {
    if (!requested.contains(name) || pipeline.named.contains(name)) continue;
    const Pass& pass = registry.find(name);
    manager.run_pass(pass, pass.options, Scope::kWhereTurnedOn);
  }
}

}  // namespace

PassReport run_passes(const Pipeline& pipeline, const PassRegistry& registry, Module& module,
                      const Evaluator& evaluate, const PassHooks& hooks, const Device* kernels) {
  if (hooks.on_change) hooks.on_change(nullptr, module);
  Manager manager(module, evaluate, hooks, pipeline, kernels);
  const std::span items(pipeline.items);
  for (const Pipeline::Item& item : items.first(items.size() - pipeline.last_count))
    manager.run_item(item);
  if (pipeline.has_preset) run_requested_passes(manager, pipeline, registry, module);
  for (const Pipeline::Item& item : items.last(pipeline.last_count)) manager.run_item(item);
  return manager.report();
}

}  // namespace headrace
