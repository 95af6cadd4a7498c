#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include <headrace/graph.h>
#include <headrace/ops.h>

namespace headrace {

enum class GraphFormat : std::uint8_t {
  kGraphDef,      // .pb, and any extension not listed here, unless the bytes are ONNX
  kGraphDefText,  // .pbtxt, .pbtext, .textproto, .txt
  kHr,            // .hr
  kDot,           // .dot, which can only be written
  kOnnx,          // .onnx
};

/// The module is verified. Unknown ops are kept, and fail only a run that needs them.
Module parse_module(std::string_view bytes, GraphFormat format,
                    const OpRegistry& ops = op_registry());
std::string serialize_module(const Module& module, GraphFormat format);

/// The format follows from the extension, and errors name the file.
Module load_module(const std::filesystem::path& path, const OpRegistry& ops = op_registry());
/// The file appears whole or not at all. The extension must be one of those listed.
void save_module(const Module& module, const std::filesystem::path& path);

/// NumPy's `.npy`, in either byte order and either axis order. bfloat16 is `V2`, as NumPy saves it.
/// Strings are written as `S`, and read from `S` or, as UTF-8, from `U`.
Tensor parse_npy(std::string_view bytes);
std::string serialize_npy(const Tensor& tensor);
Tensor load_npy(const std::filesystem::path& path);
void save_npy(const Tensor& tensor, const std::filesystem::path& path);

}  // namespace headrace
