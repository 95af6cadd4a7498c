#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/base/transpose.h"
#include "ops/cpu/math/reduce.h"
#include "ops/elementwise/lane_functions.h"
#include "ops/nn/losses.h"
#include "ops/shapes/indices.h"

namespace headrace::cpu {
namespace {

/// What normalizes a row of logits: the log of a probability is `logit - largest - log_total`.
template <class T>
struct RowNorm {
  T largest;
  T total;
  T log_total;
};

class LogitRows {
 public:
  explicit LogitRows(DType dtype)
      : max_(make_reducer(Reduction::kMax, dtype)), sum_(make_reducer(Reduction::kSum, dtype)) {}

  /// Leaves `exp(logit - largest)` in `powers`.
  template <class T>
  RowNorm<T> norm(const T* __restrict logits, T* __restrict powers, std::int64_t length) const {
    T largest;
    reduce_rows(max_, &largest, logits, 1, length);
    for (std::int64_t i = 0; i < length; ++i) powers[i] = lane::exp(logits[i] - largest);
    const T total = sum(powers, length);
    T* const one = total < 2 ? std::find(powers, powers + length, T(1)) : powers + length;
    if (one == powers + length) return {largest, total, lane::log(total)};
    // Where one logit leads by far, the log of the total lies in what the rest add to its 1.
    *one = 0;
    const T rest = sum(powers, length);
    *one = 1;
    return {largest, total, lane::log1p(rest)};
  }

  template <class T>
  T sum(const T* row, std::int64_t length) const {
    T total;
    reduce_rows(sum_, &total, row, 1, length);
    return total;
  }

  static double ns_each(std::int64_t length) { return 30 + 1.5 * static_cast<double>(length); }

 private:
  Reducer max_;
  Reducer sum_;
};

Kernel make_log_softmax(const KernelSetup& setup) {
  const DType dtype = setup.node.outputs[0].dtype;
  return [rows = LogitRows(dtype), dtype](KernelContext& context) {
    const Tensor logits = cast(context.input(0), widened(dtype));
    if (logits.rank() == 0) reject("the logits cannot be a scalar");
    if (logits.size() == 0) return context.set_output(0, context.input(0));
    const std::int64_t length = logits.shape().back();
    Tensor result(logits.dtype(), logits.shape());
    dispatch(kFloats, logits.dtype(), [&]<class T>() {
      const T* const in = logits.values<T>().data();
      T* const out = result.mutable_values<T>().data();
      const auto normalize = [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t at = begin * length; at < end * length; at += length) {
          const RowNorm<T> norm = rows.norm(in + at, out + at, length);
          for (std::int64_t i = at; i < at + length; ++i)
            out[i] = (in[i] - norm.largest) - norm.log_total;
        }
      };
      context.parallel_for(logits.size() / length, LogitRows::ns_each(length), normalize);
    });
    context.set_output(0, cast(result, dtype));
  };
}

/// An input in the dtype of the arithmetic, broadcast to a matrix.
Tensor entropy_operand(const KernelContext& context, int input, const Shape& shape) {
  Tensor given = cast(context.input(input), widened(context.input(input).dtype()));
  if (given.shape() == shape) return given;
  const std::int64_t cols = given.rank() == 0 ? 1 : given.shape().back();
  const bool has_rows = given.rank() == 2 && given.shape()[0] != 1;
  Tensor matrix(given.dtype(), shape);
  copy_strided(context, given.data(), shape, {has_rows ? cols : 0, cols == 1 ? 0 : 1}, matrix);
  return matrix;
}

Kernel make_dense_entropy(const KernelSetup& setup) {
  const DType dtype = setup.node.outputs[0].dtype;
  return [rows = LogitRows(dtype), dtype](KernelContext& context) {
    const Shape shape = dense_entropy_shape(context.input(0).shape(), context.input(1).shape());
    const Tensor logits = entropy_operand(context, 0, shape);
    const Tensor labels = entropy_operand(context, 1, shape);
    const std::int64_t length = shape[1];
    Tensor losses = Tensor::zeros(logits.dtype(), {shape[0]});
    Tensor gradients(logits.dtype(), shape);
    dispatch(kFloats, logits.dtype(), [&]<class T>() {
      T* const loss = losses.mutable_values<T>().data();
      T* const all_gradients = gradients.mutable_values<T>().data();
      const auto score = [&](std::int64_t begin, std::int64_t end) {
        Tensor scratch(logits.dtype(), {length});
        T* __restrict const terms = scratch.mutable_values<T>().data();
        for (std::int64_t row = begin; row < end; ++row) {
          const T* const logit = logits.values<T>().data() + row * length;
          const T* const label = labels.values<T>().data() + row * length;
          T* __restrict const gradient = all_gradients + row * length;
          const RowNorm<T> norm = rows.norm(logit, gradient, length);
          for (std::int64_t i = 0; i < length; ++i) {
            terms[i] = label[i] * (norm.log_total - (logit[i] - norm.largest));
            gradient[i] = gradient[i] / norm.total - label[i];
          }
          loss[row] = rows.sum(terms, length);
        }
      };
      if (length > 0) context.parallel_for(shape[0], LogitRows::ns_each(length), score);
    });
    context.set_output(0, cast(losses, dtype));
    context.set_output(1, cast(gradients, dtype));
  };
}

Kernel make_sparse_entropy(const KernelSetup& setup) {
  const DType dtype = setup.node.outputs[0].dtype;
  if (!contains(kInts, setup.node.inputs[1].dtype()))
    fail_unsupported(setup.node.inputs[1].dtype());
  return [rows = LogitRows(dtype), dtype](KernelContext& context) {
    const Shape shape = sparse_entropy_shape(context.input(0).shape(), context.input(1).shape());
    const Tensor logits = entropy_operand(context, 0, shape);
    const std::int64_t length = shape[1];
    const Tensor wide_labels = checked_indices(context.input(1), length, "label");
    const auto labels = wide_labels.values<std::int64_t>();
    Tensor losses(logits.dtype(), {shape[0]});
    Tensor gradients(logits.dtype(), shape);
    dispatch(kFloats, logits.dtype(), [&]<class T>() {
      T* const loss = losses.mutable_values<T>().data();
      T* const all_gradients = gradients.mutable_values<T>().data();
      const auto score = [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t row = begin; row < end; ++row) {
          const T* const logit = logits.values<T>().data() + row * length;
          T* const gradient = all_gradients + row * length;
          const RowNorm<T> norm = rows.norm(logit, gradient, length);
          for (std::int64_t i = 0; i < length; ++i) gradient[i] /= norm.total;
          gradient[labels[row]] -= 1;
          loss[row] = norm.log_total - (logit[labels[row]] - norm.largest);
        }
      };
      context.parallel_for(shape[0], LogitRows::ns_each(length), score);
    });
    context.set_output(0, cast(losses, dtype));
    context.set_output(1, cast(gradients, dtype));
  };
}

Kernel make_l2_loss(const KernelSetup& setup) {
  const DType dtype = setup.node.outputs[0].dtype;
  return [sum = make_reducer(Reduction::kSum, dtype), dtype](KernelContext& context) {
    const Tensor input = cast(context.input(0), widened(dtype));
    if (input.size() == 0) return context.set_output(0, Tensor::zeros(dtype, {}));
    dispatch(kFloats, input.dtype(), [&]<class T>() {
      const auto halve_squares = [&](std::int64_t first, std::int64_t count, void* tile) {
        const T* const x = input.values<T>().data() + first;
        for (std::int64_t i = 0; i < count; ++i) static_cast<T*>(tile)[i] = x[i] * x[i] / 2;
      };
      const Elements terms{.shape = {input.size()}, .compute = halve_squares, .ns_each = 0.15};
      context.set_output(0, cast(reduce(context, sum, terms, 1).reshaped({}), dtype));
    });
  };
}

}  // namespace

void add_loss_kernels(Device& device) {
  device.add("LogSoftmax", make_log_softmax);
  device.add("SoftmaxCrossEntropyWithLogits", make_dense_entropy);
  device.add("SparseSoftmaxCrossEntropyWithLogits", make_sparse_entropy);
  device.add("L2Loss", make_l2_loss);
}

}  // namespace headrace::cpu
