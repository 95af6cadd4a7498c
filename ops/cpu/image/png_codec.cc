#include <bit>
#include <cstring>

#include <png.h>

#include "core/fail.h"
#include "ops/cpu/image/codecs.h"

namespace headrace::cpu {
namespace {

constexpr std::int64_t kNsPerPngByte = 5;

void ignore_png_warning(png_structp /*png*/, png_const_charp /*message*/) {}

/// Owns what libpng allocates to read or to write one file.
class PngState {
 public:
  explicit PngState(bool is_writing) : is_writing_(is_writing) {
    png = is_writing
              ? png_create_write_struct(PNG_LIBPNG_VER_STRING, this, fail, ignore_png_warning)
              : png_create_read_struct(PNG_LIBPNG_VER_STRING, this, fail, ignore_png_warning);
    info = png_create_info_struct(png);
    if (info) return;
    destroy();
    throw std::bad_alloc();
  }
  PngState(const PngState&) = delete;
  PngState& operator=(const PngState&) = delete;
  ~PngState() { destroy(); }

  png_structp png;
  png_infop info;

 private:
  static void fail(png_structp failed, png_const_charp message) {
    const auto& state = *static_cast<const PngState*>(png_get_error_ptr(failed));
    reject("cannot {} the PNG: {}", state.is_writing_ ? "encode" : "decode", message);
  }
  void destroy() {
    is_writing_ ? png_destroy_write_struct(&png, &info)
                : png_destroy_read_struct(&png, &info, nullptr);
  }

  bool is_writing_;
};

void read_png_bytes(png_structp png, png_bytep to, std::size_t count) {
  auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (count > rest.size()) reject("the PNG is truncated");
  std::ranges::copy(rest.substr(0, count), to);
  rest.remove_prefix(count);
}

/// Asks libpng for TensorFlow's conversions. Returns the number of channels that they give.
int request_png_channels(png_structp png, png_infop info, int wanted) {
  const int type = png_get_color_type(png, info);
  const int bits = png_get_bit_depth(png, info);
  const bool has_palette = type == PNG_COLOR_TYPE_PALETTE;
  const bool has_color = (type & PNG_COLOR_MASK_COLOR) != 0;
  const bool has_alpha = (type & PNG_COLOR_MASK_ALPHA) != 0;
  const bool has_clear_color = png_get_valid(png, info, PNG_INFO_tRNS) != 0;
  const int own = has_palette ? (has_clear_color ? 4 : 3) : png_get_channels(png, info);
  const int channels = wanted > 0 ? wanted : own;
  if (channels % 2 == 1) {
    if (has_alpha || has_clear_color) png_set_strip_alpha(png);
  } else if (!has_alpha) {
    has_clear_color ? png_set_tRNS_to_alpha(png)
                    : png_set_add_alpha(png, (1U << bits) - 1, PNG_FILLER_AFTER);
  }
  png_set_packing(png);
  if (has_palette) png_set_palette_to_rgb(png);
  if (!has_color && bits < 8) png_set_expand_gray_1_2_4_to_8(png);
  if (has_color && channels < 3) png_set_rgb_to_gray(png, PNG_ERROR_ACTION_NONE, 0.299, 0.587);
  if (!has_color && channels >= 3) png_set_gray_to_rgb(png);
  return channels;
}

}  // namespace

Tensor decode_png(std::string_view file, const DecoderOptions& options,
                  Cancellation& cancellation) {
  const PngState state(false);
  png_struct* const png = state.png;
  png_info* const info = state.info;
  png_set_read_fn(png, &file, read_png_bytes);
  // Text changes no pixel, and may inflate to far more than the file's size.
  for (const char* chunk : {"zTXt", "iTXt", "tEXt"}) {
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER,
                                reinterpret_cast<png_const_bytep>(chunk), 1);
  }
  png_read_info(png, info);
  const std::int64_t height = png_get_image_height(png, info);
  const std::int64_t width = png_get_image_width(png, info);
  require_pixel_limit(options, height, width);
  const int channels = request_png_channels(png, info, options.channels);
  const bool is_deep = png_get_bit_depth(png, info) == 16 && options.dtype != DType::kUInt8;
  if (!is_deep) png_set_strip_16(png);
  if (is_deep && std::endian::native == std::endian::little) png_set_swap(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);

  Tensor pixels(is_deep ? DType::kUInt16 : DType::kUInt8, {height, width, channels});
  const auto row_bytes = static_cast<std::int64_t>(pixels.byte_size()) / height;
  if (std::cmp_not_equal(png_get_rowbytes(png, info), row_bytes))
    reject("this PNG cannot be decoded to {} channels", channels);
  auto* const out = static_cast<png_bytep>(pixels.mutable_data());
  for (std::int64_t row = 0; row < passes * height; ++row) {
    cancellation.check(kNsPerPngByte * row_bytes);
    png_read_row(png, out + row % height * row_bytes, nullptr);
  }
  png_read_end(png, info);
  if (is_deep || options.dtype == DType::kUInt8) return pixels;
  pixels = cast(pixels, DType::kUInt16);
  for (std::uint16_t& value : pixels.mutable_values<std::uint16_t>()) value *= 0x101;
  return pixels;
}

std::string encode_png(const Tensor& pixels, int compression, Cancellation& cancellation) {
  constexpr std::array kTypes = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                                 PNG_COLOR_TYPE_RGB_ALPHA};
  constexpr int kMostZlibMemory = 9;
  const Shape& shape = pixels.shape();
  if (pixels.size() == 0 || shape[2] > 4 || std::max(shape[0], shape[1]) > PNG_UINT_31_MAX)
    reject("a PNG cannot hold an image of shape {}", to_string(shape));
  std::string file;
  const PngState state(true);
  png_struct* const png = state.png;
  const png_rw_ptr append = [](png_structp writer, png_bytep data, std::size_t count) {
    static_cast<std::string*>(png_get_io_ptr(writer))->append(reinterpret_cast<char*>(data), count);
  };
  png_set_write_fn(png, &file, append, [](png_structp /*writer*/) {});
  png_set_compression_level(png, compression);
  png_set_compression_mem_level(png, kMostZlibMemory);
  png_set_IHDR(png, state.info, shape[1], shape[0], pixels.dtype() == DType::kUInt8 ? 8 : 16,
               kTypes[shape[2] - 1], PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
               PNG_FILTER_TYPE_DEFAULT);
  png_write_info(png, state.info);
  if constexpr (std::endian::native == std::endian::little) png_set_swap(png);
  const auto row_bytes = static_cast<std::int64_t>(pixels.byte_size()) / shape[0];
  for (std::int64_t row = 0; row < shape[0]; ++row) {
    cancellation.check(10 * kNsPerPngByte * row_bytes);
    png_write_row(png, static_cast<png_const_bytep>(pixels.data()) + row * row_bytes);
  }
  png_write_end(png, nullptr);
  return file;
}

}  // namespace headrace::cpu
