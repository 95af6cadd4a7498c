// The short cuts of RegexReplace, against RE2. The lines are a pattern, a rewrite, and the text.
#include <re2/re2.h>

#include "ops/cpu/text/simple_pattern.h"
#include "test/fuzz/frame/frame.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace headrace;
  std::string text(as_text(data, size));
  const auto take_line = [&] {
    std::string line = text.substr(0, text.find('\n'));
    text.erase(0, line.size() + 1);
    return line;
  };
  const RE2 regex(take_line(), RE2::Quiet);
  const std::string rewrite = take_line();
  if (!regex.ok()) return 0;
  const auto simple = cpu::SimpleReplacer::of(regex, rewrite);
  if (!simple || !simple->can_handle(text)) return 0;
  const std::string replaced = simple->replaced(text);
  RE2::GlobalReplace(&text, regex, rewrite);
  require(replaced == text, "a short cut gives what RE2 does");
  return 0;
}
