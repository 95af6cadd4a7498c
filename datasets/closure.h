#pragma once

#include <memory>

#include "core/fail.h"
#include "datasets/blocks.h"
#include "ops/data/dataset_attrs.h"
#include "ops/runtime/function_runtime.h"

namespace headrace {

/// A stage's function, with the values that it captured.
struct Closure {
  std::shared_ptr<const PreparedFunction> function;
  Components captures;
  /// Whether kOutOfRange from the function is the end of the stage's elements, as TensorFlow 1
  /// had it. Otherwise it must not reach the consumer, who would take it for that.
  bool may_end_its_stage = false;

  Closure capturing(Components values) const {
    return {function, std::move(values), may_end_its_stage};
  }
};

/// For a stage that has `preserve_cardinality`. It has no captures yet.
inline Closure mapping_closure(const KernelSetup& setup) {
  auto function = setup.functions.prepare(setup.node.attr<FunctionRef>("f"));
  const bool may_end = !function->is_pure() && !preserves_cardinality(setup.node);
  return {std::move(function), {}, may_end};
}

inline void copy_results(std::span<const Tensor* const> results, Components& copies) {
  copies.resize(results.size());
  for (std::size_t i = 0; i < results.size(); ++i) copies[i] = *results[i];
}

/// A closure, with one thread's state for calling it.
class ClosureCall {
 public:
  explicit ClosureCall(Closure closure)
      : closure_(std::move(closure)), caller_(closure_.function->make_caller()) {}

  /// The results stay valid until the next call, and may point into the arguments.
  std::span<const Tensor* const> operator()(const Components& arguments,
                                            Cancellation& cancellation) const try {
    return caller_->call(arguments, closure_.captures, cancellation);
  } catch (const Error& error) {
    rethrow_from_function(error);
  }
  void map(const Components& arguments, Components& results, Cancellation& cancellation) const {
    copy_results((*this)(arguments, cancellation), results);
  }
  bool test(const Components& arguments, Cancellation& cancellation) const try {
    return caller_->test(arguments, closure_.captures, cancellation);
  } catch (const Error& error) {
    rethrow_from_function(error);
  }
  void release_results() const { caller_->release_results(); }

 private:
  [[noreturn]] void rethrow_from_function(const Error& error) const {
    if (error.code() != ErrorCode::kOutOfRange || closure_.may_end_its_stage) throw;
    reject("a stage's function ran out of range, which is not the end of the data: {}",
           error.what());
  }

  Closure closure_;
  std::unique_ptr<FunctionCaller> caller_;
};

}  // namespace headrace
