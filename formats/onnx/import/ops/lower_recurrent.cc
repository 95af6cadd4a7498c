#include "formats/onnx/import/loops.h"
#include "formats/onnx/import/lowerings.h"
#include "formats/onnx/import/ops/products.h"
#include "ops/nn/recurrence.h"

namespace headrace::onnx::importing {
namespace {

Outputs lower_recurrent_layer(Source& node) {
  const bool is_lstm = node.op() == "LSTM";
  const bool has_batch_first = node.flag("layout");
  const auto input = [&](int position) {
    const bool is_taken = is_lstm || position < Recurrence::kInitialC;
    const std::optional<Expr> given = position <= Recurrence::kR
                                          ? node[position]
                                          : (is_taken ? node.optional(position) : std::nullopt);
    if (!given)
      return nothing(node.builder(),
                     position == Recurrence::kLengths ? DType::kInt32 : node[0].dtype());
    const bool has_batch = position == Recurrence::kX || position == Recurrence::kInitialH ||
                           position == Recurrence::kInitialC;
    return has_batch && has_batch_first ? transpose(*given, {1, 0, 2}) : *given;
  };
  Exprs inputs;
  for (int position = 0; position <= Recurrence::kPeepholes; ++position)
    inputs.push_back(input(position));
  if (node.has("hidden_size")) {
    const Shape shape{kUnknownDim, kUnknownDim, node.integer("hidden_size")};
    Expr& weights = inputs[Recurrence::kR];
    if (weights.shape().merged_with(shape) != weights.shape())
      weights = op("EnsureShape", {weights}, {{"shape", shape}});
  }
  const Expr layer =
      op("_Recurrent", inputs,
         {{"cell", node.op()},
          {"direction", node.choice("direction", {"forward", "reverse", "bidirectional"})},
          {"activations", node.texts("activations")},
          {"activation_alpha", node.reals("activation_alpha")},
          {"activation_beta", node.reals("activation_beta")},
          {"clip", node.real("clip", 0)},
          {"input_forget", is_lstm && node.flag("input_forget")},
          {"linear_before_reset", node.op() == "GRU" && node.flag("linear_before_reset")}});
  Outputs outputs = has_batch_first ? transpose(layer, {2, 0, 1, 3}) : layer;
  for (int port = 1; port <= (is_lstm ? 2 : 1); ++port)
    outputs.push_back(has_batch_first ? transpose(layer[port], {1, 0, 2}) : layer[port]);
  return outputs;
}

/// A state of [batch, heads, key, value] that each token decays, writes to and reads from.
class LinearAttention {
 public:
  explicit LinearAttention(Source& node)
      : node_(node),
        rule_(node.choice("update_rule", {"gated_delta", "linear", "gated", "delta"})),
        key_heads_(node.integer("kv_num_heads")),
        heads_(node.integer("v_num_heads", 0) > 0 ? node.integer("v_num_heads") : key_heads_),
        batch_(size_along(node[0], 0)),
        steps_(size_along(node[0], 1)) {
    node.ignore("chunk_size");  // only a hint
  }

  Outputs lower() {
    const Size key_size = size_along(node_[1], 2) / key_heads_;
    const Size value_size = size_along(node_[2], 2) / heads_;
    const float scale = node_.real("scale", 0);
    Expr queries =
        by_state_head(node_[0], key_size, Size(node_.integer("q_num_heads")) / key_heads_);
    queries = scale != 0 ? queries * scale
                         : queries / op("Sqrt", {key_size.on(node_.builder(), DType::kFloat32)});
    Exprs sequences{queries, by_state_head(node_[1], key_size, 1),
                    by_head(node_[2], heads_, value_size)};
    if (rule_.starts_with("gated"))
      sequences.push_back(op(
          "Exp", {move_axis(by_head(node_[4], heads_, size_along(node_[4], 2) / heads_), -1, -2)}));
    if (rule_.ends_with("delta"))
      sequences.push_back(by_head(node_[5], size_along(node_[5], 2), 1));
    const std::optional<Expr> past = node_.optional(3);
    const Expr first = past ? cast_to(with_rank(*past, 4), DType::kFloat32)
                            : filled({batch_, heads_, key_size, value_size}, like(queries, 0));
    const Exprs results =
        scan(node_.canvas(), {first}, sequences, {}, node_.has_output(2) ? 2 : 1,
             [&](Canvas& /*inner*/, const Exprs& arguments) { return step(arguments); });
    const DType state_dtype = (past ? *past : node_[0]).dtype();
    const Size width = heads_ * size_along(queries, 3) * value_size;
    const auto by_batch = [&](const Expr& stacked, const Sizes& rest) {
      return move_axis(reshape(stacked, Sizes{steps_, batch_} + rest), 0, 1);
    };
    Outputs outputs{cast_to(by_batch(results[1], {width}), node_[0].dtype()),
                    cast_to(results[0], state_dtype)};
    if (node_.has_output(2))
      outputs.push_back(cast_to(by_batch(results[2], {heads_, key_size, value_size}), state_dtype));
    return outputs;
  }

 private:
  /// [steps, batch, heads, rows, size], in float32.
  Expr by_head(const Expr& x, const Size& heads, const Size& size, const Size& rows = 1) const {
    return move_axis(reshape(cast_to(x, DType::kFloat32), {batch_, steps_, heads, rows, size}), 1,
                     0);
  }

  /// Queries or keys, as the rows that each head of the state goes with.
  Expr by_state_head(const Expr& x, const Size& size, const Size& count) const {
    const Expr rows = by_head(x, key_heads_, size, count);
    if (heads_ == key_heads_) return rows;
    return gather(rows, iota(x.builder(), heads_) / (Size(heads_) / key_heads_).on(x.builder()), 2);
  }

  Exprs step(const Exprs& arguments) const {
    const Expr& key = arguments[2];
    Expr state = rule_.starts_with("gated") ? arguments[0] * arguments[4] : arguments[0];
    const Expr update = rule_.ends_with("delta")
                            ? arguments.back() * (arguments[3] - matmul(key, state))
                            : arguments[3];
    state = state + move_axis(key, -1, -2) * update;
    Exprs results{state, matmul(arguments[1], state)};
    if (node_.has_output(2)) results.push_back(state);
    return results;
  }

  Source& node_;
  std::string rule_;
  std::int64_t key_heads_;
  std::int64_t heads_;  // of the values and the state
  Size batch_;
  Size steps_;
};

}  // namespace

void add_recurrent_lowerings(Lowerings& table) {
  for (const char* name : {"RNN", "GRU", "LSTM"}) table.add(name, lower_recurrent_layer);
  table.add("LinearAttention", [](Source& node) { return LinearAttention(node).lower(); });
}

}  // namespace headrace::onnx::importing
