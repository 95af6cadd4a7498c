#include <headrace/shape_rules.h>

#include "core/elements.h"
#include "core/fail.h"
#include "datasets/dataset.h"
#include "datasets/kernels.h"
#include "ops/runtime/sparse.h"
#include "ops/shapes/indices.h"

// The stages that make sparse tensors of dense ones, and rows of a sparse one.
namespace headrace {
namespace {

/// A batch in which each element of each row is an entry.
class SparseBatch final : public Iterator {
 public:
  SparseBatch(std::unique_ptr<Iterator> input, std::int64_t size, Shape row_shape,
              std::string label)
      : input_(std::move(input)),
        size_(size),
        row_shape_(std::move(row_shape)),
        label_(std::move(label)) {}

 private:
  bool read(Components& batch, Cancellation& cancellation) override {
    std::vector<Tensor> rows;
    Shape widest = row_shape_;
    for (Components element; std::ssize(rows) < size_ && input_->next(element, cancellation);) {
      if (element.size() != 1 || (!rows.empty() && element[0].dtype() != rows[0].dtype()))
        reject("{}: the elements must be single tensors of one dtype", label_);
      widen(widest, rows.emplace_back(std::move(element[0])).shape());
      cancellation.check(kElementNs);
    }
    if (rows.empty()) return false;
    widest.insert(0, std::ssize(rows));
    batch.assign(1, Tensor(DType::kVariant, {3}));
    pack_sparse(entries_of(rows, widest), static_cast<Handle*>(batch[0].mutable_data()));
    return true;
  }
  void restart() override { input_->rewind(); }
  void transfer_own(Archive& archive) override { archive(*input_); }

  void widen(Shape& widest, const Shape& shape) const {
    const auto fits = [](std::int64_t dim, std::int64_t most) { return most < 0 || dim <= most; };
    if (!std::ranges::equal(shape, row_shape_, fits))
      reject("{}: the shape {} does not fit in {}", label_, to_string(shape),
             to_string(row_shape_));
    for (int axis = 0; axis < shape.rank(); ++axis)
      widest[axis] = std::max(widest[axis], shape[axis]);
  }

  static Sparse entries_of(std::span<const Tensor> rows, const Shape& shape) {
    const DType dtype = rows[0].dtype();
    std::int64_t count = 0;
    for (const Tensor& row : rows) count += row.size();
    Sparse sparse{Tensor(DType::kInt64, {count, shape.rank()}), Tensor(dtype, {count}),
                  index_vector(DType::kInt64, shape)};
    std::int64_t* to = sparse.indices.mutable_values<std::int64_t>().data();
    void* values = sparse.values.mutable_data();
    Dims index = Dims::filled(shape.rank(), 0);
    for (const Tensor& row : rows) {
      copy_elements(dtype, row.data(), values, row.size());
      values = element_at(values, dtype, row.size());
      for (std::int64_t i = 0; i < row.size(); ++i) {
        for (const std::int64_t at : index) *to++ = at;
        for (int axis = row.rank(); axis > 0 && ++index[axis] == row.shape()[axis - 1]; --axis)
          index[axis] = 0;
      }
      ++index[0];
    }
    return sparse;
  }

  std::unique_ptr<Iterator> input_;
  std::int64_t size_;
  Shape row_shape_;
  std::string label_;
};

DatasetKernel make_sparse_batch(const KernelSetup& setup) {
  return [label = setup.node.describe()](const KernelContext& context) {
    const std::int64_t size = context.input(1).item<std::int64_t>();
    if (size <= 0) reject("the batch size must be positive, not {}", size);
    require_rank(context.input(2).shape(), 1, "the row shape");
    const Shape row_shape(to_dims(context.input(2)));
    for (const std::int64_t dim : row_shape) {
      if (dim < kUnknownDim) reject("a row's dimension must be -1 or more, not {}", dim);
    }
    return make_stage<SparseBatch>(context, true, size, row_shape, label);
  };
}

/// An element is the three parts of a row, as plain tensors.
class SparseSlices final : public Iterator {
 public:
  explicit SparseSlices(Sparse sparse) : sparse_(std::move(sparse)) {}

 private:
  bool read(Components& element, Cancellation& /*cancellation*/) override {
    if (row_ == sparse_.dims()[0]) return false;
    Sparse row = sparse_.next_row(row_++, entry_);
    element = {std::move(row.indices), std::move(row.values), std::move(row.shape)};
    return true;
  }
  void restart() override { row_ = entry_ = 0; }
  void transfer_own(Archive& archive) override { archive(row_, entry_); }

  Sparse sparse_;
  std::int64_t row_ = 0;
  std::int64_t entry_ = 0;
};

Dataset from_sparse_slices(const KernelContext& context) {
  const Sparse sparse{context.input(0).owned(), context.input(1).owned(), context.input(2).owned()};
  sparse.check();
  if (sparse.rank() == 0) reject("a scalar cannot be sliced");
  sparse.check_bounds();
  for (std::int64_t entry = 1; entry < sparse.count(); ++entry) {
    if (sparse.index(entry)[0] < sparse.index(entry - 1)[0]) reject("its rows are out of order");
  }
  return make_source<SparseSlices>(sparse);
}

}  // namespace

void add_sparse_stage_kernels(Device& device) {
  for (const char* op : {"DenseToSparseBatchDataset", "ExperimentalDenseToSparseBatchDataset"})
    add_dataset(device, op, make_sparse_batch);
  add_simple_dataset(device, "SparseTensorSliceDataset", from_sparse_slices);
}

}  // namespace headrace
