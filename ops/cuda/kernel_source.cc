#include "ops/cuda/kernel_source.h"

#include <fmt/format.h>

#include "ops/cuda/compiler.h"

namespace headrace::cuda {

// 32-bit division is several times faster. The margin is for threads past the end.
KernelSource::KernelSource(std::int64_t largest) : is_wide_(largest >= std::int64_t{1} << 30) {}

std::string KernelSource::parameter(std::string_view type, KernelCall::Argument argument) {
  std::string name = fmt::format("p{}", arguments_.size());
  declarations_.push_back(fmt::format("{} {}", type, name));
  arguments_.push_back(std::move(argument));
  return name;
}

std::string KernelSource::pointer(int value, DType dtype) {
  std::string& name = pointers_[value];
  if (name.empty())
    name =
        parameter(fmt::format("{}* __restrict__", device_type(dtype)), KernelCall::Address{value});
  return name;
}

std::string KernelSource::scalar(const Tensor& value) {
  return parameter(device_type(value.dtype()), value);
}

std::string KernelSource::index(std::int64_t number) {
  return parameter("Index",
                   cast(Tensor::scalar(number), is_wide_ ? DType::kUInt64 : DType::kUInt32));
}

std::string KernelSource::offset(std::int64_t number) {
  return parameter("Offset",
                   cast(Tensor::scalar(number), is_wide_ ? DType::kInt64 : DType::kInt32));
}

std::string KernelSource::flag(const char* message) {
  std::string& name = flags_[message];
  if (name.empty()) name = parameter("int*", KernelCall::Flag{message});
  return name;
}

KernelCall KernelSource::finish(std::string name, std::int64_t blocks, const std::string& body) && {
  std::string source = fmt::format(
      "{0}{1}typedef u{2} Index;\ntypedef i{2} Offset;\n{3}"
      "extern \"C\" __global__ void __launch_bounds__(kBlockThreads) {4}({5}) {{\n{6}}}\n",
      device_source("arithmetic"), device_source("reduction"), is_wide_ ? 64 : 32, formulas_.text(),
      name, fmt::join(declarations_, ", "), body);
  return {std::move(name), std::move(source), blocks, std::move(arguments_)};
}

}  // namespace headrace::cuda
