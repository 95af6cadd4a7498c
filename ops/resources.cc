#include "ops/resources.h"

#include <atomic>
#include <chrono>

namespace headrace {
namespace {

constinit std::atomic<double> waited_seconds = 0;

}  // namespace

double seconds_spent_waiting() { return waited_seconds; }

void count_as_waiting(const std::function<void()>& wait) {
  const auto start = std::chrono::steady_clock::now();
  wait();
  waited_seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

std::map<std::string, Tensor> ResourceManager::variable_values() {
  const std::lock_guard lock(mutex_);
  std::map<std::string, Tensor> values;
  for (const auto& [key, handle] : resources_) {
    auto* variable = dynamic_cast<Variable*>(handle.get());
    if (!variable) continue;
    const std::string& container = std::get<1>(key);
    const auto held = lock_resource(variable->mutex);
    if (variable->value.has_value())
      values[(container.empty() ? "" : container + "/") + variable->name] = variable->value;
  }
  return values;
}

}  // namespace headrace
