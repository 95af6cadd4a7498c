#include <cstring>

#include "ops/cpu/base/pooled_vector.h"
#include "ops/cpu/image/codecs.h"
#include "ops/cpu/image/jpeg_huffman.h"

namespace headrace::cpu {
namespace {

constexpr std::int64_t kNsPerJpegPixel = 8;
constexpr JOCTET kMarkerByte = 0xFF;

/// One reading of a file.
class JpegReader {
 public:
  JpegReader(std::string_view file, const DecoderOptions& options, Cancellation& cancellation)
      : options_(options), cancellation_(cancellation) {
    info_.err = throwing_jpeg_errors(errors_);
    info_.client_data = this;
    jpeg_create_decompress(&info_);
    source_ = {
        .next_input_byte = reinterpret_cast<const JOCTET*>(file.data()),
        .bytes_in_buffer = file.size(),
        .init_source = [](j_decompress_ptr /*info*/) {},
        .fill_input_buffer = [](j_decompress_ptr info) -> boolean { return of(info).refill(); },
        .skip_input_data = [](j_decompress_ptr info, long count) { of(info).skip(count); },
        .resync_to_restart = jpeg_resync_to_restart,
        .term_source = [](j_decompress_ptr /*info*/) {}};
    info_.src = &source_;
    // Called for each row, and for each row of blocks in each scan of a progressive image.
    progress_.progress_monitor = [](j_common_ptr info) {
      JpegReader& reader = *static_cast<JpegReader*>(info->client_data);
      reader.cancellation_.check(kNsPerJpegPixel * reader.info_.image_width);
    };
    info_.progress = &progress_;
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&info_); }

  Shape read_header() {
    if (jpeg_read_header(&info_, TRUE) != JPEG_HEADER_OK) fail_truncated();
    return {info_.image_height, info_.image_width, info_.num_components};
  }

  /// After the header. Returns the shape of the whole result.
  Shape start() {
    if (options_.channels == 4) reject("a JPEG cannot be decoded to 4 channels");
    require_pixel_limit(options_, info_.image_height, info_.image_width);
    channels_ = options_.channels > 0 ? options_.channels : std::min(info_.num_components, 3);
    if (channels_ == 2) reject("a JPEG with 2 components cannot be decoded");
    const bool is_ink = info_.jpeg_color_space == JCS_CMYK || info_.jpeg_color_space == JCS_YCCK;
    info_.out_color_space = channels_ == 1 ? JCS_GRAYSCALE : is_ink ? JCS_CMYK : JCS_RGB;
    info_.do_fancy_upsampling = options_.has_fancy_upscaling;
    info_.scale_denom = options_.ratio;
    info_.dct_method = options_.has_accurate_dct ? JDCT_ISLOW : JDCT_IFAST;
    if (!jpeg_start_decompress(&info_)) fail_truncated();
    return {info_.output_height, info_.output_width, channels_};
  }

  /// After the header: whether the file is of the usual kind, in which a part has the pixels of
  /// the whole and nothing after the header can be an error. Damage to coded blocks never is.
  bool is_sound() {
    if (options_.ratio != 1 || !options_.has_fancy_upscaling) return false;
    for (int i = 0; i < info_.num_components; ++i) {
      const jpeg_component_info& component = info_.comp_info[i];
      if (component.h_samp_factor > (i == 0 ? 2 : 1)) return false;
      if (component.v_samp_factor > component.h_samp_factor) return false;
    }
    return only_scan(true).has_value();
  }

  /// After `start`. If this applies, `read` may throw JpegHuffmanDecoder::Irregular.
  void try_own_huffman_decoder() {
    constexpr std::size_t kLeastBytes = 512;  // that repay its tables
    const auto scan = info_.restart_interval == 0 ? only_scan(false) : std::nullopt;
    if (!scan || scan->size() < kLeastBytes) return;
    huffman_.emplace(info_, *scan);
    JpegHuffmanDecoder::install(info_, [](j_decompress_ptr info, JBLOCKROW* blocks) -> boolean {
      of(info).huffman_->decode(*info, blocks);
      return TRUE;
    });
  }

  /// After `start`. Decodes `margin` more columns on each side of the box.
  Tensor read(const PixelBox& box, std::int64_t margin) {
    const std::int64_t height = info_.output_height;
    const std::int64_t width = info_.output_width;
    if (box.top < 0 || box.left < 0 || box.height <= 0 || box.width <= 0 ||
        box.top + box.height > height || box.left + box.width > width) {
      reject("the crop window of {}x{} at ({}, {}) is not inside the image of {}x{}", box.height,
             box.width, box.top, box.left, height, width);
    }
    auto first = static_cast<JDIMENSION>(std::max<std::int64_t>(box.left - margin, 0));
    auto count = static_cast<JDIMENSION>(std::min(box.left + box.width + margin, width) - first);
    if (count < width) jpeg_crop_scanline(&info_, &first, &count);
    if (box.top > 0) jpeg_skip_scanlines(&info_, box.top);
    Tensor pixels(DType::kUInt8, {box.height, box.width, channels_});
    const std::int64_t rows = read_rows(box.left - first, pixels);
    if (rows < box.height) {
      make_up_rows(rows, pixels);
    } else if (box.top + box.height == height && !huffman_) {
      jpeg_finish_decompress(&info_);
    }
    return pixels;
  }

 private:
  static JpegReader& of(j_decompress_ptr info) {
    return *static_cast<JpegReader*>(info->client_data);
  }
  [[noreturn]] static void fail_truncated() { reject("the JPEG is truncated"); }

  /// The coded data, if the image is one Huffman scan and its end follows that.
  std::optional<std::span<const JOCTET>> only_scan(bool may_restart) {
    if (jpeg_has_multiple_scans(&info_) || info_.arith_code) return std::nullopt;
    const JOCTET* const begin = source_.next_input_byte;
    const JOCTET* const end = begin + source_.bytes_in_buffer;
    for (const JOCTET* at = begin;; at += 2) {
      at = static_cast<const JOCTET*>(std::memchr(at, kMarkerByte, end - at));
      if (!at || end - at < 2) return std::nullopt;
      if (at[1] == JPEG_EOI) return std::span(begin, at);
      const bool is_restart = at[1] >= JPEG_RST0 && at[1] < JPEG_RST0 + 8;
      if (at[1] != 0 && !(is_restart && may_restart)) return std::nullopt;
    }
  }

  /// At the end of the file. What is left is the unfinished block or segment. TensorFlow's recovery
  /// reads that again, and so must we to give its pixels.
  bool refill() {
    static constexpr std::array<JOCTET, 2> kEnd = {kMarkerByte, JPEG_EOI};
    const std::span rest(source_.next_input_byte, source_.bytes_in_buffer);
    if (!options_.recovers_truncated && !rest.empty()) return false;
    // Padding that is read again would never end.
    if (std::ranges::count(rest, kMarkerByte) < std::ssize(rest)) return true;
    if (!options_.recovers_truncated) fail_truncated();
    source_.next_input_byte = kEnd.data();
    source_.bytes_in_buffer = kEnd.size();
    return true;
  }

  void skip(long count) {
    const std::size_t skipped = std::min<std::size_t>(std::max(count, 0L), source_.bytes_in_buffer);
    source_.next_input_byte += skipped;
    source_.bytes_in_buffer -= skipped;
  }

  /// Leaves out the first `offset` pixels of each row. Returns how many rows the file had.
  std::int64_t read_rows(std::int64_t offset, Tensor& pixels) {
    const std::int64_t width = pixels.shape()[1];
    const bool is_ink = info_.out_color_space == JCS_CMYK;
    const bool is_direct = !is_ink && width == info_.output_width;
    PooledVector<JSAMPLE> line(is_direct ? 0 : info_.output_width * info_.output_components);
    JSAMPLE* out = pixels.mutable_values<std::uint8_t>().data();
    for (std::int64_t row = 0; row < pixels.shape()[0]; ++row, out += width * channels_) {
      JSAMPLE* target = is_direct ? out : line.data();
      if (jpeg_read_scanlines(&info_, &target, 1) == 0) return row;
      if (is_ink) {
        ink_to_light(target + 4 * offset, width, out);
      } else if (!is_direct) {
        std::copy_n(target + offset * channels_, width * channels_, out);
      }
    }
    return pixels.shape()[0];
  }

  void ink_to_light(const JSAMPLE* cmyk, std::int64_t width, JSAMPLE* rgb) const {
    const int inversion = info_.saw_Adobe_marker ? 0 : 255;  // Adobe stores ink inverted
    for (std::int64_t x = 0; x < width; ++x, cmyk += 4) {
      for (int i = 0; i < 3; ++i) *rgb++ = (cmyk[3] ^ inversion) * (cmyk[i] ^ inversion) / 255;
    }
  }

  void make_up_rows(std::int64_t rows, Tensor& pixels) const {
    const std::int64_t height = pixels.shape()[0];
    const float fraction = static_cast<float>(rows) / static_cast<float>(height);
    if (fraction < options_.acceptable_fraction)
      reject("the JPEG is truncated after {} of {} rows", rows, height);
    std::ranges::fill(pixels.mutable_values<std::uint8_t>().subspan(rows * pixels.size() / height),
                      0);
  }

  const DecoderOptions& options_;
  Cancellation& cancellation_;
  jpeg_decompress_struct info_{};
  jpeg_error_mgr errors_{};
  jpeg_source_mgr source_{};
  jpeg_progress_mgr progress_{};
  std::optional<JpegHuffmanDecoder> huffman_;
  int channels_ = 0;
};

Tensor decode_jpeg_box(std::string_view file, const DecoderOptions& options,
                       const std::optional<PixelBox>& box, std::int64_t margin,
                       Cancellation& cancellation) {
  const auto decode = [&](bool may_hurry) {
    JpegReader reader(file, options, cancellation);
    reader.read_header();
    const Shape whole = reader.start();
    if (may_hurry) reader.try_own_huffman_decoder();
    return reader.read(box.value_or(PixelBox{0, 0, whole[0], whole[1]}), margin);
  };
  try {
    return decode(true);
  } catch (const JpegHuffmanDecoder::Irregular&) {
    return decode(false);
  }
}

}  // namespace

Shape stored_jpeg_shape(std::string_view file, Cancellation& cancellation) {
  const DecoderOptions options;
  return JpegReader(file, options, cancellation).read_header();
}

Tensor decode_jpeg(std::string_view file, const DecoderOptions& options,
                   Cancellation& cancellation) {
  return decode_jpeg_box(file, options, std::nullopt, 0, cancellation);
}

Tensor decode_and_crop_jpeg(std::string_view file, const DecoderOptions& options,
                            const PixelBox& box, Cancellation& cancellation) {
  return decode_jpeg_box(file, options, box, 0, cancellation);
}

std::optional<Shape> sound_jpeg_shape(std::string_view file, const DecoderOptions& options,
                                      Cancellation& cancellation) {
  JpegReader reader(file, options, cancellation);
  reader.read_header();
  return reader.is_sound() ? std::optional(reader.start()) : std::nullopt;
}

Tensor decode_jpeg_part(std::string_view file, const DecoderOptions& options, const PixelBox& box,
                        Cancellation& cancellation) {
  // Upsampling reads the next colour sample, and works otherwise on fewer than three of them.
  constexpr std::int64_t kUpsamplingMargin = 4;
  return decode_jpeg_box(file, options, box, kUpsamplingMargin, cancellation);
}

}  // namespace headrace::cpu
