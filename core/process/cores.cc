#include "core/process/cores.h"

#include <algorithm>
#include <thread>

#include <sched.h>

namespace headrace {

int core_count() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof(cores), &cores) == 0) return CPU_COUNT(&cores);
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));  // over 1,024
}

}  // namespace headrace
