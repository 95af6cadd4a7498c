#include "ops/cpu/base/view_copy.h"

#include "core/dispatch.h"
#include "ops/cpu/base/kernels.h"

namespace headrace::cpu {
namespace {

/// Two views of one shape, with as few axes as describe them both, but at least two.
struct ViewPair {
  ViewPair(const View& source, const View& target) : dims(target.shape) {
    std::array strides = {source.strides, target.strides};
    join_axes(dims, strides);
    from = std::move(strides[0]);
    to = std::move(strides[1]);
    if (dims.size() > 1) return;
    for (Dims* list : {&dims, &from, &to}) list->push_back(1);
  }

  Dims dims;
  Dims from;
  Dims to;
};

template <class T>
void copy_spaced(const T* from, std::int64_t from_step, T* to, std::int64_t to_step,
                 std::int64_t count) {
  if (to_step == 1 && from_step == 1) {
    std::copy_n(from, count, to);
  } else if (to_step == 1 && from_step == 0) {
    std::fill_n(to, count, *from);
  } else {
    for (std::int64_t i = 0; i < count; ++i) to[i * to_step] = from[i * from_step];
  }
}

/// Adjacent rows along the last axis but one.
template <class T>
void copy_view_rows(const ViewPair& pair, const T* from, T* to, std::int64_t rows) {
  constexpr std::int64_t kShortRow = 4;  // a loop per row would cost more than the copying
  constexpr std::int64_t kRowsInCache = 256;
  const std::int64_t length = pair.dims.back();
  const std::int64_t from_step = pair.from.back();
  const std::int64_t to_step = pair.to.back();
  const std::int64_t from_row = pair.from[pair.dims.size() - 2];
  const std::int64_t to_row = pair.to[pair.dims.size() - 2];
  if (length > kShortRow) {
    for (std::int64_t row = 0; row < rows; ++row)
      copy_spaced(from + row * from_row, from_step, to + row * to_row, to_step, length);
    return;
  }
  const std::int64_t band = length == 1 ? rows : kRowsInCache;
  for (std::int64_t row = 0; row < rows; row += band) {
    for (std::int64_t i = 0; i < length; ++i) {
      copy_spaced(from + row * from_row + i * from_step, from_row, to + row * to_row + i * to_step,
                  to_row, std::min(band, rows - row));
    }
  }
}

template <class T>
void copy_view_range(const ViewPair& pair, const T* from, T* to, std::int64_t begin,
                     std::int64_t end) {
  const int row_axis = pair.dims.size() - 2;
  Dims index = pair.dims;
  std::int64_t source = 0;
  std::int64_t target = 0;
  for (std::int64_t axis = row_axis, rest = begin; axis >= 0; rest /= pair.dims[axis--]) {
    index[axis] = rest % pair.dims[axis];
    source += index[axis] * pair.from[axis];
    target += index[axis] * pair.to[axis];
  }
  while (begin < end) {
    const std::int64_t rows = std::min(end - begin, pair.dims[row_axis] - index[row_axis]);
    copy_view_rows(pair, from + source, to + target, rows);
    begin += rows;
    index[row_axis] += rows;
    source += rows * pair.from[row_axis];
    target += rows * pair.to[row_axis];
    for (int axis = row_axis; axis > 0 && index[axis] == pair.dims[axis]; --axis) {
      source += pair.from[axis - 1] - pair.dims[axis] * pair.from[axis];
      target += pair.to[axis - 1] - pair.dims[axis] * pair.to[axis];
      index[axis] = 0;
      ++index[axis - 1];
    }
  }
}

}  // namespace

void copy_view(const KernelContext& context, const Tensor& from, const View& source, Tensor& to,
               const View& target) {
  if (target.shape.num_elements() > 0) copy_view(context, from, source, to.mutable_data(), target);
}

void copy_view(const KernelContext& context, const Tensor& from, const View& source, void* to,
               const View& target) {
  constexpr double kNsPerSpacedElement = 0.5;
  const std::int64_t size = target.shape.num_elements();
  if (size == 0) return;
  const ViewPair pair(source, target);
  const std::int64_t length = pair.dims.back();
  const int axis = pair.dims.size() - (length == 1 ? 2 : 1);
  const bool copies_runs = pair.to[axis] == 1 && (pair.from[axis] == 0 || pair.from[axis] == 1);
  dispatch_storage(from.dtype(), [&]<class T>() {
    T* const first_target = static_cast<T*>(to) + target.offset;
    const T* const first_source = static_cast<const T*>(from.data()) + source.offset;
    const double ns = copies_runs ? 2 * kNsPerByte * sizeof(T) : kNsPerSpacedElement;
    context.parallel_for(size / length, ns * static_cast<double>(length),
                         [&](std::int64_t begin, std::int64_t end) {
                           copy_view_range(pair, first_source, first_target, begin, end);
                         });
  });
}

void* output_copy_of_first_input(KernelContext& context) {
  const Tensor& input = context.input(0);
  std::vector<Tensor> others;  // while they are shared, their memory is not taken
  for (int i = 1; i < context.input_count(); ++i) {
    if (context.input(i).shape() == input.shape()) others.push_back(context.input(i));
  }
  void* const output = context.allocate_output_in_place(0, input.dtype(), input.shape());
  if (output != input.data()) {
    const View all = View::whole({input.size()});
    copy_view(context, input, all, output, all);
  }
  return output;
}

void fill_view(const KernelContext& context, const Tensor& value, Tensor& to, const View& target) {
  copy_view(context, value, {target.shape, Dims::filled(target.shape.rank(), 0)}, to, target);
}

View fill_around(const KernelContext& context, const Tensor& value, Tensor& to, View whole,
                 const Dims& corner, const Shape& shape) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const std::int64_t end = corner[axis] + shape[axis];
    if (corner[axis] > 0) fill_view(context, value, to, narrowed(whole, axis, 0, corner[axis]));
    if (end < whole.shape[axis])
      fill_view(context, value, to, narrowed(whole, axis, end, whole.shape[axis] - end));
    whole.offset += corner[axis] * whole.strides[axis];
    whole.shape[axis] = shape[axis];
  }
  return whole;
}

View narrowed(View view, int axis, std::int64_t first, std::int64_t count, std::int64_t step) {
  view.offset += first * view.strides[axis];
  view.shape[axis] = count;
  if (count > 1) view.strides[axis] *= step;
  return view;
}

}  // namespace headrace::cpu
