#include "passes/support/einsum_steps.h"

#include <algorithm>
#include <numeric>

#include "ops/math/einsum.h"

namespace headrace {
namespace {

/// The product of some adjacent dimensions of a value.
struct AxisRun {
  std::int64_t known_size() const {
    return Shape(std::span(value.shape()).subspan(begin, end - begin)).num_elements();
  }

  Value value;
  int begin;
  int end;
};

/// Writes the steps of Einsum's kernel as nodes.
class EinsumWriter {
 public:
  EinsumWriter(Rewriter& rewriter, const Node& node)
      : rewriter_(rewriter), node_(node), plan_(Einsum(node).plan(einsum_operand_shapes(node))) {}

  Match write() {
    const auto has_diagonal = [](const auto& part) { return !part.diagonal.empty(); };
    if (has_diagonal(plan_) || std::ranges::any_of(plan_.operands, has_diagonal))
      return Decline{"a term repeats a label"};
    const Value a = factor(plan_.operands[0]);
    if (plan_.operands.size() == 1) return permuted(a, plan_.permutation);
    const Value b = factor(plan_.operands[1]);
    const std::string op = product_op(a, b);
    if (op.empty()) return Decline{"sizes that must be equal are not known"};
    return permuted(product(op, {a, b}), plan_.permutation);
  }

 private:
  Value index_list(const Dims& dims) {
    return rewriter_.constant(Tensor::of(std::vector(dims.begin(), dims.end())));
  }

  Value permuted(const Value& value, const Dims& permutation) {
    return permutation.empty() ? value
                               : rewriter_.add("Transpose", {value, index_list(permutation)});
  }

  Value factor(const EinsumPlan::Operand& operand) {
    Value value = node_.inputs[operand.input];
    if (!operand.summed_axes.empty())
      value = rewriter_.add("Sum", {value, index_list(operand.summed_axes)});
    return permuted(value, operand.permutation);
  }

  /// An op that rejects all the sizes that Einsum does, or nothing. A product compares only the
  /// number of contracted elements, and broadcasts either all its batch axes or none.
  std::string product_op(const Value& a, const Value& b) const {
    const auto are_known = [&](int axis_of_a, int axis_of_b) {
      return a.shape()[axis_of_a] != kUnknownDim && b.shape()[axis_of_b] != kUnknownDim;
    };
    const auto first_contracted = [&](int side, const Value& value) {
      const auto [begin, end] = plan_.free_axes(side, value.shape().rank());
      return begin == plan_.batch_rank ? end : plan_.batch_rank;
    };
    for (int i = 0; plan_.contracted_rank > 1 && i < plan_.contracted_rank; ++i) {
      if (!are_known(first_contracted(0, a) + i, first_contracted(1, b) + i)) return "";
    }
    bool may_broadcast = true;
    for (int axis = 0; axis < plan_.batch_rank; ++axis)
      may_broadcast &= plan_.broadcasts[axis] || are_known(axis, axis);
    if (plan_.contracted_rank == 0) return may_broadcast ? "Mul" : "";
    if (plan_.batch_rank == 0) return "MatMul";
    if (may_broadcast) return "BatchMatMulV2";
    return std::ranges::count(plan_.broadcasts, true) == 0 ? "BatchMatMul" : "";
  }

  Value product(const std::string& op, const std::array<Value, 2>& factors) {
    std::vector<Value> matrices(2);
    std::vector<AxisRun> free;
    bool has_one_free_axis_each = true;
    for (const int side : {0, 1}) {
      const Value& value = factors[side];
      const int rank = value.shape().rank();
      const auto [begin, end] = plan_.free_axes(side, rank);
      append_axes(free, value, begin, end);
      has_one_free_axis_each &= end == begin + 1;
      const int first_column = plan_.batch_rank + plan_.operands[side].row_rank;
      std::vector<AxisRun> dims;
      append_axes(dims, value, 0, plan_.batch_rank);
      dims.push_back({value, plan_.batch_rank, first_column});
      dims.push_back({value, first_column, rank});
      const bool fits = first_column == plan_.batch_rank + 1 && rank == first_column + 1;
      matrices[side] = fits ? value : reshaped(value, dims);
    }
    Attrs attrs;
    if (op != "Mul") {
      attrs.emplace(op == "MatMul" ? "transpose_a" : "adj_x", plan_.operands[0].is_flipped);
      attrs.emplace(op == "MatMul" ? "transpose_b" : "adj_y", plan_.operands[1].is_flipped);
    }
    const Value result = rewriter_.add(op, matrices, attrs);
    if (has_one_free_axis_each) return result;
    std::vector<AxisRun> dims;
    append_axes(dims, result, 0, plan_.batch_rank);
    dims.insert(dims.end(), free.begin(), free.end());
    return reshaped(result, dims);
  }

  static void append_axes(std::vector<AxisRun>& dims, const Value& value, int begin, int end) {
    dims.reserve(dims.size() + (end - begin));
    for (int axis = begin; axis < end; ++axis) dims.push_back({value, axis, axis + 1});
  }

  Value reshaped(const Value& value, const std::vector<AxisRun>& dims) {
    Shape known;
    for (const AxisRun& run : dims) known.push_back(run.known_size());
    // Reshape works out one size by itself, unless another is 0.
    const auto unknowns = std::ranges::count(known, kUnknownDim);
    if (unknowns == 0 || (unknowns == 1 && std::ranges::count(known, 0) == 0))
      return rewriter_.add("Reshape", {value, index_list(known)});
    std::vector<Value> sizes;
    sizes.reserve(dims.size());
    for (const AxisRun& run : dims) sizes.push_back(size_at_run_time(run));
    const Value result = rewriter_.add("Reshape", {value, rewriter_.add("Pack", sizes)});
    return rewriter_.add("EnsureShape", {result}, {{"shape", known}});
  }

  Value size_at_run_time(const AxisRun& run) {
    if (run.known_size() != kUnknownDim)
      return rewriter_.constant(Tensor::scalar(run.known_size()));
    const Value shape = rewriter_.add("Shape", {run.value}, {{"out_type", DType::kInt64}});
    std::vector<int> axes(run.end - run.begin);
    std::iota(axes.begin(), axes.end(), run.begin);
    const Tensor places = axes.size() == 1 ? Tensor::scalar(run.begin) : Tensor::of(axes);
    const Value zero = rewriter_.constant(Tensor::scalar(0));
    const Value part = rewriter_.add("GatherV2", {shape, rewriter_.constant(places), zero});
    return axes.size() == 1 ? part : rewriter_.add("Prod", {part, zero});
  }

  Rewriter& rewriter_;
  const Node& node_;
  EinsumPlan plan_;
};

}  // namespace

Match add_einsum_steps(Rewriter& rewriter, const Node& einsum) {
  if (!std::ranges::all_of(einsum_operand_shapes(einsum), &Shape::has_rank))
    return Decline{"a rank is not known"};
  return EinsumWriter(rewriter, einsum).write();
}

}  // namespace headrace
