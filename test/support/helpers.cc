#include "test/support/helpers.h"

#include <cstdlib>
#include <random>

#include <headrace/builder.h>

#include "core/dispatch.h"
#include "formats/files/files.h"

namespace headrace {

Module parse(const std::string& text) {
  return parse_module("headrace 1\n" + text, GraphFormat::kHr);
}

std::string text_of(const Module& module) {
  std::string text = serialize_module(module, GraphFormat::kHr);
  for (std::size_t at = 0; (at = text.find(" from (")) != std::string::npos;)
    text.erase(at, text.find('\n', at) - at);
  return text.substr(text.find('\n'));
}

Tensor tensor(const std::string& text) {
  return *parse("t = Const() value=" + text).graph.value("t").constant();
}

Tensor random_tensor(DType dtype, const Shape& shape, unsigned seed) {
  std::mt19937 engine(seed);
  Tensor values(DType::kFloat64, shape);
  for (double& value : values.mutable_values<double>())
    value = static_cast<double>(engine() % 64) / 8 - 4;
  return cast(values, dtype);
}

Tensor run_op(const std::string& op, const std::vector<Tensor>& inputs, const Attrs& attrs,
              int threads) {
  Module module(op_registry());
  Builder builder(module);
  Signature signature;
  std::vector<Expr> placeholders;
  for (const Tensor& input : inputs) {
    signature.feeds.push_back("in" + std::to_string(placeholders.size()));
    placeholders.push_back(builder.placeholder(signature.feeds.back(), input.dtype()));
  }
  signature.fetches = {builder.op(op, placeholders, attrs).name()};
  return Session(module, {"none", threads, threads}).prepare(signature)(inputs)[0];
}

testing::AssertionResult is_exactly(const Tensor& got, const Tensor& wanted) {
  const auto canonical = [](const Tensor& source) {
    if (!contains(kFloats | kHalves, source.dtype())) return source;
    Tensor wide = cast(source, DType::kFloat64);
    for (double& value : wide.mutable_values<double>()) value = std::isnan(value) ? NAN : value;
    return wide;
  };
  if (got.dtype() == wanted.dtype() && canonical(got) == canonical(wanted))
    return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << "got " << to_string(got, 32) << ", wanted " << to_string(wanted, 32);
}

std::string error_of(const std::function<void()>& action, std::optional<ErrorCode> code) {
  try {
    action();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), code.value_or(error.code())) << error.what();
    return error.what();
  }
  ADD_FAILURE() << "no error was thrown";
  return "";
}

std::filesystem::path source_path(const std::string& relative) {
  const char* moved = std::getenv("HEADRACE_SOURCE_DIR");
  return std::filesystem::path(moved && *moved ? moved : HEADRACE_SOURCE_DIR) / relative;
}

ScratchFolder::ScratchFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "headrace-test-XXXXXX";
  path_ = mkdtemp(pattern.data());
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  remove_all(path_, ignored);
}

std::string ScratchFolder::write(const std::string& name, std::string_view bytes) const {
  write_file(path_ / name, bytes);
  return path_ / name;
}

std::vector<std::string> ScratchFolder::names() const {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(path_))
    names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

}  // namespace headrace
