#include "ops/cpu/data/example_lists.h"

#include "ops/cpu/ragged/ragged_io.h"

namespace headrace::cpu {
namespace {

/// Returns their end.
template <std::size_t kOuter>
std::int64_t* write_list_indices(std::array<std::int64_t, kOuter> outer, std::int64_t count,
                                 std::int64_t* indices) {
  for (std::int64_t value = 0; value < count; ++value) {
    for (const std::int64_t at : outer) *indices++ = at;
    *indices++ = value;
  }
  return indices;
}

}  // namespace

void reject_feature_kind(std::uint64_t tag, DType wanted) {
  const std::uint64_t field = tag >> 3;
  if ((tag & 7) != wire::kDelimited || field < 1 || field > kFeatureDTypes.size())
    wire::reject_malformed();
  reject("it is {}, but {} is expected", to_string(kFeatureDTypes[field - 1]), to_string(wanted));
}

void reject_value_count(const FeatureSpec& spec, std::int64_t count) {
  reject("it has {} values, which do not make the shape {}", count, to_string(spec.shape));
}

std::int64_t longest_list(std::span<const ValueList> lists) {
  return lists.empty() ? 0 : std::ranges::max(lists, {}, &ValueList::count).count;
}

Tensor splits_of(std::span<const ValueList> lists) {
  Tensor splits(DType::kInt64, {std::ssize(lists) + 1});
  const auto ends = splits.mutable_values<std::int64_t>();
  ends[0] = 0;
  for (std::size_t i = 0; i < lists.size(); ++i) ends[i + 1] = ends[i] + lists[i].count;
  return splits;
}

std::int64_t output_list_values(KernelContext& context, int port, DType dtype,
                                std::span<const ValueList> lists) {
  std::int64_t total = 0;
  for (const ValueList& list : lists) total += list.count;
  void* const values = context.allocate_output(port, dtype, {total}).mutable_data();
  for (std::int64_t first = 0; const auto& [bytes, count] : lists) {
    first += read_values(dtype, bytes, values, first, count);
    context.cancellation().check(10 + count);
  }
  return total;
}

void output_splits(KernelContext& context, const FeatureSpec& spec, int part, Tensor splits) {
  context.set_output(spec.port_of_part(part), splits_as(spec.splits_dtype, std::move(splits)));
}

void output_sparse_feature(KernelContext& context, const FeatureSpec& spec,
                           std::span<const ValueList> lists, Int64s splits, int rank) {
  const std::int64_t total = output_list_values(context, spec.port_of_part(1), spec.dtype, lists);
  auto* index = static_cast<std::int64_t*>(
      context.allocate_output(spec.port, DType::kInt64, {total, rank}).mutable_data());
  std::array<std::int64_t, 3> dims = {std::ssize(splits) - 1, 0, longest_list(lists)};
  for (std::int64_t group = 0; group < dims[0]; ++group) {
    const std::int64_t size = splits[group + 1] - splits[group];
    dims[1] = std::max(dims[1], size);
    for (std::int64_t list = 0; list < size; ++list) {
      const std::int64_t count = lists[splits[group] + list].count;
      if (rank == 1) index = write_list_indices<0>({}, count, index);
      if (rank == 2) index = write_list_indices<1>({list}, count, index);
      if (rank == 3) index = write_list_indices<2>({group, list}, count, index);
    }
  }
  Tensor& shape = context.allocate_output(spec.port_of_part(2), DType::kInt64, {rank});
  std::copy(dims.end() - rank, dims.end(), shape.mutable_values<std::int64_t>().begin());
}

}  // namespace headrace::cpu
