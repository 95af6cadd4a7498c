#include <fmt/ranges.h>

#include <headrace/analysis.h>

#include "formats/onnx/export/boundary.h"
#include "formats/onnx/export/spellings.h"
#include "formats/onnx/onnx.h"
#include "formats/onnx/tensors.h"

namespace headrace::onnx {
namespace {

/// Names all ops without a spelling at once.
void check_spellings(const Module& module, std::vector<const Node*> pending) {
  std::map<std::string, const Node*> unspelled;
  std::set<std::string> seen;
  while (!pending.empty()) {
    const Node& node = *pending.back();
    pending.pop_back();
    if (!exporting::find_spelling(node)) {
      if (node.op != "Placeholder" && node.op != "_Arg") unspelled[node.op] = &node;
      continue;
    }
    for (const std::string& name :
         node.has(kUnknownOp) ? std::vector<std::string>() : called_functions(node)) {
      if (seen.insert(name).second)
        std::ranges::copy(exporting::exported_nodes(module.function(name)),
                          std::back_inserter(pending));
    }
  }
  if (unspelled.empty()) return;
  std::vector<std::string> ops;
  for (const auto& [op, node] : unspelled)
    ops.push_back(fmt::format("{} (node '{}')", op, node->name));
  const bool has_variables = unspelled.contains("VarHandleOp") || unspelled.contains("VariableV2");
  fail(
      ErrorCode::kUnimplemented, "ONNX has no spelling for {}{}", fmt::join(ops, ", "),
      has_variables ? "; the pass 'freeze' turns variables that are only read into constants" : "");
}

/// The oldest version of the format that has this opset.
std::int64_t format_version_for(std::int64_t opset) {
  constexpr std::array kFirstOpsetsFromVersion9 = {19, 21, 23, 24, 25, 28};
  return 8 +
         std::ranges::count_if(kFirstOpsetsFromVersion9, [&](int first) { return first <= opset; });
}

void add_pair(proto::Pair& pair, std::string key, std::string value) {
  pair.set_key(std::move(key));
  pair.set_value(std::move(value));
}

/// Returns the bytes of `data_file`, which are none if all weights fit in the model.
std::string store_weights(const std::map<std::string, Tensor>& weights, proto::Graph& graph,
                          const std::string& data_file, std::size_t most_inline_bytes) {
  constexpr std::size_t kPage = 4096;  // so that a runtime can map each tensor
  std::size_t total = 0;
  for (const auto& entry : weights) total += entry.second.byte_size();
  const bool is_too_large = total > most_inline_bytes;
  if (is_too_large && data_file.empty())
    fail(ErrorCode::kResourceExhausted,
         "a model of {} MiB needs a second file, so save it to a path", total >> 20);
  std::string data;
  if (is_too_large) data.reserve(total + kPage * weights.size());
  for (const auto& [name, tensor] : weights) {
    proto::Tensor& message = *graph.add_initializer();
    message.set_name(name);
    if (!is_too_large || tensor.dtype() == DType::kString || tensor.byte_size() < kPage) {
      write_tensor(tensor, message);
      continue;
    }
    describe_tensor(tensor, message);
    data.resize((data.size() + kPage - 1) / kPage * kPage);
    message.set_data_location(1);
    add_pair(*message.add_external_data(), "location", data_file);
    add_pair(*message.add_external_data(), "offset", std::to_string(data.size()));
    add_pair(*message.add_external_data(), "length", std::to_string(tensor.byte_size()));
    data.append(static_cast<const char*>(tensor.data()), tensor.byte_size());
  }
  return data;
}

void describe_model(const exporting::Draft& draft, proto::Model& model) {
  model.set_ir_version(format_version_for(draft.opset()));
  model.set_producer_name("headrace");
  model.mutable_graph()->set_name("main");
  std::map<std::string, std::int64_t> opsets = draft.other_opsets;
  opsets[""] = draft.opset();
  for (const auto& [domain, version] : opsets) {
    proto::Opset& opset = *model.add_opset_import();
    opset.set_domain(domain);
    opset.set_version(version);
  }
  for (const auto& [key, value] : draft.module().interface.metadata)
    add_pair(*model.add_metadata_props(), key, value);
}

}  // namespace

std::vector<FileContent> write_model(const Module& module, const std::filesystem::path& path,
                                     std::size_t most_inline_bytes) {
  const exporting::Boundary boundary(module);
  check_spellings(module, boundary.nodes());
  for (std::int64_t opset = exporting::kUsualOpset;;) {
    proto::Model model;
    exporting::Draft draft(module, opset);
    exporting::Sheet sheet(draft, *model.mutable_graph());
    exporting::Frame frame(module.graph, sheet);
    boundary.write_inputs(frame);
    frame.write(boundary.nodes());
    opset = draft.needed_opset();
    if (opset != draft.opset()) continue;
    boundary.write_outputs(frame);

    std::set<std::string> used;
    for (const proto::ValueInfo& input : model.graph().input()) used.insert(input.name());
    exporting::prune(*model.mutable_graph(), used);
    std::erase_if(draft.initializers,
                  [&](const auto& entry) { return !used.contains(entry.first); });
    describe_model(draft, model);
    const std::filesystem::path data_path = path.empty() ? "" : path.string() + ".data";
    std::vector<FileContent> files;
    if (std::string data = store_weights(draft.initializers, *model.mutable_graph(),
                                         data_path.filename(), most_inline_bytes);
        !data.empty())
      files.push_back({data_path, std::move(data)});
    if (!std::in_range<int>(model.ByteSizeLong()))
      fail(ErrorCode::kResourceExhausted, "an ONNX model must be under 2 GiB");
    files.push_back({path, model.SerializeAsString()});
    return files;
  }
}

}  // namespace headrace::onnx
