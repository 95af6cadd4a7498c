#include <cmath>
#include <limits>
#include <queue>

#include "core/dispatch.h"
#include "ops/cpu/base/kernels.h"
#include "ops/nn/suppression.h"
#include "ops/shapes/array_shapes.h"

namespace headrace::cpu {
namespace {

struct BoxEdges {
  /// From two opposite corners, in either order.
  static BoxEdges of(const float* corners) {
    return {std::min(corners[0], corners[2]), std::min(corners[1], corners[3]),
            std::max(corners[0], corners[2]), std::max(corners[1], corners[3])};
  }

  float area() const { return (bottom - top) * (right - left); }

  /// Intersection over union; NaN if both are empty.
  float overlap(const BoxEdges& other) const {
    // By value, unlike std::min and std::max, whose references keep loops from being vectorized.
    const auto least = [](float a, float b) { return b < a ? b : a; };
    const auto most = [](float a, float b) { return a < b ? b : a; };
    const float shared = most(least(bottom, other.bottom) - most(top, other.top), 0) *
                         most(least(right, other.right) - most(left, other.left), 0);
    return shared / (area() + other.area() - shared);
  }

  float top;
  float left;
  float bottom;
  float right;
};

/// The boxes that have been selected, laid out so that a vector of them is tested at once.
class KeptBoxes {
 public:
  void add(const BoxEdges& box) {
    const std::size_t lane = count_++ % kLanes;
    Block& block = lane == 0 ? blocks_.emplace_back() : blocks_.back();
    block.top[lane] = box.top;
    block.left[lane] = box.left;
    block.bottom[lane] = box.bottom;
    block.right[lane] = box.right;
  }

  bool any_overlaps(const BoxEdges box, float limit) const {
    return std::ranges::any_of(blocks_, [box, limit](const Block& block) {
      int hits = 0;
#pragma GCC unroll 1
      for (std::size_t i = 0; i < kLanes; ++i) {
        const BoxEdges kept = {block.top[i], block.left[i], block.bottom[i], block.right[i]};
        hits += box.overlap(kept) > limit ? 1 : 0;
      }
      return hits > 0;
    });
  }

 private:
  static constexpr std::size_t kLanes = 16;
  /// Lanes that are not in use hold empty boxes, which overlap nothing.
  struct Block {
    std::array<float, kLanes> top{};
    std::array<float, kLanes> left{};
    std::array<float, kLanes> bottom{};
    std::array<float, kLanes> right{};
  };

  std::vector<Block> blocks_;
  std::size_t count_ = 0;
};

struct ScoredBox {
  /// Whether this one is considered after `other`.
  bool operator<(const ScoredBox& other) const {
    return score < other.score || (score == other.score && index > other.index);
  }

  float score;
  std::int32_t index;
  std::int32_t decayed_by = 0;  // how many of the selected boxes have lowered the score
};

struct Suppression {
  std::vector<ScoredBox> select(std::span<const float> scores, Cancellation& cancellation) const {
    std::vector<ScoredBox> candidates;
    candidates.reserve(scores.size());
    for (std::int32_t i = 0; i < std::ssize(scores); ++i) {
      if (scores[i] > least_score) candidates.push_back({scores[i], i});
    }
    std::vector<ScoredBox> selected;
    selected.reserve(std::min(candidates.size(), most));
    KeptBoxes kept;
    // A heap, since the limit often leaves most of the candidates unseen.
    std::priority_queue queue(std::less<>(), std::move(candidates));
    while (selected.size() < most && !queue.empty()) {
      cancellation.check(20 + std::ssize(selected) / 2);
      const ScoredBox best = queue.top();
      queue.pop();
      if (sigma > 0) {
        const ScoredBox lowered = decayed(best, selected);
        if (lowered.score == best.score) {
          selected.push_back(best);
        } else if (lowered.score > least_score) {
          queue.push(lowered);
        }
      } else if (!kept.any_overlaps(edges(best), most_overlap)) {
        kept.add(edges(best));
        selected.push_back(best);
      }
    }
    return selected;
  }

  /// Soft suppression, which takes no account of `most_overlap`, as in TensorFlow.
  ScoredBox decayed(ScoredBox box, const std::vector<ScoredBox>& selected) const {
    const float scale = -0.5F / sigma;
    const auto count = static_cast<std::int32_t>(selected.size());
    for (std::int32_t i = count - 1; i >= box.decayed_by && box.score > least_score; --i) {
      const float overlap = edges(box).overlap(edges(selected[i]));
      if (overlap > 0) box.score *= std::exp(scale * overlap * overlap);
    }
    box.decayed_by = count;
    return box;
  }

  BoxEdges edges(const ScoredBox& box) const {
    return BoxEdges::of(corners + 4 * std::int64_t{box.index});
  }

  const float* corners;
  std::size_t most;
  float most_overlap;
  float least_score;
  float sigma;
};

Kernel make_suppression(const KernelSetup& setup) {
  const Node& node = setup.node;
  const DType dtype = node.inputs[0].dtype();
  if (widened(dtype) != DType::kFloat32) fail_unsupported(dtype);
  return [overlap_attr = node.inputs.size() == 3 ? node.attr<float>("iou_threshold") : 0.0F,
          pads = pads_selected_boxes(node), outputs = static_cast<int>(node.outputs.size()),
          dtype](KernelContext& context) {
    check_scored_boxes(context.input(0).shape(), context.input(1).shape());
    for (int i = 2; i < context.input_count(); ++i)
      require_rank(context.input(i).shape(), 0, kSuppressionScalars[i - 2]);
    const auto scalar = [&](int input, float absent) {
      if (input >= context.input_count()) return absent;
      return cast(context.input(input), DType::kFloat32).item<float>();
    };
    const Tensor boxes = cast(context.input(0), DType::kFloat32);
    const Tensor scores = cast(context.input(1), DType::kFloat32);
    if (scores.size() > std::numeric_limits<std::int32_t>::max())
      reject("{} boxes are too many for int32 indices", scores.size());
    const std::int64_t most = most_selected_boxes(context.input(2));
    const Suppression suppression{.corners = boxes.values<float>().data(),
                                  .most = static_cast<std::size_t>(most),
                                  .most_overlap = scalar(3, overlap_attr),
                                  .least_score = scalar(4, std::numeric_limits<float>::lowest()),
                                  .sigma = scalar(5, 0)};
    if (std::isnan(suppression.most_overlap) || suppression.most_overlap < 0 ||
        suppression.most_overlap > 1)
      reject("iou_threshold {} is not in [0, 1]", suppression.most_overlap);
    if (std::isnan(suppression.sigma) || suppression.sigma < 0)
      reject("soft_nms_sigma must be 0 or more, but is {}", suppression.sigma);

    const auto selected = suppression.select(scores.values<float>(), context.cancellation());
    const Shape shape = {pads ? most : std::ssize(selected)};
    Tensor indices = Tensor::zeros(DType::kInt32, shape);
    std::ranges::transform(selected, indices.mutable_values<std::int32_t>().begin(),
                           &ScoredBox::index);
    context.set_output(0, std::move(indices));
    if (outputs == 3) {
      Tensor final_scores = Tensor::zeros(DType::kFloat32, shape);
      std::ranges::transform(selected, final_scores.mutable_values<float>().begin(),
                             &ScoredBox::score);
      context.set_output(1, cast(final_scores, dtype));
    }
    if (outputs > 1)
      context.set_output(outputs - 1, Tensor::scalar(static_cast<std::int32_t>(selected.size())));
  };
}

}  // namespace

void add_suppression_kernel(Device& device) {
  for (const char* op : kSuppressionOps) device.add(op, make_suppression);
}

}  // namespace headrace::cpu
