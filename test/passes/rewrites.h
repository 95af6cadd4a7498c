#pragma once

#include <map>
#include <string>
#include <vector>

#include "test/support/helpers.h"

// What the tests of the passes share.
namespace headrace {

using NamedTensors = std::map<std::string, Tensor>;

/// The text of a graph after the passes.
std::string after(const std::string& passes, const std::string& text,
                  const std::vector<std::string>& fetches = {});

/// The reasons that the passes give for leaving nodes alone, one a line.
std::string reasons(const std::string& passes, const std::string& text,
                    const std::vector<std::string>& fetches = {});

/// The value of `y`.
Tensor y_after(const std::string& passes, const std::string& text, const NamedTensors& feeds = {});

/// Equal types, and no element further off than `tolerance` times the larger of 1 and its size.
testing::AssertionResult is_nearly(const Tensor& got, const Tensor& wanted,
                                   double tolerance = 1e-5);

}  // namespace headrace
