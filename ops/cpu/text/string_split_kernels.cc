#include <memory>

#include <headrace/shape_rules.h>

#include "ops/cpu/base/kernels.h"
#include "ops/cpu/text/splitter.h"

namespace headrace::cpu {
namespace {

std::string_view separator_input(const KernelContext& context) {
  require_rank(context.input(1).shape(), 0, "the separator");
  return context.input(1).item<std::string>();
}

/// Where it can, it copies as much of `text` as a string holds inline, and then cuts that short.
/// A copy of the token's own length would mispredict a branch for most words.
void copy_token(std::string_view token, std::string_view text, std::string& copy) {
  constexpr std::size_t kInlineBytes = 15;
  const auto readable = static_cast<std::size_t>(text.data() + text.size() - token.data());
  if (token.size() > kInlineBytes || readable < kInlineBytes) {
    copy = token;
    return;
  }
  std::destroy_at(&copy);
  std::construct_at(&copy, token.data(), kInlineBytes)->erase(token.size());
}

/// Outputs a sparse matrix, with the tokens of each string as a row.
void output_tokens(KernelContext& context, const Splitter& splitter) {
  require_rank(context.input(0).shape(), 1, "the input");
  const auto texts = context.input(0).values<std::string>();
  TokenViews tokens;
  tokens.reserve(std::min<std::size_t>(32 * texts.size(), 4096));
  PooledVector<std::int64_t> counts(texts.size());
  for (std::size_t row = 0; row < texts.size(); ++row) {
    context.cancellation().check(10 + 2 * std::ssize(texts[row]));
    const std::int64_t before = std::ssize(tokens);
    splitter.split(texts[row], tokens);
    counts[row] = std::ssize(tokens) - before;
  }

  const std::int64_t total = std::ssize(tokens);
  std::int64_t* index =
      context.allocate_output(0, DType::kInt64, {total, 2}).mutable_values<std::int64_t>().data();
  std::string* value =
      context.allocate_output(1, DType::kString, {total}).mutable_values<std::string>().data();
  const std::string_view* token = tokens.data();
  std::int64_t longest = 0;
  for (std::int64_t row = 0; row < std::ssize(counts); ++row) {
    const std::int64_t count = counts[row];
    context.cancellation().check(5 * count);
    longest = std::max(longest, count);
    for (std::int64_t column = 0; column < count; ++column) {
      *index++ = row;
      *index++ = column;
      copy_token(*token++, texts[row], *value++);
    }
  }
  const auto shape = context.allocate_output(2, DType::kInt64, {2}).mutable_values<std::int64_t>();
  shape[0] = std::ssize(texts);
  shape[1] = longest;
}

Kernel make_split_at_bytes(const KernelSetup& setup) {
  return [skips_empty = setup.node.attr<bool>("skip_empty")](KernelContext& context) {
    // Each delimiter costs a pass over the text, so none is to be there twice.
    std::string delimiters(separator_input(context));
    std::ranges::sort(delimiters);
    delimiters.erase(std::ranges::unique(delimiters).begin(), delimiters.end());
    output_tokens(context, Splitter::at_any_of(delimiters, skips_empty));
  };
}

Kernel make_split_at_separator(const KernelSetup& setup) {
  return [most_cuts = setup.node.attr<std::int64_t>("maxsplit")](KernelContext& context) {
    output_tokens(context, Splitter::at(separator_input(context), most_cuts));
  };
}

}  // namespace

void add_string_split_kernels(Device& device) {
  device.add("StringSplit", make_split_at_bytes);
  device.add("StringSplitV2", make_split_at_separator);
}

}  // namespace headrace::cpu
