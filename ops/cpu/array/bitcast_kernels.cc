#include <cstring>

#include <headrace/kernel.h>

#include "ops/array/bitcast.h"

namespace headrace::cpu {

void add_bitcast_kernels(Device& device) {
  device.add("Bitcast", [](const KernelSetup& setup) -> Kernel {
    return [dtype = setup.node.outputs[0].dtype](KernelContext& context) {
      const Tensor& input = context.input(0);
      const Shape shape = bitcast_shape(input.shape(), input.dtype(), dtype);
      std::memcpy(context.allocate_output(0, dtype, shape).mutable_data(), input.data(),
                  input.byte_size());
    };
  });
}

}  // namespace headrace::cpu
