#include "ops/cuda/codegen/architecture.h"

#include <algorithm>
#include <vector>

#include <nvrtc.h>

#include "core/fail.h"

namespace headrace::cuda {

Architecture Architecture::for_card(int capability) {
  int count = 0;
  nvrtcGetNumSupportedArchs(&count);
  std::vector<int> known(count);
  if (count == 0 || nvrtcGetSupportedArchs(known.data()) != NVRTC_SUCCESS)
    fail(ErrorCode::kInternal, "NVRTC does not say which GPUs it compiles for");
  return for_card(capability, known);
}

Architecture Architecture::for_card(int capability, std::span<const int> known) {
  int nearest = 0;
  for (const int number : known)
    nearest = number <= capability ? std::max(nearest, number) : nearest;
  if (nearest > 0) return {nearest, nearest != capability};
  const int oldest = std::ranges::min(known);
  fail(ErrorCode::kFailedPrecondition,
       "the GPU has compute capability {}.{}, but the installed CUDA compiles only for {}.{} and "
       "later: it needs a build against an older toolkit",
       capability / 10, capability % 10, oldest / 10, oldest % 10);
}

std::string Architecture::name() const {
  return fmt::format("{}_{}", is_ptx ? "compute" : "sm", number);
}

}  // namespace headrace::cuda
