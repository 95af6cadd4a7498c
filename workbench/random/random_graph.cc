#include "workbench/random/random_graph.h"

#include "core/dispatch.h"
#include "workbench/random/any_op.h"

// The steps that a random graph grows by. One that throws is tried again, with other choices.
namespace headrace::workbench {
namespace {

Grown pick_float(GraphGrower& g) {
  const Grown x = g.pick();
  return contains(kFloats | kHalves, x.dtype()) ? x : g.pick(DType::kFloat32);
}

Grown arithmetic_on(GraphGrower& g, const Grown& x) {
  const auto op = g.one_of<std::string>({"AddV2", "AddV2", "Add", "Sub", "Sub", "Mul", "Mul", "Mul",
                                         "RealDiv", "Maximum", "Minimum", "Neg", "Square"});
  return apply_elementwise(g, op_registry().find(op), x);
}

void grow_arithmetic(GraphGrower& g) {
  Grown x = g.pick();
  for (int count = 1 + g.below(3); count > 0; --count) x = arithmetic_on(g, x);
}

/// What a rewrite may take for a pair that cancels, or for a repeat that does nothing.
void grow_pair(GraphGrower& g) {
  const Grown x = g.pick();
  if (g.percent(40)) {
    const Grown there = g.apply("Cast", {x}, {{"DstT", g.any_dtype()}});
    g.apply("Cast", {there}, {{"DstT", g.percent(70) ? x.dtype() : g.any_dtype()}});
    return;
  }
  const OpDef& def = g.percent(50) ? *g.one_of(elementwise_defs())
                                   : op_registry().find(g.one_of<std::string>(
                                         {"Neg", "Abs", "Relu", "Reciprocal", "Floor"}));
  apply_elementwise(g, def, apply_elementwise(g, def, x));
}

void grow_cast(GraphGrower& g) { g.apply("Cast", {g.pick()}, {{"DstT", g.any_dtype()}}); }

void grow_select(GraphGrower& g) {
  const Grown x = g.pick();
  const auto test =
      g.one_of<std::string>({"Less", "LessEqual", "Greater", "GreaterEqual", "Equal", "NotEqual"});
  Grown condition = g.apply(test, {x, g.partner(x, x.dtype())});
  if (g.percent(25)) condition = g.apply("LogicalNot", {condition});
  if (g.percent(60)) {
    g.apply("SelectV2", {condition, x, g.partner(condition, x.dtype())});
    return;
  }
  if (g.percent(50))
    condition = g.like(DType::kBool, x.rank() > 0 && g.percent(70) ? Shape{x.shape()[0]} : Shape());
  g.apply("Select", {condition, x, g.like(x.dtype(), x.shape())});
}

Grown with_bias(GraphGrower& g, const Grown& x, bool channels_first) {
  if (x.rank() < 2) reject("a bias needs a matrix");
  return g.apply("BiasAdd", {x, g.like(x.dtype(), {x.shape()[channels_first ? 1 : x.rank() - 1]})},
                 {{"data_format", channels_first ? "NCHW" : "NHWC"}});
}

void grow_bias_add(GraphGrower& g) {
  const Grown x = g.pick();
  with_bias(g, x, g.percent(50));
}

void grow_add_n(GraphGrower& g) {
  std::vector<Grown> terms = {g.pick()};
  for (int more = g.below(4); more > 0; --more)
    terms.push_back(g.like(terms[0].dtype(), terms[0].shape()));
  g.apply("AddN", terms);
}

std::string any_reducer(GraphGrower& g) {
  return g.one_of<std::string>({"Sum", "Sum", "Mean", "Mean", "Max", "Min"});
}

void grow_reduction(GraphGrower& g) {
  const Grown x = g.percent(50) ? g.pick() : arithmetic_on(g, g.pick());
  Dims axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (g.percent(55)) axes.insert(g.below(axes.size() + 1), axis - (g.percent(30) ? x.rank() : 0));
  }
  const std::string op =
      x.dtype() == DType::kBool ? "Any" : (g.percent(5) ? "Prod" : any_reducer(g));
  const Grown result = g.apply(op, {x, g.indices(axes, axes.size() == 1 && g.percent(50))},
                               {{"keep_dims", g.percent(50)}});
  // Without keep_dims, the result may line up with other axes than it came from.
  if (g.percent(30) && result.example.size() < 100) g.apply("Sub", {x, result});
}

/// Softmax, layer norm, and things like them.
void grow_row_pattern(GraphGrower& g) {
  const Grown x = g.percent(80) ? pick_float(g) : g.pick();
  if (x.rank() == 0) reject("a scalar has no rows");
  Dims axes = {g.percent(50) ? -1 : x.rank() - 1};
  if (g.percent(20)) axes = g.percent(50) ? Dims{-2, -1} : Dims{g.below(x.rank())};
  const auto per_row = [&](const std::string& op, const Grown& value) {
    return g.apply(op, {value, g.indices(axes)}, {{"keep_dims", true}});
  };
  switch (g.below(4)) {
    case 0:
      g.apply("Softmax", {g.percent(50) ? x : arithmetic_on(g, x)});
      break;
    case 1: {
      const Grown powers = g.apply("Exp", {g.apply("Sub", {x, per_row("Max", x)})});
      g.apply("RealDiv", {powers, per_row("Sum", powers)});
      break;
    }
    case 2: {
      const Grown centered = g.apply("Sub", {x, per_row("Mean", x)});
      const Grown variance = per_row("Mean", g.apply("Square", {centered}));
      const Grown guarded = g.apply("AddV2", {variance, g.filled(x.dtype(), {}, 1e-3)});
      const Grown scaled = g.apply("Mul", {centered, g.apply("Rsqrt", {guarded})});
      g.apply("Mul", {scaled, g.like(x.dtype(), {x.shape().back()})});
      break;
    }
    default: {
      const std::string op = any_reducer(g);
      const Grown statistic = arithmetic_on(g, per_row(op, arithmetic_on(g, x)));
      const Grown joined =
          g.apply(g.one_of<std::string>({"Sub", "Mul", "Maximum"}), {x, statistic});
      if (g.percent(50)) per_row(any_reducer(g), joined);
    }
  }
}

void grow_split(GraphGrower& g) {
  const Grown x = g.pick();
  if (x.rank() == 0) reject("a scalar has no parts");
  const int axis = g.percent(60) ? x.rank() - 1 : g.below(x.rank());
  int count = 2 + g.below(4);
  while (x.shape()[axis] % count != 0) --count;
  const std::vector<Grown> parts =
      g.apply_for_all("Split", {g.indices({axis - (g.percent(50) ? x.rank() : 0)}, true), x},
                      {{"num_split", count}});
  g.apply("Mul", {arithmetic_on(g, g.one_of(parts)), g.one_of(parts)});
}

void grow_slice(GraphGrower& g) {
  const Grown x = g.pick();
  const bool is_strided = g.percent(50);
  Dims begin;
  Dims extent;  // the end if strided, and otherwise the size
  Dims strides;
  int whole_axes = 0;
  for (const std::int64_t dim : x.shape()) {
    const bool is_whole = g.percent(55);
    whole_axes |= (is_whole ? 1 : 0) << begin.size();
    begin.push_back(is_whole ? 0 : g.below(dim / 2 + 1));
    const std::int64_t end = is_whole ? dim : dim - g.below(dim / 2 + 1);
    extent.push_back(is_strided ? end : (end == dim && g.percent(50) ? -1 : end - begin.back()));
    strides.push_back(g.percent(80) ? 1 : (is_whole && g.percent(50) ? -1 : 2));
  }
  const Grown part =
      is_strided
          ? g.apply("StridedSlice", {x, g.indices(begin), g.indices(extent), g.indices(strides)},
                    {{"begin_mask", whole_axes},
                     {"end_mask", whole_axes},
                     {"shrink_axis_mask", g.percent(15) ? 1 << g.below(2) : 0}})
          : g.apply("Slice", {x, g.indices(begin), g.indices(extent)});
  if (g.percent(70)) arithmetic_on(g, part);
}

Grown reshaped_somehow(GraphGrower& g, const Grown& x) {
  Dims dims = x.shape();
  if (dims.size() > 1 && g.percent(60)) {
    const int axis = g.below(dims.size() - 1);
    dims[axis] *= dims[axis + 1];
    dims.erase(axis + 1);
  } else if (g.percent(60)) {
    dims.insert(g.below(dims.size() + 1), 1);
  }
  if (!dims.empty() && g.percent(50)) dims[g.below(dims.size())] = -1;
  return g.apply("Reshape", {x, g.indices(dims)});
}

void grow_reshape(GraphGrower& g) {
  const Grown x = g.pick();
  Grown y = g.percent(25) ? g.apply("ExpandDims", {x, g.indices({g.below(x.rank() + 1)}, true)})
                          : reshaped_somehow(g, x);
  if (g.percent(30)) y = g.apply("Square", {y});
  if (g.percent(40)) {
    g.apply("Reshape", {y, g.percent(60) ? g.apply("Shape", {x}) : g.indices(x.shape())});
  } else if (g.percent(20)) {
    g.apply("Squeeze", {y});
  }
}

void grow_transpose(GraphGrower& g) {
  Grown x = g.pick();
  for (int count = 1 + g.below(2); count > 0; --count) {
    Dims order;
    for (int axis = 0; axis < x.rank(); ++axis) order.insert(g.below(axis + 1), axis);
    x = g.apply("Transpose", {x, g.indices(order)});
    if (g.percent(25)) x = g.apply("Neg", {x});
  }
}

void grow_shape_use(GraphGrower& g) {
  const Grown x = g.pick();
  if (g.percent(40)) {
    g.apply(g.one_of<std::string>({"Shape", "Size", "Rank"}), {x});
    return;
  }
  const Grown uniform =
      g.percent(60) ? g.apply(g.one_of<std::string>({"ZerosLike", "OnesLike"}), {x})
                    : g.apply("Fill", {g.apply("Shape", {x}), g.filled(x.dtype(), {}, g.below(2))});
  g.apply(g.one_of<std::string>({"AddV2", "Mul", "Sub"}), {g.partner(x, x.dtype()), uniform});
}

void grow_join(GraphGrower& g) {
  const Grown x = g.pick();
  if (x.example.size() > 5000) reject("too large to double");
  const Grown y = g.like(x.dtype(), x.shape());
  if (x.rank() == 0 || g.percent(30)) {
    g.apply("Pack", {x, y});
  } else {
    g.apply("ConcatV2", {x, y, g.indices({g.below(x.rank())}, true)});
  }
}

void grow_epilogue(GraphGrower& g, Grown x, bool channels_first) {
  if (g.percent(50)) x = with_bias(g, x, channels_first);
  if (g.percent(50)) x = arithmetic_on(g, x);
  if (g.percent(70)) {
    apply_elementwise(g, g.percent(50) ? op_registry().find("Relu") : *g.one_of(elementwise_defs()),
                      x);
  }
}

void grow_matmul(GraphGrower& g) {
  Grown a = g.percent(80) ? pick_float(g) : g.pick();
  if (a.rank() != 2)
    a = g.input(a.dtype(), {g.one_of<int>({1, 3, 20, 130}), g.one_of<int>({1, 5, 32})});
  const bool flips_a = g.percent(20);
  const bool flips_b = g.percent(30);
  const std::int64_t depth = a.shape()[flips_a ? 0 : 1];
  std::int64_t cols = g.one_of<int>({1, 2, 3, 8, 17, 64, 70, 300});
  if (std::max(a.shape()[0], a.shape()[1]) * cols > 100'000) cols = 3;
  const Grown b = g.like(a.dtype(), flips_b ? Shape{cols, depth} : Shape{depth, cols});
  grow_epilogue(g, g.apply("MatMul", {a, b}, {{"transpose_a", flips_a}, {"transpose_b", flips_b}}),
                g.percent(15));
}

void grow_convolution(GraphGrower& g) {
  Grown image = pick_float(g);
  if (image.rank() != 4 || image.example.size() > 5000) {
    image = g.input(image.dtype(),
                    {1 + g.below(2), g.one_of<int>({3, 6, 21}), 3 + g.below(9), 1 + g.below(4)});
  }
  const bool channels_first = g.percent(20);
  const Grown filter =
      g.like(image.dtype(), {1 + g.below(3), 1 + g.below(3), image.shape()[channels_first ? 1 : 3],
                             g.one_of<int>({1, 3, 8, 20})});
  std::vector strides = {1, 1, 1, 1};
  strides[2] += g.below(2);
  const Grown result = g.apply("Conv2D", {image, filter},
                               {{"strides", strides},
                                {"padding", g.percent(50) ? "SAME" : "VALID"},
                                {"data_format", channels_first ? "NCHW" : "NHWC"}});
  grow_epilogue(g, result, g.percent(85) == channels_first);
}

void grow_identity(GraphGrower& g) {
  const Grown x = g.pick();
  if (g.percent(20)) {
    g.apply("IdentityN", {x, g.pick()});
  } else {
    g.apply(g.one_of<std::string>({"Identity", "StopGradient"}), {x}, {},
            g.percent(50) ? std::vector{g.pick().expr} : std::vector<Expr>());
  }
}

/// The same node twice, for `cse`.
void grow_twins(GraphGrower& g) {
  const Grown x = g.pick();
  const Grown y = g.partner(x, x.dtype());
  const auto op = g.one_of<std::string>({"AddV2", "Mul", "Sub", "Maximum"});
  g.apply("AddV2",
          {g.apply(op, {x, y}), g.percent(60) ? g.apply(op, {x, y}) : g.apply(op, {y, x})});
}

void grow_variable_access(GraphGrower& g) { g.access_variable(); }

/// A node that fails in some run. Later steps may use only its shape, or multiply it by zero.
void grow_failure(GraphGrower& g) {
  if (g.taste().is_tame) reject("it is not to fail");
  if (g.percent(50)) {
    const Grown x = g.pick(g.one_of<DType>({DType::kInt32, DType::kInt64, DType::kUInt8}));
    Tensor divisor(DType::kInt32, x.shape());
    std::ranges::fill(divisor.mutable_values<std::int32_t>(), 3);
    const Tensor good = cast(divisor, x.dtype());
    if (divisor.size() > 0) divisor.mutable_values<std::int32_t>()[g.below(divisor.size())] = 0;
    const Tensor bad = cast(divisor, x.dtype());
    const Grown y = g.percent(70) ? g.spoiled(good, bad) : Grown{g.constant(bad).expr, good};
    arithmetic_on(g, g.apply(g.one_of<std::string>({"Div", "FloorDiv", "FloorMod"}), {x, y}));
    return;
  }
  const Grown x = g.pick();
  if (x.rank() == 0) reject("a scalar broadcasts with anything");
  // BiasAdd, AddN and Select must also refuse what would broadcast.
  const auto op = g.one_of<std::string>({"AddV2", "Mul", "BiasAdd", "AddN", "Select"});
  const Shape good = op == "BiasAdd" ? Shape{x.shape().back()} : x.shape();
  Shape bad = good;
  bad.back() = op != "AddV2" && op != "Mul" && g.percent(60) ? 1 : bad.back() + 1;
  const Tensor fitting = g.values(x.dtype(), good);
  std::vector<Grown> inputs = {x, g.spoiled(fitting, g.values(x.dtype(), bad))};
  if (op == "Select") inputs.insert(inputs.begin(), g.like(DType::kBool, x.shape()));
  arithmetic_on(g, g.apply(op, inputs));
}

void grow_other_family(GraphGrower& g) {
  static const std::vector<std::string> ops = {"ArgMax",
                                               "ArgMin",
                                               "AsString",
                                               "AvgPool",
                                               "BatchMatMulV2",
                                               "BiasAddGrad",
                                               "BroadcastTo",
                                               "Cumprod",
                                               "Cumsum",
                                               "DepthToSpace",
                                               "DepthwiseConv2dNative",
                                               "Einsum",
                                               "FusedBatchNormV3",
                                               "GatherV2",
                                               "L2Loss",
                                               "LRN",
                                               "LogSoftmax",
                                               "MaxPool",
                                               "MirrorPad",
                                               "OneHot",
                                               "Pad",
                                               "PadV2",
                                               "ResizeBilinear",
                                               "ResizeNearestNeighbor",
                                               "ReverseV2",
                                               "SoftmaxCrossEntropyWithLogits",
                                               "SpaceToDepth",
                                               "StringLength",
                                               "Tile",
                                               "TopKV2",
                                               "Unpack",
                                               "UnsortedSegmentSum"};
  const OpDef& def = op_registry().find(g.one_of(ops));
  const Grown result = apply_any(g, def, pick_float(g));
  if (g.percent(40)) arithmetic_on(g, result);
}

void grow_control_flow(GraphGrower& g) { g.enclose(g.pick()); }

/// The first favourite is the op that a pass starts from, so it mostly comes last.
void grow_favourites(GraphGrower& g) {
  const std::vector<std::string>& ops = g.taste().favourite_ops;
  Grown x = g.pick();
  for (int left = 1 + g.below(std::min<std::int64_t>(std::ssize(ops) + 1, 4)); left > 0; --left)
    x = apply_any(g, op_registry().find(left == 1 && g.percent(70) ? ops[0] : g.one_of(ops)), x);
}

void grow_by_one_step(GraphGrower& g) {
  if (!g.taste().favourite_ops.empty() && g.percent(55)) return grow_favourites(g);
  if (!g.taste().keeps_to_kernels && g.percent(18))
    return g.percent(80) ? grow_other_family(g) : grow_control_flow(g);
  using Step = void (*)(GraphGrower&);
  static const std::vector<Step> steps = [] {
    const std::vector<std::pair<int, Step>> weighted = {{50, grow_any_elementwise},
                                                        {24, grow_arithmetic},
                                                        {6, grow_pair},
                                                        {6, grow_cast},
                                                        {8, grow_select},
                                                        {5, grow_bias_add},
                                                        {4, grow_add_n},
                                                        {12, grow_reduction},
                                                        {10, grow_row_pattern},
                                                        {4, grow_split},
                                                        {5, grow_slice},
                                                        {5, grow_reshape},
                                                        {4, grow_transpose},
                                                        {4, grow_shape_use},
                                                        {2, grow_join},
                                                        {5, grow_matmul},
                                                        {2, grow_convolution},
                                                        {3, grow_identity},
                                                        {2, grow_twins},
                                                        {6, grow_variable_access},
                                                        {1, grow_failure}};
    std::vector<Step> repeated;
    for (const auto& [weight, step] : weighted) repeated.insert(repeated.end(), weight, step);
    return repeated;
  }();
  g.one_of(steps)(g);
}

}  // namespace

Signature GraphCase::signature() const {
  Signature signature{{}, fetches, targets};
  for (const auto& feed : runs[0]) signature.feeds.push_back(feed.first);
  return signature;
}

GraphCase random_graph(std::uint32_t theme, std::span<const std::uint32_t> steps,
                       const GraphTaste& taste) {
  constexpr int kMostTries = 3;
  GraphGrower grower(theme, taste);
  for (const std::uint32_t seed : steps) {
    grower.reseed(seed);
    for (int tries = 0; tries < kMostTries; ++tries) {
      if (succeeds([&] { grow_by_one_step(grower); })) break;
    }
  }
  return grower.finish();
}

}  // namespace headrace::workbench
