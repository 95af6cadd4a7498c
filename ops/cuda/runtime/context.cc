#include "ops/cuda/runtime/context.h"

#include <limits>

#include "core/fail.h"
#include "ops/cuda/codegen/architecture.h"

namespace headrace::cuda {
namespace {

[[noreturn]] void fail_to_start(cudaError_t status) {
  int driver = 0;
  cudaDriverGetVersion(&driver);
  constexpr auto kCode = ErrorCode::kFailedPrecondition;
  if (driver == 0) fail(kCode, "CUDA needs an NVIDIA driver, and none is installed");
  if (status == cudaErrorInsufficientDriver) {
    fail(kCode, "the NVIDIA driver is for CUDA {}, but this build needs CUDA {}", driver / 1000,
         CUDART_VERSION / 1000);
  }
  fail(kCode, "CUDA finds no GPU: {}", cudaGetErrorString(status));
}

}  // namespace

void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // so that another library's next check does not report it again
  fail(status == cudaErrorMemoryAllocation ? ErrorCode::kResourceExhausted : ErrorCode::kInternal,
       "{} failed: {}", doing, cudaGetErrorString(status));
}

Context& Context::get() {
  static Context& context = *new Context;  // never destroyed: tensors may outlive static objects
  return context;
}

Context::Context() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess || count == 0)
    fail_to_start(status == cudaSuccess ? cudaErrorNoDevice : status);
  constexpr const char* kDoing = "starting the GPU";
  cudaDeviceProp properties{};
  check(cudaGetDevice(&device), kDoing);
  check(cudaGetDeviceProperties(&properties, device), kDoing);
  name = properties.name;
  architecture = 10 * properties.major + properties.minor;
  Architecture::for_card(architecture);  // refuses a card that is too old
  multiprocessors = properties.multiProcessorCount;
  memory_bytes = properties.totalGlobalMem;

  // A pool of our own, which keeps what is freed for the next run.
  cudaMemPoolProps pool_properties{};
  pool_properties.allocType = cudaMemAllocationTypePinned;
  pool_properties.location.type = cudaMemLocationTypeDevice;
  pool_properties.location.id = device;
  check(cudaMemPoolCreate(&pool, &pool_properties), kDoing);
  std::uint64_t everything = std::numeric_limits<std::uint64_t>::max();
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &everything), kDoing);

  check(cudaStreamCreateWithFlags(&copy_stream, cudaStreamDefault), kDoing);
  check(cudaStreamCreateWithFlags(&free_stream, cudaStreamNonBlocking), kDoing);
}

DeviceScope::DeviceScope() noexcept {
  const int ours = Context::get().device;
  if (cudaGetDevice(&previous_) != cudaSuccess || previous_ == ours) previous_ = -1;
  if (previous_ >= 0) cudaSetDevice(ours);
}

DeviceScope::~DeviceScope() {
  if (previous_ >= 0) cudaSetDevice(previous_);
}

}  // namespace headrace::cuda
