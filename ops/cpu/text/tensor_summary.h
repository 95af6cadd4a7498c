#pragma once

#include <headrace/kernel.h>

// Tensors as TensorFlow prints them. A negative count means all elements.
namespace headrace::cpu {

/// As `tf.print` has it: on several lines, with `edge_count` items at each end of each axis.
std::string summary_by_edges(const Tensor& tensor, std::int64_t edge_count,
                             Cancellation& cancellation);

/// As the Print op has it: on one line, with the first `count` elements.
std::string summary_by_prefix(const Tensor& tensor, std::int64_t count, Cancellation& cancellation);

}  // namespace headrace::cpu
