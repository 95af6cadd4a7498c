#pragma once

#include <headrace/kernel.h>

#include "ops/shapes/slices.h"

namespace headrace::cpu {

/// Copies the `source` part of `from` to the `target` part of `to`, which has the same shape.
/// Source strides may be zero or negative. The tensors may be one if the parts do not overlap.
void copy_view(const KernelContext& context, const Tensor& from, const View& source, Tensor& to,
               const View& target);

/// The same, into memory for elements of the dtype of `from`.
void copy_view(const KernelContext& context, const Tensor& from, const View& source, void* to,
               const View& target);

/// For a kernel that changes a part of input 0: makes that input the output and returns its memory.
/// It is copied only if something else may still read it.
void* output_copy_of_first_input(KernelContext& context);

/// Sets the `target` part of `to` to the scalar `value`.
void fill_view(const KernelContext& context, const Tensor& value, Tensor& to, const View& target);

/// Sets all of `whole` to the scalar `value` but the block of this `shape` that starts at `corner`.
/// Returns that block.
View fill_around(const KernelContext& context, const Tensor& value, Tensor& to, View whole,
                 const Dims& corner, const Shape& shape);

/// The `count` positions of `view` from `first` on along `axis`, `step` apart.
View narrowed(View view, int axis, std::int64_t first, std::int64_t count, std::int64_t step = 1);

}  // namespace headrace::cpu
