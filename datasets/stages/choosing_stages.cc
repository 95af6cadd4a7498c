#include <set>

#include "core/fail.h"
#include "datasets/dataset.h"
#include "datasets/forwarder.h"
#include "datasets/kernels.h"
#include "ops/runtime/random_scope.h"

// The stages that choose elements without a function.
namespace headrace {
namespace {

/// Input 0 says which of the others gives the next element.
class DirectedChoice final : public Iterator {
 public:
  DirectedChoice(Dataset::Inputs inputs, bool stops_at_any_end)
      : stops_at_any_end_(stops_at_any_end), has_ended_(inputs.size()) {
    for (const auto& input : inputs) inputs_.push_back(input->iterate());
    open_count_ = inputs_.size() - 1;
  }

 private:
  bool read(Components& element, Cancellation& cancellation) override {
    while (open_count_ > 0 && (chosen_ > 0 || choose(cancellation))) {
      cancellation.check(kElementNs);
      const std::size_t input = std::exchange(chosen_, 0);
      if (has_ended_[input]) continue;
      try {
        const RandomScope::Entry branch(input);
        if (inputs_[input]->next(element, cancellation)) return true;
      } catch (const Error& error) {
        if (!belongs_to_element(error)) chosen_ = input;
        throw;
      }
      has_ended_[input] = true;
      open_count_ = stops_at_any_end_ ? 0 : open_count_ - 1;
    }
    return false;
  }
  void restart() override {
    for (const auto& input : inputs_) input->rewind();
    has_ended_.assign(inputs_.size(), false);
    open_count_ = inputs_.size() - 1;
    chosen_ = 0;
  }
  void transfer_own(Archive& archive) override {
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      archive(*inputs_[i]);
      has_ended_[i] = archive.agree<bool>(has_ended_[i]);
    }
    archive(open_count_, chosen_);
  }

  bool choose(Cancellation& cancellation) {
    const RandomScope::Entry branch(0);
    if (!inputs_[0]->next(choice_, cancellation)) return false;
    if (choice_.size() != 1) reject("a choice must be one int64 scalar");
    const std::int64_t index = choice_[0].item<std::int64_t>();
    if (index < 0 || index >= std::ssize(inputs_) - 1)
      reject("choice {} is not in [0, {})", index, inputs_.size() - 1);
    chosen_ = index + 1;
    return true;
  }

  std::vector<std::unique_ptr<Iterator>> inputs_;
  bool stops_at_any_end_;
  std::vector<bool> has_ended_;
  std::size_t open_count_;
  std::size_t chosen_ = 0;  // which a cancelled call leaves for the next
  Components choice_;
};

DatasetKernel make_directed_choice(const KernelSetup& setup) {
  return [stops = setup.node.attr<bool>("stop_on_empty_dataset")](
             const KernelContext& context) -> Dataset {
    std::vector<std::shared_ptr<const Dataset>> inputs;
    for (int i = 0; i < context.input_count(); ++i) inputs.push_back(dataset_of(context.input(i)));
    return {[=] { return std::make_unique<DirectedChoice>(inputs, stops); }, false, inputs};
  };
}

class FirstSeen final : public Iterator {
 public:
  explicit FirstSeen(std::unique_ptr<Iterator> input) : input_(std::move(input)) {}

 private:
  bool read(Components& element, Cancellation& cancellation) override {
    while (input_->next(element, cancellation)) {
      cancellation.check(kElementNs);
      if (element.size() != 1) reject("unique takes elements of one component");
      if (is_new(element[0])) return true;
    }
    return false;
  }
  void restart() override {
    input_->rewind();
    numbers_.clear();
    strings_.clear();
  }
  void transfer_own(Archive& archive) override { archive(*input_, numbers_, strings_); }

  bool is_new(const Tensor& value) {
    if (value.dtype() == DType::kString) return strings_.insert(value.item<std::string>()).second;
    if (value.dtype() == DType::kInt32) return numbers_.insert(value.item<std::int32_t>()).second;
    return numbers_.insert(value.item<std::int64_t>()).second;
  }

  std::unique_ptr<Iterator> input_;
  std::set<std::int64_t> numbers_;  // trees, whose time no choice of values can spoil
  std::set<std::string> strings_;
};

}  // namespace

void add_choosing_kernels(Device& device) {
  for (const std::string prefix : {"", "Experimental"}) {
    add_dataset(device, prefix + "DirectedInterleaveDataset", make_directed_choice);
    add_simple_dataset(device, prefix + "UniqueDataset", [](const KernelContext& context) {
      return make_stage<FirstSeen>(context, false);
    });
  }
}

}  // namespace headrace
