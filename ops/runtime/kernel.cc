#include <headrace/kernel.h>

#include "core/fail.h"
#include "core/ownership.h"
#include "ops/runtime/kernel_call.h"

namespace headrace {

namespace {

/// The graph lets any input pass for one of unknown dtype, but kernels trust what a node declares.
bool has_known_dtypes(const Node& node) {
  const auto is_unknown = [&](const ArgDef& arg) {
    const auto attr = node.attrs.find(arg.type_attr);
    const DType* dtype = attr == node.attrs.end() ? nullptr : attr->second.get_if<DType>();
    return dtype && *dtype == DType::kUnknown;
  };
  return std::ranges::count(node.inputs, DType::kUnknown, &Value::dtype) == 0 &&
         std::ranges::count(node.outputs, DType::kUnknown, &Type::dtype) == 0 &&
         std::ranges::none_of(node.def->inputs, is_unknown);
}

}  // namespace

void Cancellation::poll() {
  until_poll_ns_ = kPollIntervalNs;
  if (!cancelled_ && poll_ && *poll_ && (*poll_)()) cancelled_ = true;
  if (cancelled_) fail(ErrorCode::kCancelled, "the run was cancelled");
}

void* KernelContext::allocate_output_in_place(int i, DType dtype, const Shape& shape) {
  for (const int input : inputs_) {
    const Slot& slot = slots_[input];
    const Tensor& tensor = slot.owned;
    if (slot.value == &tensor && Ownership::has_buffer(tensor) && tensor.dtype() == dtype &&
        tensor.shape() == shape && slot.uses_left.load(std::memory_order_acquire) == 1 &&
        Ownership::is_sole(tensor)) {
      set_output(i, tensor);
      return const_cast<void*>(tensor.data());
    }
  }
  return allocate_output(i, dtype, shape).mutable_data();
}

void KernelContext::share(std::int64_t count, double total_ns, const Workers::Body& body) const {
  workers_.run(count, total_ns, body, cancellation_);
}

void Device::add(const std::string& op, KernelFactory factory) {
  const std::lock_guard lock(mutex_);
  if (!factories_.emplace(op, std::move(factory)).second) {
    reject("op '{}' already has a {} kernel", op, name_);
  }
}

void Device::add_simple(const std::string& op, Kernel kernel) {
  add(op, [kernel = std::move(kernel)](const KernelSetup& /*setup*/) { return kernel; });
}

void Device::remove(const std::string& op) {
  const std::lock_guard lock(mutex_);
  factories_.erase(op);
}

bool Device::has_kernel(std::string_view op) const {
  const std::lock_guard lock(mutex_);
  return factories_.contains(op);
}

Kernel Device::make_kernel(const KernelSetup& setup) const {
  std::unique_lock lock(mutex_);
  const auto found = factories_.find(setup.node.op);
  if (found == factories_.end()) {
    fail(ErrorCode::kUnimplemented, "op '{}' has no {} kernel", setup.node.op, name_);
  }
  const KernelFactory factory = found->second;
  lock.unlock();  // a factory may prepare a function, and so make kernels itself
  if (!has_known_dtypes(setup.node))
    fail(ErrorCode::kUnimplemented, "the dtype of an input or an output is not known");
  return factory(setup);
}

}  // namespace headrace
