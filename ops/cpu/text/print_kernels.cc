#include <cstdio>

#include <headrace/shape_rules.h>

#include "core/fail.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/text/splitter.h"
#include "ops/cpu/text/tensor_summary.h"
#include "ops/data/number_text.h"
#include "ops/shapes/schemas.h"

namespace headrace::cpu {
namespace {

/// The parts of the template that lie around its placeholders.
std::vector<std::string> template_parts(const Node& node) {
  const auto& placeholder = node.attr<std::string>("placeholder");
  if (placeholder.empty()) reject("the placeholder is empty");
  TokenViews parts;
  Splitter::at(placeholder, -1).split(node.attr<std::string>("template"), parts);
  if (parts.size() != node.inputs.size() + 1) {
    reject("the template has {} placeholders, but there are {} inputs", parts.size() - 1,
           node.inputs.size());
  }
  return {parts.begin(), parts.end()};
}

Kernel make_string_format(const KernelSetup& setup) {
  return [parts = template_parts(setup.node),
          edge_count = setup.node.attr<std::int64_t>("summarize")](KernelContext& context) {
    std::string text = parts[0];
    for (int i = 0; i < context.input_count(); ++i)
      text += summary_by_edges(context.input(i), edge_count, context.cancellation()) + parts[i + 1];
    context.set_output(0, Tensor::scalar(std::move(text)));
  };
}

/// In one piece, so that the messages of several threads do not mix. A closed stream is no error.
void print_message(std::FILE* stream, const std::string& message) {
  std::fwrite(message.data(), 1, message.size(), stream);
  std::fflush(stream);
}

bool prints_to_stdout(const Node& node) {
  if (const auto& stream = node.attr<std::string>("output_stream"); stream.starts_with("file://")) {
    fail(ErrorCode::kUnimplemented,
         "it would print to {}, but no op writes a file: use stdout or stderr", excerpt(stream));
  }
  return position_of_choice(node, "output_stream",
                            {"stdout", "stderr", "log(info)", "log(warning)", "log(error)"}) == 0;
}

Kernel make_print_string(const KernelSetup& setup) {
  return [to_stdout = prints_to_stdout(setup.node),
          end = setup.node.attr<std::string>("end")](KernelContext& context) {
    require_rank(context.input(0).shape(), 0, "the input");
    print_message(to_stdout ? stdout : stderr, context.input(0).item<std::string>() + end);
  };
}

Kernel make_print_tensors(const KernelSetup& setup) {
  const Node& node = setup.node;
  return [message = node.attr<std::string>("message"), most = node.attr<std::int64_t>("first_n"),
          count = node.attr<std::int64_t>("summarize"),
          calls = std::make_shared<std::atomic<std::int64_t>>()](KernelContext& context) {
    context.set_output(0, context.input(0));
    if (most >= 0 && calls->fetch_add(1) >= most) return;
    std::string text = message;
    for (int i = 1; i < context.input_count(); ++i)
      text += '[' + summary_by_prefix(context.input(i), count, context.cancellation()) + ']';
    print_message(stderr, text + '\n');
  };
}

}  // namespace

void add_print_kernels(Device& device) {
  device.add("StringFormat", make_string_format);
  device.add("PrintV2", make_print_string);
  device.add("Print", make_print_tensors);
}

}  // namespace headrace::cpu
