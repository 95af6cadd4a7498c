#include "ops/cuda/kernels/helper_files.h"
#include "ops/cuda/kernels/strided_copy.h"
#include "ops/cuda/products/matrix_views.h"
#include "ops/nn/losses.h"

namespace headrace::cuda {
namespace {

/// As `Rows` in losses.cuh.
struct LogitRows {
  std::int64_t count;
  std::int64_t length;
};

template <class... Arguments>
void launch_on_rows(const char* name, const Tensor& logits, DType labels, std::int64_t rows,
                    Arguments... arguments) {
  const std::string definitions =
      fmt::format("{} using Label = {};", real_definitions(logits.dtype()), device_type(labels));
  Gpu::current().launch_with(kLossesFile.kernel(name, definitions), grid_of(rows),
                             dim3(kLaunchThreads), 0, logits.data(), arguments...);
}

Kernel make_log_softmax(const GpuSetup& setup) {
  return [otherwise = on_the_host(setup)](KernelContext& context) {
    const Tensor& logits = context.input(0);
    if (logits.rank() == 0 || logits.size() == 0) return otherwise(context);
    const LogitRows rows{logits.size() / logits.shape().back(), logits.shape().back()};
    Tensor result = Gpu::current().allocate(logits.dtype(), logits.shape());
    launch_on_rows("log_softmax", logits, DType::kInt64, rows.count, Gpu::address(result), rows);
    context.set_output(0, std::move(result));
  };
}

Kernel make_cross_entropy(const GpuSetup& setup) {
  return [is_sparse = setup.node.op.starts_with("Sparse"),
          otherwise = on_the_host(setup)](KernelContext& context) {
    Gpu& gpu = Gpu::current();
    const Tensor& labels = context.input(1);
    const Shape shape = (is_sparse ? sparse_entropy_shape : dense_entropy_shape)(
        context.input(0).shape(), labels.shape());
    if (shape.num_elements() == 0) return otherwise(context);
    const auto as_matrix = [&](const Tensor& given) {
      return strided_copy(given, shape, AxesView(given).broadcast_strides(2));
    };
    const Tensor logits = as_matrix(context.input(0));
    const LogitRows rows{shape[0], shape[1]};
    Tensor losses = gpu.allocate(logits.dtype(), {rows.count});
    Tensor gradients = gpu.allocate(logits.dtype(), shape);
    if (is_sparse) {
      launch_on_rows("sparse_entropy", logits, labels.dtype(), rows.count, labels.data(),
                     Gpu::address(losses), Gpu::address(gradients), rows,
                     gpu.error_flag(fmt::format("a label is not in [0, {})", rows.length)));
    } else {
      const Tensor shares = as_matrix(labels);
      launch_on_rows("dense_entropy", logits, DType::kInt64, rows.count, shares.data(),
                     Gpu::address(losses), Gpu::address(gradients), rows);
    }
    context.set_output(0, std::move(losses));
    context.set_output(1, std::move(gradients));
  };
}

}  // namespace

void add_loss_kernels(KernelTable& table) {
  const auto needs_floats = needs_dtype(kFloats | kHalves);
  table.add("LogSoftmax", {make_log_softmax, {}, needs_floats});
  table.add("SoftmaxCrossEntropyWithLogits", {make_cross_entropy, {}, needs_floats});
  table.add("SparseSoftmaxCrossEntropyWithLogits", {make_cross_entropy, {}, needs_floats});
}

}  // namespace headrace::cuda
