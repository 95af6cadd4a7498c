#include "ops/math/einsum.h"

#include <cmath>
#include <map>

#include "core/dispatch.h"
#include "ops/shapes/nn_shapes.h"

namespace headrace {
namespace {

/// A named label is its character. The axes of an ellipsis count up from here, last axis first.
constexpr std::int64_t kEllipsisLabel = 256;

int label_position(const Dims& labels, std::int64_t label) {
  return static_cast<int>(std::ranges::find(labels, label) - labels.begin());
}

bool has_label(const Dims& labels, std::int64_t label) {
  return label_position(labels, label) < labels.size();
}

/// Those of `labels` that are among `others`, or those that are not.
Dims labels_if_among(const Dims& labels, const Dims& others, bool is_among = true) {
  Dims result;
  for (const std::int64_t label : labels) {
    if (has_label(others, label) == is_among) result.push_back(label);
  }
  return result;
}

Dims joined_labels(Dims first, const Dims& second, const Dims& third) {
  for (const std::int64_t label : second) first.push_back(label);
  for (const std::int64_t label : third) first.push_back(label);
  return first;
}

Dims distinct_labels(const Dims& labels) {
  Dims result;
  for (const std::int64_t label : labels) {
    if (!has_label(result, label)) result.push_back(label);
  }
  return result;
}

/// Where each of `wanted` is in `labels`; nothing if the two are the same.
Dims label_positions(const Dims& labels, const Dims& wanted) {
  Dims positions;
  if (labels == wanted) return positions;
  for (const std::int64_t label : wanted) positions.push_back(label_position(labels, label));
  return positions;
}

std::int64_t merged_label_size(std::int64_t label, std::int64_t a, std::int64_t b) {
  const bool broadcasts = label >= kEllipsisLabel;
  if (broadcasts && (a == 1 || b == 1)) return a == 1 ? b : a;
  if (a == b || a == kUnknownDim || b == kUnknownDim) return std::max(a, b);
  if (broadcasts) reject("the ellipses have sizes {} and {}, which do not broadcast", a, b);
  reject("label '{}' stands for sizes {} and {}", static_cast<char>(label), a, b);
}

/// Chooses the order of a factor's axes: the one that they have if the product can read that,
/// and otherwise the one that leaves the last axis in its group, so that rows are copied whole.
void arrange_factor(EinsumPlan::Operand& operand, const Dims& labels, const Dims& batch,
                    const Dims& rows, const Dims& cols, bool may_flip) {
  operand.is_flipped = may_flip && !rows.empty() && !cols.empty() && has_label(rows, labels.back());
  operand.row_rank = operand.is_flipped ? cols.size() : rows.size();
  operand.permutation =
      label_positions(labels, operand.is_flipped ? joined_labels(batch, cols, rows)
                                                 : joined_labels(batch, rows, cols));
}

/// Returns the labels of the product.
Dims plan_einsum_product(EinsumPlan& plan, std::vector<Dims> factors, const Dims& output,
                         bool may_flip) {
  const auto free_labels = [&](int side) {
    return labels_if_among(factors[side], factors[1 - side], false);
  };
  const Dims shared = labels_if_among(factors[0], factors[1]);
  const Dims batch = labels_if_among(shared, output);
  const Dims contracted = labels_if_among(shared, output, false);
  // With the factors swapped, the product may need no transpose, or one that copies whole rows.
  if (!free_labels(1).empty() && has_label(free_labels(0), output.back())) {
    std::swap(factors[0], factors[1]);
    std::swap(plan.operands[0], plan.operands[1]);
  }
  arrange_factor(plan.operands[0], factors[0], batch, free_labels(0), contracted, may_flip);
  arrange_factor(plan.operands[1], factors[1], batch, contracted, free_labels(1), may_flip);
  plan.batch_rank = batch.size();
  plan.contracted_rank = contracted.size();
  plan.broadcasts.reserve(batch.size());
  for (const std::int64_t label : batch) plan.broadcasts.push_back(label >= kEllipsisLabel);
  return joined_labels(batch, free_labels(0), free_labels(1));
}

Shape einsum_shape(const Node& node) {
  return Einsum(node).output_shape(einsum_operand_shapes(node));
}

/// A product of m by k by n has operands and a result whose sizes multiply to the square of mkn.
double einsum_cost(const Node& node) {
  auto product = static_cast<double>(node.outputs[0].shape.num_elements());
  double sum = product;
  for (const Value& input : node.inputs) {
    product *= static_cast<double>(input.shape().num_elements());
    sum += static_cast<double>(input.shape().num_elements());
  }
  return 0.2 * sum + kNsPerMultiplyAdd * std::sqrt(product);
}

}  // namespace

std::vector<Shape> einsum_operand_shapes(const Node& node) {
  std::vector<Shape> shapes;
  shapes.reserve(node.inputs.size());
  for (const Value& input : node.inputs) shapes.push_back(input.shape());
  return shapes;
}

std::pair<int, int> EinsumPlan::free_axes(int side, int rank) const {
  const int first_column = batch_rank + operands[side].row_rank;
  const bool are_rows = (side == 0) != operands[side].is_flipped;
  return are_rows ? std::pair(batch_rank, first_column) : std::pair(first_column, rank);
}

Einsum::Einsum(const Node& node)
    : equation_(node.attr<std::string>("equation")),
      terms_(1),
      // A batched product conjugates what it transposes.
      may_flip_(!contains(kComplexes, node.inputs[0].dtype())) {
  bool is_in_output = false;
  for (std::string_view rest = equation_; !rest.empty(); rest.remove_prefix(1)) {
    if (rest.starts_with("->") || rest[0] == ',') {
      if (is_in_output) reject("the equation '{}' has more than one output", equation_);
      is_in_output = rest[0] != ',';
      rest.remove_prefix(is_in_output ? 1 : 0);
      terms_.emplace_back();
      continue;
    }
    if (rest[0] == '.') {
      if (!rest.starts_with("...") || terms_.back().find('.') != std::string::npos)
        reject("a term of the equation '{}' has dots other than one ellipsis", equation_);
      rest.remove_prefix(2);
    }
    terms_.back() += rest[0];
  }
  if (!is_in_output) reject("the equation '{}' has no '->'", equation_);
  if (node.inputs.size() > 2) reject("there must be one input or two, not {}", node.inputs.size());
  if (terms_.size() != node.inputs.size() + 1)
    reject("the equation '{}' does not have {} inputs", equation_, node.inputs.size());
}

std::vector<Dims> Einsum::labels(std::span<const Shape> inputs) const {
  const auto expanded = [](const std::string& term, std::int64_t ellipsis_rank) {
    Dims result;
    for (const char letter : term) {
      if (letter != '.') result.push_back(static_cast<unsigned char>(letter));
      for (std::int64_t i = ellipsis_rank - 1; letter == '.' && i >= 0; --i)
        result.push_back(kEllipsisLabel + i);
    }
    return result;
  };
  std::vector<Dims> all;
  all.reserve(terms_.size());
  std::int64_t widest = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::int64_t ellipsis_rank = inputs[i].rank() - std::ssize(terms_[i]) + 1;
    all.push_back(expanded(terms_[i], ellipsis_rank));
    if (inputs[i].has_rank() && all.back().size() != inputs[i].rank()) {
      reject("input {} has shape {}, which does not fit the equation '{}'", i, to_string(inputs[i]),
             equation_);
    }
    if (terms_[i].find('.') != std::string::npos) widest = std::max(widest, ellipsis_rank);
  }
  if (widest > 0 && terms_.back().find('.') == std::string::npos)
    reject("the output of '{}' has no ellipsis for {} axes of the inputs", equation_, widest);
  all.push_back(expanded(terms_.back(), widest));
  return all;
}

Shape Einsum::output_shape(std::span<const Shape> inputs) const {
  const std::vector<Dims> all = labels(inputs);
  std::map<std::int64_t, std::int64_t> sizes;
  bool has_rank = true;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    has_rank &= inputs[i].has_rank() || terms_[i].find('.') == std::string::npos ||
                terms_.back().find('.') == std::string::npos;
    for (int axis = 0; axis < all[i].size(); ++axis) {
      const std::int64_t size = inputs[i].has_rank() ? inputs[i][axis] : kUnknownDim;
      std::int64_t& known = sizes.try_emplace(all[i][axis], size).first->second;
      known = merged_label_size(all[i][axis], known, size);
    }
  }
  Shape shape;
  for (const std::int64_t label : all.back()) {
    if (!sizes.contains(label))
      reject("no input of '{}' has the label '{}'", equation_, static_cast<char>(label));
    shape.push_back(sizes[label]);
  }
  return has_rank ? shape : Shape::unknown();
}

EinsumPlan Einsum::plan(std::span<const Shape> inputs) const {
  const std::vector<Dims> all = labels(inputs);
  const Dims output = distinct_labels(all.back());
  EinsumPlan plan;
  plan.operands.resize(inputs.size());
  std::vector<Dims> factors(inputs.size());
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const Dims own = distinct_labels(all[i]);
    plan.operands[i].input = i;
    plan.operands[i].diagonal = label_positions(own, all[i]);
    for (int axis = 0; axis < own.size(); ++axis) {
      if (has_label(output, own[axis]) ||
          (inputs.size() == 2 && has_label(all[1 - i], own[axis]))) {
        factors[i].push_back(own[axis]);
      } else {
        plan.operands[i].summed_axes.push_back(axis);
      }
    }
  }
  const Dims product =
      inputs.size() == 1 ? factors[0] : plan_einsum_product(plan, factors, output, may_flip_);
  plan.permutation = label_positions(product, output);
  plan.diagonal = label_positions(output, all.back());
  return plan;
}

void add_einsum_op(OpRegistry& ops) {
  ops.add(OpDef("Einsum", "inputs: N*T -> output: T").shape(einsum_shape).cost(einsum_cost));
}

}  // namespace headrace
