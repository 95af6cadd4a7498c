#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/array/nd_index.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/elementwise/loops.h"
#include "ops/cpu/math/reduce.h"
#include "ops/cpu/state/variables.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"

namespace headrace::cpu {
namespace {

/// Where each slice starts, in elements, or -1 for one that is out of range and ignored.
Tensor nd_slice_starts(const Shape& shape, const Tensor& given, bool ignores_bad) {
  const Tensor indices = as_int64(given);
  const Dims strides = row_major_strides(shape);
  const std::int64_t depth = indices.shape().back();
  Tensor starts(DType::kInt64, {extent(indices.shape(), 0, indices.rank() - 1)});
  const std::int64_t* index = indices.values<std::int64_t>().data();
  for (std::int64_t& start : starts.mutable_values<std::int64_t>()) {
    start = 0;
    for (int axis = 0; axis < depth && start >= 0; ++axis) {
      const bool fits = index[axis] >= 0 && index[axis] < shape[axis];
      if (!fits && !ignores_bad)
        reject("index {} is out of range for axis {} of {}", index[axis], axis, to_string(shape));
      start = fits ? start + index[axis] * strides[axis] : -1;
    }
    index += depth;
  }
  return starts;
}

void output_nd_slices(KernelContext& context, const Tensor& params, bool ignores_bad) {
  Tensor& output = context.allocate_output(
      0, params.dtype(), nd_slices_shape(params.shape(), context.input(1).shape()));
  if (output.size() == 0) return;
  const Tensor start_tensor = nd_slice_starts(params.shape(), context.input(1), ignores_bad);
  const auto starts = start_tensor.values<std::int64_t>();
  const std::int64_t length = output.size() / std::ssize(starts);
  dispatch_storage(params.dtype(), [&]<class T>() {
    const T* const from = static_cast<const T*>(params.data());
    T* const to = static_cast<T*>(output.mutable_data());
    const auto copy_slices = [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i) {
        if (starts[i] < 0) {
          std::fill_n(to + i * length, length, T());
        } else if (length == 1) {
          to[i] = from[starts[i]];
        } else {
          std::copy_n(from + starts[i], length, to + i * length);
        }
      }
    };
    context.parallel_for(std::ssize(starts), 1 + 2 * kNsPerByte * sizeof(T) * length, copy_slices);
  });
}

Kernel make_gather_nd(const KernelSetup& setup) {
  return [ignores_bad = ignores_bad_indices(setup.node)](KernelContext& context) {
    output_nd_slices(context, context.input(0), ignores_bad);
  };
}

Kernel make_resource_gather_nd(const KernelSetup& setup) {
  return [dtype = setup.node.outputs[0].dtype](KernelContext& context) {
    Variable& variable = variable_of(context.input(0), dtype);
    const auto lock = lock_resource(variable.mutex);
    output_nd_slices(context, initialized_value(variable), false);
  };
}

/// Writes or combines the updates one after another, so that equal indices give one result.
class NdScatter {
 public:
  explicit NdScatter(const Node& node)
      : ignores_bad_(ignores_bad_indices(node)), dtype_(node.attr<DType>("T")) {
    if (node.op.ends_with("Update")) {
      apply_ = [dtype = dtype_](void* to, const void* from, std::int64_t count) {
        copy_elements(dtype, from, to, count);
      };
      return;
    }
    if (node.op.ends_with("Sub")) {
      dtype_ = widened(dtype_);
      apply_ = [subtract = find_loop("Sub", dtype_).by_scalar_mask[0]](void* to, const void* from,
                                                                       std::int64_t count) {
        subtract(to, std::array<const void*, 2>{to, from}.data(), count);
      };
      return;
    }
    const bool adds = node.op == "ScatterNd" || node.op.ends_with("Add");
    if (adds && dtype_ == DType::kString) {
      apply_ = [](void* to, const void* from, std::int64_t count) {
        for (std::int64_t i = 0; i < count; ++i)
          static_cast<std::string*>(to)[i] += static_cast<const std::string*>(from)[i];
      };
      return;
    }
    // The sum of bools is their maximum.
    const Reduction reduction = adds && dtype_ != DType::kBool ? Reduction::kSum
                                : node.op.ends_with("Min")     ? Reduction::kMin
                                                               : Reduction::kMax;
    dtype_ = widened(dtype_);
    apply_ = [fold = make_reducer(reduction, dtype_).fold_columns](
                 void* to, const void* from, std::int64_t count) { fold(to, from, 0, 1, count); };
  }

  /// Only a cancellation can leave the tensor partly changed.
  void operator()(Tensor& tensor, const Tensor& indices, const Tensor& given,
                  Cancellation& cancellation) const {
    const Shape wanted = nd_slices_shape(tensor.shape(), indices.shape());
    if (given.shape() != wanted)
      reject("the updates must have shape {}, not {}", to_string(wanted), to_string(given.shape()));
    if (given.size() == 0) return;
    const Tensor starts = nd_slice_starts(tensor.shape(), indices, ignores_bad_);
    const Tensor updates = cast(given, dtype_);
    const std::int64_t length = updates.size() / starts.size();
    Tensor wide = dtype_ == tensor.dtype() ? Tensor() : cast(tensor, dtype_);
    void* const to = (wide.has_value() ? wide : tensor).mutable_data();
    const void* from = updates.data();
    for (const std::int64_t start : starts.values<std::int64_t>()) {
      cancellation.check(10 + length / 4);
      if (start >= 0) apply_(element_at(to, dtype_, start), from, length);
      from = element_at(from, dtype_, length);
    }
    if (wide.has_value()) tensor = cast(wide, given.dtype());
  }

 private:
  bool ignores_bad_;
  DType dtype_;  // that `apply_` works on
  std::function<void(void* to, const void* from, std::int64_t count)> apply_;
};

Kernel make_scatter_nd(const KernelSetup& setup) {
  return [scatter = NdScatter(setup.node)](KernelContext& context) {
    const Tensor& updates = context.input(1);
    const Shape shape = stated_shape(context.input(2), "the shape");
    Tensor sums = Tensor::zeros(updates.dtype(), shape);
    scatter(sums, context.input(0), updates, context.cancellation());
    context.set_output(0, std::move(sums));
  };
}

Kernel make_tensor_scatter(const KernelSetup& setup) {
  return [scatter = NdScatter(setup.node)](KernelContext& context) {
    Tensor tensor = context.input(0);
    scatter(tensor, context.input(1), context.input(2), context.cancellation());
    context.set_output(0, std::move(tensor));
  };
}

Kernel make_variable_scatter_nd(const KernelSetup& setup) {
  if (const DType dtype = setup.node.inputs[2].dtype(); is_handle(dtype)) fail_unsupported(dtype);
  return [scatter = NdScatter(setup.node),
          outputs_ref = !setup.node.outputs.empty()](KernelContext& context) {
    const Tensor& updates = context.input(2);
    Variable& variable = variable_of(context.input(0), updates.dtype());
    if (outputs_ref) context.set_output(0, context.input(0));
    // A cancelled run must not leave half of an update behind.
    std::atomic<bool> never = false;
    Cancellation uncancellable(never);
    const auto lock = lock_resource(variable.mutex);
    scatter(initialized_value(variable), context.input(1), updates, uncancellable);
  };
}

}  // namespace

void add_nd_index_kernels(Device& device) {
  device.add("GatherNd", make_gather_nd);
  device.add("ScatterNd", make_scatter_nd);
  device.add("ResourceGatherNd", make_resource_gather_nd);
  for (const std::string kind : {"Update", "Add", "Sub", "Max", "Min"}) {
    device.add("TensorScatter" + kind, make_tensor_scatter);
    device.add("ScatterNd" + kind, make_variable_scatter_nd);
    device.add("ResourceScatterNd" + kind, make_variable_scatter_nd);
  }
}

}  // namespace headrace::cpu
