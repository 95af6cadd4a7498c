#include "ops/cpu/image/codecs.h"
#include "ops/cpu/image/jpeg_errors.h"

namespace headrace::cpu {
namespace {

class JpegWriter {
 public:
  JpegWriter() {
    info_.err = throwing_jpeg_errors(errors_);
    info_.client_data = this;
    jpeg_create_compress(&info_);
    destination_.init_destination = [](j_compress_ptr info) { of(info).grow(); };
    destination_.empty_output_buffer = [](j_compress_ptr info) -> boolean {
      of(info).grow();
      return TRUE;
    };
    destination_.term_destination = [](j_compress_ptr /*info*/) {};
    info_.dest = &destination_;
  }
  JpegWriter(const JpegWriter&) = delete;
  JpegWriter& operator=(const JpegWriter&) = delete;
  ~JpegWriter() { jpeg_destroy_compress(&info_); }

  std::string write(const Tensor& pixels, const JpegSettings& settings,
                    Cancellation& cancellation) && {
    configure(pixels.shape(), settings);
    jpeg_start_compress(&info_, TRUE);
    if (!settings.xmp_metadata.empty()) {
      const std::string segment =
          std::string("http://ns.adobe.com/xap/1.0/") + '\0' + settings.xmp_metadata;
      jpeg_write_marker(&info_, JPEG_APP0 + 1, reinterpret_cast<const JOCTET*>(segment.data()),
                        segment.size());
    }
    const std::int64_t length = pixels.size() / pixels.shape()[0];
    for (std::int64_t at = 0; at < pixels.size(); at += length) {
      cancellation.check(3 * length);
      auto* row = const_cast<JSAMPLE*>(&pixels.values<std::uint8_t>()[at]);
      jpeg_write_scanlines(&info_, &row, 1);
    }
    jpeg_finish_compress(&info_);
    file_.resize(file_.size() - destination_.free_in_buffer);
    return std::move(file_);
  }

 private:
  static JpegWriter& of(j_compress_ptr info) {
    return *static_cast<JpegWriter*>(info->client_data);
  }

  void grow() {
    constexpr std::size_t kFirstSize = 16384;
    const std::size_t used = file_.size();
    file_.resize(std::max(2 * used, kFirstSize));
    destination_.next_output_byte = reinterpret_cast<JOCTET*>(&file_[used]);
    destination_.free_in_buffer = file_.size() - used;
  }

  void configure(const Shape& shape, const JpegSettings& settings) {
    info_.image_height = shape[0];
    info_.image_width = shape[1];
    info_.input_components = static_cast<int>(shape[2]);
    info_.in_color_space = shape[2] == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&info_);
    info_.optimize_coding = settings.optimizes_size;
    info_.density_unit = settings.density_unit;
    info_.X_density = settings.x_density;
    info_.Y_density = settings.y_density;
    jpeg_set_quality(&info_, settings.quality, TRUE);
    if (settings.is_progressive) jpeg_simple_progression(&info_);
    if (!settings.downsamples_chroma)
      info_.comp_info[0].h_samp_factor = info_.comp_info[0].v_samp_factor = 1;
  }

  jpeg_compress_struct info_{};
  jpeg_error_mgr errors_{};
  jpeg_destination_mgr destination_{};
  std::string file_;
};

}  // namespace

std::string encode_jpeg(const Tensor& pixels, const JpegSettings& settings,
                        Cancellation& cancellation) {
  const Shape& shape = pixels.shape();
  if (settings.channels > 0 ? shape[2] != settings.channels : shape[2] != 1 && shape[2] != 3)
    reject("an image of shape {} has the wrong number of channels", to_string(shape));
  if (pixels.size() == 0 || std::max(shape[0], shape[1]) > JPEG_MAX_DIMENSION)
    reject("a JPEG has 1 to {} rows and columns, not {}", JPEG_MAX_DIMENSION, to_string(shape));
  return JpegWriter().write(pixels, settings, cancellation);
}

}  // namespace headrace::cpu
