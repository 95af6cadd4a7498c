#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include <headrace/graph.h>

namespace headrace {

/// Ways in which a program can magnify a change to a value that is otherwise too small to count.
enum SensitivityMark : std::uint8_t {
  /// It goes into a floor, a comparison or their like, where its last bit can decide a whole unit.
  kFeedsStep = 1 << 0,
  /// It goes into a root, a logarithm, a divisor or an exponential. There the residue of terms that
  /// used to cancel can leave the domain or overflow, as in `Sqrt(a * a - b * b)`.
  kFeedsEdge = 1 << 1,
  /// The same, by way of a sum. A square cannot make such a sum negative, however it is rounded.
  kFeedsEdgeInSum = 1 << 2,
  /// It goes into a Bitcast or an AsString, which show the sign and the payload of a NaN. These
  /// depend on the order of operands, which compilers choose freely.
  kShowsNanBits = 1 << 3,
};

namespace detail {

/// Follows each sensitivity back through a module, across calls, loops, dataset stages and
/// variables. One serves one run of a pass, and looks at the module when it is first asked.
class Sensitivities {
 public:
  using Marks = std::uint8_t;  // of SensitivityMark

  explicit Sensitivities(const Module& module) : module_(module) {}

  /// None for a node that has been added since.
  Marks of(const Graph& graph, const Node& node);
  /// The same as testing `of`, and much cheaper in a module that has no Bitcast or AsString.
  bool shows_nan_bits(const Graph& graph, const Node& node);

 private:
  const Module& module_;
  std::optional<bool> has_nan_reader_;
  std::map<const Graph*, std::vector<Marks>> marks_;  // by node id
};

}  // namespace detail

inline constexpr const char* kShowsNanBitsReason =
    "its result goes into a Bitcast or an AsString, which would show a NaN with other bits";

}  // namespace headrace
