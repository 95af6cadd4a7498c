#include <memory>

#include <gif_lib.h>

#include "core/fail.h"
#include "ops/cpu/base/pooled_vector.h"
#include "ops/cpu/image/codecs.h"

namespace headrace::cpu {
namespace {

struct GifFrame {
  PixelBox box;
  std::vector<GifColorType> palette;
  int clear_index;
  PooledVector<GifPixelType> indices;
};

/// Reads frame by frame, since giflib's DGifSlurp allocates whatever the file asks for.
class GifReader {
 public:
  GifReader(std::string_view file, Cancellation& cancellation)
      : rest_(file), cancellation_(cancellation) {
    int error = 0;
    gif_.reset(DGifOpen(this, read_bytes, &error));
    if (!gif_) fail(error);
  }

  std::vector<GifFrame> read_frames(const DecoderOptions& options) {
    std::vector<GifFrame> frames;
    int clear_index = NO_TRANSPARENT_COLOR;
    for (;;) {
      GifRecordType type = UNDEFINED_RECORD_TYPE;
      // As in TensorFlow, whole frames are kept whatever follows them.
      if (DGifGetRecordType(gif_.get(), &type) == GIF_ERROR && frames.empty()) fail(gif_->Error);
      if (type == EXTENSION_RECORD_TYPE) {
        read_extension(clear_index);
      } else if (type == IMAGE_DESC_RECORD_TYPE) {
        check(DGifGetImageDesc(gif_.get()));
        height = std::max<std::int64_t>(height, gif_->Image.Height);
        width = std::max<std::int64_t>(width, gif_->Image.Width);
        require_pixel_limit(options, height, width, std::ssize(frames) + 1);
        frames.push_back(read_frame(std::exchange(clear_index, NO_TRANSPARENT_COLOR)));
      } else {
        return frames;
      }
    }
  }

  // Of the largest frames, which TensorFlow takes for the canvas.
  std::int64_t height = 0;
  std::int64_t width = 0;

 private:
  struct Closer {
    void operator()(GifFileType* gif) const { DGifCloseFile(gif, nullptr); }
  };

  static int read_bytes(GifFileType* gif, GifByteType* to, int count) {
    GifReader& reader = *static_cast<GifReader*>(gif->UserData);
    const std::size_t copied = reader.rest_.copy(reinterpret_cast<char*>(to), count);
    reader.rest_.remove_prefix(copied);
    return static_cast<int>(copied);
  }

  [[noreturn]] void fail(int error) const {
    if (rest_.empty()) reject("the GIF is truncated");
    const char* const cause = GifErrorString(error);
    reject("cannot decode the GIF: {}", cause ? cause : "it is damaged");
  }
  void check(int status) const {
    if (status == GIF_ERROR) fail(gif_->Error);
  }

  void read_extension(int& clear_index) {
    int code = 0;
    GifByteType* block = nullptr;
    check(DGifGetExtension(gif_.get(), &code, &block));
    GraphicsControlBlock control;
    if (code == GRAPHICS_EXT_FUNC_CODE && block &&
        DGifExtensionToGCB(block[0], block + 1, &control) == GIF_OK) {
      clear_index = control.TransparentColor;
    }
    while (block) check(DGifGetExtensionNext(gif_.get(), &block));
  }

  GifFrame read_frame(int clear_index) {
    using Pass = std::pair<int, int>;  // the first row, and the step
    const GifImageDesc& image = gif_->Image;
    const ColorMapObject* const palette = image.ColorMap ? image.ColorMap : gif_->SColorMap;
    if (!palette) reject("a frame of the GIF has no palette");
    if (image.Width <= 0 || image.Height <= 0) reject("a frame of the GIF has no pixels");
    GifFrame frame{{image.Top, image.Left, image.Height, image.Width},
                   {palette->Colors, palette->Colors + palette->ColorCount},
                   clear_index,
                   PooledVector<GifPixelType>(std::int64_t{image.Height} * image.Width)};
    const std::vector<Pass> passes = image.Interlace
                                         ? std::vector<Pass>{{0, 8}, {4, 8}, {2, 4}, {1, 2}}
                                         : std::vector<Pass>{{0, 1}};
    for (const auto& [first, step] : passes) {
      for (std::int64_t row = first; row < image.Height; row += step) {
        cancellation_.check(10 * frame.box.width);
        check(DGifGetLine(gif_.get(), &frame.indices[row * image.Width], image.Width));
      }
    }
    return frame;
  }

  std::string_view rest_;
  Cancellation& cancellation_;
  std::unique_ptr<GifFileType, Closer> gif_;
};

void paint_gif_frame(const GifFrame& frame, std::int64_t height, std::int64_t width,
                     std::uint8_t* canvas) {
  const PixelBox& box = frame.box;
  for (std::int64_t y = 0; y < std::min(box.height, height - box.top); ++y) {
    for (std::int64_t x = 0; x < std::min(box.width, width - box.left); ++x) {
      const int index = frame.indices[y * box.width + x];
      if (index == frame.clear_index) continue;
      if (index >= std::ssize(frame.palette))
        reject("the GIF uses colour {} of a palette of {}", index, frame.palette.size());
      std::uint8_t* const pixel = canvas + 3 * ((box.top + y) * width + box.left + x);
      pixel[0] = frame.palette[index].Red;
      pixel[1] = frame.palette[index].Green;
      pixel[2] = frame.palette[index].Blue;
    }
  }
}

}  // namespace

Tensor decode_gif(std::string_view file, const DecoderOptions& options,
                  Cancellation& cancellation) {
  if (options.channels != 0 && options.channels != 3)
    reject("a GIF cannot be decoded to {} channels", options.channels);
  GifReader reader(file, cancellation);
  const std::vector<GifFrame> frames = reader.read_frames(options);
  if (frames.empty()) reject("the GIF has no frames");
  const std::int64_t count = options.expands_animations ? std::ssize(frames) : 1;
  Tensor pixels = Tensor::zeros(DType::kUInt8, {count, reader.height, reader.width, 3});
  const std::int64_t size = pixels.size() / count;
  for (std::int64_t i = 0; i < count; ++i) {
    cancellation.check(size);
    std::uint8_t* const canvas = &pixels.mutable_values<std::uint8_t>()[i * size];
    if (i > 0) std::copy_n(canvas - size, size, canvas);
    paint_gif_frame(frames[i], reader.height, reader.width, canvas);
  }
  return pixels;
}

}  // namespace headrace::cpu
