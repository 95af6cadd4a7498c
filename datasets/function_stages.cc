#include <numeric>

#include "core/fail.h"
#include "datasets/dataset.h"
#include "datasets/kernels.h"
#include "ops/function_runtime.h"

// The stages that call a function on each element.
namespace headrace {
namespace {

struct Closure {
  std::shared_ptr<const PreparedFunction> function;
  Components captures;
};

/// A closure, with one iterator's state for calling it.
struct Call {
  explicit Call(Closure source)
      : closure(std::move(source)), caller(closure.function->make_caller()) {}
  Closure closure;
  std::unique_ptr<FunctionCaller> caller;
};

class Map final : public Iterator {
 public:
  Map(std::unique_ptr<Iterator> input, Closure closure)
      : input_(std::move(input)), call_(std::move(closure)) {}

  bool next(Components& element, Cancellation& cancellation) override {
    if (!input_->next(arguments_, cancellation)) return false;
    const auto results = call_.caller->call(arguments_, call_.closure.captures, cancellation);
    element.resize(results.size());
    for (std::size_t i = 0; i < results.size(); ++i) element[i] = *results[i];
    return true;
  }
  void rewind() override { input_->rewind(); }

 private:
  std::unique_ptr<Iterator> input_;
  Call call_;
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

  bool next(Components& element, Cancellation& cancellation) override {
    constexpr std::int64_t kRejectionNs = 50;
    const auto accepts = [&](const Call& predicate) {
      return predicate.caller->test(element, predicate.closure.captures, cancellation);
    };
    while (input_->next(element, cancellation)) {
      declared_.check(element);  // fusion relies on it, so it must hold for unfused filters too
      if (std::ranges::all_of(predicates_, accepts)) return true;
      cancellation.check(kRejectionNs);
    }
    return false;
  }
  void rewind() override { input_->rewind(); }

 private:
  std::unique_ptr<Iterator> input_;
  std::vector<Call> predicates_;
  DeclaredElement declared_;
};

Kernel make_map(const KernelSetup& setup) {
  return [function =
              setup.functions.prepare(setup.node.attr<FunctionRef>("f"))](KernelContext& context) {
    output_stage<Map>(context,
                      Closure{function, owned_inputs(context, 1, context.input_count() - 1)});
  };
}

Kernel filter(const KernelSetup& setup, const std::vector<FunctionRef>& names,
              const std::vector<std::int64_t>& capture_counts) {
  const std::int64_t captures = std::ssize(setup.node.inputs) - 1;
  const auto is_in_range = [&](std::int64_t count) { return count >= 0 && count <= captures; };
  if (names.size() != capture_counts.size() || !std::ranges::all_of(capture_counts, is_in_range) ||
      std::reduce(capture_counts.begin(), capture_counts.end()) != captures) {
    reject("capture_counts must divide the {} captures among the {} predicates", captures,
           names.size());
  }
  std::vector<Closure> prepared;
  prepared.reserve(names.size());
  for (const FunctionRef& name : names) prepared.push_back({setup.functions.prepare(name), {}});
  return [prepared, capture_counts,
          declared = DeclaredElement(setup.node)](KernelContext& context) {
    std::vector<Closure> predicates = prepared;
    int first = 1;
    for (std::size_t i = 0; i < predicates.size(); ++i) {
      predicates[i].captures = owned_inputs(context, first, static_cast<int>(capture_counts[i]));
      first += static_cast<int>(capture_counts[i]);
    }
    output_stage<Filter>(context, predicates, declared);
  };
}

}  // namespace

void add_function_stage_kernels(Device& device) {
  device.add("MapDataset", make_map);
  device.add("FilterDataset", [](const KernelSetup& setup) {
    return filter(setup, {setup.node.attr<FunctionRef>("predicate")},
                  {std::ssize(setup.node.inputs) - 1});
  });
  device.add("_FusedFilterDataset", [](const KernelSetup& setup) {
    return filter(setup, setup.node.list_attr<FunctionRef>("predicates"),
                  setup.node.list_attr<std::int64_t>("capture_counts"));
  });
}

}  // namespace headrace
