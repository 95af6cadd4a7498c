#include "workbench/random/plausible.h"

#include <algorithm>
#include <array>
#include <numeric>

#include <headrace/shape_rules.h>

#include "core/fail.h"

namespace headrace::workbench {
namespace {

int draw_below(std::mt19937& engine, std::int64_t limit) {
  return static_cast<int>(engine() % std::max<std::int64_t>(limit, 1));
}

bool has_word(const OpDef& def, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(
      words, [&](std::string_view word) { return def.name.find(word) != std::string::npos; });
}

bool takes_images(const OpDef& def) {
  return has_word(def, {"Conv2", "Pool", "BatchNorm", "Resize", "LRN", "ToSpace", "ToDepth"});
}

bool is_set(const Attrs& attrs, const char* name) {
  return attrs.contains(name) && attrs.at(name) == Attr(true);
}

int any_axis(const Shape& shape, std::mt19937& engine) {
  return draw_below(engine, shape.rank()) - (engine() % 3 == 0 ? shape.rank() : 0);
}

Tensor per_axis(const Shape& shape, const std::function<std::int64_t(std::int64_t dim)>& value) {
  std::vector<int> values;
  for (const std::int64_t dim : shape) values.push_back(static_cast<int>(value(dim)));
  return Tensor::of(values);
}

Tensor some_axes(const Shape& shape, std::mt19937& engine) {
  if (engine() % 2 == 0 && shape.rank() > 0) return Tensor::of<int>({any_axis(shape, engine)});
  std::vector<int> axes;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (engine() % 3 != 0) axes.push_back(axis);
  }
  return Tensor::of(axes);
}

Tensor regrouped(const Shape& shape, std::mt19937& engine) {
  std::vector<int> dims(shape.begin(), shape.end());
  std::ranges::shuffle(dims, engine);
  if (dims.size() > 1 && engine() % 2 == 0) {
    dims[0] *= dims.back();
    dims.pop_back();
  } else if (engine() % 2 == 0) {
    dims.insert(dims.begin() + draw_below(engine, std::ssize(dims) + 1), 1);
  }
  if (!dims.empty() && engine() % 2 == 0) dims[0] = -1;
  return Tensor::of(dims);
}

Tensor positions(const Shape& shape, std::int64_t limit, std::mt19937& engine) {
  Tensor tensor(DType::kInt32, shape);
  for (int& position : tensor.mutable_values<int>()) position = draw_below(engine, limit);
  return tensor;
}

}  // namespace

std::size_t plausible_operand_count(const OpDef& def, std::mt19937& engine) {
  const bool repeats =
      std::ranges::any_of(def.inputs, [](const ArgDef& arg) { return !arg.count_attr.empty(); });
  if (def.inputs.empty()) reject("{} has no inputs", def.name);
  return def.inputs.size() + (repeats ? 1 + int{def.name != "Einsum" && engine() % 3 == 0} : 0);
}

std::size_t first_data_operand(const OpDef& def, std::size_t count) {
  for (std::size_t i = 0; i < count && def.name != "OneHot"; ++i) {
    const ArgDef& arg = arg_at(def, count, i);
    if (!is_index_arg(arg) && (arg.dtype != DType::kBool || count < 3)) return i;
  }
  return 0;
}

Shape plausible_first_shape(const OpDef& def, const Shape& wish, std::mt19937& engine) {
  int least = def.traits & kElementwise ? 0 : 1;
  int most = kMaxRank;
  if (has_word(def, {"BiasAdd", "BatchMatMul"})) least = 2;
  if (def.name == "MatMul" || has_word(def, {"CrossEntropy"})) least = most = 2;
  if (def.name == "Einsum") least = most = 3;
  if (takes_images(def)) least = most = 4;
  Shape shape = wish;
  while (shape.rank() > most) shape.erase(0);
  while (shape.rank() < least) shape.insert(0, 2 + draw_below(engine, 3));
  if (has_word(def, {"Gather"}) && engine() % 4 == 0)
    shape = {300, 3};  // more than a byte can index
  if (has_word(def, {"Conv2"}) && engine() % 2 == 0)
    shape = {shape[0], shape[1] + 4, shape[2] + 4, shape[3]};
  if (def.name == "Squeeze" && std::ranges::count(shape, 1) == 0)
    shape.insert(draw_below(engine, shape.rank()), 1);
  if (has_word(def, {"ToSpace", "ToDepth"})) shape = {shape[0], 2, 4, 4};
  return shape;
}

Attrs plausible_attrs(const OpDef& def, const Shape& first, std::mt19937& engine) {
  const auto any = [&](std::initializer_list<Attr> choices) {
    return choices.begin()[engine() % choices.size()];
  };
  Attrs attrs;
  for (const auto& [name, usual] : def.defaults) {
    if (usual.get_if<bool>() && name != "Truncate" && engine() % 3 == 0)
      attrs.emplace(name, !*usual.get_if<bool>());
    if (usual.get_if<float>() && engine() % 2 == 0) attrs.emplace(name, any({0.01, 0.3, 2.0}));
  }
  if (def.defaults.contains("axis")) attrs.emplace("axis", any_axis(first, engine));
  if (def.defaults.contains("is_training")) attrs.insert_or_assign("is_training", false);
  if (has_word(def, {"Conv2", "Pool"})) {
    const int stride = 1 + draw_below(engine, 2);
    attrs.insert(
        {{"strides", std::vector{1, stride, stride, 1}}, {"padding", any({"SAME", "VALID"})}});
  }
  if (has_word(def, {"Pool"}))
    attrs.emplace("ksize", std::vector{1, 2, 1 + draw_below(engine, 3), 1});
  if (has_word(def, {"ToSpace", "ToDepth"})) attrs.emplace("block_size", 2);
  if (def.name == "MirrorPad") attrs.emplace("mode", any({"REFLECT", "SYMMETRIC"}));
  if (def.name == "Einsum")
    attrs.emplace("equation", any({"abc,abc->ab", "abc,adc->abd", "abc,dbc->ad", "abc,abc->cba"}));
  if (def.name == "Split") attrs.emplace("num_split", any({1, 2, 3}));
  if (def.name == "Unpack")
    attrs.emplace("num",
                  first[normalize_axis(*attrs.at("axis").get_if<std::int64_t>(), first.rank())]);
  if (def.name == "Squeeze" && engine() % 3 != 0)
    attrs.emplace("squeeze_dims", std::vector{std::ranges::find(first, 1) - first.begin()});
  if (def.name == "Cast")
    attrs.emplace("DstT", any({DType::kFloat32, DType::kFloat64, DType::kFloat16, DType::kInt32,
                               DType::kUInt8, DType::kBool}));
  return attrs;
}

Attr other_value(const std::string& name, const Attr& usual, std::mt19937& engine) {
  constexpr std::array kReals = {0.01, 0.3, 2.0, -1.0, 0.0};
  if (usual.get_if<bool>()) return engine() % 2 == 0;
  if (const auto* whole = usual.get_if<std::int64_t>()) return *whole + draw_below(engine, 4) - 1;
  if (usual.get_if<float>()) return kReals[engine() % kReals.size()];
  if (const auto* tensor = usual.get_if<Tensor>();
      tensor && tensor->rank() == 0 && tensor->dtype() == DType::kFloat64)
    return Tensor::scalar(kReals[engine() % kReals.size()]);
  if (usual.get_if<DType>()) return engine() % 2 == 0 ? DType::kInt32 : DType::kInt64;
  if (name == "data_format") return "NCHW";
  if (!usual.get_if<Attr::List>()) return usual;
  Attr::List items = *usual.get_if<Attr::List>();
  if (!items.empty()) {
    Attr& item = items[engine() % items.size()];
    item = other_value(name, item, engine);
  }
  return items;
}

Shape plausible_shape(const OpDef& def, const ArgDef& arg, const Shape& first, const Attrs& attrs,
                      std::mt19937& engine) {
  if (has_word(def, {"MatMul"}) && first.rank() >= 2) {
    Shape shape = first;
    const bool flips_first = is_set(attrs, "transpose_a") || is_set(attrs, "adj_x");
    shape.end()[-2] = first.end()[flips_first ? -2 : -1];
    if (engine() % 2 == 0) shape.back() = 1 + draw_below(engine, 5);
    if (is_set(attrs, "transpose_b") || is_set(attrs, "adj_y"))
      std::swap(shape.end()[-2], shape.back());
    return shape;
  }
  const bool is_channels_first =
      attrs.contains("data_format") && attrs.at("data_format") == Attr("NCHW") && first.rank() > 1;
  const std::int64_t channels =
      first.rank() > 0 ? first[is_channels_first ? 1 : first.rank() - 1] : 1;
  if (arg.name == "filter") {
    const int rows = 1 + draw_below(engine, 3);
    return {rows, engine() % 3 == 0 ? 1 + draw_below(engine, 3) : rows, channels,
            1 + draw_below(engine, 3)};
  }
  if (arg.name == "bias" || has_word(def, {"BatchNorm"})) return {channels};
  return arg.name.ends_with("_value") || arg.name == "constant_values" ? Shape() : first;
}

Tensor plausible_indices(const OpDef& def, const ArgDef& arg, const Shape& first,
                         std::mt19937& engine) {
  const std::string& name = arg.name;
  const std::int64_t shortest = first.rank() > 0 ? std::ranges::min(first) : 1;
  if (name == "reduction_indices" || def.name == "ReverseV2") return some_axes(first, engine);
  if (name == "axis" || name == "dimension" || name == "split_dim")
    return Tensor::scalar(any_axis(first, engine));
  if (name == "dim") return Tensor::scalar(draw_below(engine, first.rank() + 2) - 1);
  if (name == "perm") {
    std::vector<int> order(first.rank());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, engine);
    return Tensor::of(order);
  }
  if (def.name == "BroadcastTo")
    return per_axis(first, [](std::int64_t dim) { return dim == 1 ? 3 : dim; });
  if (name == "shape" || name == "dims") return regrouped(first, engine);
  if (name == "multiples" || name == "strides")
    return per_axis(first, [&](std::int64_t /*dim*/) { return 1 + int{engine() % 3 == 0}; });
  if (name == "begin")
    return per_axis(first, [&](std::int64_t dim) { return draw_below(engine, dim / 2 + 1); });
  if (name == "end")
    return per_axis(first, [&](std::int64_t dim) { return dim - draw_below(engine, dim / 2 + 1); });
  if (has_word(def, {"Resize"}))
    return Tensor::of<int>({1 + draw_below(engine, 6), 1 + draw_below(engine, 6)});
  if (name == "size")
    return per_axis(first,
                    [&](std::int64_t dim) { return engine() % 2 == 0 ? -1 : (dim + 1) / 2; });
  if (name == "paddings") return positions({first.rank(), 2}, 2, engine);
  if (name == "indices") {
    const std::int64_t rows = first.rank() > 0 ? first[0] : 1;
    return positions(engine() % 2 == 0 ? Shape{3} : Shape{std::min<std::int64_t>(rows, 8), 2},
                     engine() % 2 == 0 ? rows : shortest, engine);
  }
  if (name == "segment_ids" || name == "labels")
    return positions({first.rank() > 0 ? first[0] : 1}, 2, engine);
  return Tensor::scalar(name == "k" ? 1 + draw_below(engine, shortest) : 2 + draw_below(engine, 4));
}

}  // namespace headrace::workbench
