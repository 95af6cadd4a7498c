#include "ops/data/dataset_attrs.h"

#include <fmt/core.h>

#include "core/process/entropy.h"

namespace headrace {

std::string new_history_key() { return fmt::format("{:016x}", unpredictable_seed()); }

std::string history_key(const Node& stage) {
  if (stage.attrs.contains(kHistoryAttr)) return stage.attr<std::string>(kHistoryAttr);
  // TensorFlow serializes a stage again for each of its readers, with the same handle.
  const Value& handle = stage.inputs.back();
  if (handle.dtype() != DType::kResource || handle.node->op != "Const") return "";
  return fmt::format("tensorflow_{:x}", handle.node->attrs.at("value").hash());
}

}  // namespace headrace
