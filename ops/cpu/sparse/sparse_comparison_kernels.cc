#include <numeric>

#include "core/dispatch.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/math/long_sort.h"
#include "ops/cpu/sparse/sparse_io.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

// The kernels that take the entries along a sparse tensor's last axis for a set or a sequence.
namespace headrace::cpu {
namespace {

/// Integers that compare as the values do.
Tensor comparable_keys(const KernelContext& context, const Tensor& values) {
  if (values.dtype() != DType::kString) return as_int64(values);
  const auto texts = values.values<std::string>();
  EntryList order(texts.size());
  std::iota(order.begin(), order.end(), 0);
  sort_cancellably(
      order, [&](auto a, auto b) { return texts[a] < texts[b]; }, context.cancellation());
  Tensor keys(DType::kInt64, values.shape());
  const auto ranks = keys.mutable_values<std::int64_t>();
  for (std::int64_t i = 0, rank = 0; i < keys.size(); ++i) {
    if (i > 0 && texts[order[i]] != texts[order[i - 1]]) ++rank;
    ranks[order[i]] = rank;
  }
  return keys;
}

Sparse checked_rows(Sparse sparse, bool must_be_in_order) {
  if (sparse.rank() < 2) reject("each input needs at least two axes");
  sparse.check_bounds();
  if (must_be_in_order) sparse.check_order();
  return sparse;
}

Sparse dense_as_sparse(const Tensor& dense) {
  Sparse sparse{Tensor(DType::kInt64, {dense.size(), dense.rank()}), dense.reshaped({dense.size()}),
                index_vector(DType::kInt64, dense.shape())};
  std::int64_t* index = sparse.indices.mutable_values<std::int64_t>().data();
  for (std::int64_t entry = 0; entry < dense.size(); ++entry, index += dense.rank()) {
    for (std::int64_t axis = dense.rank() - 1, rest = entry; axis >= 0;
         rest /= dense.shape()[axis--])
      index[axis] = rest % dense.shape()[axis];
  }
  return sparse;
}

/// For each entry, the index of its set and then a key for its value.
Tensor set_members(const KernelContext& context, Tensor indices, const Tensor& values) {
  const std::int64_t rank = indices.shape()[1];
  const Tensor keys = comparable_keys(context, values);
  const auto members = indices.mutable_values<std::int64_t>();
  for (std::int64_t end = rank; const std::int64_t key : keys.values<std::int64_t>())
    members[std::exchange(end, end + rank) - 1] = key;
  return indices;
}

Kernel make_set_size(const KernelSetup& setup) {
  return [validates = setup.node.attr<bool>("validate_indices")](KernelContext& context) {
    const Sparse sets = checked_rows(sparse_input(context, 0), validates);
    const Tensor members = set_members(context, sets.indices, sets.values);
    const EntryList order = row_major_order(context, members);
    const EntryList starts = group_starts(picked_rows(members, order), sets.rank());
    const Shape shape(sets.dims().first(sets.rank() - 1));
    Tensor sizes = Tensor::zeros(DType::kInt32, shape);
    const auto size = sizes.mutable_values<std::int32_t>();
    for (const std::int64_t start : std::span(starts).first(starts.size() - 1))
      ++size[dense_offset(sets.index(order[start]).first(shape.rank()), shape)];
    context.set_output(0, std::move(sizes));
  };
}

/// Whether a value is in the result, by whether it is in a, plus 2 if it is in b.
using SetRule = std::array<bool, 4>;

Sparse combine_sets(const KernelContext& context, const SetRule& rule, const Sparse& a,
                    const Sparse& b) {
  const int last = a.rank() - 1;
  if (a.rank() != b.rank() || !std::ranges::equal(a.dims().first(last), b.dims().first(last)))
    reject("the shapes {} and {} may differ only at the end", index_text(a.dims()),
           index_text(b.dims()));
  const Tensor values = joined_rows(std::array{a.values, b.values});
  const Tensor members =
      set_members(context, joined_rows(std::array{a.indices, b.indices}), values);
  const EntryList order = row_major_order(context, members);
  const EntryList equals = group_starts(picked_rows(members, order), a.rank());
  EntryList kept;
  for (std::size_t i = 1; i < equals.size(); ++i) {
    const std::int64_t first = order[equals[i - 1]];
    if (rule[(first < a.count() ? 1 : 0) + (order[equals[i] - 1] >= a.count() ? 2 : 0)])
      kept.push_back(first);
  }
  Sparse result{picked_rows(members, kept), picked_rows(values, kept)};
  Dims dims(a.dims());
  dims.back() = 0;
  const EntryList sets = group_starts(result.indices, last);
  const auto indices = result.indices.mutable_values<std::int64_t>();
  for (std::size_t set = 1; set < sets.size(); ++set) {
    for (std::int64_t entry = sets[set - 1]; entry < sets[set]; ++entry)
      indices[entry * a.rank() + last] = entry - sets[set - 1];
    dims.back() = std::max(dims.back(), sets[set] - sets[set - 1]);
  }
  result.shape = index_vector(DType::kInt64, dims);
  return result;
}

Kernel make_sparse_set_operation(const KernelSetup& setup) {
  constexpr std::array<SetRule, 4> kRules = {{{false, true, false, false},
                                              {false, false, true, false},
                                              {false, false, false, true},
                                              {false, true, true, true}}};
  return [rule = kRules[position_of_choice(setup.node, "set_operation",
                                           {"a-b", "b-a", "intersection", "union"})],
          validates = setup.node.attr<bool>("validate_indices")](KernelContext& context) {
    const int second = context.input_count() - 3;
    const Sparse a = checked_rows(
        second == 1 ? dense_as_sparse(context.input(0)) : sparse_input(context, 0), validates);
    const Sparse b = checked_rows(sparse_input(context, second), validates);
    output_sparse(context, combine_sets(context, rule, a, b));
  };
}

std::int64_t levenshtein_distance(const KernelContext& context, Int64s a, Int64s b) {
  EntryList costs(b.size() + 1);  // from what has been seen of `a` to each prefix of `b`
  std::iota(costs.begin(), costs.end(), 0);
  for (const std::int64_t item : a) {
    std::int64_t diagonal = costs[0]++;
    for (std::size_t j = 1; j < costs.size(); ++j) {
      const std::int64_t replaced = std::exchange(diagonal, costs[j]) + (item == b[j - 1] ? 0 : 1);
      costs[j] = std::min(replaced, 1 + std::min(costs[j], costs[j - 1]));
    }
    context.cancellation().check(2 * std::ssize(costs));
  }
  return costs.back();
}

Kernel make_edit_distance(const KernelSetup& setup) {
  return [normalizes = setup.node.attr<bool>("normalize")](KernelContext& context) {
    const Sparse guess = checked_rows(sparse_input(context, 0), false);
    const Sparse truth = checked_rows(sparse_input(context, 3), false);
    if (guess.rank() != truth.rank()) reject("the hypothesis and the truth differ in rank");
    Shape shape;
    for (int axis = 0; axis + 1 < truth.rank(); ++axis)
      shape.push_back(std::max(guess.dims()[axis], truth.dims()[axis]));
    Tensor distances = Tensor::zeros(DType::kFloat32, shape);
    const Tensor indices = joined_rows(std::array{guess.indices, truth.indices});
    const Tensor keys =
        comparable_keys(context, joined_rows(std::array{guess.values, truth.values}));
    const EntryList order = row_major_order(context, indices);
    const Tensor sorted = picked_rows(indices, order);
    const EntryList starts = group_starts(sorted, shape.rank());
    for (std::size_t row = 1; row < starts.size(); ++row) {
      std::array<EntryList, 2> items;
      for (std::int64_t i = starts[row - 1]; i < starts[row]; ++i)
        items[order[i] < guess.count() ? 0 : 1].push_back(keys.values<std::int64_t>()[order[i]]);
      const Int64s index =
          sorted.values<std::int64_t>().subspan(starts[row - 1] * truth.rank(), shape.rank());
      distances.mutable_values<float>()[dense_offset(index, shape)] =
          static_cast<float>(levenshtein_distance(context, items[0], items[1])) /
          static_cast<float>(normalizes ? items[1].size() : 1);
    }
    context.set_output(0, std::move(distances));
  };
}

}  // namespace

void add_sparse_comparison_kernels(Device& device) {
  device.add("SetSize", make_set_size);
  for (const char* op : {"DenseToSparseSetOperation", "SparseToSparseSetOperation"})
    device.add(op, make_sparse_set_operation);
  device.add("EditDistance", make_edit_distance);
}

}  // namespace headrace::cpu
