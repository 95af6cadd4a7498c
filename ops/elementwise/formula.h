#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "ops/elementwise/elementwise_op.h"

namespace headrace {

/// What an elementwise op does to one element of one dtype, spelled in primitive steps. Code
/// generators read this, and so need know no op.
struct Formula {
  enum class Primitive : std::uint8_t {
    kOperand,  // of the op: the first steps, in order
    kConstant,
    kAdd,
    kSubtract,
    kMultiply,
    kDivide,
    kNegate,
    kAnd,
    kOr,
    kXor,
    kNot,
    kShiftLeft,
    kShiftRight,
    kLess,
    kLessEqual,
    kEqual,
    kNotEqual,
    kSelect,
    kConvert,      // a number that the step's dtype can hold, or round to
    kReinterpret,  // the same bits
    kCall,         // a function of the C maths library, `conj` or `integer_power`
  };

  struct Step {
    Primitive primitive;
    DType dtype;
    std::vector<int> operands = {};  // earlier steps
    std::string_view function = {};
    Tensor constant = {};
  };

  std::vector<Step> steps;
  int result = 0;
};

/// Null if the op is not defined on the dtype. 16-bit floats and strings have no formulas.
const Formula* find_formula(std::string_view op, DType dtype);

/// What Cast does between two dtypes, neither of them complex. A 16-bit float is cast only to and
/// from float.
Formula cast_formula(DType from, DType to);

}  // namespace headrace
