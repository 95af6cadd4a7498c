#include <numeric>

#include "core/ownership.h"
#include "core/weak_cache.h"
#include "ops/cuda/kernels/kernels.h"
#include "ops/runtime/kernel_call.h"

// Copies between the sides, and ops that only give their input another name or shape.
namespace headrace::cuda {
namespace {

/// Holding the source keeps its address from being given to another.
struct ResidentConstant {
  Tensor source;
  Tensor copy;
};

/// Plans that share a constant on the host share its copy too.
std::shared_ptr<const ResidentConstant> resident_constant(const Tensor& constant) {
  const auto make = [&] { return ResidentConstant{constant, resident_copy(constant)}; };
  if (!Ownership::has_buffer(constant)) return std::make_shared<ResidentConstant>(make());
  static auto& all = *new WeakCache<std::pair<const void*, std::string>, ResidentConstant>;
  return all.find({constant.data(), to_string(Type::of(constant))}, make);
}

Kernel make_to_device(const GpuSetup& setup) {
  if (const Tensor* constant = setup.node.inputs[0].constant()) {
    return [resident = resident_constant(*constant)](KernelContext& context) {
      context.lend_output(0, resident->copy);
    };
  }
  return [](KernelContext& context) {
    context.set_output(0, Gpu::current().to_device(context.input(0)));
  };
}

Kernel make_to_host(const GpuSetup& /*setup*/) {
  return [](KernelContext& context) {
    context.set_output(0, Gpu::current().to_host(context.input(0)));
  };
}

/// These CPU kernels never look at the elements.
Kernel make_as_on_host(const GpuSetup& setup) { return setup.host.make_kernel(setup); }

}  // namespace

Kernel on_the_host(const GpuSetup& setup) {
  return [kernel = setup.host.make_kernel(setup),
          output_count = setup.node.outputs.size()](KernelContext& context) {
    Gpu& gpu = Gpu::current();
    const int input_count = context.input_count();
    std::vector<Slot> slots(input_count + output_count);
    std::vector<int> inputs(input_count);
    std::iota(inputs.begin(), inputs.end(), 0);
    for (const int i : inputs) {
      slots[i].owned = gpu.to_host(context.input(i));
      slots[i].value = &slots[i].owned;
    }
    KernelContext on_copies =
        Contexts::inside(context, slots.data(), inputs, slots.data() + input_count);
    kernel(on_copies);
    for (int i = 0; std::cmp_less(i, output_count); ++i)
      context.set_output(i, gpu.to_device(*slots[input_count + i].value));
  };
}

void add_basic_kernels(KernelTable& table) {
  table.add(kToDeviceOp, {make_to_device, {0}});
  table.add(kToHostOp, {make_to_host});
  for (const char* op : {"Identity", "IdentityN", "StopGradient", "PlaceholderWithDefault",
                         "EnsureShape", "Squeeze"}) {
    table.add(op, {.make = make_as_on_host, .only_forwards = true});
  }
  for (const char* op : {"Reshape", "ExpandDims"}) {
    table.add(op, {.make = make_as_on_host, .host_inputs = {1}, .only_forwards = true});
  }
}

}  // namespace headrace::cuda
