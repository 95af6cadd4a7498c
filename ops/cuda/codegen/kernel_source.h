#pragma once

#include <variant>

#include "ops/cuda/codegen/formula_source.h"

namespace headrace::cuda {

/// A generated kernel with all that launching it takes, but for the addresses.
struct KernelCall {
  /// Of one of the region's values.
  struct Address {
    int value;
  };
  /// An error flag for this message.
  struct Flag {
    const char* message;
    std::string label;  // of the node that fails; empty for the running one
  };
  /// The counter for `is_last_block`.
  struct Arrivals {};
  /// A scalar tensor is passed by value.
  using Argument = std::variant<Address, Flag, Arrivals, Tensor>;

  static constexpr std::int64_t kThreads = 256;  // as in kernels/reduction.cuh

  /// Whether it is within CUDA's limits on a grid and on a kernel's parameters.
  bool can_be_launched() const;

  std::string name;
  std::string source;
  std::int64_t blocks;
  std::vector<Argument> arguments;
};

/// A kernel while it is written. Sizes and scalars become parameters, so that its source depends
/// only on the ops, the dtypes, the way in which each operand is laid out, and how threads share
/// it.
///
/// It has one or more phases, each of which sees the results of those before. All blocks run the
/// first, and the last block to finish that runs the others, which saves their launches.
class KernelSource {
 public:
  /// `largest` bounds all indices and offsets.
  KernelSource(std::string name, std::int64_t blocks, std::int64_t largest);

  // Each returns the name of a parameter.
  std::string pointer(int value, DType dtype);
  std::string scalar(const Tensor& value);
  /// Of the type `Index`, which is unsigned, or `Offset`.
  std::string index(std::int64_t number);
  std::string offset(std::int64_t number);
  std::string flag(const char* message, const std::string& label = {});

  /// An expression for the variable `dividend`, an `Index`, over a positive number.
  std::string quotient(std::string_view dividend, std::int64_t divisor);
  std::string new_variable() { return "x" + std::to_string(variables_++); }
  FormulaSource& formulas() { return formulas_; }

  /// Whether a phase for one block is better added than launched.
  bool takes_another_phase() const;
  /// Its statements know their block's number as `block`.
  void add_phase(const std::string& statements);
  KernelCall finish() &&;

 private:
  struct Pointer {
    std::size_t parameter;
    int first_phase;
  };

  std::string parameter(std::string_view type, KernelCall::Argument argument);

  KernelCall call_;
  bool is_wide_;
  FormulaSource formulas_;
  std::vector<std::string> types_;  // of the parameters
  std::map<int, Pointer> pointers_;
  std::map<std::pair<std::string_view, std::string>, std::string> flags_;
  std::string body_;
  int phases_ = 0;
  int variables_ = 0;
};

}  // namespace headrace::cuda
