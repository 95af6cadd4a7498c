#include "ops/cpu/base/kernels.h"
#include "ops/cpu/ragged/ragged_io.h"
#include "ops/cpu/text/text_rows.h"

// The kernels that join tokens: into n-grams, or by segment.
namespace headrace::cpu {
namespace {

class NGramWriter {
 public:
  explicit NGramWriter(const Node& node)
      : separator_(node.attr<std::string>("separator")),
        left_pad_(node.attr<std::string>("left_pad")),
        right_pad_(node.attr<std::string>("right_pad")),
        widths_(node.list_attr<std::int64_t>("ngram_widths")),
        pad_width_(node.attr<std::int64_t>("pad_width")),
        keeps_short_rows_(node.attr<bool>("preserve_short_sequences")) {
    constexpr std::int64_t kMostWidth = 1 << 16;
    for (const std::int64_t width : widths_) {
      if (width < 1) reject("ngram_widths has {}, but they must be positive", width);
      if (width > kMostWidth && (pad_width_ < 0 || pad_width_ > kMostWidth))
        fail(ErrorCode::kResourceExhausted, "n-grams cannot be padded by over {}", kMostWidth);
    }
    if (widths_.empty() && keeps_short_rows_ && (pad_width_ < 0 || pad_width_ > kMostWidth))
      reject("without ngram_widths, pad_width must be from 0 to {}", kMostWidth);
  }

  /// Of the n-grams of a row.
  std::int64_t count(std::int64_t tokens) const {
    const std::int64_t whole = whole_count(tokens);
    return whole == 0 && keeps_short_rows_ && tokens > 0 ? 1 : whole;
  }

  void write(std::span<const std::string> tokens, std::span<std::string> ngrams,
             Cancellation& cancellation) const {
    const std::int64_t length = std::ssize(tokens);
    if (ngrams.empty()) return;
    if (whole_count(length) == 0)
      return join(tokens, -pad_width_, length + 2 * pad_width_, ngrams[0], cancellation);
    auto ngram = ngrams.begin();
    for (const std::int64_t width : widths_) {
      for (std::int64_t i = 0, count = count_of(length, width); i < count; ++i)
        join(tokens, i - padding(width), width, *ngram++, cancellation);
    }
  }

 private:
  /// No n-gram is padding alone, unless its row is empty.
  std::int64_t padding(std::int64_t width) const {
    return pad_width_ < 0 ? width - 1 : std::min(pad_width_, width - 1);
  }
  std::int64_t count_of(std::int64_t tokens, std::int64_t width) const {
    return std::max<std::int64_t>(0, tokens + 2 * padding(width) - width + 1);
  }
  std::int64_t whole_count(std::int64_t tokens) const {
    std::int64_t count = 0;
    for (const std::int64_t width : widths_) count += count_of(tokens, width);
    return count;
  }

  /// Places before and after the tokens hold the pads.
  void join(std::span<const std::string> tokens, std::int64_t first, std::int64_t width,
            std::string& ngram, Cancellation& cancellation) const {
    const auto part = [&](std::int64_t at) -> const std::string& {
      if (at < 0) return left_pad_;
      return at < std::ssize(tokens) ? tokens[at] : right_pad_;
    };
    std::size_t bytes = separator_.size() * (width - 1);
    for (std::int64_t at = first; at < first + width; ++at) bytes += part(at).size();
    cancellation.check(10 * width + static_cast<std::int64_t>(bytes));
    ngram.reserve(bytes);
    for (std::int64_t at = first; at < first + width; ++at) {
      if (at > first) ngram += separator_;
      ngram += part(at);
    }
  }

  std::string separator_;
  std::string left_pad_;
  std::string right_pad_;
  std::vector<std::int64_t> widths_;
  std::int64_t pad_width_;
  bool keeps_short_rows_;
};

Kernel make_ngrams(const KernelSetup& setup) {
  return [writer = NGramWriter(setup.node),
          dtype = text_splits_dtype(setup.node)](KernelContext& context) {
    const Tensor given_splits = checked_text_splits(context.input(1), context.input(0));
    const auto from = given_splits.values<std::int64_t>();
    const auto tokens = context.input(0).values<std::string>();
    Tensor splits = Tensor::zeros(DType::kInt64, given_splits.shape());
    const auto to = splits.mutable_values<std::int64_t>();
    // As in TensorFlow, empty rows are padded only if some row has a token.
    for (std::size_t row = 1; !tokens.empty() && row < to.size(); ++row)
      to[row] = dim_sum(to[row - 1], writer.count(from[row] - from[row - 1]));
    const auto ngrams =
        context.allocate_output(0, DType::kString, {to.back()}).mutable_values<std::string>();
    for (std::size_t row = 0; row + 1 < to.size(); ++row) {
      writer.write(tokens.subspan(from[row], from[row + 1] - from[row]),
                   ngrams.subspan(to[row], to[row + 1] - to[row]), context.cancellation());
    }
    context.set_output(1, splits_as(dtype, splits));
  };
}

Kernel make_segment_join(const KernelSetup& setup) {
  return [separator = setup.node.attr<std::string>("separator")](KernelContext& context) {
    const auto parts = context.input(0).values<std::string>();
    const Tensor ids = as_int64(context.input(1));
    const std::int64_t count = scalar_index(context.input(2), "num_segments");
    if (count < 0) reject("num_segments is {}, but must not be negative", count);
    const Shape row = shape_after(context.input(0).shape(), ids.shape(), "the inputs");
    const auto joined = context.allocate_output(0, DType::kString, chained_shape({count}, row))
                            .mutable_values<std::string>();
    const std::int64_t width = row.num_elements();
    auto part = parts.begin();
    for (const std::int64_t id : ids.values<std::int64_t>()) {
      if (id < 0 || id >= count) reject("segment {} is not among the {} segments", id, count);
      for (std::string& text : joined.subspan(id * width, width)) {
        context.cancellation().check(20);
        // So, as in TensorFlow, no separator follows the empty strings that a segment begins with.
        if (!text.empty()) text += separator;
        text += *part++;
      }
    }
  };
}

}  // namespace

void add_token_join_kernels(Device& device) {
  device.add("StringNGrams", make_ngrams);
  device.add("UnsortedSegmentJoin", make_segment_join);
}

}  // namespace headrace::cpu
