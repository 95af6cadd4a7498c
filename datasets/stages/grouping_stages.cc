#include <map>

#include "core/fail.h"
#include "datasets/forwarder.h"
#include "datasets/kernels.h"
#include "datasets/sources/list_source.h"
#include "datasets/stage_functions.h"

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
  GroupsByWindow(std::unique_ptr<Iterator> input, const std::vector<Closure>& closures)
      : input_(std::move(input)), key_(closures[0]), reduce_(closures[1]), size_(closures[2]) {}

 private:
  struct Group {
    std::int64_t room;
    std::size_t width;
    Components components = {};
  };
  using Groups = std::map<std::int64_t, Group>;

  std::int64_t forward(const Demand& demand) override {
    for (;;) {
      if (const std::int64_t rows = reduced_ ? demand.pass_to(*reduced_) : 0) return rows;
      reduced_.reset();
      const auto group = next_group(demand.cancellation);
      if (group == groups_.end()) return 0;
      const Groups::node_type taken = groups_.extract(group);
      const Components arguments = {
          Tensor::scalar(taken.key()),
          listed_dataset(std::move(taken.mapped().components), taken.mapped().width)};
      const auto results = reduce_(arguments, demand.cancellation);
      if (results.size() != 1) reject("the reducing function must return one dataset");
      reduced_ = dataset_of(*results[0])->iterate();
    }
  }
  void restart() override {
    input_->rewind();
    groups_.clear();
    reduced_.reset();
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
  Components element_;
  Groups groups_;
  std::unique_ptr<Iterator> reduced_;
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

  std::unique_ptr<Iterator> input_;
  ClosureCall key_;
  ClosureCall start_;
  ClosureCall reduce_;
  ClosureCall finish_;
  std::map<std::int64_t, Components> states_;
};

template <class Stage>
DatasetKernel grouping_kernel(const KernelSetup& setup, std::initializer_list<const char*> names) {
  return
      [functions = StageFunctions(setup, names, "other_arguments")](const KernelContext& context) {
        return make_stage<Stage>(context, false, functions.closures(context, 1));
      };
}

}  // namespace

void add_grouping_kernels(Device& device) {
  for (const std::string prefix : {"", "Experimental"}) {
    add_dataset(device, prefix + "GroupByWindowDataset", [](const KernelSetup& setup) {
      return grouping_kernel<GroupsByWindow>(setup,
                                             {"key_func", "reduce_func", "window_size_func"});
    });
    add_dataset(device, prefix + "GroupByReducerDataset", [](const KernelSetup& setup) {
      return grouping_kernel<GroupsByReducer>(
          setup, {"key_func", "init_func", "reduce_func", "finalize_func"});
    });
  }
}

}  // namespace headrace
