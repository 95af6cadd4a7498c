#include "ops/cpu/base/kernels.h"
#include "ops/cpu/ragged/ragged_io.h"
#include "ops/cpu/text/text_rows.h"
#include "ops/cpu/text/unicode.h"
#include "ops/data/number_text.h"
#include "ops/shapes/schemas.h"

namespace headrace::cpu {
namespace {

constexpr std::int64_t kNsPerCharacter = 5;

/// What becomes of malformed characters, and of control characters if those count as such.
struct CharacterPolicy {
  enum class Errors : std::uint8_t { kStrict, kReplace, kIgnore };

  explicit CharacterPolicy(const Node& node)
      : errors(choice_attr<Errors>(node, "errors", {"strict", "replace", "ignore"})),
        replaces_controls(node.op != "UnicodeEncode" &&
                          node.attr<bool>("replace_control_characters")) {
    const auto given = node.attr<std::int64_t>("replacement_char");
    if (given < 0 || given > 0x10FFFF)
      reject("replacement_char is {}, which is no code point", given);
    replacement = static_cast<std::int32_t>(given);
  }

  bool is_strict() const { return errors == Errors::kStrict; }
  bool drops() const { return errors == Errors::kIgnore; }
  bool objects_to(std::int32_t code_point) const {
    return code_point < (replaces_controls ? ' ' : 0);
  }

  Errors errors;
  bool replaces_controls;
  std::int32_t replacement;
};

std::string input_encoding(const Node& node) {
  std::string encoding = node.attr<std::string>("input_encoding");
  const CharacterDecoder exists(encoding);
  return encoding;
}

UnicodeForm output_form(const Node& node) {
  return choice_attr<UnicodeForm>(node, "output_encoding", {"UTF-8", "UTF-16-BE", "UTF-32-BE"});
}

[[noreturn]] void reject_character(std::string_view text, const DecodedCharacter& character,
                                   std::string_view encoding) {
  if (character.code_point != DecodedCharacter::kMalformed)
    reject("{} has a control character at byte {}", excerpt(text), character.offset);
  reject("{} is not valid {} at byte {}", excerpt(text), encoding, character.offset);
}

template <class T>
void output_character_vector(KernelContext& context, int output, const PooledVector<T>& values) {
  Tensor& tensor = context.allocate_output(output, kDTypeOf<T>, {std::ssize(values)});
  std::ranges::copy(values, tensor.mutable_values<T>().begin());
}

Kernel make_unicode_decode(const KernelSetup& setup) {
  return [policy = CharacterPolicy(setup.node), encoding = input_encoding(setup.node),
          dtype = text_splits_dtype(setup.node),
          has_offsets = setup.node.outputs.size() == 3](KernelContext& context) {
    const auto texts = context.input(0).values<std::string>();
    Tensor splits = Tensor::zeros(DType::kInt64, {std::ssize(texts) + 1});
    auto row_end = splits.mutable_values<std::int64_t>().begin();
    CharacterDecoder decoder(encoding);
    PooledVector<std::int32_t> code_points;
    PooledVector<std::int64_t> offsets;
    code_points.reserve(texts.empty() ? 0 : texts[0].size());
    for (const std::string& text : texts) {
      context.cancellation().check(kNsPerCharacter * (1 + std::ssize(text)));
      for (const DecodedCharacter& character : decoder.decode(text)) {
        const bool is_bad = policy.objects_to(character.code_point);
        if (is_bad && policy.drops()) continue;
        // Unlike transcoding, strict decoding replaces a control character.
        if (character.code_point == DecodedCharacter::kMalformed && policy.is_strict())
          reject_character(text, character, encoding);
        code_points.push_back(is_bad ? policy.replacement : character.code_point);
        if (has_offsets) offsets.push_back(character.offset);
      }
      *++row_end = std::ssize(code_points);
    }
    context.set_output(0, splits_as(dtype, splits));
    output_character_vector(context, 1, code_points);
    if (has_offsets) output_character_vector(context, 2, offsets);
  };
}

Kernel make_unicode_transcode(const KernelSetup& setup) {
  return [policy = CharacterPolicy(setup.node), encoding = input_encoding(setup.node),
          form = output_form(setup.node)](KernelContext& context) {
    const Tensor& input = context.input(0);
    auto result = context.allocate_output(0, DType::kString, input.shape())
                      .mutable_values<std::string>()
                      .begin();
    CharacterDecoder decoder(encoding);
    for (const std::string& text : input.values<std::string>()) {
      context.cancellation().check(2 * kNsPerCharacter * (1 + std::ssize(text)));
      result->reserve(text.size());
      for (const DecodedCharacter& character : decoder.decode(text)) {
        const bool is_bad = policy.objects_to(character.code_point);
        if (is_bad && policy.drops()) continue;
        if (is_bad && policy.is_strict()) reject_character(text, character, encoding);
        append_code_point(is_bad ? policy.replacement : character.code_point, form, *result);
      }
      ++result;
    }
  };
}

Kernel make_unicode_encode(const KernelSetup& setup) {
  text_splits_dtype(setup.node);
  return [policy = CharacterPolicy(setup.node),
          form = output_form(setup.node)](KernelContext& context) {
    const Tensor checked = checked_text_splits(context.input(1), context.input(0));
    const auto splits = checked.values<std::int64_t>();
    const auto code_points = context.input(0).values<std::int32_t>();
    const auto texts = context.allocate_output(0, DType::kString, {std::ssize(splits) - 1})
                           .mutable_values<std::string>();
    for (std::size_t row = 0; row < texts.size(); ++row) {
      const std::int64_t length = splits[row + 1] - splits[row];
      context.cancellation().check(kNsPerCharacter * (1 + length));
      for (const std::int32_t code_point : code_points.subspan(splits[row], length)) {
        const bool is_bad = !is_unicode_scalar(code_point);
        if (is_bad && policy.drops()) continue;
        if (is_bad && policy.is_strict())
          reject("{} is a surrogate, or outside the range of Unicode", code_point);
        append_code_point(is_bad ? policy.replacement : code_point, form, texts[row]);
      }
    }
  };
}

void find_scripts(KernelContext& context) {
  const auto code_points = context.input(0).values<std::int32_t>();
  const auto scripts = context.allocate_output(0, DType::kInt32, context.input(0).shape())
                           .mutable_values<std::int32_t>();
  context.parallel_for(std::ssize(scripts), kNsPerCharacter,
                       [&](std::int64_t begin, std::int64_t end) {
                         for (std::int64_t i = begin; i < end; ++i)
                           scripts[i] = script_of(code_points[i]);
                       });
}

}  // namespace

void add_unicode_kernels(Device& device) {
  for (const char* op : {"UnicodeDecode", "UnicodeDecodeWithOffsets"})
    device.add(op, make_unicode_decode);
  device.add("UnicodeTranscode", make_unicode_transcode);
  device.add("UnicodeEncode", make_unicode_encode);
  device.add_simple("UnicodeScript", find_scripts);
}

}  // namespace headrace::cpu
