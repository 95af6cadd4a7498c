#include <algorithm>
#include <iterator>

#include <headrace/analysis.h>
#include <headrace/dtype_sets.h>

#include "ops/shapes/array_shapes.h"
#include "ops/shapes/nn_shapes.h"
#include "ops/shapes/reductions.h"
#include "ops/shapes/schemas.h"
#include "ops/shapes/symbolic_steps.h"

// Which axis of an op's inputs each axis of its result has its size from.
namespace headrace {
namespace {

bool has_op_among(const Node& node, std::initializer_list<std::string_view> ops) {
  return std::ranges::count(ops, node.op) > 0;
}

std::optional<int> axis_before_squeeze(const Node& node, int axis) {
  const int rank = node.inputs[0].shape().rank();
  std::uint64_t squeezed = 0;
  for (const std::int64_t listed : node.list_attr<std::int64_t>("squeeze_dims"))
    squeezed |= std::uint64_t{1} << normalize_axis(listed, rank);
  for (int from = 0; from < rank && squeezed != 0; ++from) {
    if ((squeezed >> from & 1) == 0 && axis-- == 0) return from;
  }
  return {};
}

/// For the ops whose result has some of the axes of their first input.
std::optional<int> axis_in_first_input(const Node& node, int axis) {
  const int rank = node.inputs[0].shape().rank();
  if (has_op_among(node, {"BiasAdd", "Cumsum", "EnsureShape", "LogSoftmax", "OnesLike", "Softmax",
                          "ZerosLike"}))
    return axis;
  if (is_convolution(node) || has_op_among(node, {"AvgPool", "MaxPool"}))
    return axis == 0 ? std::optional(0) : std::nullopt;
  if (node.op == "Squeeze") return axis_before_squeeze(node, axis);
  if (node.op == "ConcatV2") {
    const auto joined = constant_dims(node, static_cast<int>(node.inputs.size()) - 1);
    const bool is_other =
        joined && joined->size() == 1 && normalize_axis((*joined)[0], rank) != axis;
    return is_other ? std::optional(axis) : std::nullopt;
  }
  if (node.op == "StridedSlice")
    return StridedSlice(node).keeps_axis(axis, constant_dims(node, 3)) ? std::optional(axis)
                                                                       : std::nullopt;
  if (!reduction_of(node.op) && !has_op_among(node, {"ExpandDims", "Transpose"})) return {};
  const std::optional<Dims> axes = constant_dims(node, 1);
  if (!axes) return {};
  if (node.op == "Transpose")
    return axis < axes->size() ? std::optional(normalize_axis((*axes)[axis], rank)) : std::nullopt;
  if (node.op == "ExpandDims") {
    if (axes->size() != 1) return {};
    return axis - int{axis > normalize_axis((*axes)[0], rank + 1)};
  }
  const std::uint64_t reduced = axis_mask(*axes, rank);
  const bool keeps_dims = node.attr<bool>("keep_dims");
  for (int from = 0, to = 0; from < rank; ++from) {
    const bool is_reduced = (reduced >> from & 1) != 0;
    if (!is_reduced && to == axis) return from;
    to += int{keeps_dims || !is_reduced};
  }
  return {};
}

}  // namespace

std::optional<SymbolicSize> SymbolicSize::times(const SymbolicSize& other) const {
  constexpr std::size_t kMostSymbols = 16;
  SymbolicSize product;
  if (__builtin_mul_overflow(factor, other.factor, &product.factor)) return {};
  if (product.factor == 0) return product;
  std::ranges::merge(symbols, other.symbols, std::back_inserter(product.symbols));
  if (product.symbols.size() > (product.factor < 0 ? 0 : kMostSymbols)) return {};
  return product;
}

std::optional<SymbolicSize> product_of(const SymbolicShape& sizes) {
  std::optional<SymbolicSize> product = SymbolicSize();
  for (const SymbolicSize& size : sizes) product = product ? product->times(size) : std::nullopt;
  return product;
}

SymbolicShape SymbolicShapes::own_shape(const Value& value) const {
  SymbolicShape shape;
  for (int axis = 0; axis < value.shape().rank(); ++axis) {
    const OpenSize symbol{value.node->id, value.port, axis, call_depth_};
    const std::int64_t stated = value.shape()[axis];
    shape.push_back(stated == kUnknownDim ? SymbolicSize{1, {symbol}} : SymbolicSize{stated});
  }
  return shape;
}

const SymbolicShape& SymbolicShapes::shape_of(const Value& value) {
  const Key key(value.node->id, value.port);
  if (const auto known = shapes_.find(key); known != shapes_.end()) return known->second;
  const Shape& stated = value.shape();
  SymbolicShape shape = own_shape(value);
  if (module_ && call_kind(*value.node) != CallKind::kNone) {
    step([&] { follow_functions(*value.node); });
    for (int port = 0; port < std::ssize(value.node->outputs); ++port)
      shapes_.try_emplace({key.first, port}, own_shape({value.node, port}));
    return shapes_.at(key);
  }
  // A variable may have another shape at each read.
  const auto is_variable = [](const Value& input) { return input.type().is_ref; };
  if (!value.node->inputs.empty() && !value.node->has(kStateful) && !value.node->has(kBoundary) &&
      std::ranges::none_of(value.node->inputs, is_variable)) {
    step([&] {
      for (int axis = 0; axis < stated.rank(); ++axis) {
        if (stated[axis] == kUnknownDim)
          shape[axis] = follow_axis(value, axis).value_or(shape[axis]);
      }
    });
  }
  return shapes_[key] = std::move(shape);
}

std::optional<SymbolicSize> SymbolicShapes::follow_axis(const Value& value, int axis) {
  const Node& node = *value.node;
  const int rank = value.shape().rank();
  const auto size_in = [&](const Value& input, int at) {
    const SymbolicShape& shape = shape_of(input);
    return at < std::ssize(shape) ? std::optional(shape[at]) : std::nullopt;
  };
  if (node.has(kForwardsInput)) return size_in(node.inputs.at(value.port), axis);
  if (has_op_among(node, {"BroadcastTo", "Fill", "Reshape"})) {
    const auto& listed = values_of(node.inputs[node.op == "Fill" ? 0 : 1]);
    if (!listed || std::ssize(listed->entries) != rank) return {};
    const auto size =
        node.op == "Reshape" ? reshaped(node.inputs[0], *listed)[axis] : listed->entries[axis];
    return size && size->factor >= 0 ? size : std::nullopt;
  }
  if (node.op == "Range" && contains(kInts, value.dtype()) && constant_dims(node, 0) == Dims{0} &&
      constant_dims(node, 2) == Dims{1}) {
    const auto& limit = values_of(node.inputs[1]);
    const auto size = limit && limit->entries.size() == 1 ? limit->entries[0] : std::nullopt;
    return size && size->factor >= 0 ? size : std::nullopt;
  }
  if (!node.inputs[0].shape().has_rank()) return {};
  if (const auto from = axis_in_first_input(node, axis)) return size_in(node.inputs[0], *from);
  if (node.op == "MatMul" || is_batch_matmul(node)) return product_axis(node, axis);
  if (node.op == "GatherV2" && constant_dims(node, 2) == Dims{0} &&
      node.attr<std::int64_t>("batch_dims") == 0)
    return size_in(node.inputs[1], axis);
  return node.has(kElementwise) ? broadcast_axis(node, rank - axis) : std::nullopt;
}

/// Two open sizes stay apart, since either may turn out to be 1.
std::optional<SymbolicSize> SymbolicShapes::broadcast_axis(const Node& node, int from_back) {
  SymbolicSize size;
  for (const Value& input : node.inputs) {
    if (!input.shape().has_rank()) return {};
    if (input.shape().rank() < from_back) continue;
    const SymbolicShape& shape = shape_of(input);
    if (std::ssize(shape) < from_back) return {};
    const SymbolicSize& own = shape.end()[-from_back];
    if (own == SymbolicSize()) continue;
    if (size != SymbolicSize() && size != own) return {};
    size = own;
  }
  return size;
}

std::optional<SymbolicSize> SymbolicShapes::product_axis(const Node& node, int axis) {
  const int from_back = node.outputs[0].shape.rank() - axis;
  if (from_back > 2) return broadcast_axis(node, from_back);
  const bool is_rows = from_back == 2;
  const char* const flag = node.op == "MatMul" ? (is_rows ? "transpose_a" : "transpose_b")
                                               : (is_rows ? "adj_x" : "adj_y");
  const SymbolicShape& operand = shape_of(node.inputs[is_rows ? 0 : 1]);
  if (operand.size() < 2) return {};
  return operand.end()[is_rows != node.attr<bool>(flag) ? -2 : -1];
}

std::vector<std::optional<SymbolicSize>> SymbolicShapes::reshaped(const Value& input,
                                                                  const IndexValues& requested) {
  std::vector<std::optional<SymbolicSize>> result = requested.entries;
  const auto wildcard = std::ranges::find(result, std::optional(SymbolicSize{-1}));
  if (wildcard == result.end()) return result;
  wildcard->reset();
  if (!input.shape().has_rank() || input.type().is_ref) return result;

  // Beside a 0, a -1 stands for the quotient of the other sizes. So an open size cancels only
  // against one that is 0 whenever it is.
  SymbolicShape left = shape_of(input);
  std::optional<SymbolicSize> divisor = SymbolicSize();
  bool may_be_beside_zero = false;
  for (const std::optional<SymbolicSize>& entry : result) {
    if (&entry == &*wildcard) continue;
    if (!entry || entry->factor <= 0 || !divisor) return result;
    if (entry->is_number()) {
      divisor = divisor->times(*entry);
      continue;
    }
    const auto twin = std::ranges::find(left, *entry);
    if (twin == left.end()) return result;
    left.erase(twin);
    may_be_beside_zero = true;
  }
  std::optional<SymbolicSize> size = product_of(left);
  if (!size || !divisor || size->factor % divisor->factor != 0 ||
      (may_be_beside_zero && (!size->is_number() || size->factor == 0)))
    return result;
  size->factor /= divisor->factor;
  *wildcard = size;
  return result;
}

}  // namespace headrace
