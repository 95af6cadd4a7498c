#pragma once

#include <array>
#include <vector>

#include <headrace/node.h>

namespace headrace {

/// The attributes of an `_Attention`: queries times keys, steps on those scores, and then the
/// result times values.
struct Attention {
  enum Input : std::uint8_t { kQueries, kKeys, kValues, kFirstOperand };

  enum class Step : std::uint8_t {
    kMul,
    kRealDiv,
    kAdd,
    kSub,
    kKeepIf,     // takes a condition, and what stands for a score where that is false
    kReplaceIf,  // the same, where it is true
    kReplaceNan,
    kSoftmax,
  };
  static constexpr std::array<std::string_view, 8> kStepNames = {
      "Mul", "RealDiv", "AddV2", "Sub", "KeepIf", "ReplaceIf", "ReplaceNan", "Softmax"};

  static int operand_count(Step step) {
    return step == Step::kSoftmax ? 0 : (step == Step::kKeepIf || step == Step::kReplaceIf ? 2 : 1);
  }

  /// Throws unless the attributes fit each other and the dtypes of the inputs.
  explicit Attention(const Node& node);

  std::vector<Step> steps;
  std::array<Dims, 3> input_axes;  // each input is first transposed by these
  Dims result_axes;                // and the result at last
};

}  // namespace headrace
