#include "datasets/dataset.h"
#include "datasets/kernels.h"
#include "ops/function_runtime.h"
#include "ops/fused_filter.h"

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

Kernel make_filter(const KernelSetup& setup) {
  std::vector<Closure> prepared;
  std::vector<std::size_t> capture_counts;
  for (const Predicate& predicate : predicates_of(setup.node)) {
    prepared.push_back({setup.functions.prepare(predicate.function), {}});
    capture_counts.push_back(predicate.captures.size());
  }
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
  for (const char* op : {"FilterDataset", kFusedFilterOp}) device.add(op, make_filter);
}

}  // namespace headrace
