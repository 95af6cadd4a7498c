#include "core/dispatch.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/base/view_copy.h"
#include "ops/linalg/diagonals.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

namespace headrace::cpu {
namespace {

/// Where the diagonals that are shorter than the longest lie in their rows.
class BandPacking {
 public:
  explicit BandPacking(const Node& node) {
    if (!node.op.ends_with("V3")) return;
    const int alignment =
        position_of_choice(node, "align", {"LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT"});
    is_upper_right_ = alignment >= 2;
    is_lower_right_ = alignment % 2 == 1;
  }

  /// Calls `copy(in_matrices, in_packed)` with the two views of each diagonal of the whole batch.
  void for_each_diagonal(const KernelContext& context, const DiagonalBand& band,
                         const Shape& matrices, const Tensor& packed,
                         const std::function<void(const View&, const View&)>& copy) const {
    if (packed.size() == 0) return;
    const std::int64_t rows = matrices[matrices.rank() - 2];
    const std::int64_t columns = matrices.back();
    const std::int64_t longest = packed.shape().back();
    const std::int64_t batch = packed.size() / (band.count() * longest);
    for (std::int64_t offset = band.lowest; offset <= band.highest; ++offset) {
      context.cancellation().check(50 + batch * longest);
      const std::int64_t top = std::max<std::int64_t>(-offset, 0);
      const std::int64_t left = std::max<std::int64_t>(offset, 0);
      const std::int64_t length = std::min(rows - top, columns - left);
      if (length <= 0) continue;
      const bool is_right = offset > 0 ? is_upper_right_ : is_lower_right_;
      copy({{batch, length}, {rows * columns, columns + 1}, top * columns + left},
           {{batch, length},
            {band.count() * longest, 1},
            (band.highest - offset) * longest + (is_right ? longest - length : 0)});
    }
  }

 private:
  bool is_upper_right_ = false;
  bool is_lower_right_ = false;
};

DiagonalBand band_at(const KernelContext& context, int input) {
  return input < context.input_count() ? DiagonalBand(context.input(input)) : DiagonalBand();
}

/// Full of the last input, or of zeros for an op that has only one.
Tensor& padded_band_output(KernelContext& context, const Shape& shape) {
  const DType dtype = context.input(0).dtype();
  if (is_handle(dtype)) fail_unsupported(dtype);
  const int last = context.input_count() - 1;
  const Tensor padding = last > 0 ? context.input(last) : Tensor::zeros(dtype, {});
  require_rank(padding.shape(), 0, "the padding");
  Tensor& output = context.allocate_output(0, dtype, shape);
  fill_view(context, padding, output, View::whole(shape));
  return output;
}

Kernel make_matrix_diag(const KernelSetup& setup) {
  return [packing = BandPacking(setup.node)](KernelContext& context) {
    const Tensor& packed = context.input(0);
    const DiagonalBand band = band_at(context, 1);
    const auto size = [&](int input, const char* what) {
      return context.input_count() > 1 ? scalar_index(context.input(input), what) : -1;
    };
    Tensor& output = padded_band_output(
        context, band.matrices_shape(packed.shape(), size(2, "num_rows"), size(3, "num_cols")));
    packing.for_each_diagonal(
        context, band, output.shape(), packed,
        [&](const View& line, const View& row) { copy_view(context, packed, row, output, line); });
  };
}

Kernel make_matrix_diag_part(const KernelSetup& setup) {
  return [packing = BandPacking(setup.node)](KernelContext& context) {
    const Tensor& input = context.input(0);
    const DiagonalBand band = band_at(context, 1);
    Tensor& packed = padded_band_output(context, band.packed_shape(input.shape()));
    packing.for_each_diagonal(
        context, band, input.shape(), packed,
        [&](const View& line, const View& row) { copy_view(context, input, line, packed, row); });
  };
}

Kernel make_matrix_set_diag(const KernelSetup& setup) {
  return [packing = BandPacking(setup.node)](KernelContext& context) {
    const Tensor& packed = context.input(1);
    const DiagonalBand band = band_at(context, 2);
    const Shape shape = band.replaced_shape(context.input(0).shape(), packed.shape());
    void* const output = output_copy_of_first_input(context);
    packing.for_each_diagonal(context, band, shape, packed, [&](const View& line, const View& row) {
      copy_view(context, packed, row, output, line);
    });
  };
}

View diagonal_of_square(std::int64_t size) { return {{size}, {size + 1}}; }

void spread_on_diagonal(KernelContext& context) {
  const Tensor& values = context.input(0);
  copy_view(context, values, View::whole({values.size()}),
            padded_band_output(context, doubled_shape(values.shape())),
            diagonal_of_square(values.size()));
}

void take_diagonal(KernelContext& context) {
  const Tensor& input = context.input(0);
  Tensor& values = context.allocate_output(0, input.dtype(), halved_shape(input.shape()));
  copy_view(context, input, diagonal_of_square(values.size()), values,
            View::whole({values.size()}));
}

}  // namespace

void add_diagonal_kernels(Device& device) {
  device.add_simple("Diag", spread_on_diagonal);
  device.add_simple("DiagPart", take_diagonal);
  for (const std::string version : {"", "V2", "V3"}) {
    device.add("MatrixDiag" + version, make_matrix_diag);
    device.add("MatrixDiagPart" + version, make_matrix_diag_part);
    device.add("MatrixSetDiag" + version, make_matrix_set_diag);
  }
}

}  // namespace headrace::cpu
