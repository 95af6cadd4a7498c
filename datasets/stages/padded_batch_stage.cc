#include "core/elements.h"
#include "core/fail.h"
#include "datasets/dataset.h"
#include "datasets/kernels.h"

namespace headrace {
namespace {

/// How one component is padded. An unknown dimension grows to the largest in the batch.
struct BatchPadding {
  Shape shape;
  Tensor value;
};

/// Copies `part` into the corner of an array at `to`, whose axes have these `strides`.
void copy_into_corner(const Tensor& part, const Dims& strides, void* to) {
  const DType dtype = part.dtype();
  const std::int64_t length = part.rank() == 0 ? 1 : part.shape().back();
  for (std::int64_t first = 0, row = 0; first < part.size(); first += length, ++row) {
    std::int64_t offset = 0;
    for (std::int64_t axis = part.rank() - 2, rest = row; axis >= 0; rest /= part.shape()[axis--])
      offset += rest % part.shape()[axis] * strides[axis];
    copy_elements(dtype, element_at(part.data(), dtype, first), element_at(to, dtype, offset),
                  length);
  }
}

class PaddedBatch final : public Iterator {
 public:
  PaddedBatch(std::unique_ptr<Iterator> input, std::int64_t size, bool drops_remainder,
              std::vector<BatchPadding> paddings, std::string label)
      : input_(std::move(input)),
        size_(size),
        drops_remainder_(drops_remainder),
        paddings_(std::move(paddings)),
        label_(std::move(label)) {}

 private:
  bool read(Components& batch, Cancellation& cancellation) override {
    gather(cancellation);
    const auto elements = std::span(elements_).first(std::exchange(count_, 0));
    if (elements.empty() || (drops_remainder_ && std::ssize(elements) < size_)) return false;
    for (const Components& element : elements) {
      if (element.size() == paddings_.size()) continue;
      reject("{}: an element has {} components, but there are paddings for {}", label_,
             element.size(), paddings_.size());
    }
    batch.resize(paddings_.size());
    for (std::size_t i = 0; i < batch.size(); ++i) pad(elements, i, batch[i]);
    return true;
  }
  void restart() override {
    input_->rewind();
    count_ = 0;
  }
  void transfer_own(Archive& archive) override {
    elements_.resize(count_);
    archive(*input_, elements_);
    count_ = std::ssize(elements_);
  }

  void gather(Cancellation& cancellation) {
    try {
      for (; count_ < size_; ++count_) {
        cancellation.check(kElementNs);
        if (count_ == std::ssize(elements_)) elements_.emplace_back();
        if (!input_->next(elements_[count_], cancellation)) return;
      }
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kCancelled) count_ = 0;
      throw;
    }
  }

  Shape padded_shape(std::span<const Components> elements, std::size_t component) const {
    const auto& [wanted, value] = paddings_[component];
    Shape shape = wanted;
    for (const Components& element : elements) {
      const Tensor& part = element[component];
      if (part.dtype() != value.dtype()) {
        reject("{}: cannot pad {} with {}", label_, to_string(part.dtype()),
               to_string(value.dtype()));
      }
      bool fits = part.rank() == wanted.rank();
      for (int axis = 0; fits && axis < part.rank(); ++axis) {
        fits = wanted[axis] == kUnknownDim || part.shape()[axis] <= wanted[axis];
        shape[axis] = std::max(shape[axis], part.shape()[axis]);
      }
      if (!fits)
        reject("{}: cannot pad shape {} to {}", label_, to_string(part.shape()), to_string(wanted));
    }
    return shape;
  }

  void pad(std::span<const Components> elements, std::size_t component, Tensor& batch) const {
    const Tensor& value = paddings_[component].value;
    const Shape row_shape = padded_shape(elements, component);
    Shape shape = row_shape;
    shape.insert(0, std::ssize(elements));
    reuse(batch, value.dtype(), shape);
    const Dims strides = row_major_strides(row_shape);
    const std::int64_t row_size = batch.size() / shape[0];
    void* row = batch.mutable_data();
    for (const Components& element : elements) {
      const Tensor& part = element[component];
      if (part.size() < row_size) fill_elements(value.dtype(), value.data(), row, row_size);
      copy_into_corner(part, strides, row);
      row = element_at(row, value.dtype(), row_size);
    }
  }

  std::unique_ptr<Iterator> input_;
  std::int64_t size_;
  bool drops_remainder_;
  std::vector<BatchPadding> paddings_;
  std::string label_;
  std::vector<Components> elements_;
  std::int64_t count_ = 0;  // of `elements_` that are in this batch
};

BatchPadding batch_padding(const Tensor& dims, const Tensor& value) {
  if (dims.rank() != 1)
    reject("a padded shape must be a vector, not of shape {}", to_string(dims.shape()));
  if (value.rank() != 0)
    reject("a padding value must be a scalar, not of shape {}", to_string(value.shape()));
  const Shape shape(to_dims(dims));
  for (const std::int64_t dim : shape) {
    if (dim < kUnknownDim) reject("a padded dimension must be -1 or more, not {}", dim);
  }
  return {shape, value.owned()};
}

DatasetKernel make_padded_batch(const KernelSetup& setup) {
  const auto count = static_cast<int>(setup.node.attr<std::int64_t>("N"));
  const auto value_count = std::ssize(setup.node.attr<Attr::List>("Toutput_types"));
  if (count != value_count)
    reject("there are {} padded shapes, but {} padding values", count, value_count);
  return [count, label = setup.node.describe()](const KernelContext& context) {
    const std::int64_t size = context.input(1).item<std::int64_t>();
    if (size <= 0) reject("the batch size must be positive, not {}", size);
    std::vector<BatchPadding> paddings;
    paddings.reserve(count);
    for (int i = 2; i < 2 + count; ++i)
      paddings.push_back(batch_padding(context.input(i), context.input(i + count)));
    const int last = 2 + 2 * count;
    const bool drops = context.input_count() > last && context.input(last).item<bool>();
    return make_stage<PaddedBatch>(context, true, size, drops, paddings, label);
  };
}

}  // namespace

void add_padded_batch_kernels(Device& device) {
  for (const char* op : {"PaddedBatchDataset", "PaddedBatchDatasetV2"})
    add_dataset(device, op, make_padded_batch);
}

}  // namespace headrace
