#pragma once

#include <map>

#include "ops/cuda/runtime/gpu.h"
#include "ops/shapes/extents.h"

namespace headrace::cuda {

class KernelTable;

struct GpuSetup : KernelSetup {
  const Device& host;
  const KernelTable& table;
};

/// How an op runs on the GPU. Its kernel is called with its session's turn, so it needs no lock for
/// what it keeps; it gets the device from `Gpu::current()`, and sets each output to a tensor there.
struct GpuOp {
  std::function<Kernel(const GpuSetup&)> make;
  /// The inputs that it takes on the host. A negative number counts from the end.
  std::vector<int> host_inputs = {};
  /// Why a node must run on the host, or empty. Only nodes on numbers and variables are asked.
  std::function<std::string(const Module&, const Node&)> obstacle = {};
  bool only_forwards = false;
};

class KernelTable {
 public:
  void add(const std::string& name, GpuOp op) { ops_.emplace(name, std::move(op)); }
  const GpuOp* find(std::string_view name) const;

  /// As Accelerator's.
  std::string obstacle(const Module& module, const Node& node) const;
  bool reads_on_host(const Node& node, int input) const;

 private:
  std::map<std::string, GpuOp, std::less<>> ops_;
};

void add_basic_kernels(KernelTable& table);
void add_region_kernels(KernelTable& table);
void add_variable_kernels(KernelTable& table);
void add_array_kernels(KernelTable& table);
void add_arg_extreme_kernels(KernelTable& table);
void add_bincount_kernel(KernelTable& table);
void add_batch_norm_kernel(KernelTable& table);
void add_matmul_kernels(KernelTable& table);
void add_image_kernels(KernelTable& table);
void add_convolution_kernels(KernelTable& table);
void add_einsum_kernel(KernelTable& table);
void add_fused_product_kernel(KernelTable& table);
void add_attention_kernel(KernelTable& table);
void add_optimizer_kernels(KernelTable& table);
void add_pool_gradient_kernels(KernelTable& table);
void add_loss_kernels(KernelTable& table);
void add_batch_norm_gradient_kernel(KernelTable& table);

inline constexpr const char* kDTypeObstacle = "its CUDA kernel does not take its dtype";

/// The obstacle of a node whose work cuBLAS does.
std::string product_obstacle(const Module& module, const Node& node);

/// Runs the node's CPU kernel on copies of its inputs, and copies the outputs back. It is for
/// errors, which then read as they do there, and for cases too rare for device code.
Kernel on_the_host(const GpuSetup& setup);

}  // namespace headrace::cuda
