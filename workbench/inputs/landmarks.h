#pragma once

#include <vector>

#include <headrace/graph.h>

namespace headrace::workbench {

/// The numbers in a module at which its behaviour may change. Each list is sorted.
struct Landmarks {
  explicit Landmarks(const Module& module);

  std::vector<double> constants;    // the values of small constants and of float attributes
  std::vector<double> thresholds;   // those of them that something is compared with
  std::vector<std::int64_t> sizes;  // of tables, classes and all other axes
  /// Whether a huge integer might be taken for a size to allocate, or for a count of iterations.
  bool takes_sizes = false;
  bool computes_in_float16 = false;
};

}  // namespace headrace::workbench
