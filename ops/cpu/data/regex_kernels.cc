#include <re2/re2.h>

#include "core/fail.h"
#include "core/process/fork.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/data/map_strings.h"
#include "ops/cpu/text/simple_pattern.h"
#include "ops/data/number_text.h"

namespace headrace::cpu {
namespace {

struct CompiledRegex {
  CompiledRegex(const std::string& pattern, std::string replacement)
      : regex(pattern, RE2::Quiet), rewrite(std::move(replacement)) {
    if (regex.ok()) simple = SimpleReplacer::of(regex, rewrite);
  }

  RE2 regex;
  std::string rewrite;
  std::optional<SimpleReplacer> simple;
};

/// Keeps the pattern that was last used, since it seldom changes. Thread-safe.
class RegexCache {
 public:
  std::shared_ptr<const CompiledRegex> compile(const std::string& pattern,
                                               const std::string& rewrite = {}) {
    const std::lock_guard lock(mutex_);
    if (!last_ || last_->regex.pattern() != pattern || last_->rewrite != rewrite)
      last_ = std::make_shared<CompiledRegex>(pattern, rewrite);
    if (!last_->regex.ok())
      reject("the pattern {} is invalid: {}", excerpt(pattern), last_->regex.error());
    return last_;
  }

 private:
  ForkSafeMutex mutex_;
  std::shared_ptr<const CompiledRegex> last_;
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
    const auto compiled = cache->compile(regex_operand(context, 1, pattern));
    map_strings<bool>(context, 100, [&](const std::string& text) {
      return RE2::FullMatch(text, compiled->regex);
    });
  };
}

Kernel make_regex_replace(const KernelSetup& setup) {
  return [cache = std::make_shared<RegexCache>(), pattern = static_operand(setup.node, "pattern"),
          rewrite = static_operand(setup.node, "rewrite"),
          is_global = setup.node.attr<bool>("replace_global")](KernelContext& context) {
    const auto compiled =
        cache->compile(regex_operand(context, 1, pattern), regex_operand(context, 2, rewrite));
    const SimpleReplacer* simple = is_global && compiled->simple ? &*compiled->simple : nullptr;
    map_strings<std::string>(context, simple ? 50 : 300, [&](const std::string& text) {
      if (simple && simple->can_handle(text)) return simple->replaced(text);
      std::string result = text;
      if (is_global) {
        RE2::GlobalReplace(&result, compiled->regex, compiled->rewrite);
      } else {
        RE2::Replace(&result, compiled->regex, compiled->rewrite);
      }
      return result;
    });
  };
}

}  // namespace

void add_regex_kernels(Device& device) {
  for (const char* op : {"RegexFullMatch", "StaticRegexFullMatch"}) device.add(op, make_full_match);
  for (const char* op : {"RegexReplace", "StaticRegexReplace"}) device.add(op, make_regex_replace);
}

}  // namespace headrace::cpu
