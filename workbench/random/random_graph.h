#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include <headrace/session.h>

namespace headrace::workbench {

/// A graph with all that it takes to run it a few times. Its results do not depend on scheduling.
struct GraphCase {
  using Feeds = std::map<std::string, Tensor>;

  Signature signature() const;

  std::shared_ptr<const Module> module;
  std::vector<std::string> inits;  // targets of one run before the others
  std::vector<std::string> fetches;
  std::vector<std::string> targets;
  std::vector<Feeds> runs;  // all with the same names
  /// Inner values that may be fed without causing a race, and what the first run computes for them.
  Feeds cuts;
};

/// What kind of graph to grow.
struct GraphTaste {
  /// Only the ops that fused code and the GPU compute.
  bool keeps_to_kernels = false;
  /// As people write them: in the usual dtypes, small, with finite constants, and not made to fail.
  bool is_tame = false;
  /// Chains of these are grown more often than anything else.
  std::vector<std::string> favourite_ops = {};
};

/// `theme` picks the usual dtype, shape and values. Each of `steps` seeds a few more nodes.
GraphCase random_graph(std::uint32_t theme, std::span<const std::uint32_t> steps,
                       const GraphTaste& taste = {});

}  // namespace headrace::workbench
