#include <optional>

#include "datasets/dataset.h"
#include "datasets/kernels.h"
#include "datasets/sources/replayed_source.h"
#include "datasets/stage_functions.h"

namespace headrace {
namespace {

/// The first function gives a state, on which the second is called until it runs out of range.
/// The third releases the state.
class GeneratedElements final : public ReplayedSource {
 public:
  explicit GeneratedElements(const std::vector<Closure>& closures)
      : start_(closures[0]), next_(closures[1]), finish_(closures[2]) {}
  ~GeneratedElements() override { GeneratedElements::abandon(); }

 private:
  bool generate(Components& element, Cancellation& cancellation) override {
    if (!state_) {
      Components state;
      start_.map({}, state, cancellation);
      state_ = std::move(state);
    }
    try {
      next_.map(*state_, element, cancellation);
      return true;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kOutOfRange) throw;
    }
    has_ended_ = true;
    finish(cancellation);
    return false;
  }

  void finish(Cancellation& cancellation) {
    if (const std::optional<Components> state = std::exchange(state_, {}))
      finish_(*state, cancellation);
  }
  void abandon() noexcept override {
    std::atomic<bool> is_cancelled = false;
    Cancellation cancellation(is_cancelled);
    try {
      finish(cancellation);
    } catch (...) {  // NOLINT(bugprone-empty-catch): no element is left to carry the error
    }
  }

  ClosureCall start_;
  ClosureCall next_;
  ClosureCall finish_;
  std::optional<Components> state_;
};

DatasetKernel make_generator(const KernelSetup& setup) {
  return [functions = StageFunctions(setup, {"init_func", "next_func", "finalize_func"}, "args")](
             const KernelContext& context) -> Dataset {
    std::vector<Closure> closures = functions.closures(context, 0);
    closures[1].may_end_its_stage = true;
    return {[closures] { return std::make_unique<GeneratedElements>(closures); }, false};
  };
}

}  // namespace

void add_generator_source_kernel(Device& device) {
  add_dataset(device, "GeneratorDataset", make_generator);
}

}  // namespace headrace
