#pragma once

#include <string>
#include <vector>

#include <headrace/tensor.h>

namespace headrace::onnx::exporting {

/// Of a tensor in the model that is being written.
using Name = std::string;
using Names = std::vector<Name>;

/// Where one of our values is. A transpose is only noted here until an op needs another layout, so
/// those around convolutions cancel, and the channels come first again as ONNX has them.
struct Wire {
  Wire() = default;
  Wire(Name name, Dims layout = {}) : name(std::move(name)), layout(std::move(layout)) {}
  explicit Wire(Tensor constant) : constant(std::move(constant)) {}

  Name name;
  Tensor constant;  // in place of a name
  /// Our value is that tensor transposed by this permutation, or the tensor itself if it is empty.
  Dims layout;
  /// For a list that only a loop fills: the tensor is its items, stacked.
  bool is_stacked = false;
};

struct Wires : std::vector<Wire> {
  using vector::vector;
  Wires(Wire only) : vector{std::move(only)} {}
  Wires(Name only) : vector{Wire(std::move(only))} {}
};

}  // namespace headrace::onnx::exporting
