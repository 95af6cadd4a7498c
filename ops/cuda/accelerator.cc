#include <algorithm>

#include "core/dispatch.h"
#include "ops/cuda/kernels/kernels.h"
#include "ops/cuda/runtime/retired_tensors.h"
#include "ops/cuda/runtime/runner.h"

namespace headrace::cuda {
namespace {

constexpr auto kCallingOps = std::to_array<std::string_view>(
    {"If", "StatelessIf", "Case", "StatelessCase", "While", "StatelessWhile", "PartitionedCall",
     "StatefulPartitionedCall"});

class Cuda final : public Accelerator {
 public:
  Cuda() {
    add_basic_kernels(table_);
    add_region_kernels(table_);
    add_variable_kernels(table_);
    add_array_kernels(table_);
    add_arg_extreme_kernels(table_);
    add_bincount_kernel(table_);
    add_batch_norm_kernel(table_);
    add_matmul_kernels(table_);
    add_image_kernels(table_);
    add_convolution_kernels(table_);
    add_einsum_kernel(table_);
    add_fused_product_kernel(table_);
    add_attention_kernel(table_);
    add_optimizer_kernels(table_);
    add_pool_gradient_kernels(table_);
    add_loss_kernels(table_);
    add_batch_norm_gradient_kernel(table_);
  }

  bool has_kernel(std::string_view op) const override {
    return table_.find(op) != nullptr || std::ranges::count(kCallingOps, op) > 0;
  }
  std::string obstacle(const Module& module, const Node& node) const override {
    return table_.obstacle(module, node);
  }
  bool reads_on_host(const Node& node, int input) const override {
    return table_.reads_on_host(node, input);
  }
  bool only_forwards(const Node& node) const override {
    return table_.find(node.op)->only_forwards;
  }

  bool rounds_as_host(const Node& node) const override {
    // These move or compare elements, or round each result once, as IEEE 754 says.
    constexpr auto kExactOps = std::to_array<std::string_view>(
        {"Abs",    "Add",          "AddV2",   "BiasAdd",   "Cast",   "ConcatV2",  "Fill",
         "Floor",  "Maximum",      "Minimum", "Mul",       "Neg",    "Pack",      "RealDiv",
         "Relu",   "Rsqrt",        "Select",  "SelectV2",  "Slice",  "Split",     "Sqrt",
         "Square", "StridedSlice", "Sub",     "Transpose", "Unpack", "Reciprocal"});
    return only_forwards(node) || node.has(kReadsOnlyShape) ||
           std::ranges::count(kExactOps, node.op) > 0 ||
           std::ranges::all_of(node.outputs, [](const Type& output) {
             return contains(kInts | kBools, output.dtype);
           });
  }

  std::string start() override { return Context::get().name; }

  Tensor borrow(DType dtype, const Shape& shape, const void* data, int device,
                std::shared_ptr<void> owner) override {
    if (device != Context::get().device)
      reject("the tensor is on GPU {}, but Headrace uses GPU {}", device, Context::get().device);
    return Tensor::on_device(dtype, shape, data, foreign_memory(std::move(owner)));
  }
  Tensor to_device(const Tensor& tensor) override {
    free_retired_tensors();
    return tensor.is_on_device() ? tensor : resident_copy(tensor);
  }
  void retire(Tensor lent) override { retire_tensor(std::move(lent)); }

  Kernel make_kernel(const KernelSetup& setup, const Device& host, const DeviceStep& step,
                     bool is_timed) override {
    const DeviceScope scope;
    // The CPU's kernel of a branch or a loop only hands tensors to its functions.
    const bool is_call = std::ranges::count(kCallingOps, setup.node.op) > 0;
    return [kernel = is_call ? host.make_kernel(setup)
                             : table_.find(setup.node.op)->make({setup, host, table_}),
            label = setup.node.describe(), step, is_timed](KernelContext& context) {
      naming_errors(label, [&] {
        Gpu& gpu = Gpu::current();
        gpu.begin_step(step, label, context);
        kernel(context);
        gpu.end_step(step, is_timed);
      });
    };
  }

  std::unique_ptr<DeviceRunner> make_runner(const DevicePlanFacts& facts,
                                            ResourceManager& session) override {
    return make_gpu_runner(facts, session);
  }

 private:
  KernelTable table_;
};

}  // namespace

const GpuOp* KernelTable::find(std::string_view name) const {
  const auto found = ops_.find(name);
  return found == ops_.end() ? nullptr : &found->second;
}

std::string KernelTable::obstacle(const Module& module, const Node& node) const {
  const GpuOp* op = find(node.op);
  if (!op) return fmt::format("op '{}' has no CUDA kernel", node.op);
  std::vector<Type> types = node.outputs;
  for (const Value& input : node.inputs) types.push_back(input.type());
  for (const Type& type : types) {
    const bool is_variable = node.has(kStateful) && type.dtype == DType::kResource;
    if (!contains(kPlainTypes, type.dtype) && !is_variable)
      return fmt::format("the GPU holds no {} tensors", to_string(type.dtype));
  }
  return op->obstacle ? op->obstacle(module, node) : "";
}

bool KernelTable::reads_on_host(const Node& node, int input) const {
  return std::ranges::any_of(find(node.op)->host_inputs, [&](int listed) {
    return listed == input || listed == input - std::ssize(node.inputs);
  });
}

}  // namespace headrace::cuda

headrace::Accelerator* headrace_cuda_accelerator() {
  static auto* const cuda = new headrace::cuda::Cuda;
  return cuda;
}
