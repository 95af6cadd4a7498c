#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "formats/allowance.h"
#include "formats/files/pending_files.h"

namespace headrace::onnx {

inline constexpr int kOldestOpset = 7;
inline constexpr int kNewestOpset = 29;

/// Of weights in a model's own file, which leaves room under protobuf's 2 GiB for the nodes.
inline constexpr std::size_t kMostInlineBytes = std::size_t{1900} << 20;

/// Whether these bytes begin as a model does, and as no GraphDef or SavedModel does.
bool is_model(std::string_view bytes);

/// `path` is the file that the bytes came from, if any. External data is looked for beside it.
/// The bytes are let go of as soon as they are parsed.
Module read_model(std::string bytes, const std::filesystem::path& path, const OpRegistry& ops,
                  Allowance& allowance);

/// The module must have no fused or composite nodes. With a `path`, weights that are too large for
/// one file go into a second one beside it. The model's own file comes last.
std::vector<FileContent> write_model(const Module& module, const std::filesystem::path& path,
                                     std::size_t most_inline_bytes = kMostInlineBytes);

}  // namespace headrace::onnx
