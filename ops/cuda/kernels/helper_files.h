#pragma once

#include "ops/cuda/runtime/launch.h"

// Files of kernels that need the device functions of another file.
namespace headrace::cuda {

struct HelpedFile {
  std::string source(std::string_view definitions) const {
    return kernel_file_source(helpers, definitions).append(device_source(file));
  }

  /// As `find_kernel`.
  const std::shared_ptr<const Function>& kernel(std::string_view name,
                                                std::string_view definitions) const {
    thread_local std::map<std::string, std::shared_ptr<const Function>> known;
    auto& function = known[fmt::format("{} {} {}", file, name, definitions)];
    if (!function) function = Function::find(source(definitions), std::string(name));
    return function;
  }

  std::string_view file;
  std::string_view helpers;
};

inline constexpr HelpedFile kImagesFile = {"images", "sweeps"};
inline constexpr HelpedFile kDepthwiseFile = {"depthwise", "sweeps"};
inline constexpr HelpedFile kConvGradientsFile = {"conv_gradients", "sweeps"};
inline constexpr HelpedFile kPoolGradientsFile = {"pool_gradients", "sweeps"};
inline constexpr HelpedFile kAttentionFile = {"attention", "reduction"};
inline constexpr HelpedFile kLossesFile = {"losses", "reduction"};

}  // namespace headrace::cuda
