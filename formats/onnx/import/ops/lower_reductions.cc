#include <headrace/shape_rules.h>

#include "formats/onnx/import/lowerings.h"

namespace headrace::onnx::importing {
namespace {

/// The axes and the `keepdims` of a reduction.
class Reducer {
 public:
  explicit Reducer(Source& node) : keeps_dims_(node.flag("keepdims", true)), axes_(axes_of(node)) {}

  Expr operator()(const char* ours, const Expr& x) const { return apply(ours, x, keeps_dims_); }
  Expr keeping_dims(const char* ours, const Expr& x) const { return apply(ours, x, true); }

 private:
  static Expr axes_of(Source& node) {
    const bool may_be_none = node.flag("noop_with_empty_axes");
    const std::optional<Expr> given = node.integers_or_input("axes", 1);
    const Expr x = node[0];
    if (given && given->shape()[0] == kUnknownDim && !may_be_none)
      unsupported("a list of axes of unknown length");
    if (given && given->shape()[0] != 0) return *given;
    if (may_be_none) return nothing(node.builder(), DType::kInt64);
    if (!x.shape().has_rank()) return iota(node.builder(), Size(op("Rank", {x})));
    return node.builder().constant(Tensor::of(axes_between(0, rank_of(x))));
  }

  bool is_over_image(const Expr& x) const {
    std::optional<Integers> axes = known_integers(axes_);
    if (!axes || x.shape().rank() != 4) return false;
    for (std::int64_t& axis : *axes) axis = normalize_axis(axis, 4);
    return std::ranges::is_permutation(*axes, Integers{2, 3});
  }

  Expr apply(const char* ours, const Expr& x, bool keeps_dims) const {
    // A global pool, which an exact pass could not move to channels-last: its sums would change.
    if (is_over_image(x)) {
      const Expr pooled = reduce(ours, channels_last(x), {1, 2}, keeps_dims);
      return keeps_dims ? channels_first(pooled) : pooled;
    }
    return op(ours, {x, axes_}, {{"keep_dims", keeps_dims}});
  }

  bool keeps_dims_;
  Expr axes_;
};

Expr as_real(const Expr& x) {
  return cast_to(x, contains(kInts, x.dtype()) ? DType::kFloat64 : widened(x.dtype()));
}

Expr log_sum_exp(const Reducer& reducer, const Expr& given) {
  const Expr x = as_real(given);
  const auto finite = [](const Expr& largest) {
    return select(op("IsFinite", {largest}), largest, zero_like(largest));
  };
  const Expr sum = reducer("Sum", op("Exp", {x - finite(reducer.keeping_dims("Max", x))}));
  return op("Log", {sum}) + finite(reducer("Max", x));
}

Outputs lower_arg_extreme(Source& node) {
  const std::int64_t axis = node.integer("axis", 0);
  const bool takes_last = node.flag("select_last_index");
  const Expr x = takes_last ? slice_along(node[0], axis, -1, -kToTheEnd, -1) : node[0];
  Expr index = op(node.op(), {x, Size(axis).on(node.builder())});
  if (takes_last) index = (size_along(x, axis) - 1).on(node.builder()) - index;
  return node.flag("keepdims", true) ? unsqueeze(index, axis) : index;
}

Outputs running_total(Source& node, const char* ours) {
  return op(ours, {node[0], as_scalar(node[1])},
            {{"exclusive", node.flag("exclusive")}, {"reverse", node.flag("reverse")}});
}

/// The `count` greatest or least along the last axis, in order, and their positions.
std::pair<Expr, Expr> extremes(const Expr& x, const Size& count, bool are_largest) {
  const auto turned = [&](const Expr& values) {
    return are_largest ? values : op(contains(kInts, x.dtype()) ? "Invert" : "Neg", {values});
  };
  const Expr top =
      op("TopKV2", {turned(x), count.on(x.builder())}, {{"index_type", DType::kInt64}});
  return {turned(top), top[1]};
}

Outputs lower_top_k(Source& node) {
  node.ignore("sorted");  // they always are
  const std::int64_t axis = node.integer("axis", -1);
  const Size count = node.opset() < 10 ? Size(node.integer("k")) : Size(node[1]);
  const auto [values, indices] =
      extremes(move_axis(node[0], axis, -1), count, node.flag("largest", true));
  return {move_axis(values, -1, axis), move_axis(indices, -1, axis)};
}

Outputs lower_unique(Source& node) {
  const Expr x = flatten(node[0]);
  if (node.has("axis") && rank_of(node[0]) == 1) node.ignore("axis");
  const Expr found = op("UniqueWithCounts", {x}, {{"out_idx", DType::kInt64}});
  const Size count = size_along(found, 0);
  const Size total = size_along(x, 0);
  const auto scattered = [&](const Expr& indices, const Size& length) {
    return op("_ScatterElements",
              {filled({count}, total.on(node.builder())), indices, iota(node.builder(), length)},
              {{"reduction", "min"}});
  };
  const Expr firsts = scattered(found[1], total);
  if (!node.flag("sorted", true)) return {found, firsts, found[1], found[2]};
  if (x.dtype() == DType::kString) unsupported("sorted strings");
  const Expr order =
      extremes(x.dtype() == DType::kBool ? cast_to(found, DType::kInt32) : found, count, false)
          .second;
  return {gather(found, order, 0), gather(firsts, order, 0),
          gather(scattered(order, count), found[1], 0), gather(found[2], order, 0)};
}

}  // namespace

void add_reduction_lowerings(Lowerings& table) {
  const auto add = [&](const char* name, Expr (*formula)(const Reducer&, const Expr&)) {
    table.add(name, [formula](Source& node) {
      return cast_to(formula(Reducer(node), node[0]), node[0].dtype());
    });
  };
  add("ReduceSum", [](const Reducer& over, const Expr& x) { return over("Sum", x); });
  add("ReduceMean", [](const Reducer& over, const Expr& x) { return over("Mean", x); });
  add("ReduceProd", [](const Reducer& over, const Expr& x) { return over("Prod", x); });
  add("ReduceMax", [](const Reducer& over, const Expr& x) {
    return over(x.dtype() == DType::kBool ? "Any" : "Max", x);
  });
  add("ReduceMin", [](const Reducer& over, const Expr& x) {
    return over(x.dtype() == DType::kBool ? "All" : "Min", x);
  });
  add("ReduceL1", [](const Reducer& over, const Expr& x) {
    return over("Sum", contains(kUnsignedInts, x.dtype()) ? x : op("Abs", {x}));
  });
  add("ReduceSumSquare",
      [](const Reducer& over, const Expr& x) { return over("Sum", op("Square", {x})); });
  add("ReduceL2", [](const Reducer& over, const Expr& x) {
    return op("Sqrt", {over("Sum", op("Square", {as_real(x)}))});
  });
  add("ReduceLogSum",
      [](const Reducer& over, const Expr& x) { return op("Log", {over("Sum", as_real(x))}); });
  add("ReduceLogSumExp", log_sum_exp);
  table.add("ArgMax", lower_arg_extreme);
  table.add("ArgMin", lower_arg_extreme);
  table.add("CumSum", [](Source& node) { return running_total(node, "Cumsum"); });
  table.add("CumProd", [](Source& node) { return running_total(node, "Cumprod"); });
  table.add("LogCumSumExp", [](Source& node) {
    return op("CumulativeLogsumexp", {node[0], Size(node.integer("axis", 0)).on(node.builder())});
  });
  table.add("TopK", lower_top_k);
  table.add("Unique", lower_unique);
}

}  // namespace headrace::onnx::importing
