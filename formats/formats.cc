#include <algorithm>
#include <optional>

#include <headrace/formats.h>

#include "core/fail.h"
#include "core/process/graph_work.h"
#include "formats/codecs.h"
#include "formats/common_ops.h"
#include "formats/files/files.h"
#include "formats/files/overwrites.h"
#include "formats/foreign_files.h"
#include "formats/graph_def/messages.h"
#include "formats/graph_def/variable_starter.h"
#include "formats/onnx/onnx.h"
#include "formats/saved_model/saved_model_reader.h"

namespace headrace {
namespace {

Module for_tensorflow(const Module& source) {
  Module module = in_common_ops(source);
  if (!module.interface.outputs.empty()) give_tensorflow_names(module);
  add_variable_starter(module);
  return module;
}

/// `path` is the file that the bytes came from, if any.
template <class Bytes>
Module read_bytes(Bytes&& bytes, GraphFormat format, const std::filesystem::path& path,
                  const OpRegistry& ops, Allowance allowance) {
  if (format == GraphFormat::kDot)
    fail(ErrorCode::kUnimplemented, "DOT can be written, but not read");
  if (format == GraphFormat::kGraphDef && onnx::is_model(bytes)) format = GraphFormat::kOnnx;
  const GraphWork work;
  try {
    Module module =
        format == GraphFormat::kHr ? read_hr(bytes, ops, allowance)
        : format == GraphFormat::kOnnx
            ? onnx::read_model(std::string(std::forward<Bytes>(bytes)), path, ops, allowance)
            : read_graph_def(std::string(std::forward<Bytes>(bytes)),
                             format == GraphFormat::kGraphDefText, ops, allowance);
    verify(module);
    fold_variable_starter(module);
    return module;
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::kResourceExhausted, "out of memory");
  }
}

}  // namespace

std::optional<GraphFormat> format_of(const std::filesystem::path& path) {
  std::string extension = path.extension();
  std::ranges::transform(extension, extension.begin(),
                         [](unsigned char c) { return std::tolower(c); });
  if (extension == ".pb") return GraphFormat::kGraphDef;
  if (extension == ".hr") return GraphFormat::kHr;
  if (extension == ".onnx") return GraphFormat::kOnnx;
  if (extension == ".dot") return GraphFormat::kDot;
  for (const char* text : {".pbtxt", ".pbtext", ".textproto", ".txt"}) {
    if (extension == text) return GraphFormat::kGraphDefText;
  }
  return std::nullopt;
}

Module read_module(std::string_view bytes, GraphFormat format, const OpRegistry& ops,
                   Allowance allowance) {
  return read_bytes(bytes, format, {}, ops, allowance);
}

std::string write_module(const Module& module, GraphFormat format, Allowance allowance) {
  const GraphWork work;
  if (format == GraphFormat::kHr) return write_hr(module, allowance);
  if (format == GraphFormat::kDot) return write_dot(module);
  if (format == GraphFormat::kOnnx)
    return std::move(onnx::write_model(in_common_ops(module), {}).back().bytes);
  return write_graph_def(for_tensorflow(module), format == GraphFormat::kGraphDefText, allowance);
}

Module parse_module(std::string_view bytes, GraphFormat format, const OpRegistry& ops) {
  return read_module(bytes, format, ops, Allowance());
}

std::string serialize_module(const Module& module, GraphFormat format) {
  return write_module(module, format, Allowance());
}

Module read_graph_file(const std::filesystem::path& path, const OpRegistry& ops) {
  return with_file(path, [&] {
    const GraphFormat format = format_of(path).value_or(GraphFormat::kGraphDef);
    refuse_foreign_file(path);
    const char* const kind = format == GraphFormat::kOnnx ? "ONNX model" : "GraphDef";
    return read_bytes(format == GraphFormat::kHr ? read_file(path) : read_message_file(path, kind),
                      format, path, ops, Allowance());
  });
}

void save_module(const Module& module, const std::filesystem::path& path) {
  check_spares_data(path, module);
  with_file(path, [&] {
    const auto format = format_of(path);
    if (!format)
      reject(
          "the extension must be .hr, .onnx, .pb, .pbtxt or .dot; for a SavedModel's folder, "
          "end the path with a slash");
    const std::filesystem::path target = behind_links(path);
    if (std::error_code ignored; is_regular_file(target, ignored) &&
                                 !std::filesystem::is_empty(target, ignored) &&
                                 is_saved_model(target))
      reject("it is a SavedModel's file, and a graph in its place would destroy that model");
    if (format != GraphFormat::kOnnx) return write_file(path, serialize_module(module, *format));
    const GraphWork work;
    const std::vector<FileContent> files = onnx::write_model(in_common_ops(module), path);
    if (files.size() == 1) return write_file(path, files[0].bytes);
    check_spares_weights(files[0].path, path);
    write_files(files);
  });
}

Tensor load_npy(const std::filesystem::path& path) {
  return with_file(path, [&] { return parse_npy(read_file(path)); });
}

void save_npy(const Tensor& tensor, const std::filesystem::path& path) {
  with_file(path, [&] { write_file(path, serialize_npy(tensor)); });
}

}  // namespace headrace
