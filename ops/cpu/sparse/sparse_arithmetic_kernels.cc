#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/elementwise/broadcast.h"
#include "ops/cpu/math/reduce.h"
#include "ops/cpu/sparse/sparse_io.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"

// Arithmetic of a sparse tensor with another, or with a dense one.
namespace headrace::cpu {
namespace {

/// An elementwise op on two vectors of one length.
Tensor combine_values(const KernelContext& context, const Loop& loop, const Tensor& a,
                      const Tensor& b) {
  Tensor result(a.dtype(), a.shape());
  if (result.size() == 0) return result;
  if (loop.rule != IntegerRule::kAny) check_operand(loop.rule, b);
  run_broadcast(context, loop, std::array{&a, &b}, a.dtype(), a.shape(), result.mutable_data());
  return result;
}

/// The entries of two sparse tensors that are in order, side by side. Where one lacks an index
/// that the other has, its entry is one past its last.
struct AlignedEntries {
  AlignedEntries(const KernelContext& context, const Sparse& a, const Sparse& b) {
    if (a.shape != b.shape)
      reject("the shapes {} and {} differ", index_text(a.dims()), index_text(b.dims()));
    const auto is_before = std::ranges::lexicographical_compare;
    for (std::int64_t i = 0, j = 0; i < a.count() || j < b.count();) {
      const bool are_both_left = i < a.count() && j < b.count();
      const bool has_a = are_both_left ? !is_before(b.index(j), a.index(i)) : i < a.count();
      const bool has_b = are_both_left ? !is_before(a.index(i), b.index(j)) : j < b.count();
      in_either.push_back(has_a ? i : a.count() + j);
      in_a.push_back(has_a ? i++ : a.count());
      in_b.push_back(has_b ? j++ : b.count());
      context.cancellation().check(20);
    }
  }

  /// With zero for a missing entry.
  Tensor combined(const KernelContext& context, const Loop& loop, const Sparse& a,
                  const Sparse& b) const {
    const Tensor zero = Tensor::zeros(a.values.dtype(), {1});
    return combine_values(context, loop, picked_rows(joined_rows(std::array{a.values, zero}), in_a),
                          picked_rows(joined_rows(std::array{b.values, zero}), in_b));
  }

  EntryList in_a;
  EntryList in_b;
  EntryList in_either;  // among those of `a` and then `b`
};

const Loop& loop_on_values(std::string_view op, const Node& node) {
  const DType dtype = node.inputs[1].dtype();
  if (dtype == DType::kString) fail_unsupported(dtype);
  return find_loop(op, dtype);
}

/// A sum of two entries is left out if its magnitude is below the threshold.
Kernel make_sparse_add(const KernelSetup& setup) {
  return [&loop = loop_on_values("AddV2", setup.node)](KernelContext& context) {
    const Sparse a = sparse_input(context, 0);
    const Sparse b = sparse_input(context, 3);
    require_rank(context.input(6).shape(), 0, "the threshold");
    const double threshold = cast(context.input(6), DType::kFloat64).item<double>();
    const AlignedEntries aligned(context, a, b);
    const Tensor sums = aligned.combined(context, loop, a, b);
    const Tensor wide = cast(sums, DType::kComplex128);
    EntryList indices;
    EntryList values;  // among those of `a`, `b` and the sums
    for (std::int64_t i = 0; i < sums.size(); ++i) {
      const bool is_sum = aligned.in_a[i] < a.count() && aligned.in_b[i] < b.count();
      if (is_sum && !(std::abs(wide.values<std::complex<double>>()[i]) >= threshold)) continue;
      indices.push_back(aligned.in_either[i]);
      values.push_back(is_sum ? a.count() + b.count() + i : aligned.in_either[i]);
    }
    output_sparse(
        context, {picked_rows(joined_rows(std::array{a.indices, b.indices}), indices),
                  picked_rows(joined_rows(std::array{a.values, b.values, sums}), values), a.shape});
  };
}

Kernel make_sparse_extreme(const KernelSetup& setup) {
  const std::string op = setup.node.op.substr(std::string_view("SparseSparse").size());
  return [&loop = loop_on_values(op, setup.node)](KernelContext& context) {
    const Sparse a = sparse_input(context, 0);
    const Sparse b = sparse_input(context, 3);
    const AlignedEntries aligned(context, a, b);
    context.set_output(
        0, picked_rows(joined_rows(std::array{a.indices, b.indices}), aligned.in_either));
    context.set_output(1, aligned.combined(context, loop, a, b));
  };
}

/// The dense operand is broadcast to the sparse one, and read only at its entries.
Kernel make_sparse_dense_cwise(const KernelSetup& setup) {
  const std::string op = setup.node.op.substr(std::string_view("SparseDenseCwise").size());
  return [&loop = loop_on_values(op, setup.node)](KernelContext& context) {
    const Sparse sparse = sparse_input(context, 0);
    const Tensor& dense = context.input(3);
    const Shape shape(sparse.dims());
    if (broadcast_shape(shape, dense.shape()) != shape) {
      reject("the shape {} does not broadcast to the sparse tensor's, {}", to_string(dense.shape()),
             to_string(shape));
    }
    sparse.check_bounds();
    EntryList offsets(sparse.count());
    for (std::int64_t entry = 0; std::int64_t& offset : offsets) {
      const Int64s index = sparse.index(entry++).last(dense.rank());
      for (int axis = 0; axis < dense.rank(); ++axis) {
        if (dense.shape()[axis] > 1) offset = offset * dense.shape()[axis] + index[axis];
      }
    }
    context.set_output(0, combine_values(context, loop, sparse.values,
                                         picked_rows(dense.reshaped({dense.size()}), offsets)));
  };
}

/// For the ops whose indices may be int32, with the values widened.
Sparse widened_sparse_input(const KernelContext& context) {
  const Tensor& values = context.input(1);
  Sparse sparse{as_int64(context.input(0)), cast(values, widened(values.dtype())),
                as_int64(context.input(2))};
  sparse.check();
  sparse.check_bounds();
  return sparse;
}

Kernel make_sparse_dense_add(const KernelSetup& setup) {
  const DType dtype = setup.node.outputs[0].dtype;
  return [adder = make_reducer(Reduction::kSum, dtype), dtype](KernelContext& context) {
    const Sparse a = widened_sparse_input(context);
    const DType wide = a.values.dtype();
    Tensor sum = cast(context.input(3), wide);
    if (sum.shape() != Shape(a.dims()))
      reject("the shapes {} and {} differ", index_text(a.dims()), to_string(sum.shape()));
    void* const to = sum.mutable_data();
    for (std::int64_t entry = 0; entry < a.count(); ++entry) {
      adder.fold_columns(element_at(to, wide, dense_offset(a.index(entry), a.dims())),
                         element_at(a.values.data(), wide, entry), 1, 1, 1);
      context.cancellation().check(20);
    }
    context.set_output(0, cast(sum, dtype));
  };
}

template <class T>
T conjugate_if(bool is_adjoint, T value) {
  if constexpr (kIsComplex<T>) return is_adjoint ? std::conj(value) : value;
  return value;
}

template <class T>
void add_sparse_products(const KernelContext& context, const Sparse& a, bool adjoint_a,
                         const Tensor& b, bool adjoint_b, Tensor& product) {
  const std::int64_t width = product.shape()[1];
  T* const rows = product.mutable_values<T>().data();
  const T* const right = b.values<T>().data();
  for (std::int64_t entry = 0; const T& value : a.values.values<T>()) {
    const Int64s index = a.index(entry++);
    const T factor = conjugate_if(adjoint_a, value);
    T* const row = rows + index[adjoint_a ? 1 : 0] * width;
    const std::int64_t inner = index[adjoint_a ? 0 : 1];
    if (adjoint_b) {
      for (std::int64_t i = 0; i < width; ++i)
        row[i] += factor * conjugate_if(true, right[i * b.shape()[1] + inner]);
    } else {
      for (std::int64_t i = 0; i < width; ++i) row[i] += factor * right[inner * width + i];
    }
    context.cancellation().check(5 + width);
  }
}

Kernel make_sparse_dense_product(const KernelSetup& setup) {
  return [adjoint_a = setup.node.attr<bool>("adjoint_a"),
          adjoint_b = setup.node.attr<bool>("adjoint_b")](KernelContext& context) {
    const Sparse a = widened_sparse_input(context);
    const Tensor b = cast(context.input(3), a.values.dtype());
    if (a.rank() != 2 || b.rank() != 2 ||
        a.dims()[adjoint_a ? 0 : 1] != b.shape()[adjoint_b ? 1 : 0])
      reject("cannot multiply shapes {} and {}", index_text(a.dims()), to_string(b.shape()));
    Tensor product =
        Tensor::zeros(b.dtype(), {a.dims()[adjoint_a ? 1 : 0], b.shape()[adjoint_b ? 0 : 1]});
    dispatch(kFloats | kComplexes | TypeList<std::int32_t>(), b.dtype(), [&]<class T>() {
      add_sparse_products<T>(context, a, adjoint_a, b, adjoint_b, product);
    });
    context.set_output(0, cast(product, context.input(3).dtype()));
  };
}

}  // namespace

void add_sparse_arithmetic_kernels(Device& device) {
  device.add("SparseAdd", make_sparse_add);
  for (const char* op : {"SparseSparseMaximum", "SparseSparseMinimum"})
    device.add(op, make_sparse_extreme);
  for (const char* op : {"SparseDenseCwiseAdd", "SparseDenseCwiseMul", "SparseDenseCwiseDiv"})
    device.add(op, make_sparse_dense_cwise);
  device.add("SparseTensorDenseAdd", make_sparse_dense_add);
  device.add("SparseTensorDenseMatMul", make_sparse_dense_product);
}

}  // namespace headrace::cpu
