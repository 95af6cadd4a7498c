#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include <headrace/rewriter.h>

namespace headrace {

class Device;
class RuleSet;

namespace detail {
class Sensitivities;
}

/// Runs a node on the given inputs with the real CPU kernel. Throws as that does.
using Evaluator = std::function<std::vector<Tensor>(const Node&, std::span<const Tensor> inputs)>;

struct PassContext {
  const Attrs& options;  // every option that the pass declares, with the user's value if given
  const Evaluator& evaluate;
  detail::Sensitivities* sensitivities = nullptr;  // for `apply_inexact_rule` and the fusions
  std::string_view device = "cpu";                 // that the graph is to run on: "cpu" or "cuda"
  const Device* kernels = nullptr;                 // the CPU's, which any session can fall back on

  template <class T>
  const T& option(const std::string& name) const {
    return std::get<T>(options.at(name).variant());
  }
};

/// What a pass makes more of. All such passes of a pipeline share a budget for each, since a few
/// lines of a graph can ask for any amount. Once it is spent, their rewrites are held back.
enum class Growth : std::uint8_t { kNone, kCopiesFunctions, kComputesConstants };

struct Pass {
  std::string name;
  std::string summary;
  /// Called on the main graph and on each function's body, perhaps from several threads at once.
  std::function<void(Rewriter&, const PassContext&)> run;
  /// Options with their defaults, each an int, a float, a bool or a string.
  Attrs options = {};
  /// Whether results, errors and effects stay exactly as they were.
  bool is_exact = true;
  Growth growth = Growth::kNone;
  /// The ops that it looks for, around which `check --random` grows its graphs.
  std::vector<std::string> ops = {};
  /// The named rules among its rewrites, which can be listed, turned off and proved.
  std::shared_ptr<const RuleSet> rules = {};
  bool has_only_rules = false;  // so that it need not run where none of them can match
};

/// Thread-safe.
class PassRegistry {
 public:
  /// Throws if the name is taken, or is not made of letters, digits and underscores.
  void add(Pass pass);
  /// The same, but takes over the name. Sessions that were made earlier keep the pass that they
  /// had.
  void replace(Pass pass);
  /// Throws with the nearest name.
  const Pass& find(std::string_view name) const;
  std::vector<std::string> names() const;

 private:
  void insert(Pass pass, bool may_replace);

  mutable std::mutex mutex_;
  std::deque<Pass> all_;
  std::map<std::string, const Pass*, std::less<>> passes_;
};

/// The process's passes: the built-in ones, and those that have been added to it.
PassRegistry& pass_registry();

/// What a pipeline did.
struct PassReport {
  struct Entry {
    std::string name;
    int runs = 0;
    int rewrites = 0;
    double seconds = 0;
  };
  std::vector<Entry> passes;  // in the order in which each first ran
  /// False if a `repeat(...)` was still making changes when it reached its cap.
  bool converged = true;
};

}  // namespace headrace
