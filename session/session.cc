#include <mutex>

#include <fmt/format.h>

#include <headrace/ops.h>
#include <headrace/plugin.h>
#include <headrace/session.h>

#include "datasets/kernels.h"
#include "executor/planner.h"
#include "executor/runner.h"
#include "ops/cpu/kernels.h"
#include "ops/resources.h"
#include "session/instruments.h"
#include "session/optimize.h"

namespace headrace {
namespace {

// Each plan holds its own folded constants.
constexpr std::size_t kMostCachedPlans = 256;

/// Checked before the passes, which might remove the need, so that all pipelines agree.
void check_all_fed(const Binding& binding) {
  std::vector<std::string> missing;
  for (const Node* node : binding.unfed_placeholders())
    missing.push_back(fmt::format("'{}' ({})", node->name, to_string(node->outputs[0])));
  if (!missing.empty()) reject("missing feed for placeholder {}", fmt::join(missing, ", "));
}

}  // namespace

Device& cpu_device() {
  // Never destroyed: a kernel may belong to a plugin that has already been unloaded.
  static Device* const device = [] {
    auto* cpu = new Device("cpu");
    add_cpu_kernels(*cpu);
    add_dataset_kernels(*cpu);
    return cpu;
  }();
  return *device;
}

void load_plugin(const std::filesystem::path& path) {
  Registries registries{op_registry(), cpu_device(), pass_registry()};
  load_plugin(path, registries);
}

std::vector<std::string> unsupported_ops(const Module& module) {
  std::vector<std::string> ops;
  for (const auto& entry : missing_ops(module, cpu_device(), false)) ops.push_back(entry.first);
  return ops;
}

struct Callable::Impl {
  Impl(std::shared_ptr<const Plan> plan, PassReport report)
      : runner(std::move(plan)), report(std::move(report)) {
    for (const Plan::Parameter& parameter : runner.plan().parameters)
      feed_types.push_back(parameter.type);
  }
  Runner runner;
  PassReport report;
  std::vector<Type> feed_types;
};

void Callable::run(std::span<const Tensor> feeds, std::vector<Tensor>& results,
                   const RunOptions& options) const {
  impl_->runner.run(feeds, results, options.should_cancel);
}

std::vector<Tensor> Callable::operator()(const std::vector<Tensor>& feeds) const {
  std::vector<Tensor> results;
  run(feeds, results);
  return results;
}

const std::vector<Type>& Callable::feed_types() const { return impl_->feed_types; }
const PassReport& Callable::pass_report() const { return impl_->report; }

struct Session::Impl {
  struct CacheEntry {
    Callable callable;
    std::uint64_t last_use;
  };

  Impl(Module source, Pipeline passes, std::shared_ptr<ThreadPool> pool,
       std::shared_ptr<ResourceManager> state)
      : module(std::move(source)),
        pipeline(std::move(passes)),
        threads(std::move(pool)),
        resources(std::move(state)) {
    verify(module);
  }

  Callable compile(const Signature& signature) {
    Binding binding = bind_signature(module, signature);
    check_all_fed(binding);
    PassReport report = optimize_binding(binding, pipeline, workers_of(*threads), hooks);
    Planner planner(binding.module, cpu_device(), *resources, threads, trace);
    return Callable(
        std::make_shared<Callable::Impl>(planner.plan_main(binding.feeds), std::move(report)));
  }

  const Module module;
  const Pipeline pipeline;
  const std::shared_ptr<ThreadPool> threads;
  std::shared_ptr<ResourceManager> resources;
  PassHooks hooks;
  std::shared_ptr<Trace> trace;

  std::mutex cache_mutex;  // guards the rest
  std::map<Signature, CacheEntry> cache;
  std::uint64_t uses = 0;
};

Session::Session(Module module, const SessionOptions& options)
    : impl_(std::make_unique<Impl>(
          std::move(module), Pipeline::parse(options.passes, pass_registry()),
          make_thread_pool(options.inter_op_threads, options.intra_op_threads),
          std::make_shared<ResourceManager>())) {
  if (options.device == "cuda") fail(ErrorCode::kUnimplemented, "this build has no CUDA back end");
  if (options.device != "cpu") {
    reject("no device is named '{}'{}", options.device,
           did_you_mean(options.device, {"cpu", "cuda"}));
  }
}

Session::Session(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}

Session::Session(Session&& other) noexcept = default;
Session& Session::operator=(Session&& other) noexcept = default;
Session::~Session() = default;

const Module& Session::module() const { return impl_->module; }

Session Instruments::make_session(Module module, const SessionOptions& options) const {
  Session session(std::move(module), options);
  session.impl_->hooks = hooks;
  session.impl_->trace = trace;
  if (resources) session.impl_->resources = resources;
  return session;
}

Session Session::with_module(Module module) const {
  return Session(
      std::make_unique<Impl>(std::move(module), impl_->pipeline, impl_->threads, impl_->resources));
}

Callable Session::prepare(const Signature& signature) const {
  auto& cache = impl_->cache;
  std::unique_lock lock(impl_->cache_mutex);
  auto entry = cache.find(signature);
  if (entry == cache.end()) {
    // Other signatures run meanwhile. Two threads may both compile this one, which is harmless.
    lock.unlock();
    Callable callable = impl_->compile(signature);
    lock.lock();
    if (cache.size() >= kMostCachedPlans) {
      cache.erase(std::ranges::min_element(cache, {},
                                           [](const auto& item) { return item.second.last_use; }));
    }
    entry = cache.try_emplace(signature, Impl::CacheEntry{std::move(callable), 0}).first;
  }
  entry->second.last_use = ++impl_->uses;
  return entry->second.callable;
}

std::vector<Tensor> Session::run(const std::vector<std::string>& fetches,
                                 const std::map<std::string, Tensor>& feeds,
                                 const std::vector<std::string>& targets,
                                 const RunOptions& options) const {
  Signature signature{{}, fetches, targets};
  std::vector<Tensor> values;
  for (const auto& [name, value] : feeds) {
    signature.feeds.push_back(name);
    values.push_back(value);
  }
  std::vector<Tensor> results;
  prepare(signature).run(values, results, options);
  return results;
}

}  // namespace headrace
