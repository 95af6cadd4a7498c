#include <algorithm>

#include "core/dispatch.h"
#include "ops/cpu/base/kernels.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

namespace headrace::cpu {
namespace {

template <class T>
struct ClassBox {
  ClassBox(const T* numbers, bool is_by_centre) {
    for (int axis = 0; axis < 2; ++axis) {
      const T a = numbers[axis];
      const T b = numbers[axis + 2];
      low[axis] = is_by_centre ? a - b / 2 : std::min(a, b);
      high[axis] = is_by_centre ? a + b / 2 : std::max(a, b);
    }
  }

  T area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  bool overlaps(const ClassBox& other, T threshold) const {
    T shared = 1;
    for (int axis = 0; axis < 2; ++axis)
      shared *= std::max(
          T(0), std::min(high[axis], other.high[axis]) - std::max(low[axis], other.low[axis]));
    return shared > 0 && shared / (area() + other.area() - shared) > threshold;
  }

  std::array<T, 2> low;
  std::array<T, 2> high;
};

template <class T>
std::vector<std::int64_t> suppress_by_class(const KernelContext& context, bool is_by_centre) {
  const auto input = [&](int i) { return cast(context.input(i), kDTypeOf<T>); };
  const Tensor boxes = input(0);
  const Tensor scores = input(1);
  const std::int64_t most = context.input(2).item<std::int64_t>();
  const T most_overlap = input(3).template item<T>();
  const T least_score = input(4).template item<T>();
  const std::int64_t classes = scores.shape()[1];
  const std::int64_t count = scores.shape()[2];
  std::vector<std::int64_t> rows;
  for (std::int64_t list = 0; list * count < scores.size(); ++list) {
    const T* const own = scores.values<T>().data() + list * count;
    std::vector<std::int64_t> candidates;
    for (std::int64_t box = 0; box < count; ++box) {
      if (own[box] > least_score) candidates.push_back(box);
    }
    std::ranges::stable_sort(candidates, std::greater(),
                             [&](std::int64_t box) { return own[box]; });
    std::vector<ClassBox<T>> kept;
    for (const std::int64_t candidate : candidates) {
      if (std::ssize(kept) >= most) break;
      context.cancellation().check(2 * std::ssize(kept));
      const ClassBox<T> box(boxes.values<T>().data() + 4 * (list / classes * count + candidate),
                            is_by_centre);
      if (std::ranges::any_of(kept,
                              [&](const auto& other) { return box.overlaps(other, most_overlap); }))
        continue;
      kept.push_back(box);
      rows.insert(rows.end(), {list / classes, list % classes, candidate});
    }
  }
  return rows;
}

Kernel make_class_suppression(const KernelSetup& setup) {
  return [is_by_centre = setup.node.attr<bool>("center_point_box")](KernelContext& context) {
    const Shape& boxes = context.input(0).shape();
    const Shape& scores = context.input(1).shape();
    require_rank(scores, 3, "the scores");
    if (boxes != Shape{scores[0], scores[2], 4})
      reject("boxes of shape {} do not fit scores of {}", to_string(boxes), to_string(scores));
    const auto rows = dispatch(kFloats, widened(context.input(0).dtype()), [&]<class T>() {
      return suppress_by_class<T>(context, is_by_centre);
    });
    context.set_output(0, Tensor::of({std::ssize(rows) / 3, 3}, rows));
  };
}

}  // namespace

void add_class_suppression_kernel(Device& device) {
  device.add("_ClassSuppression", make_class_suppression);
}

}  // namespace headrace::cpu
