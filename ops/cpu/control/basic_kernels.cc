#include "core/elements.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/data/tensor_wire.h"
#include "ops/runtime/accelerator.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"

namespace headrace::cpu {
namespace {

Kernel make_const(const KernelSetup& setup) {
  // A serialized resource means nothing outside the process that wrote it, so it is an empty
  // handle.
  const bool is_resource =
      setup.node.outputs[0].dtype == DType::kResource && !setup.node.output().constant();
  const auto* opaque = setup.node.attrs.at("value").get_if<OpaqueAttr>();
  const bool is_packed = opaque && setup.node.outputs[0].dtype == DType::kVariant;
  return [value = is_resource ? Tensor(DType::kResource, {})
                  : is_packed ? parse_variant_constant(opaque->bytes)
                              : setup.node.attr<Tensor>("value")](KernelContext& context) {
    context.lend_output(0, value);
  };
}

void forward_inputs(KernelContext& context) {
  for (int i = 0; i < context.input_count(); ++i) context.set_output(i, context.input(i));
}

Kernel make_default(const KernelSetup& setup) {
  return [shape = setup.node.outputs[0].shape](KernelContext& context) {
    context.set_output(0, context.input(0).reshaped(shape.merged_with(context.input(0).shape())));
  };
}

Kernel make_empty_buffer(const KernelSetup& setup) {
  return [dtype = setup.node.outputs[0].dtype](KernelContext& context) {
    context.set_output(0, Tensor::zeros(dtype, stated_shape(context.input(0), "the shape")));
  };
}

}  // namespace

void add_basic_kernels(Device& device) {
  device.add("Const", make_const);
  device.add("Empty", make_empty_buffer);
  device.add("PlaceholderWithDefault", make_default);
  for (const char* op : {"Identity", "IdentityN", "StopGradient", "NoOp", kToDeviceOp, kToHostOp}) {
    device.add_simple(op, forward_inputs);
  }
}

}  // namespace headrace::cpu
