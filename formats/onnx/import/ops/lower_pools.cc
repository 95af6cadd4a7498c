#include "formats/onnx/import/lowerings.h"
#include "formats/onnx/import/ops/windows.h"

namespace headrace::onnx::importing {
namespace {

Sizes stated_taps(Source& node) {
  const Integers taps = node.integers("kernel_shape");
  if (taps.empty() || std::ranges::min(taps) < 1)
    reject("kernel_shape must be given, and positive");
  return {taps.begin(), taps.end()};
}

/// A pool's window over its input, with all the padding that it needs.
class Pool {
 public:
  explicit Pool(Source& node)
      : windows(node, stated_taps(node)),
        image(windows.image_of(node[0])),
        stated(windows.padding_for(image)),
        padding(stated) {
    if (!node.flag("ceil_mode") || windows.pads_to_same_size()) return;
    for (int axis = 0; axis < windows.axes(); ++axis) {
      // So much that the count rounds up, but no window starts beyond the input.
      const std::int64_t stride = windows.strides[axis];
      const Size most =
          larger(smaller(stride - 1, windows.reach(axis) - 1 - stated.after[axis]), 0);
      const Size slack = size_along(image, axis + 1) + stated.before[axis] + stated.after[axis] -
                         windows.reach(axis);
      const Size extra = slack.known() ? larger((slack + most) / stride * stride - slack, 0) : most;
      padding.after[axis] = stated.after[axis] + extra;
      rounds_up |= !extra.is(0);
    }
  }

  /// `kind` is "Max" or "Avg", over an image that is padded already unless `attrs` say otherwise.
  Expr apply(const std::string& kind, const Expr& padded,
             Attrs attrs = {{"padding", "VALID"}}) const {
    if (!has_kernel()) return over_taps(kind == "Max" ? "Max" : "Mean", taps_of(padded));
    attrs.insert({{"ksize", Windows::for_all_axes(known_integers(windows.taps).value())},
                  {"strides", Windows::for_all_axes(windows.strides)}});
    return op(kind + (windows.axes() == 2 ? "Pool" : "Pool3D"), {padded}, attrs);
  }

  bool has_kernel() const { return !windows.is_dilated() && windows.axes() <= 3; }

  /// Whether the padding is what our "SAME" means.
  bool is_same() const {
    if (windows.auto_pad == "SAME_UPPER") return true;
    for (int axis = 0; axis < windows.axes(); ++axis) {
      const std::int64_t total = windows.reach(axis).known().value() - 1;
      if (windows.strides[axis] != 1 || !padding.before[axis].is(total / 2) ||
          !padding.after[axis].is(total - total / 2))
        return false;
    }
    return true;
  }

  /// What each window covers: each axis becomes one for the windows and one for their taps.
  Expr taps_of(Expr padded) const {
    Builder& builder = padded.builder();
    for (int axis = windows.axes() - 1; axis >= 0; --axis) {
      const Size count =
          (size_along(padded, axis + 1) - windows.reach(axis)) / windows.strides[axis] + 1;
      padded = gather(padded,
                      iota_along(builder, count, 0, 2) * windows.strides[axis] +
                          iota(builder, windows.taps[axis]) * windows.dilations[axis],
                      axis + 1);
    }
    return padded;
  }

  Expr over_taps(const char* reduction, const Expr& taps, bool keeps_dims = false) const {
    Integers axes;
    for (int axis = 0; axis < windows.axes(); ++axis) axes.push_back(2 * axis + 2);
    return reduce(reduction, taps, axes, keeps_dims);
  }

  Sizes spatial_sizes() const { return sizes_of(image, 1, windows.axes() + 1); }

  Windows windows;
  Expr image;
  Windows::Padding stated;
  Windows::Padding padding;  // with what `ceil_mode` adds
  bool rounds_up = false;
};

Expr lowest_like(const Expr& x) {
  if (!contains(kInts, x.dtype())) return like(x, -std::numeric_limits<double>::infinity());
  return dispatch(kInts, x.dtype(), [&]<class T>() {
    return x.builder().constant(std::numeric_limits<T>::lowest());
  });
}

/// Of the first largest element in each window, counted through the whole input.
Expr positions_of_maxima(const Pool& pool, bool counts_by_column) {
  Builder& builder = pool.image.builder();
  const Sizes sizes = pool.spatial_sizes();
  const Size pixels = product_of(sizes);
  const Expr beyond = pixels.on(builder);
  const Expr places = pool.taps_of(
      pool.padding.around(reshape(iota(builder, pixels), Sizes{1} + sizes + Sizes{1}), beyond));
  const Expr values = pool.taps_of(pool.padding.around(pool.image, lowest_like(pool.image)));
  Expr first =
      pool.over_taps("Min", select(values < pool.over_taps("Max", values, true), beyond, places));
  if (counts_by_column) {
    Dims reversed = identity_permutation(pool.windows.axes());
    std::ranges::reverse(reversed);
    first =
        gather(flatten(transpose(
                   reshape(iota(builder, pixels), Sizes(sizes.rbegin(), sizes.rend())), reversed)),
               first, 0);
  }
  const Size channels = size_along(pool.image, -1);
  const Expr planes = iota_along(builder, size_along(pool.image, 0), 0, rank_of(pool.image)) *
                          channels.on(builder) +
                      iota(builder, channels);
  return first + planes * beyond;
}

Outputs lower_max_pool(Source& node) {
  const Pool pool(node);
  const bool counts_by_column = node.flag("storage_order");
  const std::optional<Attrs> attrs = pool.windows.auto_pad == "SAME_UPPER"
                                         ? Attrs{{"padding", "SAME"}}
                                         : Windows::padding_attrs(pool.padding);
  const Expr pooled =
      attrs && pool.has_kernel()
          ? pool.apply("Max", pool.image, *attrs)
          : pool.apply("Max", pool.padding.around(pool.image, lowest_like(pool.image)));
  Outputs outputs = pool.windows.result_from(pooled);
  if (node.has_output(1))
    outputs.push_back(pool.windows.result_from(positions_of_maxima(pool, counts_by_column)));
  return outputs;
}

Outputs lower_average_pool(Source& node) {
  const Pool pool(node);
  const bool counts_padding = node.flag("count_include_pad");
  if (!counts_padding && pool.has_kernel() && pool.is_same())
    return pool.windows.result_from(pool.apply("Avg", pool.image, {{"padding", "SAME"}}));
  // ONNX's reference then counts what `ceil_mode` adds, and ONNX Runtime does not. Without
  // dilations, PyTorch settles it for the latter.
  if (counts_padding && pool.rounds_up && pool.windows.is_dilated())
    unsupported("count_include_pad with both ceil_mode and dilations, which runtimes disagree on");
  const Expr zero = zero_like(pool.image);
  const Expr mean = pool.apply("Avg", pool.padding.around(pool.image, zero));
  if (pool.padding.is_none() || (counts_padding && !pool.rounds_up))
    return pool.windows.result_from(mean);
  // The same pool of ones gives the share of each window that counts.
  Sizes counted = pool.spatial_sizes();
  Windows::Padding rest = pool.padding;
  for (int axis = 0; axis < pool.windows.axes() && counts_padding; ++axis) {
    counted[axis] = counted[axis] + pool.stated.before[axis] + pool.stated.after[axis];
    rest.before[axis] = 0;
    rest.after[axis] = rest.after[axis] - pool.stated.after[axis];
  }
  const Expr ones = filled(Sizes{1} + counted + Sizes{1}, like(zero, 1));
  return pool.windows.result_from(mean / pool.apply("Avg", rest.around(ones, zero)));
}

template <class Sum>
Expr norm_by(Source& node, const Expr& x, const Sum& sum) {
  const auto power = static_cast<double>(node.integer("p", 2));
  if (power == 2) return op("Sqrt", {sum(op("Square", {x}))});
  return op("Pow", {sum(op("Pow", {op("Abs", {x}), like(x, power)})), like(x, 1 / power)});
}

Outputs lower_norm_pool(Source& node) {
  const Pool pool(node);
  return pool.windows.result_from(norm_by(node, pool.image, [&](const Expr& powers) {
    return pool.apply("Avg", pool.padding.around(powers, zero_like(powers))) *
           product_of(pool.windows.taps).on(node.builder(), powers.dtype());
  }));
}

Expr over_all_pixels(const char* reduction, const Expr& x) {
  return channels_first(reduce(reduction, channels_last(x), axes_between(1, rank_of(x) - 1), true));
}

Outputs lower_max_unpool(Source& node) {
  const Expr x = node[0];
  const Windows windows(node, stated_taps(node));
  Sizes sizes = sizes_of(x, 0, 2);
  const int added = windows.axes() + 2 - rank_of(x);
  if (added != 0 && (added != 1 || rank_of(x) != 3)) reject("kernel_shape does not fit the input");
  for (int axis = added; axis < windows.axes(); ++axis) {
    sizes.push_back((size_along(x, axis + 2 - added) - 1) * windows.strides[axis] +
                    windows.taps[axis] - windows.stated.before[axis] - windows.stated.after[axis]);
  }
  if (const std::optional<Expr> stated = node.optional(2)) sizes = entries_of(*stated);
  return reshape(op("_ScatterElements",
                    {filled({product_of(sizes)}, zero_like(x)), flatten(node[1]), flatten(x)}),
                 sizes);
}

}  // namespace

void add_pool_lowerings(Lowerings& table) {
  table.add("MaxPool", lower_max_pool);
  table.add("AveragePool", lower_average_pool);
  table.add("LpPool", lower_norm_pool);
  table.add("GlobalMaxPool", [](Source& node) { return over_all_pixels("Max", node[0]); });
  table.add("GlobalAveragePool", [](Source& node) { return over_all_pixels("Mean", node[0]); });
  table.add("GlobalLpPool", [](Source& node) {
    const Expr x = cast_to(node[0], widened(node[0].dtype()));
    return cast_to(
        norm_by(node, x, [](const Expr& powers) { return over_all_pixels("Sum", powers); }),
        node[0].dtype());
  });
  table.add("MaxUnpool", lower_max_unpool);
}

}  // namespace headrace::onnx::importing
