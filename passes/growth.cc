#include "passes/growth.h"

#include "graph/storage/census.h"

namespace headrace {
namespace {

// Both together stay under 1 GiB for a small graph, and real models come near neither.
constexpr std::int64_t kFreeCopyBytes = 256 << 20;
constexpr std::int64_t kMostNewConstantBytes = 512 << 20;
// Keras nests its calls about this deep, and each level may be copied.
constexpr std::int64_t kCopiesOfModule = 8;

}  // namespace

GrowthLimits::GrowthLimits(const Module& module) : constant_bytes_left_(kMostNewConstantBytes) {
  std::int64_t bytes = Census::of(module.graph).bytes_spent();
  for (const auto& entry : module.functions) bytes += Census::of(entry.second.body).bytes_spent();
  copy_bytes_left_ = kFreeCopyBytes + kCopiesOfModule * bytes;
}

GrowthLimits::Meter::Meter(GrowthLimits& limits, const Pass& pass, const Graph& graph)
    : graph_(graph),
      measures_constants_(pass.growth == Growth::kComputesConstants),
      start_(reading()) {
  if (measures_constants_) bytes_left_ = &limits.constant_bytes_left_;
  if (pass.growth == Growth::kCopiesFunctions) bytes_left_ = &limits.copy_bytes_left_;
}

GrowthLimits::Meter::~Meter() {
  if (bytes_left_) *bytes_left_ -= reading() - start_;
}

const char* GrowthLimits::Meter::obstacle() const {
  if (!bytes_left_ || reading() - start_ <= *bytes_left_) return nullptr;
  return measures_constants_ ? "the passes have made all the constants that they may"
                             : "the passes have copied all the functions that they may";
}

std::int64_t GrowthLimits::Meter::reading() const {
  const Census& census = Census::of(graph_);
  return measures_constants_ ? census.constant_bytes() : census.bytes_spent();
}

}  // namespace headrace
