#pragma once

#include <filesystem>
#include <map>

#include "formats/allowance.h"
#include "formats/onnx/onnx.pb.h"

namespace headrace::onnx {

/// Reads the weights that a model keeps in other files, which must lie inside its folder.
class ExternalData {
 public:
  /// The path is empty for a model that came as bytes.
  ExternalData(std::filesystem::path model, Allowance& allowance)
      : model_(std::move(model)), allowance_(allowance) {}

  Tensor read(const proto::Tensor& message, DType dtype, const Shape& shape);

 private:
  std::filesystem::path resolve(const std::string& location) const;

  std::filesystem::path model_;
  Allowance& allowance_;
  /// What is read from a file beyond its size is repeated, and so counts against the allowance.
  std::map<std::filesystem::path, std::uint64_t> bytes_read_;
};

}  // namespace headrace::onnx
