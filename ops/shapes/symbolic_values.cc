#include <algorithm>
#include <utility>

#include "core/block_pool.h"
#include "core/elements.h"
#include "ops/shapes/schemas.h"
#include "ops/shapes/slices.h"
#include "ops/shapes/symbolic_steps.h"

// The arithmetic that graphs do on shapes.
namespace headrace {
namespace {

bool is_short_index_list(const Type& type) {
  return (type.dtype == DType::kInt32 || type.dtype == DType::kInt64) && !type.is_ref &&
         type.shape.is_fully_known() && type.shape.rank() <= 1 &&
         type.shape.num_elements() <= kMaxRank;
}

void add_sources(IndexValues& values, const IndexValues& operand) {
  constexpr std::size_t kMostMeasures = 8;
  values.is_closed &= operand.is_closed;
  for (const Node* measure : operand.measures) {
    if (std::ranges::count(values.measures, measure) > 0) continue;
    values.is_closed &= values.measures.size() < kMostMeasures;
    if (values.measures.size() < kMostMeasures) values.measures.push_back(measure);
  }
}

bool is_only_axis(const Value& axis) {
  if (!axis.constant() || axis.shape().rank() > 1) return false;
  const Dims axes = to_dims(*axis.constant());
  return axes == Dims{0} || axes == Dims{-1};
}

std::optional<SymbolicSize> size_arithmetic(std::string_view op, const SymbolicSize& a,
                                            const SymbolicSize& b) {
  if (op == "Mul") return a.times(b);
  if (op == "FloorDiv") {
    if (!b.is_number() || b.factor <= 0 || a.factor % b.factor != 0) return {};
    return SymbolicSize{a.factor / b.factor, a.symbols};
  }
  SymbolicSize result;
  const bool overflows = op == "Sub" ? __builtin_sub_overflow(a.factor, b.factor, &result.factor)
                                     : __builtin_add_overflow(a.factor, b.factor, &result.factor);
  return a.is_number() && b.is_number() && !overflows ? std::optional(result) : std::nullopt;
}

std::optional<bool> known_equality(const std::optional<SymbolicSize>& a,
                                   const std::optional<SymbolicSize>& b) {
  if (!a || !b) return {};
  if (*a == *b) return true;
  if ((a->is_number() && b->is_number()) || a->factor < 0 || b->factor < 0) return false;
  return {};
}

}  // namespace

const std::optional<IndexValues>& SymbolicShapes::values_of(const Value& value) {
  const Key key(value.node->id, value.port);
  if (const auto known = values_.find(key); known != values_.end()) return known->second;
  if (!is_short_index_list(value.type())) return values_[key];
  const auto count = static_cast<std::size_t>(value.shape().num_elements());
  std::optional<IndexValues> values;
  step([&] { values = follow_values(value); });
  if (!values || values->entries.size() != count)
    values = {std::vector<std::optional<SymbolicSize>>(count), {}, false};
  return values_[key] = std::move(values);
}

std::optional<IndexValues> SymbolicShapes::follow_values(const Value& value) {
  const Node& node = *value.node;
  IndexValues values;
  if (const Tensor* constant = value.constant()) {
    for (const std::int64_t number : to_dims(*constant))
      values.entries.emplace_back(SymbolicSize{number});
    return values;
  }
  if (node.has(kStateful) || node.inputs.empty()) return {};
  if (node.op == "Shape") {
    if (node.inputs[0].type().is_ref) return {};
    const SymbolicShape& shape = shape_of(node.inputs[0]);
    return IndexValues{{shape.begin(), shape.end()}, {&node}};
  }
  const bool only_reshapes =
      node.op == "Squeeze" ||
      ((node.op == "Reshape" || node.op == "ExpandDims") && node.inputs[1].constant());
  if (node.op == "Identity" || only_reshapes) return values_of(node.inputs[0]);
  if (node.op == "SelectV2") return selected(node);
  if (node.op == "Fill" || node.op == "BroadcastArgs") return spread(node);
  if (node.op == "Pack") return joined(node, node.inputs.size());
  if (node.op == "ConcatV2" && is_only_axis(node.inputs.back()))
    return joined(node, node.inputs.size() - 1);
  if (Slicer::handles(node) || node.op == "GatherV2") return picked(value);

  std::optional<IndexValues> result = calculated(node);
  if (!result) return {};
  for (std::optional<SymbolicSize>& entry : result->entries) {
    const bool widens = node.op == "Cast" && value.dtype() == DType::kInt64;
    if (entry && !widens && !fits(*entry, value.dtype(), result->measures)) entry.reset();
  }
  return result;
}

std::optional<IndexValues> SymbolicShapes::joined(const Node& node, std::size_t count) {
  if (count > kMaxRank) return {};
  IndexValues values;
  for (const Value& input : std::span(node.inputs).first(count)) {
    const auto& part = values_of(input);
    if (!part || input.shape().rank() != (node.op == "Pack" ? 0 : 1)) return {};
    values.entries.insert(values.entries.end(), part->entries.begin(), part->entries.end());
    add_sources(values, *part);
  }
  return values;
}

std::optional<IndexValues> SymbolicShapes::picked(const Value& value) {
  const Node& node = *value.node;
  const Value& source = node.inputs[Slicer::data_input(node)];
  const auto& whole = values_of(source);
  if (!whole || source.shape().rank() != 1) return {};
  Dims places;
  if (node.op == "GatherV2") {
    if (!is_only_axis(node.inputs[2]) || !node.inputs[2].shape().is_scalar() ||
        node.attr<std::int64_t>("batch_dims") != 0 || !node.inputs[1].constant())
      return {};
    places = to_dims(*node.inputs[1].constant());
  } else {
    const auto indices = constant_indices(node);
    if (!indices) return {};
    const View view = Slicer(node).view(source.shape(), *indices, value.port);
    for (std::int64_t i = 0; i < view.shape.num_elements(); ++i)
      places.push_back(view.offset + (i > 0 ? i * view.strides[0] : 0));
  }
  IndexValues values;
  add_sources(values, *whole);
  for (const std::int64_t place : places) {
    if (place < 0 || place >= std::ssize(whole->entries)) return {};
    values.entries.push_back(whole->entries[place]);
  }
  return values;
}

/// A choice by whether sizes are equal, which is how ONNX graphs deal with a 0 or a -1 in a shape.
std::optional<IndexValues> SymbolicShapes::selected(const Node& node) {
  const Node& test = *node.inputs[0].node;
  if (test.op != "Equal") return {};
  IndexValues values;
  std::vector<const IndexValues*> operands;
  for (const Value& input : {test.inputs[0], test.inputs[1], node.inputs[1], node.inputs[2]}) {
    const auto& operand = values_of(input);
    if (!operand || operand->entries.empty()) return {};
    add_sources(values, *operand);
    operands.push_back(&*operand);
  }
  for (std::int64_t i = 0; i < node.outputs[0].shape.num_elements(); ++i) {
    const auto at = [&](int operand) {
      return operands[operand]->entries[i % std::ssize(operands[operand]->entries)];
    };
    const auto is_equal = known_equality(at(0), at(1));
    values.entries.push_back(is_equal ? at(*is_equal ? 2 : 3)
                                      : (at(2) == at(3) ? at(2) : std::nullopt));
  }
  return values;
}

/// For a Fill or a BroadcastArgs.
std::optional<IndexValues> SymbolicShapes::spread(const Node& node) {
  const auto& a = values_of(node.inputs[0]);
  const auto& b = values_of(node.inputs[1]);
  if (!a || !b || node.inputs[0].shape().rank() != 1) return {};
  IndexValues values;
  add_sources(values, *a);
  add_sources(values, *b);
  const auto count = static_cast<std::size_t>(node.outputs[0].shape.num_elements());
  if (node.op == "Fill") {
    if (b->entries.size() != 1) return {};
    values.entries.assign(count, b->entries[0]);
    return values;
  }
  if (node.inputs[1].shape().rank() != 1) return {};
  for (std::size_t from_back = count; from_back > 0; --from_back) {
    const auto at = [&](const IndexValues& sizes) -> std::optional<SymbolicSize> {
      if (from_back > sizes.entries.size()) return SymbolicSize();
      return sizes.entries[sizes.entries.size() - from_back];
    };
    const std::optional<SymbolicSize> x = at(*a);
    const std::optional<SymbolicSize> y = at(*b);
    const bool is_sure = x == SymbolicSize() || y == SymbolicSize() || x == y;
    // Against a number other than 1, any size gives that number or fails.
    auto size = x != SymbolicSize() && (is_sure || (x && x->is_number())) ? x : y;
    if (size && (size->factor < 0 || (!is_sure && !size->is_number()))) size.reset();
    values.is_closed &= is_sure && size.has_value();
    values.entries.push_back(size);
  }
  return values;
}

std::optional<IndexValues> SymbolicShapes::calculated(const Node& node) {
  if (node.op == "Cast") return values_of(node.inputs[0]);
  const bool is_binary = node.op == "Mul" || node.op == "FloorDiv" || node.op == "Sub" ||
                         node.op == "AddV2" || node.op == "Add";
  if (!is_binary && node.op != "Prod") return {};
  const auto& a = values_of(node.inputs[0]);
  if (!a) return {};
  IndexValues values;
  add_sources(values, *a);
  if (!is_binary) {
    if (node.inputs[0].shape().rank() != 1 || !is_only_axis(node.inputs[1])) return {};
    std::optional<SymbolicSize> product = SymbolicSize();
    for (const auto& entry : a->entries)
      product = product && entry ? product->times(*entry) : std::nullopt;
    values.entries = {product};
    return values;
  }
  const auto& b = values_of(node.inputs[1]);
  if (!b || a->entries.empty() || b->entries.empty()) return {};
  add_sources(values, *b);
  for (std::size_t i = 0; i < std::max(a->entries.size(), b->entries.size()); ++i) {
    const auto& x = a->entries[i % a->entries.size()];
    const auto& y = b->entries[i % b->entries.size()];
    values.entries.push_back(x && y ? size_arithmetic(node.op, *x, *y) : std::nullopt);
    values.is_closed &= node.op != "FloorDiv" || values.entries.back().has_value();
  }
  return values;
}

/// Integers wrap, so arithmetic on sizes holds only while they are small. One is if it was read as
/// it is, or if a tensor that was measured would otherwise be larger than any can be.
bool SymbolicShapes::fits(const SymbolicSize& size, DType dtype,
                          const std::vector<const Node*>& measures) {
  if (size.is_number()) return dtype == DType::kInt64 || std::in_range<std::int32_t>(size.factor);
  const double least_overflow = dtype == DType::kInt64 ? 0x1p63 : 0x1p31;
  return std::ranges::any_of(measures, [&](const Node* measure) {
    const Value& measured = measure->inputs[0];
    const SymbolicShape& shape = shape_of(measured);
    const bool was_read = size_of(measure->outputs[0].dtype) <= size_of(dtype);
    return (was_read && std::ranges::count(shape, size) > 0) ||
           needs_too_much(size, least_overflow, measured);
  });
}

bool SymbolicShapes::needs_too_much(const SymbolicSize& size, double least, const Value& tensor) {
  const std::optional<SymbolicSize> elements = product_of(shape_of(tensor));
  if (!elements || elements->symbols != size.symbols || tensor.dtype() == DType::kUnknown)
    return false;
  const double bytes = least / static_cast<double>(size.factor) *
                       static_cast<double>(elements->factor) *
                       static_cast<double>(size_of(tensor.dtype()));
  return bytes > static_cast<double>(tensor_memory_limit());
}

bool SymbolicShapes::may_overflow(const Node& measure) {
  if (measure.outputs[0].dtype == DType::kInt64) return false;
  const Value& measured = measure.inputs[0];
  return !measured.shape().has_rank() ||
         std::ranges::any_of(shape_of(measured), [&](const SymbolicSize& size) {
           return size.is_number() ? !std::in_range<std::int32_t>(size.factor)
                                   : !needs_too_much(size, 0x1p31, measured);
         });
}

}  // namespace headrace
