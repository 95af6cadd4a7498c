#include "ops/data/dataset_attrs.h"

#include <algorithm>

#include <fmt/format.h>

#include "core/fail.h"
#include "core/process/entropy.h"

namespace headrace {

Attrs Dealing::attrs() const {
  return {{kDealsAttr, std::vector<std::int64_t>{run, keeps_turn ? 1 : 0, batch, least_batch}}};
}

std::int64_t Dealing::share_of(std::int64_t total, std::int64_t count, std::int64_t index) const {
  // `count * run` may overflow.
  const std::int64_t runs = total / run;
  const std::int64_t turn = runs % count;
  return runs / count * run + (index < turn ? run : index == turn ? total % run : 0);
}

std::optional<Dealing> dealing_of(const Node& node) {
  if (node.op != "ShardDataset" || !node.attrs.contains(kDealsAttr)) return std::nullopt;
  const auto numbers = node.list_attr<std::int64_t>(kDealsAttr);
  if (numbers.size() != 4 || std::min({numbers[0], numbers[2], numbers[3]}) < 1)
    reject("its {} is malformed", kDealsAttr);
  return Dealing{numbers[0], numbers[1] != 0, numbers[2], numbers[3]};
}

std::string new_history_key() { return fmt::format("{:016x}", unpredictable_seed()); }

std::string history_key(const Node& stage) {
  if (stage.attrs.contains(kHistoryAttr)) return stage.attr<std::string>(kHistoryAttr);
  // TensorFlow serializes a stage again for each of its readers, with the same handle.
  const Value& handle = stage.inputs.back();
  if (handle.dtype() != DType::kResource || handle.node->op != "Const") return "";
  return fmt::format("tensorflow_{:x}", handle.node->attrs.at("value").hash());
}

}  // namespace headrace
