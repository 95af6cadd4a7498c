#include "core/dispatch.h"
#include "graph/initial_values.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/elementwise/broadcast.h"
#include "ops/cpu/state/variables.h"
#include "ops/runtime/kernel_call.h"
#include "ops/shapes/schemas.h"

// A ref variable is a resource too, so both families share these kernels. An op that outputs its
// ref hands the handle on.
namespace headrace::cpu {

Tensor& initialized_value(Variable& variable) {
  variable.check_initialized();
  if (variable.value.is_on_device()) variable.value = variable.value.on_host();
  return variable.value;
}

namespace {

/// Kept beside a variable, so that a later plan does not restore one that has been destroyed.
struct Restoration final : Object {
  static constexpr std::string_view kKind = "a restoration";
  explicit Restoration(const std::string& /*name*/) {}
  bool is_done = false;  // guarded by the variable's mutex
};

/// Each execution makes a new variable, which goes with its last handle.
Kernel make_fresh_handle(const Node& node, const Shape& shape) {
  const Tensor* initial = initial_value(node);
  return [name = node.name, dtype = node.attr<DType>("dtype"), shape,
          value = initial ? *initial : Tensor()](KernelContext& context) {
    const auto variable = std::make_shared<Variable>(name, dtype, shape);
    variable->value = value;
    context.set_output(0, Tensor::holding(DType::kResource, variable));
  };
}

Kernel make_handle(const KernelSetup& setup) {
  const Node& node = setup.node;
  const Shape shape = node.attrs.contains("shape") ? shape_attr(node, "shape") : Shape::unknown();
  if (node.attrs.contains(kLostValueAttr)) {
    fail(ErrorCode::kFailedPrecondition, "the variable has no value: {}",
         node.attr<std::string>(kLostValueAttr));
  }
  if (node.op == "VarHandleOp" && is_anonymous_resource(node))
    return make_fresh_handle(node, shape);
  const Tensor handle =
      setup.resources.handle_for<Variable>(node, node.attr<DType>("dtype"), shape);
  if (const Tensor* initial = initial_value(node)) {
    Variable& variable = variable_of(handle, initial->dtype());
    auto& restoration = resource_of<Restoration>(setup.resources.handle_for<Restoration>(node));
    const auto lock = lock_resource(variable.mutex);
    if (!restoration.is_done && !variable.value.has_value()) variable.value = *initial;
    restoration.is_done = true;
  }
  return [handle](KernelContext& context) { context.lend_output(0, handle); };
}

Kernel make_read(const KernelSetup& setup) {
  return [dtype = setup.node.outputs[0].dtype](KernelContext& context) {
    Variable& variable = variable_of(context.input(0), dtype);
    const auto lock = lock_resource(variable.mutex);
    context.set_output(0, initialized_value(variable));
  };
}

Kernel make_snapshot(const KernelSetup& setup) {
  if (setup.node.inputs[0].type().is_ref) return make_read(setup);
  return [](KernelContext& context) { context.set_output(0, context.input(0)); };
}

void is_initialized(KernelContext& context) {
  auto& variable = resource_of<Variable>(context.input(0));
  const auto lock = lock_resource(variable.mutex);
  context.set_output(0, Tensor::scalar(variable.value.has_value()));
}

Kernel make_variable_shape(const KernelSetup& setup) {
  return [dtype = setup.node.outputs[0].dtype](KernelContext& context) {
    auto& variable = resource_of<Variable>(context.input(0));
    const auto lock = lock_resource(variable.mutex);
    variable.check_initialized();
    const Shape& shape = variable.value.shape();
    context.set_output(
        0, cast(Tensor::view(DType::kInt64, {shape.rank()}, shape.begin()), dtype).owned());
  };
}

Kernel make_destroy_variable(const KernelSetup& setup) {
  return [may_be_absent = setup.node.attr<bool>("ignore_lookup_error")](KernelContext& context) {
    auto& variable = resource_of<Variable>(context.input(0));
    const auto lock = lock_resource(variable.mutex);
    if (!may_be_absent && !variable.value.has_value())
      fail(ErrorCode::kNotFound, "variable '{}' does not exist", variable.name);
    variable.value.clear();
  };
}

Kernel make_assign(const KernelSetup& setup) {
  return [outputs_ref = !setup.node.outputs.empty(),
          validates = setup.node.attr<bool>("validate_shape")](KernelContext& context) {
    Tensor value = context.input(1).owned();
    Variable& variable = variable_of(context.input(0), value.dtype());
    variable.check_may_hold(value);
    if (outputs_ref) context.set_output(0, context.input(0));
    const auto lock = lock_resource(variable.mutex);
    if (validates) {
      variable.check_fits(
          variable.value.has_value() ? variable.value.shape() : variable.declared_shape, value);
    }
    std::swap(variable.value, value);  // the old value is freed outside the lock
  };
}

Kernel update(const KernelSetup& setup, std::string_view op) {
  const DType dtype = setup.node.inputs[1].dtype();
  return [&loop = find_loop(op, dtype), dtype,
          outputs_ref = !setup.node.outputs.empty()](KernelContext& context) {
    const Tensor& change = context.input(1);
    Variable& variable = variable_of(context.input(0), dtype);
    if (outputs_ref) context.set_output(0, context.input(0));
    const auto lock = lock_resource(variable.mutex);
    Tensor& value = initialized_value(variable);
    variable.check_fits(value.shape(), change);
    void* data = value.mutable_data();
    if (value.size() == 1 && !is_half(dtype)) {
      return loop.by_scalar_mask[0](data, std::array<const void*, 2>{data, change.data()}.data(),
                                    1);
    }
    // A cancelled run must not leave half of an update behind.
    std::atomic<bool> never = false;
    Cancellation uncancellable(never);
    run_broadcast(Contexts::under(uncancellable, context), loop,
                  std::array<const Tensor*, 2>{&value, &change}, dtype, value.shape(), data);
  };
}

}  // namespace

void add_variable_kernels(Device& device) {
  for (const char* op : {"Variable", "VariableV2", "VarHandleOp"}) device.add(op, make_handle);
  device.add("ReadVariableOp", make_read);
  device.add("Snapshot", make_snapshot);
  device.add("VariableShape", make_variable_shape);
  device.add("DestroyResourceOp", make_destroy_variable);
  for (const char* op : {"IsVariableInitialized", "VarIsInitializedOp"})
    device.add_simple(op, is_initialized);
  for (const char* op : {"Assign", "AssignVariableOp"}) device.add(op, make_assign);
  for (const char* op : {"AssignAdd", "AssignAddVariableOp"}) {
    device.add(op, [](const KernelSetup& setup) { return update(setup, "AddV2"); });
  }
  for (const char* op : {"AssignSub", "AssignSubVariableOp"}) {
    device.add(op, [](const KernelSetup& setup) { return update(setup, "Sub"); });
  }
}

}  // namespace headrace::cpu
