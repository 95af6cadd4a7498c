#include <cuda_runtime_api.h>

#include "test/cli/program.h"
#include "test/cuda/host/scoped_variable.h"
#include "test/support/helpers.h"

namespace headrace {
namespace {

std::string error_on_cuda(const std::string& module) {
  const ScratchFolder folder;
  const ScopedVariable chosen("HEADRACE_CUDA_MODULE", module);
  const std::string graph =
      folder.write("graph.hr", "headrace 1\ny = Const() value=float32<>[1]\n");
  EXPECT_EQ(run_headrace({"run", graph, "--fetch", "y"}).status, 0);
  const ProgramRun outcome = run_headrace({"run", graph, "--fetch", "y", "--device", "cuda"});
  EXPECT_GT(outcome.status, 0);
  return outcome.err;
}

TEST(CudaStartup, SaysWhatIsMissingWithoutAGpu) {
  const ScopedVariable hidden("CUDA_VISIBLE_DEVICES", "");
  int driver = 0;
  cudaDriverGetVersion(&driver);
  EXPECT_THAT(error_on_cuda(""),
              HasSubstr(driver == 0                             ? "needs an NVIDIA driver"
                        : driver / 1000 < CUDART_VERSION / 1000 ? "this build needs CUDA"
                                                                : "finds no GPU"));
}

TEST(CudaStartup, SaysThatTheModuleIsMissingOrDamaged) {
  const ScratchFolder folder;
  EXPECT_THAT(error_on_cuda(folder / "absent.so"),
              AllOf(HasSubstr("no CUDA back end"), HasSubstr("absent.so")));
  EXPECT_THAT(error_on_cuda(folder.write("damaged.so", "text")),
              AllOf(HasSubstr("cannot be loaded"), HasSubstr("damaged.so")));
}

}  // namespace
}  // namespace headrace
