#include "formats/allowance.h"

#include <algorithm>
#include <unordered_map>

#include "core/elements.h"
#include "core/fail.h"

namespace headrace {
namespace {

/// So many outputs take no more memory than their node does, and go uncounted.
constexpr int kFreeOutputs = 16;

std::int64_t bytes_to_repeat_last(const Tensor& values) {
  const bool has_text = values.dtype() == DType::kString && values.size() > 0;
  return static_cast<std::int64_t>(size_of(values.dtype()) +
                                   (has_text ? values.values<std::string>().back().size() : 0));
}

/// What its attributes add to the outputs of a node.
std::int64_t counted_outputs(const OpDef& def, const Attrs& attrs) {
  std::int64_t count = 0;
  for (const ArgDef& output : def.outputs) {
    const auto attr = output.count_attr.empty() ? attrs.end() : attrs.find(output.count_attr);
    if (attr == attrs.end() || !attr->second.get_if<std::int64_t>()) continue;
    count += std::clamp<std::int64_t>(*attr->second.get_if<std::int64_t>(), 0, INT32_MAX);
  }
  return count;
}

}  // namespace

void check_node_count(std::int64_t count) {
  if (count > kMaxFileNodes)
    fail(ErrorCode::kResourceExhausted, "it has more nodes than the limit of {}", kMaxFileNodes);
}

void check_attr_nesting(int depth) {
  if (depth > kMaxAttrNesting)
    fail(ErrorCode::kResourceExhausted, "values are nested over {} deep", kMaxAttrNesting);
}

bool Allowance::try_to_spend(std::int64_t count, std::int64_t bytes_each) {
  if (count > (most_bytes_ - bytes_) / bytes_each) return false;
  bytes_ += count * bytes_each;
  return true;
}

void Allowance::refuse_bytes() const {
  fail(ErrorCode::kResourceExhausted,
       "the file's repeated values would take more than the limit of {} MiB", most_bytes_ >> 20);
}

void Allowance::spend_bytes(std::int64_t count) {
  if (!try_to_spend(count, 1)) refuse_bytes();
}

Tensor Allowance::fill(const Tensor& given, const Shape& shape) {
  if (!shape.is_fully_known()) reject("a tensor cannot have the shape {}", to_string(shape));
  const std::int64_t missing = shape.num_elements() - given.size();
  if (missing < 0) reject("a tensor of shape {} has {} values", to_string(shape), given.size());
  if (missing == 0) return given.reshaped(shape);
  if (!try_to_spend(missing, bytes_to_repeat_last(given))) refuse_bytes();
  const DType dtype = given.dtype();
  if (given.size() == 0) return Tensor::zeros(dtype, shape);
  Tensor tensor(dtype, shape);
  copy_elements(dtype, given.data(), tensor.mutable_data(), given.size());
  fill_elements(dtype, element_at(given.data(), dtype, given.size() - 1),
                element_at(tensor.mutable_data(), dtype, given.size()), missing);
  return tensor;
}

bool Allowance::try_to_shorten(const Tensor& tensor) {
  return is_uniform(tensor) && try_to_spend(tensor.size() - 1, bytes_to_repeat_last(tensor));
}

std::int64_t Allowance::most_nodes_from(std::size_t file_bytes) const {
  return std::min(kMaxFileNodes, most_outputs_ / 4 + static_cast<std::int64_t>(file_bytes));
}

void Allowance::spend_on_outputs(const OpRegistry& ops, const std::vector<LooseNode>& nodes) {
  std::unordered_map<std::string_view, int> last_ports;
  for (const LooseNode& node : nodes) {
    for (const LooseNode::Input& input : node.inputs) {
      if (input.port < kFreeOutputs || !input.output.empty()) continue;
      int& last = last_ports[input.node];
      last = std::max(last, input.port);
    }
  }
  for (const LooseNode& node : nodes) {
    const OpDef& def = ops.find(node.spec.op);
    std::int64_t count = counted_outputs(def, node.spec.attrs);
    if (def.traits & kUnknownOp) {
      if (const auto last = last_ports.find(node.spec.name); last != last_ports.end())
        count = std::int64_t{last->second} + 1;
    }
    if (count > kFreeOutputs) outputs_ += count;
    if (outputs_ > most_outputs_) {
      fail(ErrorCode::kResourceExhausted,
           "node '{}' ({}): its {} outputs bring the file's over the limit of {}", node.spec.name,
           node.spec.op, count, most_outputs_);
    }
  }
}

}  // namespace headrace
