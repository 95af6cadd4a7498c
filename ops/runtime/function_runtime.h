#pragma once

#include <memory>
#include <span>
#include <vector>

#include <headrace/graph.h>
#include <headrace/kernel.h>

namespace headrace {

/// The state for calling one function, from one thread at a time. A warm call allocates nothing.
class FunctionCaller {
 public:
  virtual ~FunctionCaller() = default;
  /// The parameters are `arguments`, then `captures`. The results stay valid until the next call
  /// and may point into the arguments.
  virtual std::span<const Tensor* const> call(std::span<const Tensor> arguments,
                                              std::span<const Tensor> captures,
                                              Cancellation& cancellation) = 0;
  /// Whether every result, each a single bool, is true. Stops at the first that is not, though
  /// never before the function's effects have happened.
  virtual bool test(std::span<const Tensor> arguments, std::span<const Tensor> captures,
                    Cancellation& cancellation) = 0;
  /// Lets go of the last call's results, so that a copy of one is its only owner.
  virtual void release_results() = 0;
};

/// A function with its kernels made. Immutable, and independent of the module it came from.
class PreparedFunction {
 public:
  virtual ~PreparedFunction() = default;
  /// The caller must not outlive this object.
  virtual std::unique_ptr<FunctionCaller> make_caller() const = 0;
  /// Whether `first_effect` finds nothing in it.
  virtual bool is_pure() const = 0;
  /// Whether it has a seeded or settled random node, so that its calls must not overtake each
  /// other.
  virtual bool draws_in_order() const = 0;
};

/// How kernels get at the module's functions while they are being made.
class FunctionRuntime {
 public:
  virtual ~FunctionRuntime() = default;
  virtual std::shared_ptr<const PreparedFunction> prepare(const FunctionRef& function) = 0;
  /// Valid only while the kernel is being made.
  virtual const Graph& body(const FunctionRef& function) = 0;
};

}  // namespace headrace
