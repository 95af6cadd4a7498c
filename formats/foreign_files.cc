#include "formats/foreign_files.h"

#include <algorithm>
#include <array>

#include "formats/files/files.h"

namespace headrace {
namespace {

struct ForeignKind {
  std::size_t offset;
  std::string_view signature;
  std::string_view mark;  // somewhere in the first bytes
  std::string_view advice;
};

constexpr std::string_view kKerasAdvice =
    "it is a Keras model; make a SavedModel of it with: "
    "keras.models.load_model(PATH).export(\"model\")";
constexpr std::string_view kPyTorchAdvice =
    "it is a PyTorch file; load it into its module, and then: torch.onnx.export(module, "
    "example_inputs, \"model.onnx\")";

constexpr std::array<ForeignKind, 8> kForeignKinds = {{
    {4, "TFL3", "",
     "it is a TensorFlow Lite model; convert it with: python -m tf2onnx.convert --tflite PATH "
     "--output model.onnx"},
    {0, "\x89HDF", "", kKerasAdvice},
    {0, "PK\x03\x04", "metadata.json", kKerasAdvice},
    {0, "PK\x03\x04", "config.json", kKerasAdvice},
    {0, "PK\x03\x04", "/", kPyTorchAdvice},
    {0, "\x80\x02\x8a\x0a", "", kPyTorchAdvice},
    {5, std::string_view("\0\0\0{\"", 5), "",
     "it is a safetensors file, which has weights and no graph; export its model with: optimum-cli "
     "export onnx --model FOLDER onnx"},
    {0, "version https://git-lfs", "",
     "it is a Git LFS pointer to a file that was not fetched; run: git lfs pull"},
}};

}  // namespace

void refuse_foreign_file(const std::filesystem::path& path) {
  // Reading from a pipe would take the bytes away from the real reader.
  std::error_code ignored;
  const OpenFile file(is_regular_file(path, ignored) ? std::fopen(path.c_str(), "re") : nullptr);
  if (!file) return;
  std::string head(256, '\0');
  head.resize(std::fread(head.data(), 1, head.size(), file.get()));
  for (const auto& [offset, signature, mark, advice] : kForeignKinds) {
    if (std::string_view(head).substr(std::min(offset, head.size())).starts_with(signature) &&
        head.find(mark) != std::string::npos)
      fail(ErrorCode::kUnimplemented, "{}", advice);
  }
}

}  // namespace headrace
