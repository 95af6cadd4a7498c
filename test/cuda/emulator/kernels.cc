#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <vector>

#include <dlfcn.h>
#include <fmt/format.h>
#include <nvrtc.h>
#include <unistd.h>

#include "test/cuda/emulator/blocks.h"

// A "cubin" here is its own source, from NVRTC 0.0. The host's compiler builds it when a kernel is
// looked up.
namespace headrace::emulated {
namespace {

constexpr std::size_t kMostSharedBytes = 48 << 10;
constexpr std::size_t kMostParameterBytes = 4096;

std::string emulator_source(const char* name) {
  std::ostringstream text;
  text << std::ifstream(std::filesystem::path(HEADRACE_EMULATOR_SOURCES) / name).rdbuf();
  return std::move(text).str();
}

std::string with_dynamic_shared_as_pointers(std::string text) {
  constexpr std::string_view kWords = "extern __shared__";
  for (std::size_t at = 0; (at = text.find(kWords, at)) != std::string::npos;) {
    const std::size_t brackets = text.find("[]", at);
    text.replace(brackets, 2, " = DynamicShared()");
    text.insert(text.rfind(' ', brackets - 1), "* const");
    text.erase(at, kWords.size());
  }
  return text;
}

/// Misaligned accesses and indices past an array's end trap.
KernelEntry build_kernel(const std::string& source, const char* name) {
  static const std::string header =
      emulator_source("kernel_abi.h") + emulator_source("intrinsics.cuh");
  constexpr const char* kCommand = HEADRACE_EMULATOR_COMPILER
      " -std=c++17 -O0 -w -pipe -fPIC -shared -nostdlib -nostdinc -fvisibility=hidden"
      " -ffp-contract=off -fno-exceptions -fsanitize=alignment,bounds"
      " -fsanitize-undefined-trap-on-error";
  const std::string text = fmt::format(
      "// {0}\n{1}{2}\nextern \"C\" __attribute__((visibility(\"default\"))) void "
      "describe_kernel(headrace::emulated::KernelEntry* entry) {{\n"
      "*entry = emulated_entry<{3}>({3});\n}}\n",
      kCommand, header, with_dynamic_shared_as_pointers(source), name);
  const std::string path = fmt::format("{}/{}-{:016x}.so", HEADRACE_EMULATOR_CACHE, name,
                                       std::hash<std::string>()(text));
  if (!std::filesystem::exists(path)) {
    std::filesystem::create_directories(HEADRACE_EMULATOR_CACHE);
    const std::string own = fmt::format("{}.{}", path, gettid());
    std::ofstream(own + ".cc") << text;
    // libgcc converts float16, and a Python process does not have it in scope.
    // NOLINTNEXTLINE(bugprone-command-processor): the host's compiler, on a file of our own
    if (std::system(fmt::format("{0} '{1}.cc' -lgcc -o '{1}'", kCommand, own).c_str()) != 0)
      fault(own + ".cc does not compile");
    std::filesystem::rename(own, path);
    std::filesystem::remove(own + ".cc");
  }
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) fault(dlerror());
  KernelEntry entry{};
  reinterpret_cast<void (*)(KernelEntry*)>(dlsym(library, "describe_kernel"))(&entry);
  return entry;
}

}  // namespace
}  // namespace headrace::emulated

using namespace headrace::emulated;

struct _nvrtcProgram {  // NOLINT(bugprone-reserved-identifier): NVRTC's name for it
  std::string source;
};

nvrtcResult nvrtcVersion(int* major, int* minor) { return *major = *minor = 0, NVRTC_SUCCESS; }
const char* nvrtcGetErrorString(nvrtcResult /*result*/) { return "an emulated error"; }
nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* src, const char*, int,
                               const char* const*, const char* const*) {
  return *program = new _nvrtcProgram{src}, NVRTC_SUCCESS;
}
nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) { return delete *program, NVRTC_SUCCESS; }
nvrtcResult nvrtcCompileProgram(nvrtcProgram, int, const char* const*) { return NVRTC_SUCCESS; }
nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram, std::size_t* sizeret) {
  return *sizeret = 1, NVRTC_SUCCESS;
}
nvrtcResult nvrtcGetProgramLog(nvrtcProgram, char* log) { return *log = '\0', NVRTC_SUCCESS; }
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, std::size_t* sizeret) {
  return *sizeret = program->source.size() + 1, NVRTC_SUCCESS;
}
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* cubin) {
  std::memcpy(cubin, program->source.c_str(), program->source.size() + 1);
  return NVRTC_SUCCESS;
}
// NOLINTBEGIN(readability-identifier-naming): as NVRTC's header has them
nvrtcResult nvrtcGetNumSupportedArchs(int* numArchs) { return *numArchs = 1, NVRTC_SUCCESS; }
nvrtcResult nvrtcGetSupportedArchs(int* supportedArchs) {
  return *supportedArchs = 90, NVRTC_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)
nvrtcResult nvrtcGetPTXSize(nvrtcProgram, std::size_t*) { fault("the emulated card needs no PTX"); }
nvrtcResult nvrtcGetPTX(nvrtcProgram, char*) { fault("the emulated card needs no PTX"); }

struct CUkern_st {
  std::string name;
  KernelEntry entry;
  std::weak_ptr<std::string> source;  // expires when its library is unloaded
};

struct CUlib_st {
  std::shared_ptr<std::string> source;
  std::vector<std::unique_ptr<CUkern_st>> kernels = {};
};

cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* code, cudaJitOption*, void**,
                                unsigned, cudaLibraryOption*, void**, unsigned) {
  *library = new CUlib_st{std::make_shared<std::string>(static_cast<const char*>(code))};
  return cudaSuccess;
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) { return delete library, cudaSuccess; }

cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library, const char* name) {
  const CUkern_st built{name, build_kernel(*library->source, name), library->source};
  *kernel = library->kernels.emplace_back(std::make_unique<CUkern_st>(built)).get();
  return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** args,
                             std::size_t shared, cudaStream_t stream) {
  const auto lock = lock_device();
  const auto& kernel = *static_cast<const CUkern_st*>(function);
  const KernelEntry& entry = kernel.entry;
  const auto is_within = [](std::size_t count, std::size_t most) { return count - 1 < most; };
  if (!is_within(grid.x, 0x7fffffff) || !is_within(grid.y, 0xffff) || !is_within(grid.z, 0xffff) ||
      !is_within(block.z, 64) ||
      !is_within(std::size_t{block.x} * block.y * block.z, kMostBlockThreads) ||
      shared + (entry.shared_end - entry.shared_begin) > kMostSharedBytes) {
    return cudaErrorInvalidConfiguration;
  }
  std::vector<std::vector<char>> values;
  std::size_t bytes = 0;
  for (const auto* parameter = entry.parameters; parameter->size > 0; ++parameter, ++args) {
    const void* address = parameter->is_pointer ? *static_cast<void**>(*args) : nullptr;
    if (address && !is_device_memory(address, 0) && !is_pinned_memory(address))
      fault(fmt::format("argument {} of {} is not on the device", values.size(), kernel.name));
    const auto* value = static_cast<const char*>(*args);
    values.emplace_back(value, value + parameter->size);
    bytes += parameter->size;
  }
  if (bytes > kMostParameterBytes) return cudaErrorInvalidValue;
  if (!is_capturing(stream)) ++headrace_emulated_gpu()->launches;
  enqueue(stream, [kernel, grid, block, shared, values = std::move(values)]() mutable {
    if (kernel.source.expired()) fault(kernel.name + " was unloaded before it ran");
    std::vector<void*> addresses;
    addresses.reserve(values.size());
    for (std::vector<char>& value : values) addresses.push_back(value.data());
    run_grid(kernel.entry, grid, block, addresses.data(), shared);
  });
  return cudaSuccess;
}
