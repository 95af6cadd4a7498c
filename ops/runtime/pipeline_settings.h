#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <headrace/dtype.h>

#include "core/process/cores.h"

namespace headrace {

/// What decides a pipeline's order and is not in its graph. A copy in another process is given the
/// original's, before any kernel is made.
struct PipelineSettings final : Object {
  static constexpr std::string_view kKind = "the settings of a pipeline";

  /// For the settled random nodes that run before there is an iterator.
  std::optional<std::uint64_t> seed;
  /// For the other unseeded nodes that do.
  std::optional<std::uint64_t> own_seed;
  /// What an AUTOTUNE cycle length follows.
  int cores = core_count();
};

}  // namespace headrace
