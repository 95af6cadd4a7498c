#include <headrace/kernel.h>

#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/array/positions.h"
#include "ops/cpu/array/value_numbers.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/base/view_copy.h"
#include "ops/cpu/math/long_sort.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"

namespace headrace::cpu {

namespace {

/// Steps `position` to the next one in row-major order.
void next_position(Dims& position, const Shape& shape) {
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (++position[axis] < shape[axis]) return;
    position[axis] = 0;
  }
}

Tensor nonzero_flags(const Tensor& input) {
  if (!contains(kComplexes, input.dtype())) return cast(input, DType::kBool);
  const Tensor wide = cast(input, DType::kComplex128);
  Tensor flags(DType::kBool, input.shape());
  std::ranges::transform(wide.values<std::complex<double>>(), flags.mutable_values<bool>().begin(),
                         [](std::complex<double> value) { return value != 0.0; });
  return flags;
}

void where_nonzero(KernelContext& context) {
  const Tensor tensor = nonzero_flags(context.input(0));
  const auto flags = tensor.values<bool>();
  const Shape shape{std::ranges::count(flags, true), tensor.rank()};
  Tensor& output = context.allocate_output(0, DType::kInt64, shape);
  if (output.size() == 0) return;
  std::int64_t* to = output.mutable_values<std::int64_t>().data();
  const std::int64_t length = tensor.shape().back();
  const Shape rows = sub_shape(tensor.shape(), 0, tensor.rank() - 1);
  Dims row = Dims::filled(rows.rank(), 0);
  for (std::int64_t first = 0; first < tensor.size(); first += length) {
    for (std::int64_t i = 0; i < length; ++i) {
      if (!flags[first + i]) continue;
      for (const std::int64_t index : row) *to++ = index;
      *to++ = i;
    }
    next_position(row, rows);
  }
}

Tensor elements_at(const Tensor& list, const std::vector<std::int64_t>& positions) {
  Tensor picked(list.dtype(), {std::ssize(positions)});
  dispatch_storage(list.dtype(), [&]<class T>() {
    T* to = static_cast<T*>(picked.mutable_data());
    for (const std::int64_t at : positions) *to++ = static_cast<const T*>(list.data())[at];
  });
  return picked;
}

/// A string for each slice along `axis`. They are equal where the slices are.
Tensor slice_keys(KernelContext& context, const Tensor& input, int axis) {
  Tensor keys(DType::kString, {input.shape()[axis]});
  if (input.size() == 0) return keys;
  const std::vector<std::int64_t> numbers =
      ValueNumbers(context.cancellation()).of(input.reshaped({input.size()}));
  const std::int64_t run = extent(input.shape(), axis + 1, input.rank());
  const auto texts = keys.mutable_values<std::string>();
  for (std::int64_t first = 0; first < input.size(); first += run) {
    texts[first / run % keys.size()].append(reinterpret_cast<const char*>(&numbers[first]),
                                            run * sizeof(std::int64_t));
  }
  return keys;
}

Tensor slices_at(KernelContext& context, const Tensor& input, int axis,
                 const std::vector<std::int64_t>& positions) {
  Shape shape = input.shape();
  shape[axis] = std::ssize(positions);
  Tensor picked(input.dtype(), shape);
  for (std::int64_t i = 0; const std::int64_t at : positions) {
    context.cancellation().check(100);
    copy_view(context, input, narrowed(View::whole(input.shape()), axis, at, 1), picked,
              narrowed(View::whole(shape), axis, i++, 1));
  }
  return picked;
}

Kernel make_unique_values(const KernelSetup& setup) {
  return [dtype = setup.node.outputs[1].dtype,
          has_counts = setup.node.outputs.size() == 3](KernelContext& context) {
    const Tensor& input = context.input(0);
    int axis = -1;  // where single values are compared
    if (context.input_count() == 2) {
      require_rank(context.input(1).shape(), 1, "the axis");
      axis = unique_axis(input.shape(), to_dims(context.input(1)));
      if (input.rank() == 1) axis = -1;
    }
    const Tensor keys = axis < 0 ? input : slice_keys(context, input, axis);
    ValueNumbers known(context.cancellation());
    const std::vector<std::int64_t> numbers = known.of(keys);
    std::vector<std::int64_t> firsts(known.count());
    std::vector<std::int64_t> counts(known.count());
    for (std::int64_t i = 0; i < std::ssize(numbers); ++i) {
      if (counts[numbers[i]]++ == 0) firsts[numbers[i]] = i;
    }
    context.set_output(
        0, axis < 0 ? elements_at(input, firsts) : slices_at(context, input, axis, firsts));
    context.set_output(1, cast(Tensor::of(numbers), dtype));
    if (has_counts) context.set_output(2, cast(Tensor::of(counts), dtype));
  };
}

Kernel make_list_diff(const KernelSetup& setup) {
  return [dtype = setup.node.outputs[1].dtype](KernelContext& context) {
    ValueNumbers known(context.cancellation());
    known.of(context.input(1));
    const std::int64_t removed = known.count();
    const std::vector<std::int64_t> numbers = known.of(context.input(0));
    std::vector<std::int64_t> kept;
    for (std::int64_t i = 0; i < std::ssize(numbers); ++i) {
      if (numbers[i] >= removed) kept.push_back(i);
    }
    context.set_output(0, elements_at(context.input(0), kept));
    context.set_output(1, cast(Tensor::of(kept), dtype));
  };
}

enum class SetOperation : std::uint8_t { kAMinusB, kBMinusA, kIntersection, kUnion };

SetOperation set_operation_attr(const Node& node) {
  std::string name = node.attr<std::string>("set_operation");
  for (char& letter : name)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (name == "a-b") return SetOperation::kAMinusB;
  if (name == "b-a") return SetOperation::kBMinusA;
  if (name == "intersection") return SetOperation::kIntersection;
  if (name == "union") return SetOperation::kUnion;
  reject("set_operation must be a-b, b-a, intersection or union, not '{}'", name);
}

template <class T>
std::vector<T> sorted_set(const KernelContext& context, const Tensor& sets, std::int64_t group) {
  const auto row = sets.values<T>().subspan(group * sets.shape().back(), sets.shape().back());
  std::vector<T> set(row.begin(), row.end());
  sort_cancellably(set, std::less<>(), context.cancellation());
  set.erase(std::unique(set.begin(), set.end()), set.end());
  return set;
}

/// The sets lie along the last axis. The result is a sparse tensor.
template <class T>
void output_combined_sets(KernelContext& context, SetOperation operation, const Tensor& first,
                          const Tensor& second) {
  require_least_rank(first.shape(), 2, "each input");
  require_rank(second.shape(), first.rank(), "each input");
  const int last = first.rank() - 1;
  const Shape groups =
      sub_shape(first.shape(), 0, last).merged_with(sub_shape(second.shape(), 0, last));
  const std::int64_t group_count = first.size() + second.size() > 0 ? groups.num_elements() : 0;
  std::vector<T> values;
  std::vector<std::int64_t> indices;
  std::int64_t largest = 0;
  Dims position = Dims::filled(last, 0);
  for (std::int64_t group = 0; group < group_count; ++group) {
    const std::vector<T> a = sorted_set<T>(context, first, group);
    const std::vector<T> b = sorted_set<T>(context, second, group);
    const std::int64_t before = std::ssize(values);
    const auto to = std::back_inserter(values);
    if (operation == SetOperation::kAMinusB) std::ranges::set_difference(a, b, to);
    if (operation == SetOperation::kBMinusA) std::ranges::set_difference(b, a, to);
    if (operation == SetOperation::kIntersection) std::ranges::set_intersection(a, b, to);
    if (operation == SetOperation::kUnion) std::ranges::set_union(a, b, to);
    const std::int64_t size = std::ssize(values) - before;
    for (std::int64_t i = 0; i < size; ++i) {
      indices.insert(indices.end(), position.begin(), position.end());
      indices.push_back(i);
    }
    largest = std::max(largest, size);
    next_position(position, groups);
  }
  const DType dtype = context.input(0).dtype();
  context.set_output(0, Tensor::of({std::ssize(values), first.rank()}, indices));
  context.set_output(1, cast(Tensor::of(values), dtype));
  context.set_output(2, index_vector(DType::kInt64, chained_shape(groups, {largest})));
}

Kernel make_set_operation(const KernelSetup& setup) {
  return [operation = set_operation_attr(setup.node)](KernelContext& context) {
    const Tensor& a = context.input(0);
    const Tensor& b = context.input(1);
    if (a.dtype() == DType::kString)
      return output_combined_sets<std::string>(context, operation, a, b);
    output_combined_sets<std::int64_t>(context, operation, as_int64(a), as_int64(b));
  };
}

}  // namespace

void add_search_kernels(Device& device) {
  device.add_simple("Where", where_nonzero);
  for (const char* op : {"Unique", "UniqueWithCounts", "UniqueV2", "UniqueWithCountsV2"})
    device.add(op, make_unique_values);
  device.add("ListDiff", make_list_diff);
  device.add("DenseToDenseSetOperation", make_set_operation);
}

}  // namespace headrace::cpu
