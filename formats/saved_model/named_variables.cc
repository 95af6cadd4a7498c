#include "formats/saved_model/named_variables.h"

#include <fmt/ranges.h>

#include "core/fail.h"
#include "formats/saved_model/checkpoint.h"
#include "graph/resource_names.h"

namespace headrace {
namespace {

constexpr std::string_view kPartSuffix = "/part_";

/// As a saver would spell the place of `part`, which begins at `offset` on the one axis that is
/// cut.
std::string slice_spec_of(const Shape& whole, const Shape& part, std::int64_t& offset) {
  std::vector<std::string> extents;
  for (int axis = 0; axis < whole.rank(); ++axis) {
    const bool is_cut = part.rank() == whole.rank() && part[axis] != whole[axis];
    extents.push_back(is_cut ? fmt::format("{},{}", offset, part[axis]) : "-");
    if (is_cut) offset += part[axis];
  }
  return fmt::format("{} {}", fmt::join(whole, " "), fmt::join(extents, ":"));
}

class NamedReader {
 public:
  NamedReader(const std::filesystem::path& prefix, Allowance& allowance)
      : checkpoint_(prefix, allowance) {}

  void read(const Graph& graph, const Node& variable) {
    for (const std::string& key : {variable.name, resource_name(variable)}) {
      if (checkpoint_.shape_of(key)) return restore(variable, key, "");
    }
    // A partitioned variable is stored under one name, and its parts are NAME/part_0 and so on.
    if (!variable.name.ends_with(fmt::format("{}0", kPartSuffix))) return;
    const std::string key = variable.name.substr(0, variable.name.rfind(kPartSuffix));
    const std::optional<Shape> whole = checkpoint_.shape_of(key);
    std::int64_t offset = 0;
    for (int index = 0; whole; ++index) {
      const Node* part = graph.find(fmt::format("{}{}{}", key, kPartSuffix, index));
      if (!part || !is_variable(*part)) return;
      restore(*part, key, slice_spec_of(*whole, declared_type_of(*part).shape, offset));
    }
  }

  RestoredState state;

 private:
  void restore(const Node& variable, const std::string& key, const std::string& slice_spec) {
    const Attr value =
        checked_value(variable, key, [&] { return checkpoint_.read(key, slice_spec); });
    state.variables.insert_or_assign(variable_key(variable), value);
    state.layout.variables.emplace(CheckpointPlace{key, slice_spec}, variable_key(variable));
  }

  Checkpoint checkpoint_;
};

}  // namespace

RestoredState state_by_name(const Graph& graph, const std::filesystem::path& folder,
                            Allowance& allowance) {
  std::vector<const Node*> variables = graph.nodes();
  std::erase_if(variables, [](const Node* node) { return !is_variable(*node); });
  if (std::error_code ignored; variables.empty() || !exists(folder / "variables.index", ignored))
    return {};
  NamedReader reader(folder / "variables", allowance);
  for (const Node* variable : variables) reader.read(graph, *variable);
  return std::move(reader.state);
}

}  // namespace headrace
