#pragma once

#include "ops/cpu/gemm/gemm.h"
#include "ops/cpu/gemm/weight_cache.h"
#include "ops/nn/block_cells.h"

// What the block LSTM and GRU kernels share. They compute in float.
namespace headrace::cpu {

using FloatMatrix = MatrixView<float>;

/// One call of a cell, with inputs that fit together and outputs that are not yet written.
class CellCall {
 public:
  CellCall(const KernelContext& context, const BlockCellShapes& shapes);

  /// Inputs are counted from `x`.
  const float* input(int i) const { return inputs_[i].values<float>().data(); }
  float* output(int i) const { return output_data_[i]; }
  void clear_output(int i, std::int64_t from = 0) const;
  const std::vector<Tensor>& outputs() const { return outputs_; }

  /// Sets `out` to an m-by-k times a k-by-n matrix.
  void multiply(std::int64_t m, std::int64_t k, std::int64_t n, FloatMatrix a, FloatMatrix b,
                float* out, const Finish& finish = {}, const Tensor& packed_b = {}) const;
  /// The same with a row for each item of the batch, times all of an input, which `cache` keeps.
  void multiply_by_input(const float* a, int weights, bool is_transposed, WeightCache& cache,
                         float* out, const Finish& finish = {}) const;

  /// The rows of `x` and of `h` side by side.
  Tensor joined_with_x(const float* h) const;

  /// Calls `body(row)` for each item of the batch.
  void for_each_row(const std::function<void(std::int64_t)>& body) const;

  const KernelContext& context;
  BlockCellSizes sizes;

 private:
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
  std::vector<float*> output_data_;
};

/// `body` is called only if there are cells and a batch. Otherwise the outputs are zeros. Where the
/// op takes a sequence, `sizes.steps` is its `seq_len_max`.
Kernel cell_kernel(const Node& node, std::function<void(const CellCall&)> body);

/// These may work in place.
void apply_sigmoid(const float* in, float* out, std::int64_t count);
void apply_tanh(const float* in, float* out, std::int64_t count);

}  // namespace headrace::cpu
