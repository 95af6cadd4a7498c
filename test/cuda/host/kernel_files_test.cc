#include "ops/cuda/runtime/launch.h"
#include "test/support/helpers.h"

// NVRTC compiles each file of whole kernels, for each type that it is used with.
namespace headrace::cuda {
namespace {

void expect_file_compiles(const char* file, std::string_view definitions) {
  EXPECT_THAT(compile_to_cubin(kernel_file_source(file, definitions), 90),
              testing::StartsWith("\177ELF"));
}

TEST(KernelFiles, CopiesCompile) {
  for (const std::size_t bytes : {1, 2, 4, 8, 16})
    expect_file_compiles("copies", word_definition(bytes));
}

TEST(KernelFiles, PoolsAndSearchesCompile) {
  using enum DType;
  bool is_max = true;
  for (const DType dtype : {kFloat32, kFloat64, kFloat16, kBFloat16, kInt8, kInt16, kInt32, kInt64,
                            kUInt8, kUInt16, kUInt32, kUInt64, kBool}) {
    if (dtype != kBool) expect_file_compiles("images", real_definitions(dtype));
    expect_file_compiles("arg_extreme",
                         fmt::format("{} using Index = i64; constexpr bool kIsMax = {};",
                                     real_definitions(dtype), is_max = !is_max));
  }
}

TEST(KernelFiles, BincountCompiles) {
  for (const char* bin : {"i32", "i64", "float", "double"}) {
    for (const char* counter : {"u32", "u64"})
      expect_file_compiles("bincount",
                           fmt::format("using T = {}; using Count = {};", bin, counter));
  }
}

}  // namespace
}  // namespace headrace::cuda
