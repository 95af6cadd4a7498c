#include <chrono>
#include <mutex>

#include "datasets/dataset.h"
#include "datasets/kernels.h"
#include "datasets/root_iterator.h"
#include "ops/runtime/function_runtime.h"
#include "ops/runtime/optional_value.h"
#include "ops/runtime/resources.h"

namespace headrace {
namespace {

struct IteratorResource final : Container {
  static constexpr std::string_view kKind = "an iterator";
  explicit IteratorResource(std::string name) : name(std::move(name)) {}

  /// The holder may be in a filter that never accepts, so waiting must stay open to cancellation.
  std::unique_lock<std::timed_mutex> lock(Cancellation& cancellation) {
    constexpr std::chrono::nanoseconds kPatience = std::chrono::milliseconds(10);
    std::unique_lock held(mutex, std::try_to_lock);
    if (held) return held;
    count_as_waiting([&] {
      while (!held.try_lock_for(kPatience)) cancellation.check(kPatience.count());
    });
    return held;
  }

  /// The mutex must be held.
  void start(const Tensor& source) {
    const std::shared_ptr<const Dataset> started = dataset_of(source);
    iterator = RootIterator(*started);
    depth = started->depth();
    is_initialized = true;
    Tensor held = source.owned();
    const std::lock_guard lock(dataset_mutex);
    std::swap(dataset, held);
  }

  void list_handles(std::vector<Tensor>& handles) const override {
    const std::lock_guard lock(dataset_mutex);
    if (dataset.has_value()) handles.push_back(dataset);
  }

  mutable std::mutex dataset_mutex;  // apart from `mutex`, which a reader may hold for ever
  Tensor dataset;
  const std::string name;
  std::atomic<bool> is_initialized = false;
  std::timed_mutex mutex;  // guards the rest
  std::optional<RootIterator> iterator;
  int depth = 0;
  Components element;
};

Kernel make_iterator_handle(const KernelSetup& setup) {
  return [handle = setup.resources.handle_for<IteratorResource>(setup.node)](
             KernelContext& context) { context.lend_output(0, handle); };
}

Kernel make_one_shot(const KernelSetup& setup) {
  const Tensor handle = setup.resources.handle_for<IteratorResource>(setup.node);
  return [handle, &resource = resource_of<IteratorResource>(handle),
          factory = setup.functions.prepare(setup.node.attr<FunctionRef>("dataset_factory"))](
             KernelContext& context) {
    context.lend_output(0, handle);
    if (resource.is_initialized) return;
    const auto lock = resource.lock(context.cancellation());
    if (resource.is_initialized) return;
    const std::unique_ptr<FunctionCaller> caller = factory->make_caller();
    const auto results = caller->call({}, {}, context.cancellation());
    if (results.size() != 1) reject("the dataset_factory must return one dataset");
    resource.start(*results[0]);
  };
}

void start_iterator(KernelContext& context) {
  auto& resource = resource_of<IteratorResource>(context.input(1));
  resource.check_may_hold(context.input(0));
  const auto lock = resource.lock(context.cancellation());
  resource.start(context.input(0));
}

Kernel make_get_next(const KernelSetup& setup) {
  return [declared = DeclaredElement(setup.node),
          is_optional = setup.node.op.ends_with("AsOptional")](KernelContext& context) {
    auto& resource = resource_of<IteratorResource>(context.input(0));
    const auto lock = resource.lock(context.cancellation());
    if (!resource.iterator) {
      fail(ErrorCode::kFailedPrecondition,
           "iterator '{}' has not been initialized: run its MakeIterator first", resource.name);
    }
    check_stack_room(resource.depth);  // a stage's function may read another iterator
    if (!resource.iterator->next(resource.element, context.cancellation())) {
      if (is_optional) return context.set_output(0, OptionalValue::none());
      fail(ErrorCode::kOutOfRange, "end of sequence");
    }
    declared.check(resource.element);
    if (is_optional)
      return context.set_output(0, OptionalValue::holding(std::exchange(resource.element, {})));
    for (int i = 0; i < std::ssize(resource.element); ++i)
      context.set_output(i, std::move(resource.element[i]));
  };
}

}  // namespace

void add_iterator_kernels(Device& device) {
  for (const char* op : {"Iterator", "IteratorV2"}) device.add(op, make_iterator_handle);
  device.add("OneShotIterator", make_one_shot);
  device.add_simple("MakeIterator", start_iterator);
  for (const char* op : {"IteratorGetNext", "IteratorGetNextSync", "IteratorGetNextAsOptional"})
    device.add(op, make_get_next);
}

}  // namespace headrace
