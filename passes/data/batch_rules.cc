#include "passes/data/batch_rules.h"

#include <algorithm>
#include <map>

#include "core/elements.h"
#include "core/fail.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/nn_shapes.h"
#include "ops/shapes/reductions.h"

namespace headrace {
namespace {

/// One node on its way into a block function. Whatever does not suit a rule throws.
class Lift {
 public:
  Lift(BlockWriter& writer, const Node& node, std::span<const Lifted> inputs)
      : node(node), attrs(node.attrs), writer_(writer), inputs_(inputs) {
    for (const Lifted& input : inputs) operands.push_back(input.value);
  }

  static void require(bool condition) {
    if (!condition) reject("the rule does not apply");
  }
  bool is_block(int i) const { return inputs_[i].is_block; }
  int count() const { return static_cast<int>(inputs_.size()); }
  const Shape& shape(int i) const { return node.inputs[i].shape(); }
  int rank(int i) const {
    require(shape(i).has_rank());
    return shape(i).rank();
  }
  std::int64_t number(const char* attr) const { return node.attr<std::int64_t>(attr); }
  Dims dims(int i) const {
    require(node.inputs[i].constant() != nullptr);
    return to_dims(*node.inputs[i].constant());
  }

  void require_only_block(int input) const {
    for (int i = 0; i < count(); ++i) require(is_block(i) == (i == input));
  }
  void make_blocks(int end) {
    for (int i = 0; i < end; ++i) operands[i] = writer_.block_of(inputs_[i]);
  }
  /// Has input `i` count axes of a tensor of this rank from after the block's own.
  void shift_axes(int i, int rank) {
    Dims axes = dims(i);
    for (std::int64_t& axis : axes) axis = normalize_axis(axis, rank) + 1;
    operands[i] = constant_like(i, axes, shape(i));
  }
  void prepend(int i, std::int64_t first, std::int64_t shift = 0) {
    require(rank(i) == 1);
    Dims values = {first};
    for (const std::int64_t value : dims(i)) values.push_back(value + shift);
    operands[i] = constant_like(i, values, {values.size()});
  }

  Value add(const char* op, Values inputs, Attrs more = {}) {
    return writer_.function.add({op, std::move(inputs), std::move(more)}).output();
  }
  Value constant(const Tensor& value) { return writer_.function.constant(value); }
  Value constant_like(int i, const Dims& values, const Shape& shape) {
    const Tensor wide = Tensor::of<std::int64_t>(shape, {values.begin(), values.end()});
    return constant(cast(wide, node.inputs[i].dtype()));
  }

  /// Adds the node, or another op in its place, with `operands` and `attrs` as they are now.
  LiftedValues done(const char* op = nullptr) {
    return as_blocks(writer_.function.add(
        {op ? op : node.op, operands, op ? Attrs() : attrs, node.name, {}, {}, node.origins}));
  }

  const Node& node;
  Values operands;
  Attrs attrs;

 private:
  BlockWriter& writer_;
  std::span<const Lifted> inputs_;
};

/// Broadcasting lines up the last axes, so a block of lower rank gets axes of length 1.
void align_ranks(Lift& lift) {
  int rank = 0;
  for (int i = 0; i < lift.count(); ++i) rank = std::max(rank, lift.rank(i));
  for (int i = 0; i < lift.count(); ++i) {
    for (int has = lift.rank(i); lift.is_block(i) && has < rank; ++has)
      lift.operands[i] =
          lift.add("ExpandDims", {lift.operands[i], lift.constant(Tensor::scalar(1))});
  }
}

LiftedValues lift_elementwise(Lift& lift) {
  // One answer for shapes that do not broadcast is no block, so that case is left to the elements.
  lift.attrs.erase("incompatible_shape_error");
  if (lift.count() > 1) align_ranks(lift);
  return lift.done();
}

/// For an op that treats each item of its first input alone, whatever the shape.
LiftedValues lift_itemwise(Lift& lift) {
  lift.require_only_block(0);
  return lift.done();
}

LiftedValues lift_substr(Lift& lift) {
  Lift::require(lift.rank(1) == 0 && lift.rank(2) == 0);
  return lift_itemwise(lift);
}

LiftedValues lift_last_axis(Lift& lift) {
  Lift::require(lift.rank(0) >= 1);
  return lift_itemwise(lift);
}

LiftedValues lift_bias_add(Lift& lift) {
  Lift::require(lift.rank(0) >= 2 && !is_channels_first(lift.node));
  return lift_itemwise(lift);
}

LiftedValues lift_all_inputs(Lift& lift) {
  lift.make_blocks(lift.count());
  return lift.done();
}

LiftedValues lift_string_join(Lift& lift) {
  for (int i = 0; i < lift.count(); ++i) Lift::require(lift.rank(i) == lift.rank(0));
  return lift_all_inputs(lift);
}

LiftedValues lift_select(Lift& lift) {
  Lift::require(lift.shape(1).is_fully_known() && lift.shape(1) == lift.shape(2) &&
                (lift.rank(0) == 0 || lift.shape(0) == lift.shape(1)));
  align_ranks(lift);
  return lift.done("SelectV2");
}

LiftedValues lift_ensure_shape(Lift& lift) {
  Shape shape = lift.node.attr<Shape>("shape");
  if (!lift.node.may_fail()) return {{lift.operands[0], true}};
  shape.insert(0, kUnknownDim);
  lift.attrs.at("shape") = shape;
  return lift.done();
}

LiftedValues lift_shape(Lift& lift) {
  const Value whole = lift.done()[0].value;
  const auto list = [&](int value) { return lift.constant(Tensor::of<int>({value})); };
  return {{lift.add("Slice", {whole, list(1), list(-1)}), false}};
}

LiftedValues lift_reshape(Lift& lift) {
  lift.require_only_block(0);
  return lift.done(kReshapeRowsOp);
}

LiftedValues lift_expand_dims(Lift& lift) {
  lift.shift_axes(1, lift.rank(0) + 1);
  return lift.done();
}

LiftedValues lift_squeeze(Lift& lift) {
  auto axes = lift.node.list_attr<std::int64_t>("squeeze_dims");
  if (axes.empty()) {
    Lift::require(lift.shape(0).is_fully_known());
    const Shape& shape = lift.node.outputs[0].shape;
    lift.operands.push_back(lift.constant(Tensor::of<std::int64_t>({shape.begin(), shape.end()})));
    return lift.done(kReshapeRowsOp);
  }
  for (std::int64_t& axis : axes) axis = normalize_axis(axis, lift.rank(0)) + 1;
  lift.attrs.at("squeeze_dims") = axes;
  return lift.done();
}

/// The order of a sum does not depend on the axes before it, so each row keeps its bits.
LiftedValues lift_reduction(Lift& lift) {
  lift.shift_axes(1, lift.rank(0));
  return lift.done();
}

LiftedValues lift_transpose(Lift& lift) {
  Lift::require(std::ranges::all_of(lift.dims(1), [](std::int64_t axis) { return axis >= 0; }));
  lift.prepend(1, 0, 1);
  return lift.done();
}

LiftedValues lift_pack(Lift& lift) {
  lift.attrs.at("axis") = normalize_axis(lift.number("axis"), lift.rank(0) + 1) + 1;
  return lift_all_inputs(lift);
}

LiftedValues lift_unpack(Lift& lift) {
  lift.attrs.at("axis") = normalize_axis(lift.number("axis"), lift.rank(0)) + 1;
  return lift.done();
}

LiftedValues lift_concat(Lift& lift) {
  lift.shift_axes(lift.count() - 1, lift.rank(0));
  lift.make_blocks(lift.count() - 1);
  return lift.done();
}

LiftedValues lift_split(Lift& lift) {
  lift.shift_axes(0, lift.rank(1));
  return lift.done();
}

LiftedValues lift_slice(Lift& lift) {
  lift.prepend(1, 0);
  lift.prepend(2, -1);
  return lift.done();
}

LiftedValues lift_tile(Lift& lift) {
  lift.prepend(1, 1);
  return lift.done();
}

LiftedValues lift_pad(Lift& lift) {
  lift.require_only_block(0);
  const Tensor* paddings = lift.node.inputs[1].constant();
  Lift::require(paddings != nullptr && lift.shape(1) == Shape{lift.rank(0), 2});
  Dims amounts = {0, 0};
  for (const std::int64_t amount : to_dims(paddings->reshaped({paddings->size()})))
    amounts.push_back(amount);
  lift.operands[1] = lift.constant_like(1, amounts, {lift.rank(0) + 1, 2});
  return lift.done();
}

/// For an op whose second input lists axes along which it moves or accumulates values.
LiftedValues lift_along_axes(Lift& lift) {
  lift.shift_axes(1, lift.rank(0));
  return lift.done();
}

LiftedValues lift_one_hot(Lift& lift) {
  Lift::require(lift.number("axis") >= -1);
  if (lift.number("axis") >= 0) lift.attrs.at("axis") = lift.number("axis") + 1;
  return lift_itemwise(lift);
}

/// `table[i]`, where a negative index counts from the end.
LiftedValues lift_lookup(Lift& lift) {
  Lift::require(lift.is_block(1) && lift.shape(1) == Shape{1} && lift.shape(2) == Shape{1} &&
                lift.dims(3) == Dims{1} && lift.rank(0) > 0 && lift.shape(0)[0] != kUnknownDim);
  for (const char* mask : {"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask"})
    Lift::require(lift.number(mask) == 0);
  Lift::require(lift.number("shrink_axis_mask") == 1);
  const Value index = lift.add("Squeeze", {lift.operands[1]}, {{"squeeze_dims", std::vector{1}}});
  const Value is_negative = lift.add("Less", {index, lift.constant_like(1, {0}, {})});
  const Value wrapped = lift.add("AddV2", {index, lift.constant_like(1, {lift.shape(0)[0]}, {})});
  lift.operands = {lift.operands[0], lift.add("SelectV2", {is_negative, wrapped, index})};
  return lift.done("Gather");
}

LiftedValues lift_strided_slice(Lift& lift) {
  if (!lift.is_block(0)) return lift_lookup(lift);
  for (const int input : {1, 2, 3}) lift.prepend(input, input == 3 ? 1 : 0);
  for (const char* mask : {"begin_mask", "end_mask"})
    lift.attrs.at(mask) = lift.number(mask) << 1 | 1;
  for (const char* mask : {"ellipsis_mask", "new_axis_mask", "shrink_axis_mask"})
    lift.attrs.at(mask) = lift.number(mask) << 1;
  return lift.done();
}

LiftedValues lift_gather(Lift& lift) {
  const bool has_axis = lift.count() == 3;
  Lift::require(!has_axis || (lift.number("batch_dims") == 0 && lift.rank(2) == 0));
  const int axis = normalize_axis(has_axis ? lift.dims(2)[0] : 0, lift.rank(0));
  if (!lift.is_block(0)) {
    Lift::require(axis == 0);
    return lift.done();
  }
  const Value shifted = lift.constant(Tensor::scalar(axis + 1));
  return {{lift.add("GatherV2", {lift.operands[0], lift.operands[1], shifted},
                    {{"batch_dims", lift.is_block(1) ? 1 : 0}}),
           true}};
}

/// A feature of variable length is padded to the longest of those that are parsed together.
LiftedValues lift_parse(Lift& lift) {
  for (const Type& output : lift.node.outputs) Lift::require(output.shape.is_fully_known());
  return lift_itemwise(lift);
}

/// The message is not needed, since a block that fails is run again element by element.
LiftedValues lift_assert(Lift& lift) {
  Lift::require(lift.rank(0) == 0);
  lift.make_blocks(1);
  const Value all = lift.add("All", {lift.operands[0], lift.constant(Tensor::scalar(0))});
  lift.operands = {all, all};
  return lift.done("Assert");
}

using BatchRule = LiftedValues (*)(Lift&);

BatchRule batch_rule_for(const Node& node) {
  static const std::map<std::string_view, BatchRule> kRules = {
      {"AddN", lift_all_inputs},
      {"ArgMax", lift_reduction},
      {"ArgMin", lift_reduction},
      {"AsString", lift_itemwise},
      {"Assert", lift_assert},
      {"BiasAdd", lift_bias_add},
      {"ConcatV2", lift_concat},
      {"Cumprod", lift_along_axes},
      {"Cumsum", lift_along_axes},
      {"DecodeCSV", lift_itemwise},
      {"DecodePaddedRaw", lift_itemwise},
      {"DecodeRaw", lift_itemwise},
      {"EnsureShape", lift_ensure_shape},
      {"ExpandDims", lift_expand_dims},
      {"Gather", lift_gather},
      {"GatherV2", lift_gather},
      {"MirrorPad", lift_pad},
      {"OneHot", lift_one_hot},
      {"OnesLike", lift_itemwise},
      {"Pack", lift_pack},
      {"Pad", lift_pad},
      {"PadV2", lift_pad},
      {"ParseExample", lift_parse},
      {"ParseExampleV2", lift_parse},
      {"ParseSingleExample", lift_parse},
      {"RegexFullMatch", lift_itemwise},
      {"RegexReplace", lift_itemwise},
      {"Reshape", lift_reshape},
      {"ReverseV2", lift_along_axes},
      {"Select", lift_select},
      {"Shape", lift_shape},
      {"Slice", lift_slice},
      {"Softmax", lift_last_axis},
      {"Split", lift_split},
      {"Squeeze", lift_squeeze},
      {"StaticRegexFullMatch", lift_itemwise},
      {"StaticRegexReplace", lift_itemwise},
      {"StridedSlice", lift_strided_slice},
      {"StringJoin", lift_string_join},
      {"StringLength", lift_itemwise},
      {"StringLower", lift_itemwise},
      {"StringStrip", lift_itemwise},
      {"StringToHashBucketFast", lift_itemwise},
      {"StringToNumber", lift_itemwise},
      {"StringUpper", lift_itemwise},
      {"Substr", lift_substr},
      {"Tile", lift_tile},
      {"Transpose", lift_transpose},
      {"Unpack", lift_unpack},
      {"ZerosLike", lift_itemwise},
  };
  if (node.has(kElementwise)) return lift_elementwise;
  if (node.has(kForwardsInput)) return lift_all_inputs;
  if (reduction_of(node.op)) return lift_reduction;
  const auto found = kRules.find(node.op);
  return found == kRules.end() ? nullptr : found->second;
}

}  // namespace

LiftedValues as_blocks(const Node& node) {
  LiftedValues blocks;
  for (const Value& output : outputs_of(node)) blocks.push_back({output, true});
  return blocks;
}

Value BlockWriter::block_of(const Lifted& lifted) {
  return lifted.is_block ? lifted.value
                         : function.add({kRepeatRowsOp, {lifted.value, any_block}}).output();
}

std::optional<LiftedValues> apply_batch_rule(BlockWriter& writer, const Node& node,
                                             std::span<const Lifted> inputs) {
  std::optional<LiftedValues> outputs;
  Lift lift(writer, node, inputs);
  if (const BatchRule rule = batch_rule_for(node)) succeeds([&] { outputs = rule(lift); });
  return outputs;
}

}  // namespace headrace
