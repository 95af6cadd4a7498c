#include <map>

#include "core/fail.h"
#include "datasets/forwarder.h"
#include "datasets/kernels.h"
#include "datasets/sources/list_source.h"
#include "datasets/stage_functions.h"
#include "datasets/stages/inner_iterator.h"

// The stages that sort their elements into groups by a key.
namespace headrace {
namespace {

std::int64_t integer_result(const ClosureCall& call, const Components& arguments,
                            std::string_view name, Cancellation& cancellation) {
  const auto results = call(arguments, cancellation);
  if (results.size() != 1 || Type::of(*results[0]) != Type{DType::kInt64, Shape()})
    reject("the {} function must return one int64 scalar", name);
  return results[0]->item<std::int64_t>();
}

/// Gives the elements of the dataset that a function makes of each group, once that is full. At the
/// end the groups that are left follow, by their keys.
class GroupsByWindow final : public Forwarder {
 public:
  GroupsByWindow(std::unique_ptr<Iterator> input, const std::vector<Closure>& closures,
                 std::shared_ptr<const DatasetMaker> maker)
      : input_(std::move(input)),
        key_(closures[0]),
        reduce_(closures[1]),
        size_(closures[2]),
        maker_(std::move(maker)) {}

 private:
  struct Group {
    std::int64_t room = 0;
    std::size_t width = 0;
    Components components = {};

    void transfer(Archive& archive) { archive(room, width, components); }
  };
  using Groups = std::map<std::int64_t, Group>;

  std::int64_t forward(const Demand& demand) override {
    for (;;) {
      if (const std::int64_t rows = reduced_ ? demand.pass_to(*reduced_) : 0) return rows;
      reduced_.reset();
      const auto group = next_group(demand.cancellation);
      if (group == groups_.end()) return 0;
      const Groups::node_type taken = groups_.extract(group);
      Components arguments = {
          Tensor::scalar(taken.key()),
          listed_dataset(std::move(taken.mapped().components), taken.mapped().width)};
      reduced_ = std::make_unique<InnerIterator>(maker_, Outcome{std::move(arguments)});
      reduced_->open(reduce_, demand.cancellation);
    }
  }
  void restart() override {
    input_->rewind();
    groups_.clear();
    reduced_.reset();
  }
  void transfer_own(Archive& archive) override {
    archive(*input_, groups_);
    if (!archive.agree(reduced_ != nullptr)) return;
    if (!reduced_) reduced_ = std::make_unique<InnerIterator>(maker_, Outcome());
    archive(*reduced_);
  }

  Groups::iterator next_group(Cancellation& cancellation) {
    while (input_->next(element_, cancellation)) {
      cancellation.check(kElementNs);
      const std::int64_t key = integer_result(key_, element_, "key", cancellation);
      auto found = groups_.find(key);
      if (found == groups_.end()) {
        const auto size = integer_result(size_, {Tensor::scalar(key)}, "window size", cancellation);
        if (size <= 0) reject("a window's size must be positive, but is {} for key {}", size, key);
        found = groups_.emplace(key, Group{size, element_.size()}).first;
      }
      std::ranges::move(element_, std::back_inserter(found->second.components));
      if (--found->second.room == 0) return found;
    }
    return groups_.begin();
  }

  std::unique_ptr<Iterator> input_;
  ClosureCall key_;
  ClosureCall reduce_;
  ClosureCall size_;
  std::shared_ptr<const DatasetMaker> maker_;
  Components element_;
  Groups groups_;
  std::unique_ptr<InnerIterator> reduced_;
};

/// Folds each element into the state of its key, and at the end gives a result for each key.
class GroupsByReducer final : public Iterator {
 public:
  GroupsByReducer(std::unique_ptr<Iterator> input, const std::vector<Closure>& closures)
      : input_(std::move(input)),
        key_(closures[0]),
        start_(closures[1]),
        reduce_(closures[2]),
        finish_(closures[3]) {}

 private:
  bool read(Components& element, Cancellation& cancellation) override {
    while (input_->next(element, cancellation)) {
      cancellation.check(kElementNs);
      const std::int64_t key = integer_result(key_, element, "key", cancellation);
      if (!states_.contains(key)) {
        Components first;
        start_.map({Tensor::scalar(key)}, first, cancellation);
        states_.emplace(key, std::move(first));
      }
      Components& state = states_.at(key);
      element.insert(element.begin(), state.begin(), state.end());
      reduce_.map(element, state, cancellation);
    }
    if (states_.empty()) return false;
    finish_.map(states_.extract(states_.begin()).mapped(), element, cancellation);
    return true;
  }
  void restart() override {
    input_->rewind();
    states_.clear();
  }
  void transfer_own(Archive& archive) override { archive(*input_, states_); }

  std::unique_ptr<Iterator> input_;
  ClosureCall key_;
  ClosureCall start_;
  ClosureCall reduce_;
  ClosureCall finish_;
  std::map<std::int64_t, Components> states_;
};

DatasetKernel make_group_by_window(const KernelSetup& setup) {
  return [functions = StageFunctions(setup, {"key_func", "reduce_func", "window_size_func"},
                                     "other_arguments"),
          unbound = DatasetMaker(setup, setup.node.attr<FunctionRef>("reduce_func"))](
             const KernelContext& context) {
    const std::vector<Closure> closures = functions.closures(context, 1);
    return make_stage<GroupsByWindow>(context, false, closures,
                                      unbound.capturing(closures[1].captures));
  };
}

DatasetKernel make_group_by_reducer(const KernelSetup& setup) {
  return
      [functions = StageFunctions(setup, {"key_func", "init_func", "reduce_func", "finalize_func"},
                                  "other_arguments")](const KernelContext& context) {
        return make_stage<GroupsByReducer>(context, false, functions.closures(context, 1));
      };
}

}  // namespace

void add_grouping_kernels(Device& device) {
  for (const std::string prefix : {"", "Experimental"}) {
    add_dataset(device, prefix + "GroupByWindowDataset", make_group_by_window);
    add_dataset(device, prefix + "GroupByReducerDataset", make_group_by_reducer);
  }
}

}  // namespace headrace
