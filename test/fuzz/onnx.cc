// Seeds: test/data/onnx_seeds/*.onnx
#include "test/fuzz/frame/frame.h"
#include "test/fuzz/frame/graphs.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  headrace::fuzz_graph(headrace::as_text(data, size), headrace::GraphFormat::kOnnx);
  return 0;
}
