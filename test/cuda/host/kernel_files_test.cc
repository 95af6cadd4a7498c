#include "ops/cuda/kernels/helper_files.h"
#include "ops/cuda/products/attention_source.h"
#include "ops/cuda/training/optimizer_source.h"
#include "ops/state/optimizer_rules.h"
#include "test/support/helpers.h"

// NVRTC compiles each file of whole kernels, for each type that it is used with.
namespace headrace::cuda {
namespace {

void expect_file_compiles(const char* file, std::string_view definitions) {
  EXPECT_THAT(compile_to_cubin(kernel_file_source(file, definitions), 90),
              testing::StartsWith("\177ELF"));
}

void expect_file_compiles(const HelpedFile& file, std::string_view definitions) {
  EXPECT_THAT(compile_to_cubin(file.source(definitions), 90), testing::StartsWith("\177ELF"));
}

constexpr std::array kFloatDTypes = {DType::kFloat32, DType::kFloat64, DType::kFloat16,
                                     DType::kBFloat16};

TEST(KernelFiles, CopiesCompile) {
  for (const std::size_t bytes : {1, 2, 4, 8, 16})
    expect_file_compiles("copies", word_definition(bytes));
}

TEST(KernelFiles, PoolsAndSearchesCompile) {
  using enum DType;
  bool is_max = true;
  for (const DType dtype : {kFloat32, kFloat64, kFloat16, kBFloat16, kInt8, kInt16, kInt32, kInt64,
                            kUInt8, kUInt16, kUInt32, kUInt64, kBool}) {
    if (dtype != kBool) expect_file_compiles(kImagesFile, real_definitions(dtype));
    expect_file_compiles("arg_extreme",
                         fmt::format("{} using Index = i64; constexpr bool kIsMax = {};",
                                     real_definitions(dtype), is_max = !is_max));
  }
}

TEST(KernelFiles, ConvolutionsAndGradientsCompile) {
  for (int taps = 0; const DType dtype : kFloatDTypes) {
    const std::string real = real_definitions(dtype);
    for (const std::size_t lanes : {16 / size_of(dtype), std::size_t{1}}) {
      taps = (taps + 1) % 3;
      expect_file_compiles(kDepthwiseFile, fmt::format("{} constexpr int kLanes = {}, kTaps = {};",
                                                       real, lanes, std::array{0, 3, 5}[taps]));
    }
    expect_file_compiles(kConvGradientsFile, real);
    expect_file_compiles(kPoolGradientsFile, real);
    expect_file_compiles(kLossesFile,
                         real + (is_half(dtype) ? "using Label = i32;" : "using Label = i64;"));
  }
}

TEST(KernelFiles, AttentionCompiles) {
  using enum Attention::Step;
  const std::array usual = {kMul, kAdd, kSoftmax};
  for (const int rows : {1, 4})
    expect_file_compiles(kAttentionFile, attention_definitions(usual, rows, 4));
  const std::array others = {kRealDiv, kSub, kKeepIf, kSoftmax, kReplaceNan, kReplaceIf};
  expect_file_compiles(kAttentionFile, attention_definitions(others, 4, 1));
}

TEST(KernelFiles, OptimizersCompile) {
  std::size_t turn = 0;
  optimizers::for_each_op([&]<template <class> class Rule>(const std::string& op,
                                                           const char* /*option*/) {
    if (!op.starts_with("Resource")) return;
    expect_file_compiles("optimizer", real_definitions(kFloatDTypes[turn++ % kFloatDTypes.size()]) +
                                          optimizer_definitions<Rule>(true, {0, 1, 2, 3}));
  });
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
