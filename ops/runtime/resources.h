#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <typeinfo>

#include <headrace/node.h>

#include "core/fail.h"
#include "core/process/fork.h"
#include "graph/resource_names.h"
#include "ops/runtime/holder.h"

namespace headrace {

/// The state of a `VariableV2` or a `VarHandleOp`. A read copies `value`, which shares its
/// elements, so a later update copies them first and the read stays a snapshot.
struct Variable final : Container {
  static constexpr std::string_view kKind = "a variable";
  Variable(std::string name, DType dtype, Shape shape)
      : name(std::move(name)), dtype(dtype), declared_shape(std::move(shape)) {}

  void list_handles(std::vector<Tensor>& handles) const override;

  /// These throw. The mutex must be held.
  void check_initialized() const;
  void check_fits(const Shape& shape, const Tensor& given) const;

  const std::string name;
  const DType dtype;
  const Shape declared_shape;
  mutable ForkSafeMutex mutex;  // guards `value`
  Tensor value;                 // has no value until it is assigned; may be on a device
};

/// The time that all threads of the process have spent waiting for variables and iterators.
double seconds_spent_waiting();

/// Calls `wait`, and adds its time to that total.
void count_as_waiting(const std::function<void()>& wait);

inline std::unique_lock<std::mutex> lock_resource(std::mutex& mutex) {
  std::unique_lock lock(mutex, std::try_to_lock);
  if (!lock) count_as_waiting([&] { lock.lock(); });
  return lock;
}

/// The T that a resource tensor points to.
template <class T>
T& resource_of(const Tensor& tensor) {
  Object* object = tensor.handle().get();
  if (!object || typeid(*object) != typeid(T)) reject("the resource is not {}", T::kKind);
  return static_cast<T&>(*object);
}

/// Throws unless the handle is to a variable of this dtype.
Variable& variable_of(const Tensor& handle, DType dtype);

/// A session's variables and iterators. Kernels look theirs up once, when they are made.
class ResourceManager {
 public:
  /// A handle to the resource that `node` stands for, which is made on first use from its name and
  /// `args`. Nodes share one if they have the same `container` and `shared_name`.
  template <class T, class... Args>
  Tensor handle_for(const Node& node, const Args&... args) {
    const std::string& name = resource_name(node);
    return Tensor::holding(DType::kResource,
                           find<T>(node.attr<std::string>("container"), name, name, args...));
  }

  /// The session's T of this name, which is made from `args` on first use.
  template <class T, class... Args>
  std::shared_ptr<T> named(const std::string& name, const Args&... args) {
    return find<T>("", name, args...);
  }
  template <class T>
  std::shared_ptr<T> only() {
    return named<T>("");
  }
  /// Makes `named` give a T that others have too. Must come before any kernel is made.
  template <class T>
  void adopt(const std::string& name, std::shared_ptr<T> resource) {
    resources_[{T::kKind, "", name}] = std::move(resource);
  }

  /// The values of the initialized variables, by name.
  std::map<std::string, Tensor> variable_values();

  /// If set before any kernel is made, pipelines count their time in it.
  std::shared_ptr<class StageProfile> stage_profile;

 private:
  template <class T, class... Args>
  std::shared_ptr<T> find(const std::string& container, const std::string& name,
                          const Args&... args) {
    const std::lock_guard lock(mutex_);
    Handle& handle = resources_[{T::kKind, container, name}];
    if (!handle) handle = std::make_shared<T>(args...);
    return std::static_pointer_cast<T>(handle);
  }

  ForkSafeMutex mutex_;
  std::map<std::tuple<std::string_view, std::string, std::string>, Handle> resources_;
};

}  // namespace headrace
