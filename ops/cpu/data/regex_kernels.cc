#include <re2/re2.h>

#include "core/fail.h"
#include "core/process/fork.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/data/map_strings.h"
#include "ops/data/number_text.h"

namespace headrace::cpu {
namespace {

/// Keeps the pattern that was last used, since it seldom changes. Thread-safe.
class RegexCache {
 public:
  std::shared_ptr<const RE2> compile(const std::string& pattern) {
    const std::lock_guard lock(mutex_);
    if (!last_ || last_->pattern() != pattern) last_ = std::make_shared<RE2>(pattern, RE2::Quiet);
    if (!last_->ok()) reject("the pattern {} is invalid: {}", excerpt(pattern), last_->error());
    return last_;
  }

 private:
  ForkSafeMutex mutex_;
  std::shared_ptr<const RE2> last_;
};

/// The Static ops have as attributes what the others have as inputs.
Tensor static_operand(const Node& node, std::string_view name) {
  return node.op.starts_with("Static") ? Tensor::scalar(node.attr<std::string>(name)) : Tensor();
}

const std::string& regex_operand(const KernelContext& context, int input, const Tensor& fixed) {
  return (fixed.has_value() ? fixed : context.input(input)).item<std::string>();
}

Kernel make_full_match(const KernelSetup& setup) {
  return [cache = std::make_shared<RegexCache>(),
          pattern = static_operand(setup.node, "pattern")](KernelContext& context) {
    const auto regex = cache->compile(regex_operand(context, 1, pattern));
    map_strings<bool>(context, 100,
                      [&](const std::string& text) { return RE2::FullMatch(text, *regex); });
  };
}

Kernel make_regex_replace(const KernelSetup& setup) {
  return [cache = std::make_shared<RegexCache>(), pattern = static_operand(setup.node, "pattern"),
          rewrite = static_operand(setup.node, "rewrite"),
          is_global = setup.node.attr<bool>("replace_global")](KernelContext& context) {
    const auto regex = cache->compile(regex_operand(context, 1, pattern));
    const std::string& replacement = regex_operand(context, 2, rewrite);
    map_strings<std::string>(context, 300, [&](std::string text) {
      if (is_global) {
        RE2::GlobalReplace(&text, *regex, replacement);
      } else {
        RE2::Replace(&text, *regex, replacement);
      }
      return text;
    });
  };
}

}  // namespace

void add_regex_kernels(Device& device) {
  for (const char* op : {"RegexFullMatch", "StaticRegexFullMatch"}) device.add(op, make_full_match);
  for (const char* op : {"RegexReplace", "StaticRegexReplace"}) device.add(op, make_regex_replace);
}

}  // namespace headrace::cpu
