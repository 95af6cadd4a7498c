#include "test/support/helpers.h"

namespace headrace {
namespace {

Tensor noise_image(const Shape& shape) {
  return cast(cast(random_tensor(DType::kFloat32, shape), DType::kInt8), DType::kUInt8);
}

std::string decoding_error(const std::string& file, ErrorCode code = ErrorCode::kInvalidArgument) {
  return error_of([&] { run_op("DecodeImage", {Tensor::scalar(file)}); }, code);
}

// A progressive file has the same coefficients, and is read by libjpeg alone.
TEST(Images, OurHuffmanDecoderAgreesWithLibjpeg) {
  for (const int quality : {5, 75, 100}) {
    for (const int channels : {1, 3}) {
      for (const bool optimizes : {false, true}) {
        const auto round_trip = [&](bool is_progressive) {
          const Attrs attrs = {
              {"quality", quality}, {"optimize_size", optimizes}, {"progressive", is_progressive}};
          return run_op("DecodeJpeg",
                        {run_op("EncodeJpeg", {noise_image({83, 101, channels})}, attrs)});
        };
        EXPECT_TRUE(is_exactly(round_trip(false), round_trip(true))) << quality;
      }
    }
  }
}

TEST(Images, DamageIsNamedAndNotPrinted) {
  const Tensor image = noise_image({40, 40, 3});
  const auto jpeg = run_op("EncodeJpeg", {image}).item<std::string>();
  auto png = run_op("EncodePng", {image}).item<std::string>();
  testing::internal::CaptureStderr();
  EXPECT_THAT(decoding_error(jpeg.substr(0, jpeg.size() / 2)), HasSubstr("JPEG is truncated"));
  EXPECT_THAT(decoding_error(png.substr(0, png.size() / 2)), HasSubstr("PNG is truncated"));
  png[20] ^= 1;
  EXPECT_THAT(decoding_error(png), HasSubstr("CRC"));
  EXPECT_THAT(decoding_error("<html>"), HasSubstr("not a JPEG, PNG"));
  run_op("DecodeJpeg", {Tensor::scalar(jpeg.substr(0, jpeg.size() / 2) + "\xFF\xD9")});
  // Recovery must not read the last byte again and again.
  const Attrs recovers = {{"try_recover_truncated", true}};
  error_of([&] { run_op("DecodeJpeg", {Tensor::scalar(jpeg.substr(0, 3))}, recovers); });
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(Images, AHugeSizeInAHeaderIsRefused) {
  using namespace std::string_literals;
  auto jpeg = run_op("EncodeJpeg", {noise_image({8, 8, 3})}).item<std::string>();
  jpeg.replace(jpeg.find("\xFF\xC0") + 5, 4, "\x7F\x7F\x7F\x7F");
  const std::string gif = "GIF89a\1\0\1\0\0\0\0,\0\0\0\0\xFF\xFF\xFF\xFF\0\2\0;"s;
  const std::string bmp = "BM" + std::string(16, '\0') + "\0\0\1\0\0\0\1\0\1\0\x18\0\0\0\0\0"s;
  for (const std::string& file : {jpeg, gif, bmp}) {
    EXPECT_THAT(decoding_error(file, ErrorCode::kResourceExhausted),
                HasSubstr("limit of 134217728 pixels"));
  }
}

TEST(Images, FlipsOfAnyWidthMatchAStridedSlice) {
  const auto list = [](const std::vector<int>& values) { return Tensor::of(values); };
  for (const DType dtype : {DType::kUInt8, DType::kFloat32}) {
    for (const int channels : {1, 3}) {
      for (const int width : {1, 5, 6, 16, 17, 37}) {
        const Tensor image = cast(noise_image({3, width, channels}), dtype);
        EXPECT_EQ(run_op("ReverseV2", {image, list({1})}),
                  run_op("StridedSlice", {image, list({0, 0}), list({0, 0}), list({1, -1})},
                         {{"begin_mask", 3}, {"end_mask", 3}}));
      }
    }
  }
}

}  // namespace
}  // namespace headrace
