#include <bit>
#include <cmath>
#include <limits>

#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/cpu/image/codecs.h"
#include "ops/cpu/state/stateless_seed.h"
#include "ops/runtime/random_streams.h"
#include "ops/shapes/schemas.h"

// Random crops that are TensorFlow's for the same seed, so each draw and each rounding is as there.
namespace headrace::cpu {
namespace {

class CropDraws {
 public:
  explicit CropDraws(const Philox& generator) : generator_(generator) {}

  /// In [0, 1).
  float fraction() { return std::bit_cast<float>(0x3F800000U | (next() & 0x7FFFFFU)) - 1; }
  /// In [0, count).
  std::int64_t below(std::int64_t count) { return next() % count; }

 private:
  std::uint32_t next() {
    if (used_ % words_.size() == 0) words_ = generator_();
    return words_[used_++ % words_.size()];
  }

  Philox generator_;
  Philox::Words words_{};
  std::size_t used_ = 0;
};

float box_area(std::int64_t height, std::int64_t width) {
  return static_cast<float>(height * width);
}

bool covers_object(const PixelBox& crop, const PixelBox& object, float least_share) {
  const float area = box_area(object.height, object.width);
  const std::int64_t height =
      std::min(crop.top + crop.height, object.top + object.height) - std::max(crop.top, object.top);
  const std::int64_t width = std::min(crop.left + crop.width, object.left + object.width) -
                             std::max(crop.left, object.left);
  const float shared = height < 0 || width < 0 ? 0 : box_area(height, width);
  return area >= 1 && shared / area >= least_share;
}

class CropSampler {
 public:
  explicit CropSampler(const Node& node)
      : attempts(node.attr<std::int64_t>("max_attempts")),
        ratios_(positive_range(node, "aspect_ratio_range", std::numeric_limits<float>::max())),
        areas_(positive_range(node, "area_range", 1)),
        may_lack_objects_(node.attr<bool>("use_image_if_no_bounding_boxes")) {
    if (attempts <= 0 || attempts > std::numeric_limits<std::int32_t>::max())
      reject("max_attempts must be a positive int32, not {}", attempts);
    if (node.inputs.size() == 2)
      least_share_ = Tensor::scalar(node.attr<float>("min_object_covered"));
    if (!contains(kInts, node.inputs[0].dtype())) fail_unsupported(node.inputs[0].dtype());
  }

  void run(KernelContext& context, const Philox& generator) const {
    const Tensor& size = context.input(0);
    if (size.shape() != Shape{3})
      reject("the image's size must have shape [3], but has {}", to_string(size.shape()));
    const Dims dims = to_dims(cast(size, DType::kInt64));
    if (std::min(dims[0], dims[1]) < 0 ||
        std::max(dims[0], dims[1]) >= std::numeric_limits<std::int32_t>::max())
      reject("an image cannot have the size {}x{}", dims[0], dims[1]);
    const PixelBox crop = sample(context, {0, 0, dims[0], dims[1]}, CropDraws(generator));
    const auto indices = [&](const std::vector<std::int64_t>& values) {
      return cast(Tensor::of(values), size.dtype());
    };
    context.set_output(0, indices({crop.top, crop.left, 0}));
    context.set_output(1, indices({crop.height, crop.width, -1}));
    const auto share = [&](std::int64_t edge, int axis) {
      return static_cast<float>(edge) / static_cast<float>(dims[axis]);
    };
    context.set_output(2, Tensor::of<float>({1, 1, 4}, {share(crop.top, 0), share(crop.left, 1),
                                                        share(crop.top + crop.height, 0),
                                                        share(crop.left + crop.width, 1)}));
  }

  std::int64_t attempts;

 private:
  static std::vector<float> positive_range(const Node& node, const char* name, float most) {
    std::vector<float> range = node.list_attr<float>(name);
    if (range.size() != 2 ||
        !std::ranges::all_of(range, [&](float x) { return x > 0 && x <= most; }))
      reject("{} must be two numbers in (0, {}]", name, most);
    return range;
  }

  /// The whole image, if no attempt succeeds.
  PixelBox sample(const KernelContext& context, const PixelBox& image, CropDraws draws) const {
    const Tensor& given = least_share_.has_value() ? least_share_ : context.input(2);
    require_rank(given.shape(), 0, "min_object_covered");
    const float least = given.item<float>();
    if (std::isnan(least) || least < 0) reject("min_object_covered is {}, not 0 or more", least);
    const std::vector<PixelBox> objects = objects_in(image, context.input(1));
    for (std::int64_t attempt = 0; attempt < attempts; ++attempt) {
      context.cancellation().check(50 + 5 * std::ssize(objects));
      const std::optional<PixelBox> crop = draw_crop(image, draws);
      const auto is_covered = [&](const PixelBox& object) {
        return covers_object(*crop, object, least);
      };
      if (crop && std::ranges::any_of(objects, is_covered)) return *crop;
    }
    return image;
  }

  std::vector<PixelBox> objects_in(const PixelBox& image, const Tensor& boxes) const {
    if (boxes.rank() != 3 || boxes.shape()[2] != 4)
      reject("the bounding boxes must have shape [?,?,4], but have {}", to_string(boxes.shape()));
    const auto edges = boxes.values<float>();
    for (const float edge : edges) {
      if (std::isnan(edge) || edge < 0 || edge > 1)
        reject("a box has an edge at {}, not in [0, 1]", edge);
    }
    if (edges.empty() && !may_lack_objects_)
      reject("there are no bounding boxes, and use_image_if_no_bounding_boxes is not set");
    if (edges.empty()) return {image};
    std::vector<PixelBox> objects;
    for (std::size_t at = 0; at < edges.size(); at += 4) {
      const auto pixel = [&](std::size_t i) {
        const auto length = static_cast<float>(i % 2 == 0 ? image.height : image.width);
        return static_cast<std::int64_t>(edges[at + i] * length);
      };
      objects.push_back({pixel(0), pixel(1), pixel(2) - pixel(0), pixel(3) - pixel(1)});
    }
    return objects;
  }

  std::optional<PixelBox> draw_crop(const PixelBox& image, CropDraws& draws) const {
    const float ratio = draws.fraction() * (ratios_[1] - ratios_[0]) + ratios_[0];
    if (image.height == 0 || image.width == 0 || areas_[0] > areas_[1] || ratio <= 0)
      return std::nullopt;
    const auto rounded = [](float x) { return std::lrint(std::clamp(x, -0x1p31F, 0x1p31F)); };
    const auto width_for = [&](std::int64_t rows) {
      return rounded(static_cast<float>(rows) * ratio);
    };
    const auto area_for = [&](std::int64_t rows) { return box_area(rows, width_for(rows)); };
    const float least =
        areas_[0] * static_cast<float>(image.width) * static_cast<float>(image.height);
    const float most =
        areas_[1] * static_cast<float>(image.width) * static_cast<float>(image.height);

    std::int64_t tallest = rounded(std::sqrt(most / ratio));
    if (width_for(tallest) > image.width) {
      tallest = static_cast<std::int64_t>((static_cast<double>(image.width) + 0.5 - 1e-7F) / ratio);
      if (width_for(tallest) > image.width) --tallest;
    }
    tallest = std::min(tallest, image.height);
    std::int64_t height = std::min<std::int64_t>(rounded(std::sqrt(least / ratio)), tallest);
    if (height < tallest) height += draws.below(tallest - height + 1);
    // Rounding may have left the area just out of its range.
    if (area_for(height) < least) ++height;
    if (area_for(height) > most) --height;
    const std::int64_t width = width_for(height);
    if (area_for(height) < least || area_for(height) > most || height <= 0 || width <= 0 ||
        height > image.height || width > image.width) {
      return std::nullopt;
    }
    const std::int64_t top = height < image.height ? draws.below(image.height - height) : 0;
    const std::int64_t left = width < image.width ? draws.below(image.width - width) : 0;
    return PixelBox{top, left, height, width};
  }

  std::vector<float> ratios_;
  std::vector<float> areas_;
  bool may_lack_objects_;
  Tensor least_share_;  // where it is an attribute
};

Kernel make_distorted_box(const KernelSetup& setup) {
  return [sampler = CropSampler(setup.node),
          stream = RandomStream::of(setup.node, setup.resources)](KernelContext& context) {
    sampler.run(context, stream->reserve(sampler.attempts));  // an attempt draws up to four words
  };
}

Kernel make_stateless_distorted_box(const KernelSetup& setup) {
  return [sampler = CropSampler(setup.node)](KernelContext& context) {
    sampler.run(context, generator_of_stateless_seed(context.input(3)));
  };
}

}  // namespace

void add_distorted_box_kernels(Device& device) {
  device.add("SampleDistortedBoundingBox", make_distorted_box);
  device.add("SampleDistortedBoundingBoxV2", make_distorted_box);
  device.add("StatelessSampleDistortedBoundingBox", make_stateless_distorted_box);
}

}  // namespace headrace::cpu
