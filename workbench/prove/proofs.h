#pragma once

#include "workbench/subject.h"

namespace headrace::workbench {

/// What came of an attempt to show that two elementwise graphs give the same bits.
struct Attempt {
  bool is_proved = false;
  std::optional<Feeds> suspect = {};  // inputs on which they may differ
};

/// How many bits one element of each feed comes to.
int input_bits(const Subject& instance);

/// Runs the instance with and without `passes` on every bit pattern of its vectors' elements. It
/// gives up as soon as it can tell that this would take more than `seconds`.
Attempt try_every_bit_pattern(const Subject& instance, const std::string& passes, double seconds,
                              const Progress& progress);

/// Asks the program `solver`, which is Z3, about the formulas of the ops before and after `passes`.
Attempt ask_solver(const Subject& instance, const std::string& passes, const std::string& solver,
                   double seconds);

}  // namespace headrace::workbench
