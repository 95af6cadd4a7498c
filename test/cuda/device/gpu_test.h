#pragma once

#include "ops/runtime/accelerator.h"
#include "test/cuda/emulator/controls.h"
#include "test/support/helpers.h"

namespace headrace {

/// Skips the test, with the reason, unless the loaded CUDA module has a device.
class GpuTest : public testing::Test {
 protected:
  void SetUp() override;
};

Accelerator& gpu();
/// Null on a real GPU.
emulated::Controls* emulator();
/// Whether to leave cases out, as on the emulator unless HEADRACE_ALL_GPU_CASES is set.
bool is_abridged();

inline SessionOptions on_gpu(std::string passes = "default") {
  return {.passes = std::move(passes), .device = "cuda"};
}

/// Enough runs with the same shapes that the last few are replays.
inline constexpr int kRunsToReplay = 5;

/// Runs the graph until it is replayed, on new values each time, and expects the CPU's bits.
void expect_as_on_cpu(const std::string& graph, const std::vector<std::string>& fetches,
                      const std::map<std::string, Type>& feeds,
                      const std::vector<std::string>& inits = {});

}  // namespace headrace
