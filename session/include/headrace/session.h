#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <headrace/graph.h>
#include <headrace/kernel.h>
#include <headrace/pass.h>
#include <headrace/saved_model.h>

namespace headrace {

/// The process's CPU kernels: the built-in ones, and those that have been added to it.
Device& cpu_device();

/// Loads a plugin into the process's ops, kernels and passes. See plugin.h.
void load_plugin(const std::filesystem::path& path);

/// What a run is given and what it is asked for. Feeds and fetches are tensor names ("x", "x:1");
/// targets are nodes that run for their effect. Any tensor may be fed.
struct Signature {
  std::vector<std::string> feeds = {};
  std::vector<std::string> fetches = {};
  std::vector<std::string> targets = {};
  auto operator<=>(const Signature& other) const = default;
};

struct SessionOptions {
  std::string passes = "default";
  /// The most nodes that one run has in flight. 0 is the number of cores.
  int inter_op_threads = 0;
  /// The most threads on one kernel. 0 is the lesser of the cores and `inter_op_threads`.
  int intra_op_threads = 0;
  /// "cpu" or "cuda".
  std::string device = "cpu";
};

struct RunOptions {
  /// Asked, by one thread of the run at a time, after about each millisecond of work. Once it
  /// returns true, the run throws kCancelled.
  std::function<bool()> should_cancel = {};
  /// Looked at as often. Past it, the run throws kDeadlineExceeded.
  std::optional<std::chrono::steady_clock::time_point> deadline = {};
  /// In a session on a GPU, whether results stay there. Feeds may always be on either side.
  bool keeps_results_on_device = false;
};

/// One signature of a session, optimized and planned: the cheapest way to run. It may be copied,
/// called from many threads at once, and kept after its Session is gone.
class Callable {
 public:
  /// `feeds` are in the signature's order, and are never written to. A caller that reuses
  /// `results` allocates nothing.
  void run(std::span<const Tensor> feeds, std::vector<Tensor>& results,
           const RunOptions& options = {}) const;
  std::vector<Tensor> operator()(const std::vector<Tensor>& feeds = {}) const;

  const std::vector<Type>& feed_types() const;
  const PassReport& pass_report() const;

 private:
  friend class Session;
  struct Impl;
  explicit Callable(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}
  std::shared_ptr<const Impl> impl_;
};

/// A module with its variables, iterators and threads. All methods are thread-safe.
class Session {
 public:
  /// Throws if the module or an option is invalid.
  explicit Session(Module module, const SessionOptions& options = {});
  Session(Session&& other) noexcept;
  Session& operator=(Session&& other) noexcept;
  ~Session();

  const Module& module() const;

  /// A session for another module, such as this one with more nodes, that has the same passes and
  /// shares this one's variables, iterators and threads.
  Session with_module(Module module) const;

  /// Leaves out what the signature does not need, runs the passes and makes the kernels. The most
  /// recently used signatures are cached. `options` can cancel this work, or give it a deadline.
  Callable prepare(const Signature& signature, const RunOptions& options = {}) const;

  std::vector<Tensor> run(const std::vector<std::string>& fetches,
                          const std::map<std::string, Tensor>& feeds = {},
                          const std::vector<std::string>& targets = {},
                          const RunOptions& options = {}) const;

  /// The present values of the variables that its runs have used, by `variable_key`.
  std::map<std::string, Tensor> variables() const;

  /// Writes `model` as `save_saved_model` does, with this session's variables and tables as they
  /// are now, and perhaps over the folder that it came from. A path with a graph file's extension
  /// gives such a file. Without a model, it is this session's module, which knows no signatures.
  void save(const std::filesystem::path& path, const SavedModel& model) const;
  void save(const std::filesystem::path& path) const;

 private:
  friend struct Instruments;
  struct Impl;
  explicit Session(std::unique_ptr<Impl> impl);
  std::unique_ptr<Impl> impl_;
};

/// The part of `module` that `signature` needs, after `passes`. Feeds become placeholders, and
/// feeds, fetches and targets keep their names. With no fetch or target, the graph's sinks are
/// kept.
Module optimize(const Module& module, const Signature& signature = {},
                std::string_view passes = "default", PassReport* report = nullptr);

/// A copy in which the named placeholders take only these shapes, which may still have open sizes.
/// Throws if one contradicts its placeholder, or a node that depends on it.
Module with_input_shapes(const Module& module, const std::map<std::string, Shape>& shapes);

/// The ops of the module that no CPU kernel implements, in alphabetical order.
std::vector<std::string> unsupported_ops(const Module& module);

}  // namespace headrace
