#pragma once

#include <random>

#include <headrace/rule.h>

#include "workbench/subject.h"

namespace headrace::workbench {

/// The rule's own, or else all that it might match, with float32 first.
std::vector<DType> dtypes_to_prove(const Rule& rule);

/// At 0 an instance is of scalars where it can be. Each step allows another axis, or longer ones.
inline constexpr int kLargestInstanceSize = 4;

/// A graph of the rule's first side, with its feeds. Ranks, broadcasts, open sizes, attributes and
/// constants are drawn at random. Nothing if they do not fit together.
std::optional<Subject> random_instance(const Rule& rule, DType dtype, int size,
                                       std::mt19937& engine);

/// The one in which each variable is a placeholder for a vector of any length.
std::optional<Subject> vector_instance(const Rule& rule, DType dtype);

}  // namespace headrace::workbench
