#include "ops/cuda/runtime/launch.h"

#include <bit>
#include <numeric>

namespace headrace::cuda {

std::string kernel_file_source(std::string_view file, std::string_view definitions) {
  return fmt::format("{}\n{}{}", definitions, device_source("common"), device_source(file));
}

const std::shared_ptr<const Function>& find_kernel(std::string_view file, std::string_view name,
                                                   std::string_view definitions) {
  thread_local std::map<std::string, std::shared_ptr<const Function>> known;
  auto& function = known[fmt::format("{} {} {}", file, name, definitions)];
  if (!function)
    function = Function::find(kernel_file_source(file, definitions), std::string(name));
  return function;
}

std::string_view word_definition(std::size_t bytes) {
  constexpr std::array kWords = {"using T = u8;", "using T = u16;", "using T = u32;",
                                 "using T = u64;", "using T = Pack<u32, 4>;"};
  return kWords.at(std::countr_zero(bytes));
}

std::size_t widest_word(std::size_t bytes) { return std::gcd(bytes, std::size_t{16}); }

std::string real_definitions(DType dtype) {
  const std::string range = dispatch(kReals | kBools, widened(dtype), []<class T>() {
    using Limits = std::numeric_limits<T>;
    if constexpr (std::is_floating_point_v<T>) {
      return fmt::format("kHighest = {:a}, kLowest = -kHighest", double{Limits::max()});
    } else {
      return fmt::format("kHighest = {}ull, kLowest = {}", std::uint64_t{Limits::max()},
                         Limits::is_signed ? "-kHighest - 1" : "0");
    }
  });
  const char* half = dtype == DType::kFloat16 ? "Float16" : "BFloat16";
  return fmt::format("using T = {}; using Wide = {}; constexpr Wide {};",
                     is_half(dtype) ? fmt::format("struct {}", half) : device_type(dtype),
                     device_type(widened(dtype)), range);
}

dim3 grid_of(std::int64_t blocks) {
  constexpr std::int64_t kBlocksPerMultiprocessor = 32;
  return {static_cast<unsigned>(std::clamp<std::int64_t>(
      blocks, 1, kBlocksPerMultiprocessor * Context::get().multiprocessors))};
}

}  // namespace headrace::cuda
