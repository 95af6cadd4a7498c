#include <Eigen/LU>

#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/cpu/base/kernels.h"
#include "ops/math/matrices.h"
#include "ops/shapes/schemas.h"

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

/// MatrixSolve, or with one input MatrixInverse.
Kernel make_matrix_solver(const KernelSetup& setup) {
  const DType dtype = setup.node.inputs[0].dtype();
  if (!contains(kFloats | kHalves, dtype)) fail_unsupported(dtype);
  return [dtype, is_adjoint = setup.node.attr<bool>("adjoint")](KernelContext& context) {
    const Tensor matrices = cast(context.input(0), DType::kFloat64);
    const Tensor sides = cast(context.input(context.input_count() - 1), DType::kFloat64);
    Tensor solutions(DType::kFloat64, solutions_shape(matrices.shape(), sides.shape()));
    const std::int64_t size = matrices.shape().back();
    const std::int64_t count = sides.shape().back();
    double* const to = solutions.mutable_values<double>().data();
    // Eigen's matrices go by columns, so it sees the transpose of each of ours.
    const auto solve = [&](std::int64_t begin, std::int64_t end) {
      using Matrix = Eigen::MatrixXd;
      for (std::int64_t i = begin; i < end; ++i) {
        Matrix matrix = Matrix::Map(&matrices.values<double>()[i * size * size], size, size);
        if (!is_adjoint) matrix.transposeInPlace();
        const Eigen::PartialPivLU<Matrix> factors(matrix);
        if ((factors.matrixLU().diagonal().array() == 0).any())
          reject("a matrix is not invertible");
        Matrix side =
            Matrix::Map(&sides.values<double>()[i * size * count], count, size).transpose();
        if (context.input_count() == 1) side.setIdentity();
        Matrix::Map(to + i * size * count, count, size) = Matrix(factors.solve(side)).transpose();
      }
    };
    if (solutions.size() > 0) {
      context.parallel_for(solutions.size() / (size * count),
                           500 + std::pow(size, 2) * static_cast<double>(size + count) / 4, solve);
    }
    context.set_output(0, cast(solutions, dtype));
  };
}

Kernel make_matrix_diag(const KernelSetup& setup) {
  const int alignment = position_of_choice(
      setup.node, "align", {"LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT"});
  return [is_upper_right = alignment >= 2,
          is_lower_right = alignment % 2 == 1](KernelContext& context) {
    const Tensor& diagonals = context.input(0);
    const DType dtype = diagonals.dtype();
    const DiagonalBand band(diagonals.shape(), context.input(1), context.input(2),
                            context.input(3));
    require_rank(context.input(4).shape(), 0, "the padding");
    Tensor& output = context.allocate_output(0, dtype, band.shape);
    if (output.size() == 0) return;
    void* const out = output.mutable_data();
    fill_elements(dtype, context.input(4).data(), out, output.size());
    const std::int64_t height = band.shape[output.rank() - 2];
    const std::int64_t width = band.shape.back();
    const std::int64_t longest = diagonals.shape().back();
    const std::int64_t count = band.highest - band.lowest + 1;
    for (std::int64_t at = 0; at < diagonals.size(); at += longest) {
      context.cancellation().check(10 * longest);
      const std::int64_t offset = band.highest - at / longest % count;
      const std::int64_t top = std::max<std::int64_t>(-offset, 0);
      const std::int64_t left = std::max<std::int64_t>(offset, 0);
      const std::int64_t length = std::min({height - top, width - left, longest});
      const bool is_right = offset > 0 ? is_upper_right : is_lower_right;
      const std::int64_t first = (at / longest / count * height + top) * width + left;
      for (std::int64_t i = 0; i < length; ++i) {
        copy_elements(
            dtype, element_at(diagonals.data(), dtype, at + (is_right ? longest - length : 0) + i),
            element_at(out, dtype, first + i * (width + 1)), 1);
      }
    }
  };
}

}  // namespace

void add_matrix_kernels(Device& device) {
  device.add_simple("MatrixDeterminant", output_determinants);
  device.add("MatrixDiagV3", make_matrix_diag);
  device.add("MatrixInverse", make_matrix_solver);
  device.add("MatrixSolve", make_matrix_solver);
}

}  // namespace headrace::cpu
