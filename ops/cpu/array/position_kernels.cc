#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/array/positions.h"
#include "ops/cpu/base/kernels.h"
#include "ops/shapes/array_shapes.h"

namespace headrace::cpu {
namespace {

/// The order of the probes is the standard library's. It decides the result where a row is not
/// sorted or has a NaN, which that library's own functions do not allow.
template <class T>
std::int64_t bound_in_row(const T* row, std::int64_t length, const T& value, bool is_upper) {
  std::int64_t first = 0;
  while (length > 0) {
    const std::int64_t half = length / 2;
    const bool is_beyond = is_upper ? !(value < row[first + half]) : row[first + half] < value;
    first += is_beyond ? half + 1 : 0;
    length = is_beyond ? length - half - 1 : half;
  }
  return first;
}

Kernel make_bound_search(const KernelSetup& setup) {
  const DType index_dtype = setup.node.outputs[0].dtype;
  if (index_dtype != DType::kInt32 && index_dtype != DType::kInt64)
    reject("out_type must be int32 or int64, not {}", to_string(index_dtype));
  const DType given = setup.node.inputs[0].dtype();
  const DType dtype = contains(kInts, given) && size_of(given) < 4 ? DType::kInt32 : widened(given);
  return [index_dtype, dtype, is_upper = setup.node.op == "UpperBound"](KernelContext& context) {
    const Tensor sorted = cast(context.input(0), dtype);
    const Tensor values = cast(context.input(1), dtype);
    Tensor places(DType::kInt64, bounds_shape(sorted.shape(), values.shape()));
    const std::int64_t length = sorted.shape()[1];
    const std::int64_t width = values.shape()[1];
    std::int64_t* const to = places.mutable_values<std::int64_t>().data();
    constexpr TypeList<std::int32_t, std::int64_t, std::uint32_t, std::uint64_t> kWideInts;
    dispatch(kFloats | kWideInts, dtype, [&]<class T>() {
      const T* const rows = sorted.values<T>().data();
      const T* const sought = values.values<T>().data();
      context.parallel_for(places.size(), 20, [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t i = begin; i < end; ++i)
          to[i] = bound_in_row(rows + i / width * length, length, sought[i], is_upper);
      });
    });
    context.set_output(0, cast(places, index_dtype));
  };
}

void unravel_indices(KernelContext& context) {
  const Tensor indices = cast(context.input(0), DType::kInt64);
  Tensor coordinates(DType::kInt64, coordinates_shape(indices.shape(), context.input(1).shape()));
  const Shape shape = filled_shape(to_dims(context.input(1)));
  const std::int64_t size = shape.num_elements();
  std::int64_t* to = coordinates.mutable_values<std::int64_t>().data();
  for (std::int64_t index : indices.values<std::int64_t>()) {
    if (index < 0 || index >= size)
      reject("index {} is out of range for shape {}", index, to_string(shape));
    for (int axis = shape.rank() - 1; axis >= 0; index /= shape[axis--])
      to[axis * indices.size()] = index % shape[axis];
    ++to;
  }
  context.set_output(0, cast(coordinates, context.input(0).dtype()));
}

}  // namespace

void add_position_kernels(Device& device) {
  for (const char* op : {"LowerBound", "UpperBound"}) device.add(op, make_bound_search);
  device.add_simple("UnravelIndex", unravel_indices);
}

}  // namespace headrace::cpu
