#include "ops/cuda/runtime/runner.h"

#include <algorithm>
#include <list>

#include "core/dispatch.h"
#include "core/ownership.h"
#include "ops/cuda/runtime/replay.h"
#include "ops/cuda/runtime/retired_tensors.h"

namespace headrace::cuda {
namespace {

// Capturing costs some runs' time, so it waits for shapes that come again.
constexpr int kRunsBeforeCapture = 2;
// For variables that keep moving, as when their values are fetched and held.
constexpr int kMostCaptures = 3;
constexpr std::size_t kMostShapes = 8;
// A replay copies feeds and results that are on the device once more. Past this many bytes for each
// launch, that costs more than the launches do.
constexpr std::size_t kCopiedBytesPerLaunch = std::size_t{2} << 20;

// A loop is captured unrolled, and a graph of more takes long to make.
constexpr int kMostCapturedLaunches = 20'000;

/// A session's runs take turns, which keeps its variables in order and spares its kernels locks.
struct SessionTurn final : Object {
  static constexpr std::string_view kKind = "a session's turn on the GPU";
  std::mutex mutex;
  const Lane* lane = nullptr;  // of the last run, where its variables and graphs are
};

/// Brings the results to the side that is asked for, as tensors that the caller may write to.
void deliver(Gpu& gpu, std::vector<Tensor>& results, bool keeps_on_device) {
  gpu.join_streams();
  for (Tensor& result : results) {
    if (!keeps_on_device && result.is_on_device()) {
      const Tensor computed = std::exchange(result, Tensor(result.dtype(), result.shape()));
      gpu.download(result, computed);
    } else if (keeps_on_device && contains(kPlainTypes, result.dtype())) {
      const bool is_shared =
          result.is_on_device() && (!Ownership::is_sole(result) || !Buffer::of(result));
      result = is_shared ? gpu.duplicate(result) : gpu.to_device(result);
    }
  }
  gpu.wait();
}

class GpuRunner final : public DeviceRunner {
 public:
  GpuRunner(const DevicePlanFacts& facts, std::shared_ptr<SessionTurn> turn)
      : facts_(facts), turn_(std::move(turn)) {}

  void run(std::span<const Tensor> feeds, std::vector<Tensor>& results, bool keeps_on_device,
           const Steps& steps) override {
    const std::lock_guard lock(turn_->mutex);
    const DeviceScope scope;
    free_retired_tensors();
    const Lane::Loan lane = Lane::take(turn_->lane);
    turn_->lane = lane.get();
    History* history = facts_.is_replayable ? &history_of(feeds, keeps_on_device) : nullptr;
    if (history && !history->replay && history->good_runs >= kRunsBeforeCapture &&
        history->captures < kMostCaptures) {
      ++history->captures;
      succeeds([&] { history->replay = std::make_unique<Replay>(*lane, feeds, facts_, steps); });
    }
    std::vector<Tensor> held;
    Gpu gpu(*lane, feeds, facts_.has_effects, nullptr);
    if (history && history->replay) {
      if (history->replay->launch(gpu, feeds, results, held))
        return deliver(gpu, results, keeps_on_device);
      history->replay.reset();
      history->good_runs = 0;
    }
    steps(feeds, results);
    const bool is_worth_it = history && !gpu.has_waited() &&
                             gains_from_replay(gpu.launches(), feeds, results, keeps_on_device);
    deliver(gpu, results, keeps_on_device);
    if (is_worth_it) ++history->good_runs;
  }

 private:
  struct History {
    struct Feed {
      Type type;
      bool is_on_device;
    };

    std::vector<Feed> feeds;
    bool keeps_on_device;
    const Lane* lane;
    int good_runs = 0;
    int captures = 0;
    std::unique_ptr<Replay> replay = {};
  };

  History& history_of(std::span<const Tensor> feeds, bool keeps_on_device) {
    const auto is_alike = [](const History::Feed& known, const Tensor& feed) {
      return known.type.dtype == feed.dtype() && known.type.shape == feed.shape() &&
             known.is_on_device == feed.is_on_device();
    };
    const auto found = std::ranges::find_if(histories_, [&](const History& history) {
      return history.keeps_on_device == keeps_on_device && history.lane == turn_->lane &&
             std::ranges::equal(history.feeds, feeds, is_alike);
    });
    if (found != histories_.end()) {
      histories_.splice(histories_.begin(), histories_, found);
      return histories_.front();
    }
    if (histories_.size() == kMostShapes) histories_.pop_back();
    History& history = histories_.emplace_front(History{{}, keeps_on_device, turn_->lane});
    for (const Tensor& feed : feeds) history.feeds.push_back({Type::of(feed), feed.is_on_device()});
    return history;
  }

  static bool gains_from_replay(int launches, std::span<const Tensor> feeds,
                                std::span<const Tensor> results, bool keeps_on_device) {
    int saved = launches - 1;
    std::size_t bytes = 0;
    for (const Tensor& feed : feeds) {
      if (!contains(kPlainTypes, feed.dtype())) return false;
      saved -= static_cast<int>(feed.is_on_device());
      bytes += feed.is_on_device() ? feed.byte_size() : 0;
    }
    for (const Tensor& result : results) {
      saved -= static_cast<int>(keeps_on_device);
      bytes += keeps_on_device ? result.byte_size() : 0;
    }
    return saved > 0 && launches <= kMostCapturedLaunches && bytes < kCopiedBytesPerLaunch * saved;
  }

  DevicePlanFacts facts_;
  std::shared_ptr<SessionTurn> turn_;
  std::list<History> histories_;  // the latest first; guarded by the turn
};

}  // namespace

std::unique_ptr<DeviceRunner> make_gpu_runner(const DevicePlanFacts& facts,
                                              ResourceManager& session) {
  return std::make_unique<GpuRunner>(facts, session.only<SessionTurn>());
}

}  // namespace headrace::cuda
