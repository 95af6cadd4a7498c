#include "formats/onnx/onnx.h"

#include <random>

#include "formats/files/files.h"
#include "formats/files/overwrites.h"
#include "test/support/helpers.h"

// The Python tests hold import and export to ONNX's own tools. These need none.
namespace headrace {
namespace {

constexpr std::array kOnnxSeeds = {"bytes", "control", "images", "tokens"};

std::filesystem::path onnx_seed(const std::string& name) {
  return source_path("test/data/onnx_seeds") / (name + ".onnx");
}

std::vector<Tensor> interface_results(const Module& module, const char* passes) {
  std::map<std::string, Tensor> feeds;
  for (const Interface::Entry& input : module.interface.inputs)
    feeds[input.name] =
        cast(Tensor::of(input.type.shape, std::vector(input.type.shape.num_elements(), 1.5F)),
             input.type.dtype);
  std::vector<std::string> fetches;
  for (const Interface::Entry& output : module.interface.outputs) fetches.push_back(output.name);
  return Session(module, {.passes = passes}).run(fetches, feeds);
}

TEST(Onnx, GivesTheSameBitsWithPassesAndAfterExport) {
  for (const char* name : kOnnxSeeds) {
    const Module module = load_module(onnx_seed(name));
    const Module again = parse_module(serialize_module(optimize(module, {}), GraphFormat::kOnnx),
                                      GraphFormat::kOnnx);
    EXPECT_EQ(interface_results(module, "default"), interface_results(module, "none")) << name;
    EXPECT_EQ(interface_results(again, "none"), interface_results(module, "none")) << name;
  }
}

TEST(Onnx, PutsLargeWeightsInASecondFile) {
  const ScratchFolder folder;
  const Module module = load_module(source_path("examples/block.onnx"));
  const std::vector<FileContent> files = onnx::write_model(module, folder / "m.onnx", 1000);
  ASSERT_EQ(files.size(), 2);
  EXPECT_EQ(files[0].path, folder / "m.onnx.data");
  EXPECT_LT(files[1].bytes.size(), files[0].bytes.size() / 4);
  write_files(files);
  const std::map<std::string, Tensor> feeds = {{"x", random_tensor(DType::kFloat32, {1, 2, 32})}};
  EXPECT_EQ(Session(load_module(folder / "m.onnx")).run({"y"}, feeds),
            Session(module).run({"y"}, feeds));
  EXPECT_THROW(onnx::write_model(module, {}, 1000), Error);
}

TEST(Onnx, ReplacesNoWeightsFileButTheModelsOwn) {
  const ScratchFolder folder;
  const Module module = load_module(source_path("examples/block.onnx"));
  write_files(onnx::write_model(module, folder / "m.onnx", 1000));
  load_module(folder / "m.onnx");
  EXPECT_NO_THROW(check_spares_weights(folder / "m.onnx.data", folder / "m.onnx"));
  std::filesystem::rename(folder / "m.onnx", folder / "renamed.onnx");
  EXPECT_THROW(check_spares_weights(folder / "m.onnx.data", folder / "m.onnx"), Error);
  std::filesystem::copy(folder / "renamed.onnx", folder / "m.onnx");
  load_module(folder / "renamed.onnx");
  EXPECT_THROW(check_spares_weights(folder / "m.onnx.data", folder / "m.onnx"), Error);
}

TEST(Onnx, ReadsOrRefusesAFileWithChangedBytes) {
  std::mt19937 engine(1);
  int accepted = 0;
  for (const char* name : kOnnxSeeds) {
    const std::string whole = read_file(onnx_seed(name));
    for (int trial = 0; trial < 1500; ++trial) {
      std::string bytes = whole;
      bytes[engine() % bytes.size()] = static_cast<char>(trial % 2 == 0 ? engine() : engine() % 5);
      accepted += int{succeeds(
          [&] { serialize_module(parse_module(bytes, GraphFormat::kOnnx), GraphFormat::kOnnx); })};
    }
  }
  EXPECT_GT(accepted, 500);
}

}  // namespace
}  // namespace headrace
