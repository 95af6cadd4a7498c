#include "core/fail.h"
#include "datasets/closure.h"
#include "datasets/dataset.h"
#include "datasets/kernels.h"
#include "datasets/stages/early_end.h"

// The stages that call a function on each element, and whose result bears on the later ones.
namespace headrace {
namespace {

class TakeWhile final : public Iterator {
 public:
  TakeWhile(std::unique_ptr<Iterator> input, Closure predicate)
      : input_(std::move(input)), predicate_(std::move(predicate)) {}

 private:
  bool read(Components& element, Cancellation& cancellation) override {
    has_ended_ = has_ended_ || !input_->next(element, cancellation) ||
                 !predicate_.test(element, cancellation);
    return !has_ended_;
  }
  void restart() override {
    input_->rewind();
    has_ended_ = false;
  }
  void transfer_own(Archive& archive) override { archive(*input_, has_ended_); }

  std::unique_ptr<Iterator> input_;
  ClosureCall predicate_;
  bool has_ended_ = false;
};

/// The function maps a state and an element to the next state and a result.
class Scan final : public Iterator {
 public:
  Scan(std::unique_ptr<Iterator> input, Closure closure, Components initial)
      : input_(std::move(input)),
        call_(std::move(closure)),
        initial_(std::move(initial)),
        arguments_(initial_) {}

 private:
  bool read(Components& element, Cancellation& cancellation) override {
    if (!input_->next(element, cancellation)) return false;
    const auto state_size = std::ssize(initial_);
    arguments_.resize(initial_.size() + element.size());
    std::ranges::move(element, arguments_.begin() + state_size);
    call_.map(arguments_, element, cancellation);
    if (std::ssize(element) <= state_size)
      reject("a scan's function must return {} state tensors and then an element", state_size);
    std::move(element.begin(), element.begin() + state_size, arguments_.begin());
    element.erase(element.begin(), element.begin() + state_size);
    return true;
  }
  void restart() override {
    input_->rewind();
    arguments_ = initial_;
  }
  void transfer_own(Archive& archive) override {
    arguments_.resize(initial_.size());
    archive(*input_, arguments_);
  }

  std::unique_ptr<Iterator> input_;
  ClosureCall call_;
  Components initial_;
  Components arguments_;  // the state, then an element
};

DatasetKernel make_take_while(const KernelSetup& setup) {
  return [function = setup.functions.prepare(setup.node.attr<FunctionRef>("predicate"))](
             const KernelContext& context) {
    return make_stage<TakeWhile>(
        context, function->is_pure(),
        Closure{function, owned_inputs(context, 1, context.input_count() - 1)});
  };
}

DatasetKernel make_scan(const KernelSetup& setup) {
  return [closure = mapping_closure(setup),
          state_size = static_cast<int>(setup.node.attr<Attr::List>("Tstate").size())](
             const KernelContext& context) {
    const int first = 1 + state_size;
    return with_early_end(make_stage<Scan>(context, closure.function->is_pure(),
                                           closure.capturing(owned_inputs(
                                               context, first, context.input_count() - first)),
                                           owned_inputs(context, 1, state_size)),
                          closure);
  };
}

}  // namespace

void add_running_kernels(Device& device) {
  for (const std::string prefix : {"", "Experimental"}) {
    add_dataset(device, prefix + "TakeWhileDataset", make_take_while);
    add_dataset(device, prefix + "ScanDataset", make_scan);
  }
}

}  // namespace headrace
