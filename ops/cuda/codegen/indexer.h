#pragma once

#include <fmt/ranges.h>

#include "core/elements.h"
#include "ops/cuda/codegen/kernel_source.h"

namespace headrace::cuda {

/// Turns the index `i` into offsets.
class Indexer {
 public:
  Indexer(KernelSource& kernel, const Dims& dims) : kernel_(kernel), dims_(dims) {}

  std::string offset(const Dims& strides) {
    if (strides == row_major_strides(dims_)) return "i";
    std::vector<std::string> terms = {"0"};
    for (int axis = 0; axis < dims_.size(); ++axis) {
      if (strides[axis] == 0) continue;
      needs_coordinates_ = true;
      terms.push_back(fmt::format("Offset(c{}){}", axis,
                                  strides[axis] == 1 ? "" : " * " + kernel_.offset(strides[axis])));
    }
    return fmt::format("({})", fmt::join(terms, " + "));
  }

  /// The statements that the offsets so far depend on.
  std::string coordinates() {
    if (!needs_coordinates_) return "";
    std::string text = "Index c0 = i;\n";
    for (int axis = dims_.size() - 1; axis > 0; --axis) {
      const std::string rest = kernel_.quotient("c0", dims_[axis]);
      text += fmt::format("const Index rest{0} = {1}, c{0} = c0 - rest{0} * {2};\nc0 = rest{0};\n",
                          axis, rest, kernel_.index(dims_[axis]));
    }
    return text;
  }

 private:
  KernelSource& kernel_;
  const Dims& dims_;
  bool needs_coordinates_ = false;
};

}  // namespace headrace::cuda
