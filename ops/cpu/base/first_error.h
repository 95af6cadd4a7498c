#pragma once

#include <exception>
#include <mutex>

#include <headrace/kernel.h>

namespace headrace::cpu {

/// As `parallel_for`, for a body that throws on bad data. The error is that of the earliest range,
/// so that it does not depend on the threads.
template <class Body>
void parallel_for_first_error(const KernelContext& context, std::int64_t count, double ns_per_item,
                              const Body& body) {
  std::mutex mutex;
  std::int64_t earliest = count;
  std::exception_ptr error;
  context.parallel_for(count, ns_per_item, [&](std::int64_t begin, std::int64_t end) {
    try {
      body(begin, end);
    } catch (const Error&) {
      const std::lock_guard lock(mutex);
      if (begin > earliest) return;
      earliest = begin;
      error = std::current_exception();
    }
  });
  if (error) std::rethrow_exception(error);
}

}  // namespace headrace::cpu
