#include <headrace/batching.h>

#include "core/elements.h"
#include "core/fail.h"
#include "ops/linalg/diagonals.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

/// Nothing where `k` is not a constant. The first version of each op has no such input.
std::optional<DiagonalBand> constant_band(const Node& node, int input) {
  if (std::ssize(node.inputs) <= input) return DiagonalBand();
  const Tensor* offsets = node.inputs[input].constant();
  return offsets ? std::optional(DiagonalBand(*offsets)) : std::nullopt;
}

Shape matrix_diag_rule(const Node& node) {
  const Shape& packed = node.inputs[0].shape();
  const auto band = constant_band(node, 1);
  if (!band) return Shape::unknown();
  if (node.inputs.size() == 1) return band->matrices_shape(packed);
  const Tensor* rows = node.inputs[2].constant();
  const Tensor* columns = node.inputs[3].constant();
  if (rows && columns) {
    return band->matrices_shape(packed, scalar_index(*rows, "num_rows"),
                                scalar_index(*columns, "num_cols"));
  }
  return MatrixShape(band->matrices_shape(packed)).with(Shape::of_rank(2));
}

Shape matrix_diag_part_rule(const Node& node) {
  const auto band = constant_band(node, 1);
  return band ? band->packed_shape(node.inputs[0].shape()) : Shape::unknown();
}

Shape matrix_set_diag_rule(const Node& node) {
  const auto band = constant_band(node, 2);
  const Shape& matrices = node.inputs[0].shape();
  return band ? band->replaced_shape(matrices, node.inputs[1].shape()) : matrices;
}

Shape tridiagonal_product_rule(const Node& node) {
  const std::vector<Value>& in = node.inputs;
  return tridiagonal_product_shape(
      in[0].shape().merged_with(in[1].shape()).merged_with(in[2].shape()), in[3].shape());
}

/// The shape rule has found the ranks to be enough, so the block's axis is one more batch axis.
template <int kDataInputs>
BatchedValues batch_diagonals(BatchedNode& batch) {
  BatchedNode::require(constant_band(batch.node, kDataInputs).has_value());
  for (int i = 0; i < batch.count(); ++i)
    BatchedNode::require(i < kDataInputs ? batch.shape(i).has_rank() : !batch.is_block(i));
  batch.make_blocks(kDataInputs);
  return batch.done();
}

}  // namespace

DiagonalBand::DiagonalBand(const Tensor& offsets) {
  if (offsets.rank() > 1 || offsets.size() < 1 || offsets.size() > 2)
    reject("k must be one or two numbers, but has shape {}", to_string(offsets.shape()));
  lowest = to_dims(offsets)[0];
  highest = to_dims(offsets).back();
  if (lowest > highest) reject("k must rise, but goes from {} to {}", lowest, highest);
}

Shape DiagonalBand::packed_shape(const Shape& matrices) const {
  const MatrixShape matrix(matrices);
  std::int64_t length = kUnknownDim;
  if (matrix.rows != kUnknownDim && matrix.columns != kUnknownDim) {
    for (const std::int64_t offset : {lowest, highest}) {
      if (offset != 0 && (offset <= -matrix.rows || offset >= matrix.columns))
        reject("matrices of {}x{} have no diagonal {}", matrix.rows, matrix.columns, offset);
    }
    length = std::min(matrix.rows + std::min<std::int64_t>(highest, 0),
                      matrix.columns - std::max<std::int64_t>(lowest, 0));
  }
  return matrix.with(count() == 1 ? Shape{length} : Shape{count(), length});
}

Shape DiagonalBand::matrices_shape(const Shape& packed, std::int64_t rows,
                                   std::int64_t columns) const {
  const int own_axes = count() == 1 ? 1 : 2;
  require_least_rank(packed, own_axes, "the diagonals");
  if (!packed.has_rank()) return packed;
  const int outer = packed.rank() - own_axes;
  if (own_axes == 2 && !Shape{packed[outer]}.is_compatible_with({count()}))
    reject("{} does not hold the diagonals from {} to {}", to_string(packed), lowest, highest);
  if (rows < -1 || columns < -1) reject("matrices cannot be {}x{}", rows, columns);
  if (packed.back() != kUnknownDim) {
    const std::int64_t least_rows = dim_sum(packed.back(), std::max<std::int64_t>(-highest, 0));
    const std::int64_t least_columns = dim_sum(packed.back(), std::max<std::int64_t>(lowest, 0));
    if (rows == -1 && columns == -1) rows = columns = std::max(least_rows, least_columns);
    if (rows == -1) rows = least_rows;
    if (columns == -1) columns = least_columns;
    if (rows < least_rows || columns < least_columns ||
        (rows > least_rows && columns > least_columns))
      reject("diagonals of {} do not fit matrices of {}x{}", to_string(packed), rows, columns);
  }
  return chained_shape(sub_shape(packed, 0, outer), {rows, columns});
}

Shape DiagonalBand::replaced_shape(const Shape& matrices, const Shape& packed) const {
  const Shape wanted = packed_shape(matrices);
  if (!packed.is_compatible_with(wanted))
    reject("the diagonals must have shape {}, not {}", to_string(wanted), to_string(packed));
  return matrices;
}

Shape doubled_shape(const Shape& diagonal) {
  require_least_rank(diagonal, 1, "the diagonal");
  return chained_shape(diagonal, diagonal);
}

Shape halved_shape(const Shape& input) {
  if (!input.has_rank()) return input;
  const Shape first = sub_shape(input, 0, input.rank() / 2);
  const Shape second = sub_shape(input, input.rank() / 2, input.rank());
  if (!first.is_compatible_with(second))
    reject("the shape {} is not one list of sizes twice", to_string(input));
  return first.merged_with(second);
}

Shape tridiagonal_product_shape(const Shape& diagonals, const Shape& factor) {
  const MatrixShape matrix(factor, "rhs");
  const Shape wanted = matrix.with({1, matrix.rows});
  if (!diagonals.is_compatible_with(wanted))
    reject("each diagonal must have shape {}, not {}", to_string(wanted), to_string(diagonals));
  return factor;
}

void add_diagonal_ops(OpRegistry& ops) {
  ops.add(OpDef("Diag", "diagonal: T -> output: T").shape([](const Node& node) {
    return doubled_shape(node.inputs[0].shape());
  }));
  ops.add(OpDef("DiagPart", "input: T -> diagonal: T").shape([](const Node& node) {
    return halved_shape(node.inputs[0].shape());
  }));
  for (const std::string version : {"", "V2", "V3"}) {
    const auto versioned = [&](const char* name, const char* first, const char* later) {
      OpDef def(name + version, version.empty() ? first : later);
      if (version == "V3") def.attr("align", "RIGHT_LEFT");
      return def;
    };
    ops.add(versioned("MatrixDiag", "diagonal: T -> output: T",
                      "diagonal: T, k: int32, num_rows: int32, num_cols: int32, padding_value: T "
                      "-> output: T")
                .shape(matrix_diag_rule)
                .batches(batch_diagonals<1>));
    ops.add(versioned("MatrixDiagPart", "input: T -> diagonal: T",
                      "input: T, k: int32, padding_value: T -> diagonal: T")
                .shape(matrix_diag_part_rule)
                .batches(batch_diagonals<1>));
    ops.add(versioned("MatrixSetDiag", "input: T, diagonal: T -> output: T",
                      "input: T, diagonal: T, k: int32 -> output: T")
                .shape(matrix_set_diag_rule)
                .batches(batch_diagonals<2>));
  }
  ops.add(OpDef("TridiagonalMatMul", "superdiag: T, maindiag: T, subdiag: T, rhs: T -> output: T")
              .shape(tridiagonal_product_rule));
}

}  // namespace headrace
