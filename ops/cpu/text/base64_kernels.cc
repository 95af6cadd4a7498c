#include "core/fail.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/data/map_strings.h"
#include "ops/data/number_text.h"

// TensorFlow's base64 is the one for URLs, and its padding is optional.
namespace headrace::cpu {
namespace {

constexpr std::string_view kBase64Digits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
constexpr std::uint8_t kNoBase64Digit = 0xFF;
constexpr auto kBase64Values = [] {
  std::array<std::uint8_t, 256> values{};
  values.fill(kNoBase64Digit);
  for (std::uint8_t value = 0; const char digit : kBase64Digits)
    values[static_cast<unsigned char>(digit)] = value++;
  return values;
}();

std::string to_base64(std::string_view bytes, bool is_padded) {
  const std::size_t digits = (4 * bytes.size() + 2) / 3;
  std::string text(is_padded ? (digits + 3) / 4 * 4 : digits, '=');
  auto digit = text.begin();
  std::uint32_t bits = 0;
  int count = 0;
  for (const char byte : bytes) {
    bits = bits << 8 | static_cast<unsigned char>(byte);
    for (count += 8; count >= 6; count -= 6) *digit++ = kBase64Digits[bits >> (count - 6) & 63];
  }
  if (count > 0) *digit = kBase64Digits[bits << (6 - count) & 63];
  return text;
}

std::string from_base64(std::string_view text) {
  std::string_view digits = text;
  if (text.size() % 4 == 0 && text.ends_with('='))
    digits.remove_suffix(text.ends_with("==") ? 2 : 1);
  if (digits.size() % 4 == 1) reject("{} has a length that no base64 has", excerpt(text));
  std::string bytes(3 * digits.size() / 4, '\0');
  auto byte = bytes.begin();
  std::uint32_t bits = 0;
  int count = 0;
  for (const char& digit : digits) {
    const std::uint8_t value = kBase64Values[static_cast<unsigned char>(digit)];
    if (value == kNoBase64Digit) {
      reject("{} is not web-safe base64, which has - and _ for + and /: byte {} is {}",
             excerpt(text), &digit - text.data(), excerpt({&digit, 1}));
    }
    bits = bits << 6 | value;
    count += 6;
    if (count < 8) continue;
    count -= 8;
    *byte++ = static_cast<char>(bits >> count);
  }
  return bytes;
}

Kernel make_encode_base64(const KernelSetup& setup) {
  return [is_padded = setup.node.attr<bool>("pad")](KernelContext& context) {
    map_strings<std::string>(context, 100,
                             [&](std::string_view bytes) { return to_base64(bytes, is_padded); });
  };
}

void decode_base64(KernelContext& context) {
  const Tensor& input = context.input(0);
  Tensor& output = context.allocate_output(0, DType::kString, input.shape());
  auto bytes = output.mutable_values<std::string>().begin();
  for (const std::string& text : input.values<std::string>()) {
    context.cancellation().check(20 + std::ssize(text));
    *bytes++ = from_base64(text);
  }
}

}  // namespace

void add_base64_kernels(Device& device) {
  device.add("EncodeBase64", make_encode_base64);
  device.add_simple("DecodeBase64", decode_base64);
}

}  // namespace headrace::cpu
