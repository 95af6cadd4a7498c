#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/array/element_indices.h"
#include "ops/cpu/base/kernels.h"
#include "ops/shapes/indices.h"

namespace headrace::cpu {
namespace {

/// Where in a tensor each of its element indices points. A negative one counts from the end.
class ElementPlaces {
 public:
  ElementPlaces(const Shape& tensor, const Tensor& indices, std::int64_t axis)
      : indices_(as_int64(indices)),
        axis_(indexed_axis(tensor, indices.shape(), axis)),
        length_(tensor[axis_]),
        strides_(row_major_strides(tensor)),
        step_(std::exchange(strides_[axis_], 0)) {
    for (const std::int64_t index : indices_.values<std::int64_t>()) {
      if (index < -length_ || index >= length_)
        reject("index {} is not in [{}, {})", index, -length_, length_);
    }
  }

  std::int64_t width() const { return indices_.shape().back(); }
  std::int64_t rows() const { return indices_.size() == 0 ? 0 : indices_.size() / width(); }

  /// Calls `visit(position of the index, place in the tensor)` for some rows of the indices.
  template <class Visit>
  void for_each(std::int64_t begin, std::int64_t end, const Visit& visit) const {
    const std::int64_t* const picks = indices_.values<std::int64_t>().data();
    const Shape& shape = indices_.shape();
    for (std::int64_t row = begin; row < end; ++row) {
      std::int64_t place = 0;
      for (std::int64_t axis = shape.rank() - 2, rest = row; axis >= 0; rest /= shape[axis--])
        place += rest % shape[axis] * strides_[axis];
      for (std::int64_t at = row * width(); at < (row + 1) * width();
           ++at, place += strides_.back())
        visit(at, place + (picks[at] < 0 ? picks[at] + length_ : picks[at]) * step_);
    }
  }

 private:
  Tensor indices_;
  int axis_;
  std::int64_t length_;
  Dims strides_;  // with 0 for the indexed axis
  std::int64_t step_;
};

Kernel make_gather_elements(const KernelSetup& setup) {
  return [axis = setup.node.attr<std::int64_t>("axis")](KernelContext& context) {
    const Tensor& params = context.input(0);
    const ElementPlaces places(params.shape(), context.input(1), axis);
    Tensor& output = context.allocate_output(0, params.dtype(), context.input(1).shape());
    dispatch_storage(params.dtype(), [&]<class T>() {
      const T* const from = static_cast<const T*>(params.data());
      T* const to = static_cast<T*>(output.mutable_data());
      context.parallel_for(
          places.rows(), 10 + places.width(), [&](std::int64_t begin, std::int64_t end) {
            places.for_each(begin, end,
                            [&](std::int64_t at, std::int64_t place) { to[at] = from[place]; });
          });
    });
  };
}

template <class T>
T scattered_value(ScatterReduction reduction, T old, T update) {
  if (reduction == ScatterReduction::kAdd) return static_cast<T>(old + update);
  if (reduction == ScatterReduction::kMul) return static_cast<T>(old * 1ULL * update);
  const bool is_beyond = reduction == ScatterReduction::kMax ? old < update : update < old;
  return is_beyond || update != update ? update : old;  // NOLINT(misc-redundant-expression)
}

/// Updates apply in order, so the last of equal indices wins.
Kernel make_scatter_elements(const KernelSetup& setup) {
  return [axis = setup.node.attr<std::int64_t>("axis"),
          reduction = scatter_reduction(setup.node)](KernelContext& context) {
    const DType dtype = context.input(0).dtype();
    const ElementPlaces places(context.input(0).shape(), context.input(1), axis);
    if (context.input(2).shape() != context.input(1).shape()) {
      reject("the updates have shape {}, but the indices {}", to_string(context.input(2).shape()),
             to_string(context.input(1).shape()));
    }
    if (reduction == ScatterReduction::kNone) {
      Tensor result = context.input(0);
      dispatch_storage(dtype, [&]<class T>() {
        const T* const from = static_cast<const T*>(context.input(2).data());
        T* const to = static_cast<T*>(result.mutable_data());
        places.for_each(0, places.rows(),
                        [&](std::int64_t at, std::int64_t place) { to[place] = from[at]; });
      });
      return context.set_output(0, std::move(result));
    }
    const DType wide = dtype == DType::kBool ? DType::kInt64 : widened(dtype);
    Tensor result = cast(context.input(0), wide);
    const Tensor updates = cast(context.input(2), wide);
    dispatch(kReals, wide, [&]<class T>() {
      const T* const from = updates.values<T>().data();
      T* const to = result.mutable_values<T>().data();
      places.for_each(0, places.rows(), [&](std::int64_t at, std::int64_t place) {
        to[place] = scattered_value(reduction, to[place], from[at]);
      });
    });
    context.set_output(0, cast(result, dtype));
  };
}

}  // namespace

void add_element_index_kernels(Device& device) {
  device.add("_GatherElements", make_gather_elements);
  device.add("_ScatterElements", make_scatter_elements);
}

}  // namespace headrace::cpu
