#include "passes/manager.h"

#include <algorithm>
#include <chrono>

#include "core/fail.h"
#include "passes/dataset_options.h"

namespace headrace {
namespace {

// The built-in passes settle in three rounds. Two that undo each other never would.
constexpr int kMaxRounds = 16;

/// Which nodes a pass may rewrite.
enum class Scope : std::uint8_t { kAll, kUnlessTurnedOff, kWhereTurnedOn };

class Manager {
 public:
  Manager(Module& module, const Evaluator& evaluate) : module_(module), evaluate_(evaluate) {}

  int run_item(const Pipeline::Item& item) {
    if (!item.pass) return run_to_fixed_point(item.group);
    return run_pass(*item.pass, item.options,
                    item.is_from_preset ? Scope::kUnlessTurnedOff : Scope::kAll);
  }

  int run_pass(const Pass& pass, const Attrs& options, Scope scope) {
    const auto start = std::chrono::steady_clock::now();
    const std::size_t function_count = module_.functions.size();
    int rewrites = 0;
    try {
      rewrites = run_on_graph(pass, options, scope, module_.graph);
      rewrites += run_on_functions(pass, options, scope);
    } catch (...) {
      rethrow_in(fmt::format("pass '{}'", pass.name));
    }
    try {
      if (rewrites > 0 || module_.functions.size() != function_count) verify(module_);
    } catch (...) {
      rethrow_in(fmt::format("pass '{}' left an invalid graph", pass.name));
    }
    auto entry = std::ranges::find(report_.passes, pass.name, &PassReport::Entry::name);
    if (entry == report_.passes.end()) entry = report_.passes.insert(entry, {pass.name});
    ++entry->runs;
    entry->rewrites += rewrites;
    entry->seconds +=
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return rewrites;
  }

  const PassReport& report() const { return report_; }

 private:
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

  int run_on_functions(const Pass& pass, const Attrs& options, Scope scope) {
    // Only those that exist now, or a pass that adds one for each would never finish.
    std::vector<std::pair<const std::string, Function>*> functions;
    for (auto& entry : module_.functions) functions.push_back(&entry);
    int rewrites = 0;
    for (auto* entry : functions) {
      try {
        rewrites += run_on_graph(pass, options, scope, entry->second.body);
      } catch (...) {
        rethrow_in(fmt::format("function '{}'", entry->first));
      }
    }
    return rewrites;
  }

  int run_on_graph(const Pass& pass, const Attrs& options, Scope scope, Graph& graph) {
    Rewriter::Observer observer;
    if (scope != Scope::kAll) {
      observer.allows = [&pass, scope, choices = DatasetOptions(graph)](const Node& node) {
        return scope == Scope::kWhereTurnedOn ? choices.turns_on(node, pass.name)
                                              : !choices.turns_off(node, pass.name);
      };
    }
    Rewriter rewriter(module_, graph, observer);
    pass.run(rewriter, {options, evaluate_});
    rewriter.finish();
    return rewriter.rewrite_count();
  }

  Module& module_;
  const Evaluator& evaluate_;
  PassReport report_;
};

std::set<std::string> passes_that_datasets_request(const Module& module) {
  std::set<std::string> names = DatasetOptions(module.graph).requested_passes();
  for (const auto& entry : module.functions)
    names.merge(DatasetOptions(entry.second.body).requested_passes());
  return names;
}

}  // namespace

PassReport run_passes(const Pipeline& pipeline, const PassRegistry& registry, Module& module,
                      const Evaluator& evaluate) {
  Manager manager(module, evaluate);
  for (const Pipeline::Item& item : pipeline.items) manager.run_item(item);
  if (!pipeline.has_preset) return manager.report();
  // A dataset may also name TensorFlow's passes that we do not have, which change no result.
  const std::set<std::string> requested = passes_that_datasets_request(module);
  for (const std::string& name : registry.names()) {
    if (!requested.contains(name) || pipeline.named.contains(name)) continue;
    const Pass& pass = registry.find(name);
    manager.run_pass(pass, pass.options, Scope::kWhereTurnedOn);
  }
  return manager.report();
}

}  // namespace headrace
