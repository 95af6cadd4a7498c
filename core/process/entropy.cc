#include "core/process/entropy.h"

#include <random>

namespace headrace {

std::uint64_t unpredictable_seed() {
  std::random_device device;
  return std::uniform_int_distribution<std::uint64_t>()(device);
}

}  // namespace headrace
