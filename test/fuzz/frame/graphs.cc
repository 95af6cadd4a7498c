#include "test/fuzz/frame/graphs.h"

#include <optional>

#include "test/fuzz/frame/frame.h"

namespace headrace {
namespace {

Module read_back(const std::string& bytes, GraphFormat format) {
  try {
    return parse_module(bytes, format);
  } catch (const Error& error) {
    require(false, std::string("what is written can be read, but: ") + error.what());
    throw;
  }
}

}  // namespace

void check_writers(const Module& module, GraphFormat source) {
  const std::string text = serialize_module(module, GraphFormat::kHr);
  const std::string again = serialize_module(read_back(text, GraphFormat::kHr), GraphFormat::kHr);
  if (again != text) require(false, "these are the same:\n" + text + "\n" + again);
  serialize_module(module, GraphFormat::kDot);
  // ONNX may refuse a graph, and reading it back may prove that no run could succeed.
  is_accepted([&] {
    read_module(serialize_module(module, GraphFormat::kOnnx), GraphFormat::kOnnx, op_registry(),
                small_allowance());
  });

  const GraphFormat format = source == GraphFormat::kGraphDefText ? source : GraphFormat::kGraphDef;
  std::string exported;
  if (!is_accepted([&] { exported = serialize_module(module, format); })) return;
  // In `.hr`, a graph may be empty, and a Switch or a Merge is just an unknown op.
  if (source == GraphFormat::kHr || source == GraphFormat::kOnnx) {
    is_accepted([&] { read_module(exported, format, op_registry(), small_allowance()); });
  } else if (module.graph.size() > 0) {
    read_back(exported, format);
  }
}

void fuzz_graph(std::string_view bytes, GraphFormat format) {
  std::optional<Module> module;
  if (is_accepted([&] { module = read_module(bytes, format, op_registry(), small_allowance()); }))
    check_writers(module.value(), format);
}

}  // namespace headrace
