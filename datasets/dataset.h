#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <vector>

#include <headrace/kernel.h>

namespace headrace {

/// The components of one element. Iterators fill the same vector again and again.
using Components = std::vector<Tensor>;

/// A position in a dataset, used by one thread at a time.
class Iterator {
 public:
  virtual ~Iterator() = default;
  /// Returns false at the end, and from then on. An error does not end the iterator: the next call
  /// goes on from the next element of the stage's input.
  virtual bool next(Components& element, Cancellation& cancellation) = 0;
  /// Goes back to the start, without allocating.
  virtual void rewind() = 0;
};

/// The immutable description of a pipeline, which a variant tensor carries.
class Dataset final : public Object {
 public:
  using Factory = std::function<std::unique_ptr<Iterator>()>;
  Dataset(Factory factory, int stage_count)
      : factory_(std::move(factory)), stage_count_(stage_count) {}

  /// The iterator needs the dataset no longer.
  std::unique_ptr<Iterator> iterate() const { return factory_(); }
  int stage_count() const { return stage_count_; }

 private:
  Factory factory_;
  int stage_count_;
};

/// The types that a node's `output_types` and `output_shapes` state, if it has them. Passes and
/// later nodes rely on these, so elements are held to them.
class DeclaredElement {
 public:
  explicit DeclaredElement(const Node& node);
  void check(const Components& element) const {
    const auto admits = [](const Type& type, const Tensor& value) { return type.admits(value); };
    if (is_declared_ && !std::ranges::equal(types_, element, admits)) reject_element(element);
  }

 private:
  [[noreturn]] void reject_element(const Components& element) const;

  std::string node_;
  bool is_declared_;
  std::vector<Type> types_;
};

std::shared_ptr<const Dataset> dataset_of(const Tensor& tensor);
void output_dataset(KernelContext& context, Dataset::Factory factory, int stage_count);

/// Outputs a dataset whose iterators are `Source(args...)`.
template <class Source, class... Args>
void output_source(KernelContext& context, const Args&... args) {
  output_dataset(context, [=] { return std::make_unique<Source>(args...); }, 1);
}

/// Outputs a dataset whose iterators are `Stage(iterator over input 0, args...)`.
template <class Stage, class... Args>
void output_stage(KernelContext& context, const Args&... args) {
  const std::shared_ptr<const Dataset> input = dataset_of(context.input(0));
  output_dataset(
      context, [=] { return std::make_unique<Stage>(input->iterate(), args...); },
      input->stage_count() + 1);
}

/// Inputs from `first` on, copied where they are borrowed, since a dataset outlives its run.
Components owned_inputs(const KernelContext& context, int first, int count);

}  // namespace headrace
