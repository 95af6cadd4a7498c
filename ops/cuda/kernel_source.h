#pragma once

#include <variant>

#include "ops/cuda/formula_source.h"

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
  };
  /// A scalar tensor is passed by value.
  using Argument = std::variant<Address, Flag, Tensor>;

  static constexpr std::int64_t kThreads = 256;  // as in kernels/reduction.cuh

  std::string name;
  std::string source;
  std::int64_t blocks;
  std::vector<Argument> arguments;
};

/// A kernel while it is written. Sizes and scalars become parameters, so that its source depends
/// only on the ops, the dtypes and the way in which each operand is laid out.
class KernelSource {
 public:
  /// `largest` bounds all indices and offsets.
  explicit KernelSource(std::int64_t largest);

  // Each returns the name of a parameter.
  std::string pointer(int value, DType dtype);
  std::string scalar(const Tensor& value);
  /// Of the type `Index`, which is unsigned, or `Offset`.
  std::string index(std::int64_t number);
  std::string offset(std::int64_t number);
  std::string flag(const char* message);

  FormulaSource& formulas() { return formulas_; }

  KernelCall finish(std::string name, std::int64_t blocks, const std::string& body) &&;

 private:
  std::string parameter(std::string_view type, KernelCall::Argument argument);

  bool is_wide_;
  FormulaSource formulas_;
  std::vector<std::string> declarations_;
  std::vector<KernelCall::Argument> arguments_;
  std::map<int, std::string> pointers_;
  std::map<std::string_view, std::string> flags_;
};

}  // namespace headrace::cuda
