#pragma once

#include "core/dispatch.h"
#include "ops/cuda/kernels/kernels.h"
#include "ops/runtime/product_marks.h"

// Launching the kernels whose text is in kernels/.
namespace headrace::cuda {

/// A file's text, after `definitions` and kernels/common.cuh.
std::string kernel_file_source(std::string_view file, std::string_view definitions);

/// The kernel of this name in such a text. It is kept as long as the thread lasts, so the
/// definitions must not depend on sizes. Only for the running kernel.
const std::shared_ptr<const Function>& find_kernel(std::string_view file, std::string_view name,
                                                   std::string_view definitions);

/// Defines `T`, for code that only moves elements of this many bytes.
std::string_view word_definition(std::size_t bytes);
/// The widest word, of up to 16 bytes, that divides `bytes`.
std::size_t widest_word(std::size_t bytes);
/// Defines `T` for real numbers, with `Wide` for their arithmetic and its range.
std::string real_definitions(DType dtype);

inline constexpr int kLaunchThreads = 256;

/// A grid for this many blocks' work. Kernels loop over whatever it does not cover.
dim3 grid_of(std::int64_t blocks);

/// Launches a kernel that goes through `count` items with `for_each_index`.
template <class... Arguments>
void launch_over(std::int64_t count, const std::shared_ptr<const Function>& function,
                 Arguments... arguments) {
  if (count == 0) return;
  Gpu::current().launch_with(function, grid_of(ceil_div(count, kLaunchThreads)),
                             dim3(kLaunchThreads), 0, arguments...);
}

inline bool allows_tf32(const Node& node) {
  return node.attrs.contains(kTf32Attr) && node.attr<bool>(kTf32Attr);
}

/// An obstacle for a node whose first output has none of these dtypes.
template <class... Ts>
auto needs_dtype(TypeList<Ts...> types) {
  return [types](const Module& /*module*/, const Node& node) -> std::string {
    return contains(types, node.outputs[0].dtype) ? "" : kDTypeObstacle;
  };
}

}  // namespace headrace::cuda
