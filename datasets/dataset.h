#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <vector>

#include <headrace/kernel.h>

#include "datasets/dataset_facts.h"
#include "datasets/iterator.h"
#include "ops/runtime/holder.h"

namespace headrace {

class StageHistory;
struct ListedElements;

/// The immutable description of a pipeline, which a variant tensor carries.
class Dataset final : public Holder {
 public:
  using Factory = std::function<std::unique_ptr<Iterator>()>;
  using RepeatingFactory = std::function<std::unique_ptr<Iterator>(std::int64_t epochs)>;
  using Inputs = std::span<const std::shared_ptr<const Dataset>>;

  /// A stage is prompt if each element takes a bounded amount of work and has no effect, so that
  /// reading one that is never used goes unnoticed. A filter is not: it may never accept again.
  Dataset(Factory factory, bool is_stage_prompt, Inputs inputs = {});

  /// The iterator needs the dataset no longer.
  std::unique_ptr<Iterator> iterate() const;
  /// Over that many epochs, for a stage that has a way of its own to repeat; otherwise null.
  std::unique_ptr<Iterator> iterate_repeated(std::int64_t epochs) const;
  void repeat_by(RepeatingFactory factory) { repeating_factory_ = std::move(factory); }
  /// Whether all its stages are.
  bool is_prompt() const { return is_prompt_; }
  /// The stages on the longest path to a source, each of which calls the next on the stack.
  int depth() const { return depth_; }
  const DatasetFacts& facts() const { return facts_; }
  void set_facts(DatasetFacts facts) { facts_ = std::move(facts); }
  void list_handles(std::vector<Tensor>& handles) const override {
    append_handles(facts_.handles, handles);
  }
  void count_in(std::shared_ptr<StageTotals> totals) { totals_ = std::move(totals); }

  /// Of a shuffle or a cache.
  std::shared_ptr<StageHistory> history;
  /// Of a window or a group, which can thus be stored.
  std::shared_ptr<const ListedElements> listed;

 private:
  friend struct DeleteInTurn<Dataset>;

  std::unique_ptr<Iterator> adopt(std::unique_ptr<Iterator> iterator) const;

  Factory factory_;
  RepeatingFactory repeating_factory_;
  DatasetFacts facts_;
  bool is_prompt_;
  int depth_ = 1;
  int stage_count_ = 1;
  std::shared_ptr<StageTotals> totals_;
  Dataset* next_deleted_ = nullptr;
};

std::shared_ptr<const Dataset> dataset_of(const Tensor& tensor);
/// False for any tensor that is no dataset.
bool is_random_dataset(const Tensor& tensor);

/// A prompt dataset whose iterators are `Source(args...)`.
template <class Source, class... Args>
Dataset make_source(const Args&... args) {
  return {[=] { return std::make_unique<Source>(args...); }, true};
}

/// A dataset whose iterators are `Stage(iterator over input 0, args...)`.
template <class Stage, class... Args>
Dataset make_stage(const KernelContext& context, bool is_prompt, const Args&... args) {
  const std::shared_ptr<const Dataset> input = dataset_of(context.input(0));
  return {[=] { return std::make_unique<Stage>(input->iterate(), args...); }, is_prompt,
          std::span(&input, 1)};
}

using DatasetKernel = std::function<Dataset(const KernelContext&)>;
void add_dataset(Device& device, const std::string& op,
                 std::function<DatasetKernel(const KernelSetup&)> factory);
/// For a kernel that needs nothing of its node.
void add_simple_dataset(Device& device, const std::string& op, DatasetKernel kernel);

/// The types that a node's `output_types` and `output_shapes` state, if it has them. Passes and
/// later nodes rely on these, so elements are held to them.
class DeclaredElement {
 public:
  explicit DeclaredElement(const Node& node);
  const std::vector<Type>& types() const { return types_; }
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

/// Inputs from `first` on, copied where they are borrowed, since a dataset outlives its run.
Components owned_inputs(const KernelContext& context, int first, int count);

}  // namespace headrace
