#include <bit>
#include <cmath>
#include <complex>
#include <fstream>
#include <limits>
#include <set>

#include "test/formats/recorded_runs.h"
#include "test/support/helpers.h"

// These files stand for those that users have, and never change: see their README.
namespace headrace {
namespace {

std::filesystem::path released(const std::string& name) {
  return source_path("test/data/format_1") / name;
}

void expect_whole_with_recorded_results(const std::filesystem::path& folder) {
  std::set<std::string> unchecked;
  for (const auto& file : std::filesystem::directory_iterator(folder))
    unchecked.insert(file.path().filename());
  for (const RecordedRuns& group : RecordedRuns::parse(std::ifstream(folder / "runs.json"))) {
    for (const auto& file : group["node_counts"].items()) {
      SCOPED_TRACE(file.key());
      unchecked.erase(file.key());
      const Module module = load_module(folder / file.key());
      int node_count = module.graph.size();
      for (const auto& entry : module.functions) node_count += entry.second.body.size();
      EXPECT_EQ(node_count, file.value().get<int>());
      for (const char* passes : {"none", "default"}) expect_runs(module, group["runs"], passes);
    }
  }
  EXPECT_THAT(unchecked, ElementsAre(".gitattributes", "README.md", "runs.json"));
}

TEST(ReleasedFiles, LoadWholeAndGiveTheirRecordedResults) {
  expect_whole_with_recorded_results(released(""));
  expect_whole_with_recorded_results(source_path("test/data/format_2"));
}

TEST(ReleasedFiles, KeepTheInterfaceOfVersion2) {
  const Interface interface = load_module(source_path("test/data/format_2/syntax.hr")).interface;
  ASSERT_EQ(interface.inputs.size(), 1);
  EXPECT_EQ(interface.inputs[0].name, "x:1");
  EXPECT_THAT(interface.inputs[0].axis_names, ElementsAre("batch", ""));
  ASSERT_EQ(interface.outputs.size(), 1);
  EXPECT_EQ(interface.outputs[0].type, (Type{DType::kFloat32, {kUnknownDim, 2}}));
  EXPECT_EQ(interface.metadata.at("labels"), "cat,\ndog");
  EXPECT_EQ(interface.onnx_opset, 17);
}

TEST(ReleasedFiles, KeepEveryKindOfAttribute) {
  using namespace std::string_literals;
  using List = Attr::List;
  const Module module = load_module(released("syntax.hr"));
  const std::map<std::string, Attrs> wanted = {
      {"numbers",
       {{"int", INT64_MIN},
        {"float", 0.5F},
        {"whole", 3.0F},
        {"small", 1e-5F},
        {"big", -INFINITY},
        {"nan", NAN},
        {"payload", std::bit_cast<float>(0xFFC00001U)},
        {"yes", true},
        {"no", false}}},
      {"texts",
       {{"empty", ""}, {"escapes", "\"\\\n\t\0\xFF#"s}, {"raw", "\xC3\xA9"}, {"odd key", "v"}}},
      {"types",
       {{"dtype", DType::kBFloat16},
        {"numbered", static_cast<DType>(11)},
        {"handle", DType::kResource},
        {"variant", DType::kVariant},
        {"scalar", Shape()},
        {"partial", Shape{2, kUnknownDim}},
        {"any", Shape::unknown()}}},
      {"tensors",
       {{"filled", Tensor::of<int>({2, 2}, {7, 7, 7, 7})},
        {"empty", Tensor(DType::kBool, {0, 2})},
        {"quantized", OpaqueAttr{"B\x04\x08\x0B\x12\0"s}}}},
      {"lists",
       {{"none", List()},
        {"ints", List{1, 2}},
        {"floats", List{1.0F, 2.5F}},
        {"bools", List{true}},
        {"texts", List{"a"}},
        {"dtypes", List{DType::kInt8}},
        {"shapes", List{Shape(), Shape::unknown()}},
        {"tensors", List{Tensor::scalar<std::int8_t>(1)}},
        {"functions", List{FunctionRef{"f"}}}}},
      {"functions",
       {{"plain", FunctionRef{"f"}},
        {"bound", FunctionRef{"g h", {{"k", -3}, {"inner", FunctionRef{"f", {{"l", "v"}}}}}}}}}};
  for (const auto& [name, attrs] : wanted)
    EXPECT_TRUE(module.graph.node(name).attrs == attrs) << name;
}

TEST(ReleasedFiles, KeepEveryPartOfANodeAndOfAFunction) {
  const Module module = load_module(released("syntax.hr"));
  const Graph& graph = module.graph;
  EXPECT_EQ(module.producer, 27);
  EXPECT_EQ(graph.node("odd name#").device, "/job:x/device:TPU:0");
  EXPECT_THAT(graph.node("halves").origins, ElementsAre("p", "q r"));
  EXPECT_THAT(graph.control_inputs(graph.node("y")), ElementsAre(&graph.node("ready")));
  EXPECT_EQ(graph.node("functions").op, "Odd Op");
  EXPECT_EQ(graph.node("functions").inputs[0].name(), "numbers:2");
  const Function& function = module.function("f");
  EXPECT_TRUE(function.attrs == (Attrs{{"note", true}}));
  EXPECT_EQ(function.body.use_count(function.body.node("top")), 2);
  EXPECT_EQ(module.function("g h").body.size(), 0);
  EXPECT_THAT(serialize_module(module, GraphFormat::kGraphDefText), HasSubstr("top:indices:0"));
}

template <class T>
Tensor least_and_most() {
  return Tensor::of<T>({std::numeric_limits<T>::min(), std::numeric_limits<T>::max()});
}

Tensor halves_with_bits(DType dtype, const std::vector<std::uint16_t>& bits) {
  return Tensor::view(dtype, {std::ssize(bits)}, bits.data()).owned();
}

TEST(ReleasedFiles, KeepTheBitsOfEveryDType) {
  using namespace std::string_literals;
  const std::vector<Tensor> wanted = {
      halves_with_bits(DType::kFloat16, {0x2E66, 0x7BFF, 0x7E01}),
      halves_with_bits(DType::kBFloat16, {0x3FC0, 0xFF80}),
      Tensor::of<float>({-0.0F, 0x1p-149F, 0.1F, std::numeric_limits<float>::max()}),
      Tensor::of<double>({0.1, 0x1p-1074}),
      least_and_most<std::int8_t>(),
      least_and_most<std::int16_t>(),
      least_and_most<std::int32_t>(),
      least_and_most<std::int64_t>(),
      least_and_most<std::uint8_t>(),
      least_and_most<std::uint16_t>(),
      least_and_most<std::uint32_t>(),
      least_and_most<std::uint64_t>(),
      Tensor::of<bool>({true, false}),
      Tensor::scalar(std::complex<float>(1, -1)),
      Tensor::of<std::complex<double>>({{0.1, -HUGE_VAL}, {1, 2}}),
      Tensor::of<std::string>({"[", "a\0\xFF"s, ""})};
  for (const char* name : {"dtypes.hr", "dtypes.pbtxt"}) {
    const Module module = load_module(released(name));
    for (const Tensor& value : wanted)
      EXPECT_EQ(*module.graph.value(to_string(value.dtype())).constant(), value) << name;
  }
}

}  // namespace
}  // namespace headrace
