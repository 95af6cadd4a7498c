#include <Eigen/LU>

#include "core/dispatch.h"
#include "ops/cpu/base/kernels.h"
#include "ops/math/matrices.h"

namespace headrace::cpu {
namespace {

void output_determinants(KernelContext& context) {
  const DType dtype = context.input(0).dtype();
  if (!contains(kFloats | kHalves, dtype)) fail_unsupported(dtype);
  const Tensor matrices = cast(context.input(0), DType::kFloat64);
  Tensor determinants(DType::kFloat64, batch_of_square_matrices(matrices.shape()));
  const std::int64_t size = matrices.shape().back();
  double* const to = determinants.mutable_values<double>().data();
  context.parallel_for(
      determinants.size(), 100 + std::pow(size, 3) / 4, [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t i = begin; i < end; ++i) {
          to[i] =
              Eigen::MatrixXd::Map(matrices.values<double>().data() + i * size * size, size, size)
                  .determinant();
        }
      });
  context.set_output(0, cast(determinants, dtype));
}

}  // namespace

void add_matrix_kernels(Device& device) {
  device.add_simple("MatrixDeterminant", output_determinants);
}

}  // namespace headrace::cpu
