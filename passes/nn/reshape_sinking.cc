#include <map>
#include <set>

#include <headrace/analysis.h>
#include <headrace/matching.h>
#include <headrace/shape_rules.h>

#include "passes/builtin_passes.h"

// A dense layer on more than two axes is a MatMul, a Reshape, and then its bias and activation.
// With the Reshape last, they are the product's epilogue.
namespace headrace {
namespace {

bool acts_on_each_element(const Node& node) {
  if (node.has(kStateful) || node.outputs.size() != 1) return false;
  return node.has(kElementwise) || (node.op == "BiasAdd" && !is_channels_first(node));
}

/// A constant that is broadcast to `shape`, in the form that gives each element the same value
/// where those elements are the rows of a matrix of `columns`.
std::optional<Tensor> as_matrix_row(const Tensor& constant, const Shape& shape,
                                    std::int64_t columns) {
  if (constant.rank() == 0) return constant;
  if (constant.size() != columns || constant.rank() > shape.rank()) return std::nullopt;
  const auto* const first =
      std::ranges::find_if(constant.shape(), [](std::int64_t dim) { return dim != 1; });
  const auto* const last = constant.shape().end();
  if (!std::equal(first, last, shape.end() - (last - first))) return std::nullopt;
  return constant.reshaped({columns});
}

class ReshapeSinker {
 public:
  explicit ReshapeSinker(Rewriter& rewriter) : rewriter_(rewriter) {}

  void visit(const Node& node) {
    if (node.op == "MatMul") products_[node.id] = &node;
    if (!acts_on_each_element(node)) return;
    note_product(node);
    apply_rule(rewriter_, node, [&] { return sink(node); });
  }

 private:
  const Node* product_of(const Value& value) const {
    const auto found = products_.find(value.node->id);
    return found == products_.end() ? nullptr : found->second;
  }

  void note_product(const Node& node) {
    const Node* product = nullptr;
    for (const Value& input : node.inputs) {
      if (input.constant()) continue;
      if (!product_of(input) || (product && product != product_of(input))) return;
      product = product_of(input);
    }
    const auto keeps_shape = [&](const Value& input) {
      return !input.constant() || broadcasts_into(input.shape(), product->outputs[0].shape);
    };
    if (product && std::ranges::all_of(node.inputs, keeps_shape)) products_[node.id] = product;
  }

  Match sink(const Node& node) {
    const auto is_reshaped_product = [&](const Value& value) {
      return value.node->op == "Reshape" && product_of(value.node->inputs[0]);
    };
    const auto found = std::ranges::find_if(node.inputs, is_reshaped_product);
    if (found == node.inputs.end()) return {};
    const Node& reshape = *found->node;
    const Node* const product = product_of(reshape.inputs[0]);
    const Type& matrix = product->outputs[0];
    if (node.outputs[0].dtype != matrix.dtype || !found->shape().has_rank()) return {};

    std::vector<Value> operands = node.inputs;
    std::vector<Tensor> rows(operands.size());
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const Node& source = *operands[i].node;
      if (const Tensor* constant = operands[i].constant()) {
        rows[i] = as_matrix_row(*constant, found->shape(), matrix.shape[1]).value_or(Tensor());
        if (!rows[i].has_value()) return Decline{"a constant is not one row of the product"};
      } else if (is_reshaped_product(operands[i]) && product_of(source.inputs[0]) == product &&
                 source.inputs[1] == reshape.inputs[1]) {
        operands[i] = source.inputs[0];
      } else {
        return Decline{"an operand is neither a constant nor from the same product"};
      }
    }
    // BiasAdd does not broadcast, so its checks must be known to pass.
    if (node.op == "BiasAdd" && (found != node.inputs.begin() || !rows[1].has_value() ||
                                 found->shape().back() != rows[1].size()))
      return {};
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (rows[i].has_value()) operands[i] = rewriter_.constant(rows[i]);
    }
    const Value result = rewriter_.add(node.op, operands, node.attrs);
    products_[result.node->id] = product;
    return rewriter_.add("Reshape", {result, reshape.inputs[1]});
  }

  Rewriter& rewriter_;
  /// By the id of a node that is a MatMul, or that has its shape and reads only it and constants.
  std::map<int, const Node*> products_;
};

/// A 1-D convolution is a 2-D one over a single row, which a Squeeze then takes away.
class RowSinker {
 public:
  explicit RowSinker(Rewriter& rewriter) : rewriter_(rewriter) {}

  void visit(const Node& node) {
    const auto is_row = [&](const Value& x) { return rows_.contains(x.node->id); };
    if ((is_any_of(node, {"Conv2D", "DepthwiseConv2dNative"}) &&
         node.outputs[0].shape.rank() == 4 && node.outputs[0].shape[1] == 1) ||
        (acts_on_each_element(node) && is_row(node.inputs[0]) &&
         node.outputs[0].shape == node.inputs[0].shape()))
      rows_.insert(node.id);
    if (acts_on_each_element(node)) apply_rule(rewriter_, node, [&] { return sink(node); });
  }

 private:
  bool is_squeezed_row(const Value& x) const {
    return x.node->op == "Squeeze" && rows_.contains(x.node->inputs[0].node->id) &&
           x.node->list_attr<std::int64_t>("squeeze_dims") == std::vector<std::int64_t>{1};
  }

  Match sink(const Node& node) {
    const auto is_row = [&](const Value& x) { return is_squeezed_row(x); };
    if (std::ranges::none_of(node.inputs, is_row) ||
        (node.op == "BiasAdd" && !is_row(node.inputs[0])))
      return {};
    std::vector<Value> operands = node.inputs;
    for (Value& operand : operands) {
      // One of a lower rank, or without a batch, broadcasts the same way against the row.
      const Shape& shape = operand.shape();
      if (is_row(operand)) {
        operand = operand.node->inputs[0];
      } else if (!shape.has_rank() || shape.rank() > 3 || (shape.rank() == 3 && shape[0] != 1)) {
        return Decline{"an operand has a batch, and is not from a convolution"};
      }
    }
    // With `incompatible_shape_error` off, a comparison of shapes that do not fit gives a scalar.
    if (!node.outputs[0].shape.has_rank()) return Decline{"its result may have no row to squeeze"};
    const Value result = rewriter_.add(node.op, operands, node.attrs);
    rows_.insert(result.node->id);
    return rewriter_.add("Squeeze", {result}, {{"squeeze_dims", std::vector{1}}});
  }

  Rewriter& rewriter_;
  std::set<int> rows_;  // the ids of such convolutions, and of the elementwise work on them
};

void sink_reshapes(Rewriter& rewriter, const PassContext& /*context*/) {
  if (may_have_op(rewriter.graph(), {"Squeeze"})) {
    RowSinker sinker(rewriter);
    rewriter.for_each_node([&](const Node& node) { sinker.visit(node); });
  }
  if (!may_have_op(rewriter.graph(), {"MatMul"}) || !may_have_op(rewriter.graph(), {"Reshape"}))
    return;
  ReshapeSinker sinker(rewriter);
  rewriter.for_each_node([&](const Node& node) { sinker.visit(node); });
}

}  // namespace

Pass reshape_sinking_pass() {
  return {.name = "reshape_sinking",
          .summary =
              "Moves the Reshape after a MatMul, or the Squeeze after a 1-D convolution, past its "
              "bias and activation.",
          .run = sink_reshapes};
}

}  // namespace headrace
