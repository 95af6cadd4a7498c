#include "formats/onnx/import/lowerings.h"

namespace headrace::onnx::importing {
namespace {

/// From [batch, tokens, heads * size] to [batch, tokens, heads, size].
Expr split_heads(const Expr& x, std::int64_t heads) {
  return reshape(x, {size_along(x, 0), size_along(x, 1), heads, size_along(x, 2) / heads});
}

class Attention {
 public:
  explicit Attention(Source& node)
      : node_(node),
        is_packed_(rank_of(node[0]) == 3),
        queries_(by_head(0, "q_num_heads")),
        keys_(after_past(by_head(1, "kv_num_heads"), 4)),
        values_(after_past(by_head(2, "kv_num_heads"), 5)) {}

  Outputs lower() {
    Exprs stages{scores()};
    const float cap = node_.real("softcap", 0);
    stages.push_back(cap > 0 ? op("Tanh", {stages[0] / cap}) * cap : stages[0]);
    const std::optional<Expr> bias = this->bias();
    stages.push_back(bias ? stages[1] + *bias : stages[1]);
    Expr weights =
        op("Softmax", {cast_to(stages[2], node_.dtype("softmax_precision", queries_.dtype()))});
    if (bias && may_hide_all_)
      weights = select(reduce("Max", *bias, {-1}, true) == hidden(), zero_like(weights), weights);
    stages.push_back(cast_to(weights, queries_.dtype()));
    Expr y =
        cast_to(by_group(cast_to(stages[3], values_.dtype()), values_, false), queries_.dtype());
    if (is_packed_)
      y = reshape(transpose(y, {0, 2, 1, 3}),
                  {size_along(y, 0), size_along(y, 2), size_along(y, 1) * size_along(y, 3)});
    const std::int64_t shown = node_.integer("qk_matmul_output_mode", 0);
    if (shown < 0 || shown >= std::ssize(stages)) reject("qk_matmul_output_mode is {}", shown);
    return {y, keys_, values_, stages[shown]};
  }

 private:
  /// [batch, heads, tokens, size].
  Expr by_head(int input, const char* heads) const {
    if (is_packed_)
      return transpose(split_heads(with_rank(node_[input], 3), node_.integer(heads)), {0, 2, 1, 3});
    node_.ignore(heads);
    return with_rank(node_[input], 4);
  }

  Expr after_past(const Expr& latest, int input) const {
    const std::optional<Expr> past = node_.optional(input);
    return past ? concat({*past, latest}, 2) : latest;
  }

  Expr hidden() const { return like(queries_, -std::numeric_limits<double>::infinity()); }

  /// Heads that share their keys and values are more rows of one product.
  static Expr by_group(const Expr& rows, const Expr& shared, bool is_transposed) {
    const Attrs attrs = {{"adj_y", is_transposed}};
    const Sizes sizes = sizes_of(rows);
    const Size groups = size_along(shared, 1);
    if (groups.known() && groups.known() == sizes[1].known())
      return op("BatchMatMulV2", {rows, shared}, attrs);
    const Expr product = op(
        "BatchMatMulV2",
        {reshape(rows, {sizes[0], groups, sizes[1] / groups * sizes[2], sizes[3]}), shared}, attrs);
    return reshape(product, {sizes[0], sizes[1], sizes[2], size_along(product, 3)});
  }

  Expr scores() const {
    Builder& builder = node_.builder();
    const DType dtype = queries_.dtype();
    const Expr scale = node_.has("scale")
                           ? builder.constant(double{node_.real("scale")})
                           : op("Rsqrt", {size_along(queries_, 3).on(builder, DType::kFloat64)});
    if (!is_half(dtype)) return by_group(queries_ * cast_to(scale, dtype), keys_, true);
    // Half of the scale on each side, against overflow.
    const Expr root = cast_to(op("Sqrt", {scale}), dtype);
    return by_group(queries_ * root, keys_ * root, true);
  }

  /// Which keys each query may see, by their positions alone.
  std::optional<Expr> visible() {
    Builder& builder = node_.builder();
    const Expr key_places = iota(builder, size_along(keys_, 2));
    Expr query_places = iota_along(builder, size_along(queries_, 2), 0, 2);
    std::optional<Expr> all;
    const auto require = [&](const Expr& condition) { all = all ? *all & condition : condition; };
    if (const std::optional<Expr> past = node_.optional(4))
      query_places = query_places + size_along(*past, 2).on(builder);
    if (const std::optional<Expr> lengths = node_.optional(6)) {
      const Expr filled_length = reshape(*lengths, {-1, 1, 1, 1});
      query_places = query_places + (filled_length - size_along(queries_, 2).on(builder));
      require(key_places < filled_length);
    }
    if (const std::int64_t left = node_.integer("left_window_size", -1); left >= 0)
      require(query_places - key_places <= left);
    if (const std::int64_t right = node_.integer("right_window_size", -1); right >= 0)
      require(key_places - query_places <= right);
    may_hide_all_ |= all.has_value();
    if (node_.flag("is_causal")) require(key_places <= query_places);
    return all;
  }

  std::optional<Expr> bias() {
    std::optional<Expr> sum = node_.optional(3);
    const Expr zero = zero_like(queries_);
    if (sum) {
      may_hide_all_ = true;
      sum = sum->dtype() == DType::kBool ? select(*sum, zero, hidden())
                                         : cast_to(*sum, queries_.dtype());
      // A mask that is too short hides the rest. In opset 23 one column is broadcast.
      const Size columns = size_along(*sum, -1);
      const Size missing = size_along(keys_, 2) - columns;
      if (node_.opset() >= 24 || (missing.known() && !columns.is(1)))
        sum = pad_along(*sum, -1, 0, missing, hidden());
    }
    const std::optional<Expr> is_visible = visible();
    if (!is_visible) return sum;
    const Expr by_place = select(*is_visible, zero, hidden());
    return sum ? *sum + by_place : by_place;
  }

  Source& node_;
  bool is_packed_;
  Expr queries_;
  Expr keys_;
  Expr values_;
  bool may_hide_all_ = false;  // from some query, which then gives zeros
};

Outputs lower_rotary_embedding(Source& node) {
  const bool is_packed = rank_of(node[0]) == 3;
  const Expr x =
      is_packed ? split_heads(node[0], node.integer("num_heads")) : with_rank(node[0], 4);
  node.ignore("num_heads");
  const std::optional<Expr> positions = node.optional(3);
  const auto factors = [&](const Expr& cache) {
    return unsqueeze(with_rank(positions ? gather(cache, *positions, 0) : cache, 3),
                     is_packed ? 2 : 1);
  };
  const Expr cosines = factors(node[1]);
  const Expr sines = factors(node[2]);
  const std::int64_t stated = node.integer("rotary_embedding_dim", 0);
  const Size turned = stated > 0 ? stated : size_along(x, 3);
  const bool is_interleaved = node.flag("interleaved");
  const Expr first =
      is_interleaved ? slice_along(x, 3, 0, turned, 2) : slice_along(x, 3, 0, turned / 2);
  const Expr second =
      is_interleaved ? slice_along(x, 3, 1, turned, 2) : slice_along(x, 3, turned / 2, turned);
  Exprs parts{cosines * first - sines * second, sines * first + cosines * second};
  if (is_interleaved)
    parts = {reshape(op("Pack", parts, {{"axis", 4}}), sizes_of(x, 0, 3) + Sizes{turned})};
  if (stated > 0 && x.shape()[3] != stated) parts.push_back(slice_along(x, 3, turned, kToTheEnd));
  const Expr y = concat(parts, 3);
  return is_packed ? reshape(y, sizes_of(node[0])) : y;
}

}  // namespace

void add_attention_lowerings(Lowerings& table) {
  table.add("Attention", [](Source& node) { return Attention(node).lower(); });
  table.add("RotaryEmbedding", lower_rotary_embedding);
}

}  // namespace headrace::onnx::importing
