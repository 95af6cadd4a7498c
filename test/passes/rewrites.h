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

/// `y` after the passes, as one expression such as "Mul(x, float32<>[2])".
std::string formula_after(const std::string& passes, const std::string& text);

/// A graph from statements that are separated by "; ". "x: float32<2,?>" declares a placeholder,
/// "x: float32" one of any shape, and "c = int32<>[1]" a constant.
std::string graph_of(const std::string& statements);

/// The value of `y`.
Tensor y_after(const std::string& passes, const std::string& text, const NamedTensors& feeds = {});

/// Values for a graph's placeholders, with 3 for each unknown dimension and [3] for an unknown
/// rank.
NamedTensors feeds_for(const std::string& text);

/// Runs a graph in test/data, and compares each `got_N` with `wanted_N`, which TensorFlow computed.
void expect_recorded_results(const std::string& file, const std::string& passes);

/// Equal types, and no element further off than `tolerance` times the larger of 1 and its size.
testing::AssertionResult is_nearly(const Tensor& got, const Tensor& wanted,
                                   double tolerance = 1e-5);

}  // namespace headrace
