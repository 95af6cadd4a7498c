#include "core/cast.h"
#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/cpu/array/gather_kernels.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/elementwise/loops.h"
#include "ops/cpu/state/variables.h"
#include "ops/shapes/indices.h"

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

/// Combines `count` elements at `row` with as many `updates`, by a binary elementwise op.
void combine_variable_row(const Loop& loop, DType dtype, void* row, const void* updates,
                          std::int64_t count) {
  const auto combine = [&](void* to, const void* from) {
    loop.by_scalar_mask[0](to, std::array<const void*, 2>{to, from}.data(), count);
  };
  if (!is_half(dtype)) return combine(row, updates);
  constexpr std::int64_t kTile = 256;
  std::array<float, kTile> left;
  std::array<float, kTile> right;
  for (std::int64_t first = 0, end = count; first < end; first += kTile) {
    count = std::min(kTile, end - first);
    void* const part = element_at(row, dtype, first);
    cast_elements(dtype, part, DType::kFloat32, left.data(), count);
    cast_elements(dtype, element_at(updates, dtype, first), DType::kFloat32, right.data(), count);
    combine(left.data(), right.data());
    cast_elements(DType::kFloat32, left.data(), dtype, part, count);
  }
}

/// Rows are changed in the order of the indices, and only once all of those are known to be valid.
/// Without a loop they are replaced.
Kernel variable_scatter(const KernelSetup& setup, const Loop* loop) {
  return [loop, outputs_ref = !setup.node.outputs.empty()](KernelContext& context) {
    Tensor updates = context.input(2);
    const DType dtype = updates.dtype();
    Variable& variable = variable_of(context.input(0), dtype);
    if (outputs_ref) context.set_output(0, context.input(0));
    const auto lock = lock_resource(variable.mutex);
    Tensor& table = initialized_value(variable);
    check_scatter_shapes(variable, context.input(1).shape(), updates.shape());
    const Tensor indices = checked_indices(context.input(1), table.shape()[0]);
    if (indices.size() == 0) return;
    if (loop && loop->rule != IntegerRule::kAny) check_operand(loop->rule, updates);
    const std::int64_t width = extent(table.shape(), 1, table.rank());
    const std::int64_t step = updates.rank() == 0 ? 0 : width;
    if (updates.rank() == 0) {
      updates = Tensor(dtype, {width});
      fill_elements(dtype, context.input(2).data(), updates.mutable_data(), width);
    }
    void* const data = table.mutable_data();
    const void* from = updates.data();
    for (const std::int64_t index : indices.values<std::int64_t>()) {
      void* const row = element_at(data, dtype, index * width);
      if (loop) {
        combine_variable_row(*loop, dtype, row, from, width);
      } else {
        copy_elements(dtype, from, row, width);
      }
      from = element_at(from, dtype, step);
    }
  };
}

}  // namespace

void add_variable_slice_kernels(Device& device) {
  device.add("ResourceGather", make_resource_gather);
  for (const std::string form : {"Scatter", "ResourceScatter"}) {
    device.add(form + "Update",
               [](const KernelSetup& setup) { return variable_scatter(setup, nullptr); });
    for (const auto& names : {std::pair("Add", "AddV2"),
                              {"Sub", "Sub"},
                              {"Mul", "Mul"},
                              {"Div", "Div"},
                              {"Max", "Maximum"},
                              {"Min", "Minimum"}}) {
      device.add(form + names.first, [op = names.second](const KernelSetup& setup) {
        const DType dtype = setup.node.inputs[2].dtype();
        if (!is_plain(dtype)) fail_unsupported(dtype);
        return variable_scatter(setup, &find_loop(op, dtype));
      });
    }
  }
}

}  // namespace headrace::cpu
