#include <headrace/stages.h>

#include "datasets/element_step.h"
#include "datasets/kernels.h"
#include "datasets/stages/early_end.h"
#include "ops/data/fused_filter.h"

// The stages that call a function on each element.
namespace headrace {
namespace {

/// A map, which may also filter.
class Map final : public Iterator {
 public:
  Map(std::unique_ptr<Iterator> input, StepKind kind, Closure closure, DeclaredElement declared)
      : input_(std::move(input)), step_(kind, std::move(closure), std::move(declared)) {}

 private:
  bool read(Components& element, Cancellation& cancellation) override {
    while (input_->next(arguments_, cancellation)) {
      if (step_.apply(arguments_, element, cancellation)) return true;
      cancellation.check(kElementNs);
    }
    return false;
  }
  void restart() override { input_->rewind(); }
  void transfer_own(Archive& archive) override { archive(*input_); }

  std::unique_ptr<Iterator> input_;
  ElementStep step_;
  Components arguments_;
};

/// Lazy: a predicate never sees an element that an earlier one rejected.
class Filter final : public Iterator {
 public:
  Filter(std::unique_ptr<Iterator> input, const std::vector<Closure>& predicates,
         DeclaredElement declared)
      : input_(std::move(input)),
        predicates_(predicates.begin(), predicates.end()),
        declared_(std::move(declared)) {}

 private:
  bool read(Components& element, Cancellation& cancellation) override {
    const auto accepts = [&](const ClosureCall& predicate) {
      return predicate.test(element, cancellation);
    };
    while (input_->next(element, cancellation)) {
      declared_.check(element);  // fusion relies on it, so it must hold for unfused filters too
      if (std::ranges::all_of(predicates_, accepts)) return true;
      cancellation.check(kElementNs);
    }
    return false;
  }
  void restart() override { input_->rewind(); }
  void transfer_own(Archive& archive) override { archive(*input_); }

  std::unique_ptr<Iterator> input_;
  std::vector<ClosureCall> predicates_;
  DeclaredElement declared_;
};

DatasetKernel make_map(const KernelSetup& setup) {
  return [kind = step_kind(setup.node.op), declared = DeclaredElement(setup.node),
          closure = mapping_closure(setup)](const KernelContext& context) {
    return with_early_end(
        make_stage<Map>(context, kind == StepKind::kMap && closure.function->is_pure(), kind,
                        closure.capturing(owned_inputs(context, 1, context.input_count() - 1)),
                        declared),
        closure);
  };
}

DatasetKernel make_filter(const KernelSetup& setup) {
  std::vector<Closure> prepared;
  std::vector<std::size_t> capture_counts;
  for (const StageCall& predicate : predicates_of(setup.node)) {
    prepared.push_back({setup.functions.prepare(predicate.function), {}});
    capture_counts.push_back(predicate.captures.size());
  }
  return [prepared, capture_counts,
          declared = DeclaredElement(setup.node)](const KernelContext& context) {
    std::vector<Closure> predicates = prepared;
    int first = 1;
    for (std::size_t i = 0; i < predicates.size(); ++i) {
      predicates[i].captures = owned_inputs(context, first, static_cast<int>(capture_counts[i]));
      first += static_cast<int>(capture_counts[i]);
    }
    return make_stage<Filter>(context, false, predicates, declared);
  };
}

}  // namespace

void add_function_stage_kernels(Device& device) {
  for (const char* op : {"MapDataset", kMapFilterOp}) add_dataset(device, op, make_map);
  for (const char* op : {"FilterDataset", kFusedFilterOp}) add_dataset(device, op, make_filter);
}

}  // namespace headrace
