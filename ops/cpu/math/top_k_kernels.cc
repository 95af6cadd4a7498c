#include <bit>
#include <cmath>
#include <limits>

#include <headrace/kernel.h>

#include "core/dispatch.h"
#include "ops/math/top_k.h"
#include "ops/shapes/indices.h"

namespace headrace::cpu {
namespace {

/// Greater values come first, and among equal ones the earlier.
struct RankedElement {
  bool operator<(const RankedElement& other) const {
    return key != other.key ? key > other.key : index < other.index;
  }
  std::int64_t key;
  std::int64_t index;
};

/// An integer that is ordered as the values are. The zeros are equal, and NaN is above all.
template <class T>
std::int64_t ranking_key(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(value)) return std::numeric_limits<std::int64_t>::max();
    const auto magnitude = std::bit_cast<std::int64_t>(std::abs(static_cast<double>(value)));
    return value < 0 ? -magnitude : magnitude;
  } else if constexpr (std::is_same_v<T, std::uint64_t>) {
    return static_cast<std::int64_t>(value ^ (std::uint64_t{1} << 63));
  } else {
    return value;
  }
}

void keep_highest_ranked(std::vector<RankedElement>& candidates, std::int64_t k) {
  std::nth_element(candidates.begin(), candidates.begin() + k - 1, candidates.end());
  candidates.resize(k);
}

/// Collects candidates and thins them out now and then, after which most values fail one
/// comparison.
template <class T>
void rank_row(std::span<const T> row, std::int64_t k, std::vector<RankedElement>& candidates) {
  const std::int64_t room = 2 * k + 16;
  candidates.clear();
  std::int64_t bar = -1;  // where the least of the k best so far is
  for (std::int64_t i = 0; i < std::ssize(row); ++i) {
    if (bar >= 0 && row[i] <= row[bar]) continue;
    candidates.push_back({ranking_key(row[i]), i});
    if (std::ssize(candidates) < room) continue;
    keep_highest_ranked(candidates, k);
    bar = candidates.back().index;
  }
  keep_highest_ranked(candidates, k);
  std::sort(candidates.begin(), candidates.end());
}

double ranking_ns(std::int64_t length, std::int64_t k) {
  return static_cast<double>(length) + 50 * static_cast<double>(k);
}

/// Each piece takes a few milliseconds at most, so that the run can be cancelled between two.
constexpr std::int64_t kRankedPieceLength = 1 << 16;

/// The first `k` of two sorted lists.
std::vector<RankedElement> merged_ranks(const std::vector<RankedElement>& a,
                                        const std::vector<RankedElement>& b, std::int64_t k,
                                        Cancellation& cancellation) {
  constexpr std::int64_t kStepNs = 5;
  const auto count = std::min(static_cast<std::size_t>(k), a.size() + b.size());
  std::vector<RankedElement> merged;
  merged.reserve(count);
  for (std::size_t i = 0, j = 0; i + j < count; cancellation.check(kStepNs))
    merged.push_back(j == b.size() || (i < a.size() && a[i] < b[j]) ? a[i++] : b[j++]);
  return merged;
}

template <class T>
std::vector<RankedElement> rank_long_row(const KernelContext& context, std::span<const T> row,
                                         std::int64_t k) {
  std::vector<std::vector<RankedElement>> lists((row.size() - 1) / kRankedPieceLength + 1);
  const auto rank_pieces = [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      const std::int64_t first = i * kRankedPieceLength;
      const std::int64_t length = std::min(kRankedPieceLength, std::ssize(row) - first);
      rank_row(row.subspan(first, length), std::min(k, length), lists[i]);
      for (RankedElement& element : lists[i]) element.index += first;
    }
  };
  context.parallel_for(std::ssize(lists),
                       ranking_ns(kRankedPieceLength, std::min(k, kRankedPieceLength)),
                       rank_pieces);
  for (std::size_t step = 1; step < lists.size(); step *= 2) {
    for (std::size_t i = 0; i + step < lists.size(); i += 2 * step)
      lists[i] =
          merged_ranks(lists[i], std::exchange(lists[i + step], {}), k, context.cancellation());
  }
  return std::move(lists[0]);
}

/// The results are sorted whatever the attribute says, which then promises no order.
void output_top_k(KernelContext& context, std::int64_t k, DType index_dtype) {
  const Tensor& input = context.input(0);
  const Shape shape = top_k_shape(input.shape(), k);
  const std::int64_t length = input.shape().back();
  dispatch(kSignedInts, index_dtype, [&]<class T>() {
    if (length - 1 > std::numeric_limits<T>::max())
      reject("{} cannot index an axis of {}", to_string(index_dtype), length);
  });
  Tensor indices(DType::kInt64, shape);
  std::int64_t* const picks = indices.mutable_values<std::int64_t>().data();
  const std::int64_t rows = k == 0 ? 0 : indices.size() / k;
  const bool is_narrow = contains(kInts, input.dtype()) && input.dtype() != DType::kUInt64;
  const Tensor wide = cast(input, is_narrow ? DType::kInt64 : widened(input.dtype()));
  dispatch(kFloats | TypeList<std::int64_t, std::uint64_t>(), wide.dtype(), [&]<class T>() {
    const auto rank_rows = [&](std::int64_t begin, std::int64_t end) {
      std::vector<RankedElement> candidates;
      candidates.reserve(std::min(length, 2 * k + 16));
      for (std::int64_t row = begin; row < end; ++row) {
        rank_row(wide.values<T>().subspan(row * length, length), k, candidates);
        std::ranges::transform(candidates, picks + row * k, &RankedElement::index);
      }
    };
    if (length <= 4 * kRankedPieceLength)
      return context.parallel_for(rows, ranking_ns(length, k), rank_rows);
    for (std::int64_t row = 0; row < rows; ++row) {
      std::ranges::transform(
          rank_long_row(context, wide.values<T>().subspan(row * length, length), k),
          picks + row * k, &RankedElement::index);
    }
  });
  Tensor& values = context.allocate_output(0, input.dtype(), shape);
  dispatch_storage(input.dtype(), [&]<class T>() {
    T* const to = static_cast<T*>(values.mutable_data());
    for (std::int64_t row = 0; row < rows; ++row) {
      const T* const from = static_cast<const T*>(input.data()) + row * length;
      for (std::int64_t i = row * k; i < (row + 1) * k; ++i) to[i] = from[picks[i]];
    }
  });
  context.set_output(1, cast(indices, index_dtype));
}

/// Ties are all in. The answer is no for a row that is not finite or a target that is no class.
void output_in_top_k(KernelContext& context, std::int64_t k) {
  const Tensor& predictions = context.input(0);
  const Tensor targets = as_int64(context.input(1));
  const Shape shape = in_top_k_shape(predictions.shape(), targets.shape());
  const auto answers = context.allocate_output(0, DType::kBool, shape).mutable_values<bool>();
  const std::int64_t classes = predictions.shape()[1];
  const auto answer_rows = [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      const auto row = predictions.values<float>().subspan(i * classes, classes);
      const std::int64_t target = targets.values<std::int64_t>()[i];
      answers[i] = target >= 0 && target < classes &&
                   std::ranges::all_of(
                       row, [](float value) { return std::isfinite(value); }) &&
                   std::ranges::count_if(row, [&](float value) { return value > row[target]; }) < k;
    }
  };
  context.parallel_for(shape[0], static_cast<double>(classes), answer_rows);
}

}  // namespace

void add_top_k_kernels(Device& device) {
  device.add("TopK", [](const KernelSetup& setup) -> Kernel {
    return [k = setup.node.attr<std::int64_t>("k")](KernelContext& context) {
      output_top_k(context, k, DType::kInt32);
    };
  });
  device.add("TopKV2", [](const KernelSetup& setup) -> Kernel {
    return [dtype = setup.node.outputs[1].dtype](KernelContext& context) {
      output_top_k(context, scalar_index(context.input(1), "k"), dtype);
    };
  });
  device.add("InTopK", [](const KernelSetup& setup) -> Kernel {
    return [k = setup.node.attr<std::int64_t>("k")](KernelContext& context) {
      output_in_top_k(context, k);
    };
  });
  device.add_simple("InTopKV2", [](KernelContext& context) {
    output_in_top_k(context, scalar_index(context.input(2), "k"));
  });
}

}  // namespace headrace::cpu
