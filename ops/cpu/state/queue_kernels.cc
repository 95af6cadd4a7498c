#include <fmt/ranges.h>

#include "core/elements.h"
#include "ops/cpu/control/list_items.h"
#include "ops/runtime/fifo_queue.h"
#include "ops/runtime/resources.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"

namespace headrace::cpu {
namespace {

Kernel make_fifo_queue(const KernelSetup& setup) {
  const Node& node = setup.node;
  const FifoQueue::Spec spec{node.list_attr<DType>("component_types"),
                             node.list_attr<Shape>("shapes"),
                             std::max<std::int64_t>(node.attr<std::int64_t>("capacity"), -1)};
  if (spec.dtypes.empty()) reject("a queue needs at least one component");
  if (!spec.shapes.empty() && spec.shapes.size() != spec.dtypes.size())
    reject("there are {} components, but {} shapes", spec.dtypes.size(), spec.shapes.size());
  for (const Shape& shape : spec.shapes) {
    if (!shape.is_fully_known()) reject("shape {} must be fully known", to_string(shape));
  }
  const Tensor handle = setup.resources.handle_for<FifoQueue>(node, spec);
  if (const auto& queue = resource_of<FifoQueue>(handle); queue.spec != spec)
    reject("the shared queue '{}' has another capacity, or other dtypes or shapes", queue.name);
  return [handle](KernelContext& context) { context.lend_output(0, handle); };
}

/// One request to a queue, from its start to its outputs.
class QueueStep final : public PendingStep {
 public:
  using Kind = FifoQueue::Request::Kind;

  QueueStep(FifoQueue& queue, Kind kind, bool is_batch) : queue_(queue), is_batch_(is_batch) {
    request_.kind = kind;
  }
  QueueStep(const QueueStep&) = delete;
  QueueStep& operator=(const QueueStep&) = delete;
  ~QueueStep() override { queue_.withdraw(request_); }

  /// Submits the request, unless it is an empty batch, which succeeds on any queue.
  void start(const KernelContext& context, Wakeup& wakeup) {
    if (request_.kind == Kind::kEnqueue) {
      queue_.check_may_hold_inputs(context);
      request_.items = is_batch_ ? rows_given(context) : item_given(context);
    } else if (dequeues()) {
      request_.count = is_batch_ ? count_wanted(context) : 1;
    }
    if (is_batch_ && request_.items.empty() && request_.count == 0) {
      request_.is_done = true;
    } else {
      queue_.submit(request_, wakeup);
    }
  }

  bool is_ready() const override { return request_.is_done; }

  void finish(KernelContext& context) override {
    if (request_.error.has_value()) throw Error(request_.error.value());
    for (int i = 0; dequeues() && i < std::ssize(queue_.spec.dtypes); ++i)
      context.set_output(i, is_batch_ ? stacked(i) : std::move(request_.items[0][i]));
    request_.items.clear();
  }

 private:
  bool dequeues() const {
    return request_.kind == Kind::kDequeue || request_.kind == Kind::kDequeueUpTo;
  }

  void check_shape(int component, const Shape& shape) const {
    const std::vector<Shape>& shapes = queue_.spec.shapes;
    if (shapes.empty() || shapes[component] == shape) return;
    reject("component {} of queue '{}' has shape {}, not {}", component, queue_.name,
           to_string(shapes[component]), to_string(shape));
  }

  std::vector<FifoQueue::Item> item_given(const KernelContext& context) const {
    std::vector<FifoQueue::Item> items(1);
    items[0].reserve(queue_.spec.dtypes.size());
    for (int i = 1; i < context.input_count(); ++i) {
      check_shape(i - 1, context.input(i).shape());
      items[0].push_back(context.input(i).owned());
    }
    return items;
  }

  std::vector<FifoQueue::Item> rows_given(const KernelContext& context) const {
    std::vector<FifoQueue::Item> items;
    for (int i = 1; i < context.input_count(); ++i) {
      const Tensor& batch = context.input(i);
      if (batch.rank() == 0) reject("component {} is a scalar, and has no rows", i - 1);
      check_shape(i - 1, sub_shape(batch.shape(), 1, batch.rank()));
      ListItems rows = unstacked_items(batch);
      if (i == 1) items.resize(rows.size(), FifoQueue::Item(queue_.spec.dtypes.size()));
      if (rows.size() != items.size())
        reject("component {} has {} rows, but component 0 has {}", i - 1, rows.size(),
               items.size());
      for (std::size_t row = 0; row < rows.size(); ++row) items[row][i - 1] = std::move(rows[row]);
    }
    return items;
  }

  std::size_t count_wanted(const KernelContext& context) const {
    if (queue_.spec.shapes.empty())
      reject("queue '{}' must state its components' shapes to give batches", queue_.name);
    require_rank(context.input(1).shape(), 0, "the number of elements");
    const auto count = context.input(1).item<std::int32_t>();
    if (count < 0) reject("cannot dequeue {} elements", count);
    return static_cast<std::size_t>(count);
  }

  Tensor stacked(int component) const {
    Shape shape = queue_.spec.shapes[component];
    shape.insert(0, std::ssize(request_.items));
    Tensor batch(queue_.spec.dtypes[component], shape);
    void* next = batch.mutable_data();
    for (const FifoQueue::Item& item : request_.items) {
      copy_elements(batch.dtype(), item[component].data(), next, item[component].size());
      next = element_at(next, batch.dtype(), item[component].size());
    }
    return batch;
  }

  FifoQueue& queue_;
  FifoQueue::Request request_;
  bool is_batch_;
};

std::string queue_dtypes_text(const std::vector<DType>& dtypes) {
  std::vector<std::string> names;
  names.reserve(dtypes.size());
  for (const DType dtype : dtypes) names.emplace_back(to_string(dtype));
  return fmt::format("[{}]", fmt::join(names, ", "));
}

KernelFactory queue_transfer(QueueStep::Kind kind, bool is_batch) {
  return [=](const KernelSetup& setup) -> Kernel {
    if (setup.node.attr<std::int64_t>("timeout_ms") != -1)
      reject("timeout_ms must be -1: cancel the run instead");
    const std::vector<DType> dtypes = setup.node.list_attr<DType>(
        kind == QueueStep::Kind::kEnqueue ? "Tcomponents" : "component_types");
    return WaitingKernel{[=](const KernelContext& context, Wakeup& wakeup) {
      auto& queue = resource_of<FifoQueue>(context.input(0));
      if (queue.spec.dtypes != dtypes) {
        reject("queue '{}' holds {}, not {}", queue.name, queue_dtypes_text(queue.spec.dtypes),
               queue_dtypes_text(dtypes));
      }
      auto step = std::make_unique<QueueStep>(queue, kind, is_batch);
      step->start(context, wakeup);
      return step;
    }};
  };
}

Kernel make_queue_close(const KernelSetup& setup) {
  const auto kind = setup.node.attr<bool>("cancel_pending_enqueues") ? QueueStep::Kind::kCloseNow
                                                                     : QueueStep::Kind::kClose;
  return WaitingKernel{[kind](const KernelContext& context, Wakeup& wakeup) {
    auto step = std::make_unique<QueueStep>(resource_of<FifoQueue>(context.input(0)), kind, false);
    step->start(context, wakeup);
    return step;
  }};
}

}  // namespace

void add_queue_kernels(Device& device) {
  device.add("FIFOQueueV2", make_fifo_queue);
  device.add("QueueEnqueueV2", queue_transfer(QueueStep::Kind::kEnqueue, false));
  device.add("QueueEnqueueManyV2", queue_transfer(QueueStep::Kind::kEnqueue, true));
  device.add("QueueDequeueV2", queue_transfer(QueueStep::Kind::kDequeue, false));
  device.add("QueueDequeueManyV2", queue_transfer(QueueStep::Kind::kDequeue, true));
  device.add("QueueDequeueUpToV2", queue_transfer(QueueStep::Kind::kDequeueUpTo, true));
  device.add("QueueCloseV2", make_queue_close);
  device.add_simple("QueueSizeV2", [](KernelContext& context) {
    const std::size_t size = resource_of<FifoQueue>(context.input(0)).size();
    context.set_output(0, Tensor::scalar(static_cast<std::int32_t>(size)));
  });
  device.add_simple("QueueIsClosedV2", [](KernelContext& context) {
    context.set_output(0, Tensor::scalar(resource_of<FifoQueue>(context.input(0)).is_closed()));
  });
}

}  // namespace headrace::cpu
