#include <algorithm>
#include <chrono>
#include <memory>
#include <ranges>
#include <utility>
#include <vector>

#include "test/cuda/emulator/device.h"

// Work is put off until the host waits for it, and then done in the order that is the least like
// that of the calls: the newest first, after only what it depends on. So a missing wait shows.
namespace headrace::emulated {

using Work = std::function<void()>;

struct Task {
  Work work;
  std::vector<std::shared_ptr<Task>> after;  // the oldest first
  long number;
  bool is_taken = false;
};
using TaskPtr = std::shared_ptr<Task>;

struct Capture {
  cudaStream_t origin;
  std::vector<cudaStream_t> streams;
  std::vector<TaskPtr> work = {};
  cudaError_t status = cudaSuccess;
  bool has_ended = false;
};

namespace {

TaskPtr make_task(Work work, std::vector<TaskPtr> after) {
  static long count = 0;
  std::erase(after, nullptr);
  std::ranges::sort(after, {}, &Task::number);
  return std::make_shared<Task>(Task{std::move(work), std::move(after), ++count});
}

/// Appends the work that `last` needs and that has not been taken yet.
void take_work(const TaskPtr& last, std::vector<Work>& order) {
  std::vector<TaskPtr> path = {last};
  while (last && !path.empty()) {
    const TaskPtr task = path.back();
    if (!task->after.empty()) {
      path.push_back(std::move(task->after.back()));
      task->after.pop_back();
      continue;
    }
    path.pop_back();
    task->is_taken = true;
    if (task->work) order.push_back(std::exchange(task->work, nullptr));
  }
}

auto& urgent_tasks = *new std::vector<TaskPtr>;

std::vector<cudaStream_t>& all_streams() {
  static auto& streams = *new std::vector<cudaStream_t>;
  return streams;
}

void finish(const TaskPtr& last) {
  ++headrace_emulated_gpu()->synchronizations;
  std::vector<Work> order;
  for (const TaskPtr& task : std::views::reverse(urgent_tasks)) take_work(task, order);
  urgent_tasks.clear();
  take_work(last, order);
  set_device_access(true);
  for (const Work& work : order) work();
  set_device_access(false);
}

}  // namespace
}  // namespace headrace::emulated

using namespace headrace::emulated;

struct CUstream_st {
  TaskPtr& tail() { return capture ? last_captured : last; }

  TaskPtr last;
  std::shared_ptr<Capture> capture;
  TaskPtr last_captured;
};

struct CUevent_st {
  TaskPtr task;
  std::shared_ptr<Capture> capture;
  std::shared_ptr<std::chrono::steady_clock::time_point> time;  // null unless it is timed
};

struct CUgraph_st {
  std::vector<Work> order;
};

struct CUgraphExec_st {
  std::shared_ptr<const std::vector<Work>> order;
};

namespace headrace::emulated {

bool is_capturing(cudaStream_t stream) { return stream->capture != nullptr; }

void enqueue(cudaStream_t stream, std::function<void()> work) {
  const auto lock = lock_device();
  if (!stream) fault("work was given to the default stream");
  stream->tail() = make_task(std::move(work), {stream->tail()});
  if (stream->capture) stream->capture->work.push_back(stream->tail());
}

void enqueue_urgent(cudaStream_t stream, std::function<void()> work) {
  enqueue(stream, std::move(work));
  urgent_tasks.push_back(stream->last);
}

}  // namespace headrace::emulated

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  const auto lock = lock_device();
  return all_streams().emplace_back(*stream = new CUstream_st), cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() {
  const auto lock = lock_device();
  for (cudaStream_t stream : all_streams()) {
    if (const cudaError_t status = cudaStreamSynchronize(stream); status != cudaSuccess)
      return status;
  }
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const auto lock = lock_device();
  if (stream->capture) {
    stream->capture->status = cudaErrorStreamCaptureInvalidated;
    return cudaErrorStreamCaptureUnsupported;
  }
  finish(stream->last);
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  *event = new CUevent_st;
  if ((flags & cudaEventDisableTiming) == 0)
    (*event)->time = std::make_shared<std::chrono::steady_clock::time_point>();
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  const auto lock = lock_device();
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const auto lock = lock_device();
  if (event->time)
    enqueue(stream, [time = event->time] { *time = std::chrono::steady_clock::now(); });
  event->task = stream->tail();
  event->capture = stream->capture;
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  const auto lock = lock_device();
  if (event->capture) return cudaErrorCapturedEvent;
  finish(event->task);
  return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float* ms, cudaEvent_t start, cudaEvent_t end) {
  const auto lock = lock_device();
  if (!start->time || !end->time || !start->task || !end->task)
    return cudaErrorInvalidResourceHandle;
  if (!start->task->is_taken || !end->task->is_taken) return cudaErrorNotReady;
  *ms = std::chrono::duration<float, std::milli>(*end->time - *start->time).count();
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  const auto lock = lock_device();
  if (event->capture && event->capture->has_ended) fault("a wait for an event of an old capture");
  if (stream->capture && stream->capture != event->capture)
    fault("a captured stream waits for an event outside of its capture");
  if (event->capture && !stream->capture) {
    stream->capture = event->capture;
    stream->capture->streams.push_back(stream);
  }
  stream->tail() = make_task({}, {stream->tail(), event->task});
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  const auto lock = lock_device();
  if (stream->capture) return cudaErrorIllegalState;
  if (mode != cudaStreamCaptureModeRelaxed) fault("only relaxed capture is emulated");
  stream->capture = std::make_shared<Capture>(Capture{stream, {stream}});
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  const auto lock = lock_device();
  const std::shared_ptr<Capture> capture = stream->capture;
  if (!capture || capture->origin != stream) return cudaErrorStreamCaptureUnmatched;
  std::vector<Work> order;
  take_work(stream->last_captured, order);
  if (!std::ranges::all_of(capture->work, &Task::is_taken))
    fault("a capture ended with a stream that was not joined");
  for (cudaStream_t member : capture->streams) *member = {member->last};
  capture->has_ended = true;
  *graph = capture->status == cudaSuccess ? new CUgraph_st{std::move(order)} : nullptr;
  return capture->status;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* exec, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  *exec = new CUgraphExec_st{std::make_shared<std::vector<Work>>(graph->order)};
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return delete graph, cudaSuccess; }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) { return delete graph, cudaSuccess; }

cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
  ++headrace_emulated_gpu()->graph_launches;
  enqueue(stream, [order = graph->order] {
    for (const Work& work : *order) work();
  });
  return cudaSuccess;
}
