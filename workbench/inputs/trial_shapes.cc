#include "workbench/inputs/trial_shapes.h"

#include <numeric>

#include "core/elements.h"

namespace headrace::workbench {
namespace {

struct OpenAxis {
  std::string feed;
  int axis;
  std::int64_t size;  // in the subject's own feeds
  int number;         // among all open axes
};

class ShapeChooser {
 public:
  explicit ShapeChooser(const Subject& subject) {
    for (const auto& [name, value] : subject.feeds) {
      own_[name] = value.shape();
      const Shape& declared = subject.module.graph.value(name).shape();
      if (!declared.has_rank()) unranked_.push_back(name);
      for (int axis = 0; axis < value.rank() && value.size() > 0; ++axis) {
        if (!declared.has_rank() || (axis < declared.rank() && declared[axis] == kUnknownDim))
          axes_.push_back({name, axis, value.shape()[axis], static_cast<int>(axes_.size())});
      }
    }
  }

  std::vector<ShapeChoice> choose(const std::vector<std::int64_t>& graphs_sizes) && {
    constexpr std::array<std::int64_t, 7> kOdd = {3, 5, 7, 9, 11, 13, 15};
    const auto odd = [&](int place) { return kOdd[place % kOdd.size()]; };
    const auto batch_of = [](std::int64_t batch) {
      return [=](const OpenAxis& open) { return open.axis == 0 ? batch : open.size; };
    };
    add("open sizes that differ", [&](const OpenAxis& open) { return odd(open.axis); });
    add("a batch of 1", batch_of(1));
    add("an empty batch", batch_of(0));
    add("an odd batch", batch_of(3));
    add("open sizes that differ",
        [](const OpenAxis& open) { return open.axis == 0 ? 2 : open.size + open.axis; });
    add("open sizes that differ", [&](const OpenAxis& open) { return odd(open.number); });
    add("open sizes that differ",
        [](const OpenAxis& open) { return open.axis == 0 ? 7 : 4 * open.axis; });
    add("odd sizes", [](const OpenAxis& open) { return open.axis == 0 ? 3 : 5; });
    add("odd sizes", [](const OpenAxis& /*open*/) { return 7; });
    add("open sizes of 1", [](const OpenAxis& /*open*/) { return 1; });
    // Past a vector, a tile and the width at which loops are compiled.
    add("a large batch", batch_of(67));
    for (int axis = 1; axis < 5; ++axis) {
      for (const auto& [label, size] :
           {std::pair{"an axis of 1", 1}, {"a long axis", 131}, {"an empty axis", 0}})
        add(label, [&, size = size](const OpenAxis& open) {
          return open.axis == axis ? size : open.axis == 0 ? 2 : open.size;
        });
    }
    constexpr std::size_t kMostSingledOut = 12;
    for (const OpenAxis& one : std::span(axes_).first(std::min(axes_.size(), kMostSingledOut))) {
      add("a broadcast at run time",
          [&](const OpenAxis& open) { return open.number == one.number ? 1 : open.size; });
      add("open sizes that differ",
          [&](const OpenAxis& open) { return open.size + int{open.number == one.number}; });
    }
    for (const auto& entry : own_) {
      const auto odd_or_reversed = [&, &name = entry.first](const OpenAxis& open) {
        return odd(open.feed == name ? own_.at(name).rank() - 1 - open.axis : open.axis);
      };
      if (own_.size() > 1 && own_.size() <= 4) add("open sizes that differ", odd_or_reversed);
    }
    // An open size that meets a fixed one can be only that, or 1.
    constexpr std::size_t kMostOwnSizes = 6;
    for (const std::int64_t size :
         std::span(graphs_sizes).first(std::min(graphs_sizes.size(), kMostOwnSizes))) {
      if (size <= 128 && axes_.size() <= 8)
        add("the graph's own sizes", [&](const OpenAxis& open) {
          return open.axis == own_.at(open.feed).rank() - 1 ? size : open.size;
        });
    }
    add_ranks();
    return std::move(choices_);
  }

 private:
  void add(const char* label, const std::function<std::int64_t(const OpenAxis&)>& size_of) {
    auto shapes = own_;
    for (const OpenAxis& open : axes_) shapes[open.feed][open.axis] = size_of(open);
    add_choice(label, std::move(shapes));
  }

  void add_ranks() {
    for (const Shape& shape : {Shape(), Shape{5}, Shape{3, 5}, Shape{2, 3, 5}, Shape{2, 1, 3, 5}}) {
      auto all = own_;
      for (const std::string& name : unranked_) all[name] = shape;
      add_choice("another rank", all);
      for (std::size_t i = 0; i < unranked_.size() && i < 3 && shape.rank() > 0; ++i) {
        auto mixed = all;
        mixed[unranked_[i]].erase(0);
        add_choice("ranks that differ", std::move(mixed));
      }
    }
  }

  void add_choice(const char* label, std::map<std::string, Shape> shapes) {
    for (const auto& [name, shape] : shapes) {
      const double count = std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies());
      if (count > std::max(0x1p20, 2.0 * static_cast<double>(own_.at(name).num_elements()))) return;
    }
    if (shapes != own_ && std::ranges::count(choices_, shapes, &ShapeChoice::shapes) == 0)
      choices_.push_back({label, std::move(shapes)});
  }

  std::map<std::string, Shape> own_;
  std::vector<OpenAxis> axes_;
  std::vector<std::string> unranked_;
  std::vector<ShapeChoice> choices_;
};

}  // namespace

std::vector<ShapeChoice> shapes_to_try(const Subject& subject, const Landmarks& landmarks) {
  return ShapeChooser(subject).choose(landmarks.sizes);
}

Tensor resized(const Tensor& tensor, const Shape& shape) {
  Tensor result(tensor.dtype(), shape);
  const Dims strides = row_major_strides(tensor.shape());
  void* const to = result.mutable_data();
  for (std::int64_t i = 0; i < result.size(); ++i) {
    std::int64_t from = 0;
    for (std::int64_t rest = i, axis = shape.rank() - 1; axis >= 0; rest /= shape[axis--])
      from += rest % shape[axis] % tensor.shape()[axis] * strides[axis];
    copy_elements(tensor.dtype(), element_at(tensor.data(), tensor.dtype(), from),
                  element_at(to, tensor.dtype(), i), 1);
  }
  return result;
}

}  // namespace headrace::workbench
