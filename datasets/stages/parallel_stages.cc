#include "core/fail.h"
#include "core/process/cores.h"
#include "datasets/dataset.h"
#include "datasets/kernels.h"
#include "datasets/read_ahead.h"
#include "datasets/stages/batch_stage.h"
#include "datasets/stages/early_end.h"
#include "ops/runtime/random_streams.h"

// The stages that may work on threads of their own, but for the interleaves.
namespace headrace {
namespace {

DatasetKernel make_prefetch(const KernelSetup& /*setup*/) {
  return [cost = std::make_shared<ElementCost>()](const KernelContext& context) {
    const std::int64_t size = context.input(1).item<std::int64_t>();
    if (size < kAutotune)
      reject("the buffer size must be 0 or more, or -1 for AUTOTUNE, not {}", size);
    const ReadAheadSettings settings{size == 0 ? 1 : size, size == 0 ? 0 : 1, cost};
    return make_stage<ReadAhead>(context, true, settings);
  };
}

std::int64_t parallel_calls(const Tensor& input) {
  return positive_or_autotune(cast(input, DType::kInt64).item<std::int64_t>(),
                              "num_parallel_calls");
}

/// For a node whose captures are followed by `later_inputs` more.
auto parallel_mapper(const KernelSetup& setup, int later_inputs) {
  const Closure mapping = mapping_closure(setup);
  const bool orders_draws = mapping.function->draws_in_order() &&
                            draws_once_per_call(setup.node.attr<FunctionRef>("f"), setup.functions);
  return [=, site = site_of(setup.node), cost = std::make_shared<ElementCost>()](
             const KernelContext& context, std::int64_t calls) {
    // A call that waits for its turn to draw leaves its core to another.
    std::int64_t threads = calls == kAutotune ? core_count() * (orders_draws ? 2 : 1) : calls;
    // Calls that overtook each other would swap their random numbers.
    if (mapping.function->draws_in_order() && !orders_draws) threads = 1;
    const Closure closure =
        mapping.capturing(owned_inputs(context, 1, context.input_count() - 1 - later_inputs));
    return with_early_end(
        make_stage<ReadAhead>(
            context, closure.function->is_pure(),
            ReadAheadSettings{calls, threads, cost, closure, {}, orders_draws, site}),
        closure);
  };
}

DatasetKernel make_parallel_map(const KernelSetup& setup) {
  return [map = parallel_mapper(setup, 1)](const KernelContext& context) {
    return map(context, parallel_calls(context.input(context.input_count() - 1)));
  };
}

/// A map and then a batch, also after an error, where TensorFlow's drops more elements.
DatasetKernel make_map_and_batch(const KernelSetup& setup) {
  return [map = parallel_mapper(setup, 3),
          label = setup.node.describe()](const KernelContext& context) {
    const int first = context.input_count() - 3;
    return batch_of(
        std::make_shared<Dataset>(map(context, parallel_calls(context.input(first + 1)))),
        context.input(first).item<std::int64_t>(), context.input(first + 2).item<bool>(), label);
  };
}

DatasetKernel make_parallel_batch(const KernelSetup& setup) {
  return [label = setup.node.describe(),
          cost = std::make_shared<ElementCost>()](const KernelContext& context) {
    const auto batches = std::make_shared<const Dataset>(
        batch_of(dataset_of(context.input(0)), context.input(1).item<std::int64_t>(),
                 context.input(3).item<bool>(), label));
    const ReadAheadSettings settings{parallel_calls(context.input(2)), 1, cost};
    return Dataset([=] { return std::make_unique<ReadAhead>(batches->iterate(), settings); }, true,
                   std::span(&batches, 1));
  };
}

}  // namespace

void add_parallel_kernels(Device& device) {
  add_dataset(device, "PrefetchDataset", make_prefetch);
  for (const char* op : {"ParallelMapDataset", "ParallelMapDatasetV2"})
    add_dataset(device, op, make_parallel_map);
  for (const char* op : {"MapAndBatchDataset", "ExperimentalMapAndBatchDataset"})
    add_dataset(device, op, make_map_and_batch);
  add_dataset(device, "ParallelBatchDataset", make_parallel_batch);
}

}  // namespace headrace
