#include <functional>

#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/cpu/array/gather_kernels.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/state/variables.h"

// These work under the variable's lock. With a snapshot of it about, an update of one row would
// copy the whole table.
namespace headrace::cpu {
namespace {

Kernel make_resource_gather(const KernelSetup& setup) {
  const auto batch_dims = setup.node.attr<std::int64_t>("batch_dims");
  if (batch_dims < 0) reject("batch_dims is {}, but must not be negative", batch_dims);
  return [batch_dims, dtype = setup.node.outputs[0].dtype](KernelContext& context) {
    Variable& variable = variable_of(context.input(0), dtype);
    const auto lock = lock_resource(variable.mutex);
    output_gathered(context, initialized_value(variable), batch_dims, batch_dims);
  };
}

/// Changes `count` elements at `row` by those of `updates` from `first` on, or all by its scalar.
using RowScatter = void (*)(const Tensor& updates, std::int64_t first, void* row,
                            std::int64_t count);

void replace_variable_row(const Tensor& updates, std::int64_t first, void* row,
                          std::int64_t count) {
  const DType dtype = updates.dtype();
  if (updates.rank() == 0) return fill_elements(dtype, updates.data(), row, count);
  copy_elements(dtype, element_at(updates.data(), dtype, first), row, count);
}

template <class Combine, class T>
void combine_variable_row(const Tensor& updates, std::int64_t first, void* row,
                          std::int64_t count) {
  const auto combined = [](T a, T b) {
    return static_cast<T>(Combine()(static_cast<Widened<T>>(a), static_cast<Widened<T>>(b)));
  };
  const T* const from = static_cast<const T*>(updates.data());
  T* const to = static_cast<T*>(row);
  if (updates.rank() == 0) {
    std::transform(to, to + count, to, [&, scalar = *from](T a) { return combined(a, scalar); });
  } else {
    std::transform(to, to + count, from + first, to, combined);
  }
}

void check_scatter_shapes(const Variable& variable, const Shape& indices, const Shape& updates) {
  const Shape& table = variable.value.shape();
  if (table.rank() == 0) reject("variable '{}' is a scalar, and has no rows", variable.name);
  Shape wanted = indices;
  for (int axis = 1; axis < table.rank(); ++axis) wanted.push_back(table[axis]);
  if (updates.rank() != 0 && updates != wanted) {
    reject("the updates have shape {}, but must be a scalar or have shape {}", to_string(updates),
           to_string(wanted));
  }
}

/// Rows are changed in the order of the indices, and only once all of those are known to be valid.
Kernel variable_scatter(const KernelSetup& setup, RowScatter scatter_row) {
  return [scatter_row, outputs_ref = !setup.node.outputs.empty()](KernelContext& context) {
    const Tensor& updates = context.input(2);
    Variable& variable = variable_of(context.input(0), updates.dtype());
    if (outputs_ref) context.set_output(0, context.input(0));
    const auto lock = lock_resource(variable.mutex);
    Tensor& table = initialized_value(variable);
    check_scatter_shapes(variable, context.input(1).shape(), updates.shape());
    const Tensor indices = checked_indices(context.input(1), table.shape()[0]);
    const std::int64_t width = extent(table.shape(), 1, table.rank());
    void* const data = table.mutable_data();
    std::int64_t first = 0;
    for (const std::int64_t index : indices.values<std::int64_t>()) {
      scatter_row(updates, first, element_at(data, table.dtype(), index * width), width);
      first += width;
    }
  };
}

template <class Combine>
Kernel make_combining_scatter(const KernelSetup& setup) {
  return variable_scatter(setup,
                          dispatch(kNumbers | kHalves, setup.node.inputs[2].dtype(),
                                   []<class T>() { return &combine_variable_row<Combine, T>; }));
}

}  // namespace

void add_variable_slice_kernels(Device& device) {
  device.add("ResourceGather", make_resource_gather);
  for (const std::string form : {"Scatter", "ResourceScatter"}) {
    device.add(form + "Update", [](const KernelSetup& setup) {
      return variable_scatter(setup, replace_variable_row);
    });
    device.add(form + "Add", make_combining_scatter<std::plus<>>);
    device.add(form + "Sub", make_combining_scatter<std::minus<>>);
  }
}

}  // namespace headrace::cpu
