#include "test/cuda/device/gpu_test.h"

#include <cstdlib>

#include <dlfcn.h>

#include "session/accelerators.h"

namespace headrace {

void GpuTest::SetUp() {
  try {
    RecordProperty("device", gpu().start());
  } catch (const Error& error) {
    // A GPU that is there but does not start is a failure.
    if (error.code() != ErrorCode::kFailedPrecondition) throw;
    GTEST_SKIP() << error.what();
  }
}

Accelerator& gpu() { return *find_accelerator("cuda"); }

emulated::Controls* emulator() {
  static emulated::Controls* const controls = []() -> emulated::Controls* {
    gpu();
    const char* path = std::getenv("HEADRACE_CUDA_MODULE");
    void* module = path ? dlopen(path, RTLD_NOW | RTLD_NOLOAD) : nullptr;
    void* entry = module ? dlsym(module, "headrace_emulated_gpu") : nullptr;
    return entry ? reinterpret_cast<decltype(&headrace_emulated_gpu)>(entry)() : nullptr;
  }();
  return controls;
}

bool is_abridged() { return emulator() && !std::getenv("HEADRACE_ALL_GPU_CASES"); }

void expect_as_on_cpu(const std::string& graph, const std::vector<std::string>& fetches,
                      const std::map<std::string, Type>& feeds,
                      const std::vector<std::string>& inits) {
  for (const char* passes : {"none", "default"}) {
    const Session reference(parse(graph), {"none"});
    const Session session(parse(graph), on_gpu(passes));
    if (!inits.empty()) {
      reference.run({}, {}, inits);
      session.run({}, {}, inits);
    }
    for (unsigned run = 0, seed = 0; run < kRunsToReplay; ++run) {
      std::map<std::string, Tensor> values;
      for (const auto& [name, type] : feeds)
        values[name] = random_tensor(type.dtype, type.shape, ++seed);
      const std::vector<Tensor> wanted = reference.run(fetches, values);
      const std::vector<Tensor> got = session.run(fetches, values);
      for (std::size_t i = 0; i < fetches.size(); ++i)
        ASSERT_TRUE(is_exactly(got[i], wanted[i]))
            << fetches[i] << ", " << passes << ", run " << run;
    }
  }
}

}  // namespace headrace
