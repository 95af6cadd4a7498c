#include <mutex>

#include <fmt/ranges.h>

#include <headrace/ops.h>
#include <headrace/plugin.h>
#include <headrace/session.h>

#include "core/process/fork.h"
#include "core/process/graph_work.h"
#include "core/process/interruption.h"
#include "core/process/out_of_memory.h"
#include "datasets/kernels.h"
#include "executor/planner.h"
#include "executor/runner.h"
#include "executor/thread_pool.h"
#include "ops/cpu/base/kernels.h"
#include "ops/runtime/resources.h"
#include "passes/plugin_loader.h"
#include "session/accelerators.h"
#include "session/instruments.h"
#include "session/optimize.h"
#include "session/placement/placement.h"
#include "session/saved_model/saving.h"
#include "session/shared_constants.h"

namespace headrace {
namespace {

constexpr std::size_t kMostCachedPlans = 256;

/// Checked before the passes, which might remove the need, so that all pipelines agree.
void check_all_fed(const Binding& binding) {
  std::vector<std::string> missing;
  for (const Node* node : binding.unfed_placeholders())
    missing.push_back(fmt::format("'{}' ({})", node->name, to_string(node->outputs[0])));
  if (!missing.empty()) reject("missing feed for placeholder {}", fmt::join(missing, ", "));
}

/// Calls `work(should_cancel)`, inside which a missed deadline is a cancellation like any other.
template <class Work>
auto until(std::chrono::steady_clock::time_point deadline, const RunOptions& options,
           const Work& work) {
  bool is_late = false;
  const auto should_stop = [&] {
    is_late = std::chrono::steady_clock::now() >= deadline;
    return is_late || (options.should_cancel && options.should_cancel());
  };
  if (std::chrono::steady_clock::now() >= deadline)
    fail(ErrorCode::kDeadlineExceeded, "the deadline passed before the run began");
  try {
    return work(std::cref(should_stop));
  } catch (const Error& error) {
    if (!is_late || error.code() != ErrorCode::kCancelled) throw;
    fail(ErrorCode::kDeadlineExceeded, "{}, as its deadline passed", error.what());
  }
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
  const GraphWork work;
  std::vector<std::string> ops;
  for (const auto& entry : missing_ops(module, cpu_device(), false)) ops.push_back(entry.first);
  return ops;
}

struct Callable::Impl {
  Impl(std::shared_ptr<const Plan> plan, PassReport report, std::unique_ptr<DeviceRunner> around)
      : runner(std::move(plan)), device_runner(std::move(around)), report(std::move(report)) {
    for (const Plan::Parameter& parameter : runner.plan().parameters)
      feed_types.push_back(parameter.type);
  }
  Runner runner;
  std::unique_ptr<DeviceRunner> device_runner;  // null on the CPU
  PassReport report;
  std::vector<Type> feed_types;
};

void Callable::run(std::span<const Tensor> feeds, std::vector<Tensor>& results,
                   const RunOptions& options) const try {
  if (options.deadline) {
    return until(*options.deadline, options, [&](std::function<bool()> should_cancel) {
      run(feeds, results, {std::move(should_cancel), {}, options.keeps_results_on_device});
    });
  }
  const auto steps = [&](std::span<const Tensor> given, std::vector<Tensor>& computed) {
    impl_->runner.run(given, computed, options.should_cancel);
  };
  if (impl_->device_runner)
    return impl_->device_runner->run(feeds, results, options.keeps_results_on_device,
                                     std::cref(steps));
  if (options.keeps_results_on_device)
    reject("results can stay on the device only in a session on a GPU");
  if (std::ranges::none_of(feeds, &Tensor::is_on_device)) return steps(feeds, results);
  std::vector<Tensor> on_host(feeds.size());
  std::ranges::transform(feeds, on_host.begin(), &Tensor::on_host);
  steps(on_host, results);
} catch (const std::bad_alloc&) {
  fail_out_of_memory();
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

  Impl(Module source, Pipeline passes, Accelerator* device, std::shared_ptr<ThreadPool> pool,
       std::shared_ptr<ResourceManager> state)
      : module(std::move(source)),
        pipeline(std::move(passes)),
        accelerator(device),
        threads(std::move(pool)),
        resources(std::move(state)) {
    verify(module);
  }

  Callable compile(const Signature& signature, const RunOptions& options) {
    if (options.deadline) {
      return until(*options.deadline, options, [&](std::function<bool()> should_cancel) {
        return compile(signature, {std::move(should_cancel)});
      });
    }
    const GraphWork work;
    const Interruption interruption(options.should_cancel);
    Binding binding = bind_signature(module, signature, Defaults::kAreTaken);
    check_all_fed(binding);
    PassReport report =
        optimize_binding(binding, pipeline, *threads, accelerator, hooks, resources.get());
    expand_ops_without_kernels(binding.module);
    share_constants(binding.module, *resources);
    Planner planner(binding.module, cpu_device(), *resources, threads, trace);
    if (!accelerator)
      return Callable(std::make_shared<Callable::Impl>(planner.plan_main(binding.feeds),
                                                       std::move(report), nullptr));

    inline_for_placement(binding.module);
    const Placement placement = place(binding.module, *accelerator);
    const auto on_device = [&](const KernelSetup& setup) {
      const DeviceStep* step = placement.step_of(setup.node);
      return step ? accelerator->make_kernel(setup, cpu_device(), *step, trace != nullptr)
                  : nullptr;
    };
    return Callable(std::make_shared<Callable::Impl>(
        planner.plan_main(binding.feeds, on_device), std::move(report),
        accelerator->make_runner(placement.facts, *resources)));
  }

  const Module module;
  const Pipeline pipeline;
  Accelerator* const accelerator;  // null on the CPU
  const std::shared_ptr<ThreadPool> threads;
  std::shared_ptr<ResourceManager> resources;
  PassHooks hooks;
  std::shared_ptr<Trace> trace;

  ForkSafeMutex cache_mutex;  // guards the rest
  std::map<Signature, CacheEntry> cache;
  std::uint64_t uses = 0;
};

Session::Session(Module module, const SessionOptions& options) try {
  const GraphWork work;
  impl_ = std::make_unique<Impl>(
      std::move(module), Pipeline::parse(options.passes, pass_registry(), options.device != "cpu"),
      find_accelerator(options.device),
      make_thread_pool(options.inter_op_threads, options.intra_op_threads),
      std::make_shared<ResourceManager>());
  if (impl_->accelerator) impl_->accelerator->start();
} catch (const std::bad_alloc&) {
  fail_out_of_memory();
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

Session Session::with_module(Module module) const try {
  const GraphWork work;
  return Session(std::make_unique<Impl>(std::move(module), impl_->pipeline, impl_->accelerator,
                                        impl_->threads, impl_->resources));
} catch (const std::bad_alloc&) {
  fail_out_of_memory();
}

Callable Session::prepare(const Signature& signature, const RunOptions& options) const try {
  auto& cache = impl_->cache;
  std::unique_lock lock(impl_->cache_mutex);
  auto entry = cache.find(signature);
  if (entry == cache.end()) {
    // Other signatures run meanwhile. Two threads may both compile this one, which is harmless.
    lock.unlock();
    Callable callable = impl_->compile(signature, options);
    lock.lock();
    if (cache.size() >= kMostCachedPlans) {
      cache.erase(std::ranges::min_element(cache, {},
                                           [](const auto& item) { return item.second.last_use; }));
    }
    entry = cache.try_emplace(signature, Impl::CacheEntry{std::move(callable), 0}).first;
  }
  entry->second.last_use = ++impl_->uses;
  return entry->second.callable;
} catch (const std::bad_alloc&) {
  fail_out_of_memory();
}

std::vector<Tensor> Session::run(const std::vector<std::string>& fetches,
                                 const std::map<std::string, Tensor>& feeds,
                                 const std::vector<std::string>& targets,
                                 const RunOptions& options) const try {
  Signature signature{{}, fetches, targets};
  std::vector<Tensor> values;
  for (const auto& [name, value] : feeds) {
    signature.feeds.push_back(name);
    values.push_back(value);
  }
  std::vector<Tensor> results;
  prepare(signature, options).run(values, results, options);
  return results;
} catch (const std::bad_alloc&) {
  fail_out_of_memory();
}

std::map<std::string, Tensor> Session::variables() const {
  return impl_->resources->variable_values();
}

void Session::save(const std::filesystem::path& path, const SavedModel& model) const try {
  save_with_state(model, impl_->resources, path);
} catch (const std::bad_alloc&) {
  fail_out_of_memory();
}

void Session::save(const std::filesystem::path& path) const { save(path, {impl_->module}); }

}  // namespace headrace
