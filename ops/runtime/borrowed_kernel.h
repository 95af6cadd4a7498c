#pragma once

#include <array>

#include <headrace/ops.h>

#include "ops/runtime/kernel_call.h"

namespace headrace {

/// The kernel of another op, of two inputs and an output of the first one's dtype, for a kernel to
/// call.
class BorrowedKernel {
 public:
  BorrowedKernel(const KernelFactory& make, const KernelSetup& setup, const std::string& op,
                 const std::vector<DType>& dtypes, Attrs attrs = {}) {
    const Type type = {dtypes[0]};
    const Node source{.op = "Placeholder",
                      .def = &op_registry().find("Placeholder"),
                      .outputs = {type, {dtypes[1]}}};
    const OpDef& def = op_registry().find(op);
    attrs.emplace("T", type.dtype);
    attrs.insert(def.defaults.begin(), def.defaults.end());
    const Node node{.name = setup.node.name,
                    .op = op,
                    .def = &def,
                    .inputs = {source.output(0), source.output(1)},
                    .outputs = {type},
                    .attrs = std::move(attrs)};
    kernel_ = make({node, setup.resources, setup.functions});
  }

  Tensor operator()(const KernelContext& context, const Tensor& a, const Tensor& b) const {
    static constexpr std::array kInputs = {0, 1};
    std::array<Slot, 3> slots;
    slots[0].value = &a;
    slots[1].value = &b;
    KernelContext inner = Contexts::inside(context, slots.data(), kInputs, &slots[2]);
    kernel_(inner);
    return *slots[2].value;
  }

 private:
  Kernel kernel_;
};

}  // namespace headrace
