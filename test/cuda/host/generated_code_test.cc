#include <set>

#include <fmt/format.h>
#include <nvrtc.h>

#include <headrace/ops.h>

#include "core/dispatch.h"
#include "ops/cuda/codegen/compiler.h"
#include "ops/cuda/codegen/region_code.h"
#include "ops/cuda/indexing/indexing_kernels.h"
#include "ops/cuda/runtime/launch.h"
#include "ops/elementwise/formula.h"
#include "test/support/helpers.h"

// The real NVRTC compiles what we generate, for sm_90.
namespace headrace::cuda {
namespace {

const std::vector<DType> kDeviceDTypes = {
    DType::kFloat32, DType::kFloat64, DType::kFloat16, DType::kBFloat16,  DType::kInt8,
    DType::kInt16,   DType::kInt32,   DType::kInt64,   DType::kUInt8,     DType::kUInt16,
    DType::kUInt32,  DType::kUInt64,  DType::kBool,    DType::kComplex64, DType::kComplex128};

/// A region's body, to which each added node is a result.
class Region {
 public:
  Value input(DType dtype, const Shape& shape) {
    const Node& node =
        body_.add({"_Arg", {}, {{"T", dtype}, {"index", shapes_.size()}, {"shape", shape}}});
    shapes_.push_back(shape);
    return node.output();
  }
  Value constant(const Tensor& value) { return inner({"Const", {}, {{"value", value}}}); }
  Value axes(const std::vector<int>& values) { return constant(Tensor::of(values)); }
  Value inner(NodeSpec spec) { return body_.add(std::move(spec)).output(); }
  void result(NodeSpec spec) {
    body_.add({"_Retval", {inner(std::move(spec))}, {{"index", results_++}}});
  }

  std::optional<RegionCode> code() const {
    return RegionCode::make(FusedProgram::lower(body_, true).value(), shapes_);
  }
  std::vector<KernelCall> calls() const { return code().value().calls; }
  /// Returns the names of its kernels.
  std::set<std::string> compile() const {
    std::set<std::string> names;
    for (const KernelCall& call : calls()) {
      EXPECT_THAT(compile_to_cubin(call.source, 90), testing::StartsWith("\177ELF"));
      names.insert(call.name);
    }
    return names;
  }

 private:
  Graph body_{op_registry()};
  std::vector<Shape> shapes_;
  int results_ = 0;
};

class GeneratedCode : public testing::TestWithParam<DType> {};

TEST_P(GeneratedCode, CompilesForEveryOpAndCast) {
  const DType dtype = GetParam();
  // Rows of 3 are taken an element at a time, so each formula is inlined only once.
  Region region;
  const Value x = region.input(dtype, {2, 3});
  const Value y = region.input(dtype, {3});
  const Value condition = region.input(DType::kBool, {2, 1});
  const Value first = region.inner({"SelectV2", {condition, x, y}});
  for (const std::string& op : op_registry().names()) {
    if (!find_elementwise_op(op) || !find_formula(op, widened(dtype))) continue;
    std::vector<Value> inputs = {first, x, x};
    inputs.resize(op_registry().find(op).inputs.size());
    if (op.starts_with("Select")) inputs[0] = condition;
    region.result({op, inputs});
  }
  for (const DType to : kDeviceDTypes) {
    if (to != dtype) region.result({"Cast", {first}, {{"DstT", to}}});
  }
  EXPECT_THAT(region.compile(), ElementsAre("elementwise"));
}

TEST_P(GeneratedCode, CompilesForReductionsOfRowsAndColumns) {
  const DType dtype = GetParam();
  Region region;
  const Value x = region.input(dtype, {64, 512, 64});
  region.result({dtype == DType::kBool ? "Any" : "Sum", {x, region.axes({0, 2})}});
  EXPECT_THAT(region.compile(), testing::IsSupersetOf({"by_columns", "by_rows"}));
}

INSTANTIATE_TEST_SUITE_P(, GeneratedCode, testing::ValuesIn(kDeviceDTypes),
                         [](const auto& test) { return std::string(to_string(test.param)); });

TEST(GeneratedKernels, CompileForSoftmaxAndWithWideIndices) {
  for (const Shape& shape : {Shape{64, 1000}, {1 << 22, 1000}, {1 << 16, 1 << 16}}) {
    Region region;
    const Value x = region.input(DType::kFloat16, shape);
    region.result({"Softmax", {x}});
    region.result({"Min", {x, region.axes({0})}});
    EXPECT_THAT(region.compile(), testing::IsSupersetOf({"by_columns", "by_rows"}));
    for (const KernelCall& call : region.calls())
      EXPECT_THAT(call.source, HasSubstr(shape[0] == 64 ? "u32 Index" : "u64 Index"));
  }
}

/// With the options of compile_to_cubin, which the test of its cache pins.
std::string ptx_of(const KernelCall& call) {
  const std::string text = std::string(device_source("prelude")) + call.source;
  const std::array options = {"--gpu-architecture=compute_90", "--std=c++17", "--fmad=false"};
  nvrtcProgram program = nullptr;
  nvrtcCreateProgram(&program, text.c_str(), "test.cu", 0, nullptr, nullptr);
  EXPECT_EQ(nvrtcCompileProgram(program, options.size(), options.data()), NVRTC_SUCCESS);
  std::size_t size = 0;
  nvrtcGetPTXSize(program, &size);
  std::string ptx(size, '\n');
  nvrtcGetPTX(program, ptx.data());
  nvrtcDestroyProgram(&program);
  return ptx.substr(0, ptx.find('\0'));
}

const auto kLoads16Bytes = testing::ContainsRegex(R"(ld\.global(\.nc)?\.(v4\..32|v2\..64))");
const auto kStores16Bytes = testing::ContainsRegex(R"(st\.global\.(v4\..32|v2\..64))");

TEST(GeneratedKernels, Move16BytesAtATimeAndContractNothing) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat64, DType::kFloat16, DType::kInt8}) {
    SCOPED_TRACE(to_string(dtype));
    Region region;
    const Value x = region.input(dtype, {100, 64});

    const Value added = region.input(dtype, Shape{64});
    region.result({"AddV2", {region.inner({"Mul", {x, x}}), added}});
    // Without `.rn`, the assembler would be free to contract.
    EXPECT_THAT(ptx_of(region.calls().at(0)),
                AllOf(kLoads16Bytes, kStores16Bytes, Not(HasSubstr("fma.")),
                      Not(HasSubstr("mul.f")), Not(HasSubstr(".local"))));
  }
}

TEST(GeneratedKernels, FinishALongReductionAndWhatFollowsItInOneLaunch) {
  for (const auto& [shape, axis] : {std::pair{Shape{3, 1'000'000}, 1}, {Shape{1'000'000, 4}, 0}}) {
    Region region;
    const Value x = region.input(DType::kFloat16, shape);
    region.result({"Sqrt", {region.inner({"Mean", {x, region.axes({axis})}})}});
    EXPECT_EQ(region.calls().size(), 1);
    EXPECT_EQ(region.compile().size(), 1);
  }
}

TEST(GeneratedKernels, CompileForEveryKindOfIndexedRead) {
  for (const auto& [dtype, batch] : {std::pair{DType::kFloat16, 2}, {DType::kComplex64, 1 << 26}}) {
    Region region;
    const Value x = region.input(dtype, {batch, 4, 4, 4});
    const Value indices = region.input(DType::kInt64, {4});
    const Value margins = region.constant(tensor("int32<4,2>[0,0,1,1,0,0,2,0]"));
    region.result({"GatherNd", {x, indices}});
    region.result({"XlaDynamicSlice", {x, indices, region.constant(tensor("int64<4>[1,2,4,4]"))}});
    region.result({"PadV2", {x, margins, region.input(dtype, {})}});
    region.result({"MirrorPad", {x, margins}, {{"mode", "REFLECT"}}});
    const Value one = region.constant(Tensor::scalar(1.0F));
    region.result({"Range", {one, region.constant(Tensor::scalar(9.0F)), one}});
    region.result(
        {"ResizeBilinear", {region.input(DType::kUInt8, {2, 4, 4, 3}), region.axes({5, 7})}});
    EXPECT_THAT(region.compile(), ElementsAre("elementwise"));
  }
}

TEST(GeneratedKernels, GatherAndPad16BytesAtATimeWithOneSourceForAnyLength) {
  const auto embedding = [](int length) {
    Region region;
    const Value rows = region.inner(
        {"Gather",
         {region.input(DType::kFloat32, {1000, 384}), region.input(DType::kInt64, {2, length})}});
    region.result({"Softmax", {rows}});
    return region.calls().at(0);
  };
  const auto padding = [](int length) {
    Region region;
    region.result({"Pad",
                   {region.input(DType::kFloat32, {length, 64}),
                    region.constant(tensor("int32<2,2>[1,2,4,8]"))}});
    return region.calls().at(0);
  };
  for (const auto& [call, longer] :
       {std::pair{embedding(19), embedding(64)}, {padding(19), padding(64)}}) {
    EXPECT_EQ(call.source, longer.source);
    EXPECT_THAT(ptx_of(call), AllOf(kLoads16Bytes, kStores16Bytes, Not(HasSubstr(".local")),
                                    Not(testing::ContainsRegex(R"(ld\.global(\.nc)?\.f32)"))));
  }
}

TEST(IndexingKernels, CompileAndUseNoLocalMemory) {
  const auto expect_compiles = [](const char* file, const std::string& definitions) {
    const KernelCall call{.source = kernel_file_source(file, definitions)};
    EXPECT_THAT(compile_to_cubin(call.source, 90), testing::StartsWith("\177ELF"));
    EXPECT_THAT(ptx_of(call), Not(HasSubstr(".local"))) << file << definitions;
  };
  expect_compiles("block_update", block_update_definitions(1, DType::kInt32));
  expect_compiles("block_update", block_update_definitions(16, DType::kInt64));
  expect_compiles("scatter", scatter_definitions(word_definition(16), DType::kInt64, false));
  expect_compiles("scatter", scatter_definitions("using T = float;", DType::kUInt8, true));
  for (const DType dtype : {DType::kFloat64, DType::kBFloat16, DType::kInt8, DType::kInt64}) {
    expect_compiles("scan", scan_definitions(dtype, false, 32));
    expect_compiles("scan", scan_definitions(dtype, true, 1));
  }
}

TEST(GeneratedKernels, AreRefusedPastTheLargestGrid) {
  for (const int bits : {30, 31}) {
    Region region;  // takes a block for each index of the first axis
    const Value x = region.input(DType::kBool, {std::int64_t{1} << bits, 2, 2});
    region.result({"Any", {x, region.axes({1})}});
    EXPECT_EQ(region.code().has_value(), bits < 31);
  }
}

TEST(GeneratedKernels, ReduceFloats16BytesAtATime) {
  for (const int axis : {0, 1}) {
    Region region;
    region.result({"Sum", {region.input(DType::kFloat32, {1024, 1024}), region.axes({axis})}});
    EXPECT_THAT(ptx_of(region.calls().at(0)), AllOf(kLoads16Bytes, Not(HasSubstr(".local"))));
  }
}

}  // namespace
}  // namespace headrace::cuda
