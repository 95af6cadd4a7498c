#include "ops/runtime/resources.h"

#include <atomic>
#include <chrono>

namespace headrace {
namespace {

constinit std::atomic<double> waited_seconds = 0;

}  // namespace

void Variable::list_handles(std::vector<Tensor>& handles) const {
  const std::lock_guard lock(mutex);
  if (is_handle(value.dtype())) handles.push_back(value);
}

void Variable::check_initialized() const {
  if (!value.has_value())
    fail(ErrorCode::kFailedPrecondition, "variable '{}' has not been initialized", name);
}

void Variable::check_fits(const Shape& shape, const Tensor& given) const {
  if (shape == given.shape() || shape.is_compatible_with(given.shape())) return;
  reject("variable '{}' has shape {}, but the value has shape {}", name, to_string(shape),
         to_string(given.shape()));
}

Variable& variable_of(const Tensor& handle, DType dtype) {
  auto& variable = resource_of<Variable>(handle);
  if (variable.dtype != dtype)
    reject("variable '{}' is {}, not {}", variable.name, to_string(variable.dtype),
           to_string(dtype));
  return variable;
}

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
      values[(container.empty() ? "" : container + "/") + variable->name] =
          variable->value.on_host();
  }
  return values;
}

}  // namespace headrace
