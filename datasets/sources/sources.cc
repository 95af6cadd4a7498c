#include "core/fail.h"
#include "datasets/dataset.h"
#include "datasets/kernels.h"

namespace headrace {
namespace {

class Once final : public Iterator {
 public:
  explicit Once(Components components) : components_(std::move(components)) {}

 private:
  bool read(Components& element, Cancellation& /*cancellation*/) override {
    if (std::exchange(is_done_, true)) return false;
    element = components_;
    return true;
  }
  void restart() override { is_done_ = false; }
  void transfer_own(Archive& archive) override { archive(is_done_); }

  Components components_;
  bool is_done_ = false;
};

class Slices final : public Iterator {
 public:
  explicit Slices(Components tensors) {
    rows_.block() = std::move(tensors);
    Slices::restart();
  }
  bool has_blocks() const override { return true; }

 private:
  bool read(Components& element, Cancellation& /*cancellation*/) override {
    if (rows_.rows_left() == 0) return false;
    rows_.take_element(element);
    return true;
  }
  std::int64_t read_block(Components& block, std::int64_t most,
                          Cancellation& /*cancellation*/) override {
    return rows_.rows_left() == 0 ? 0 : rows_.take_block(block, most);
  }
  void restart() override { rows_.start(rows_.block()[0].shape()[0]); }
  void transfer_own(Archive& archive) override { rows_.transfer_position(archive); }

  BlockCursor rows_;
};

class Range final : public Iterator {
 public:
  Range(std::int64_t start, std::int64_t stop, std::int64_t step, DType dtype)
      : start_(start), step_(step), count_(range_count(start, stop, step)), dtype_(dtype) {}
  bool has_blocks() const override { return true; }

 private:
  bool read(Components& element, Cancellation& /*cancellation*/) override {
    if (done_ == count_) return false;
    write(element, scalar_);
    return true;
  }
  std::int64_t read_block(Components& block, std::int64_t most,
                          Cancellation& /*cancellation*/) override {
    constexpr std::uint64_t kMostRows = kMostBlockBytes / sizeof(std::int64_t);
    const auto rows =
        std::min(most, static_cast<std::int64_t>(std::min(kMostRows, count_ - done_)));
    if (rows > 0) write(block, {rows});
    return rows;
  }
  void restart() override { done_ = 0; }
  void transfer_own(Archive& archive) override { archive(done_); }

  void write(Components& components, const Shape& shape) {
    components.resize(1);
    components[0].reset(DType::kInt64, shape);
    const std::int64_t step = step_;
    std::int64_t value = start_ + static_cast<std::int64_t>(done_) * step;
    for (std::int64_t& item : components[0].mutable_values<std::int64_t>())
      item = std::exchange(value, value + step);
    done_ += components[0].size();
    if (dtype_ != DType::kInt64) components[0] = cast(components[0], dtype_);
  }

  std::int64_t start_;
  std::int64_t step_;
  std::uint64_t count_;
  DType dtype_;
  Shape scalar_;
  std::uint64_t done_ = 0;
};

Dataset from_tensors(const KernelContext& context) {
  if (context.input_count() == 0) reject("a dataset needs at least one component");
  return make_source<Once>(owned_inputs(context, 0, context.input_count()));
}

Dataset from_tensor_slices(const KernelContext& context) {
  const Components tensors = owned_inputs(context, 0, context.input_count());
  if (tensors.empty()) reject("there is nothing to slice");
  for (const Tensor& tensor : tensors) {
    if (tensor.rank() == 0) reject("a scalar cannot be sliced");
    if (tensor.shape()[0] != tensors[0].shape()[0]) {
      reject("shapes {} and {} differ in their first dimension", to_string(tensors[0].shape()),
             to_string(tensor.shape()));
    }
  }
  return make_source<Slices>(tensors);
}

DatasetKernel make_range(const KernelSetup& setup) {
  const auto dtypes = setup.node.attrs.contains("output_types")
                          ? setup.node.list_attr<DType>("output_types")
                          : std::vector{DType::kInt64};
  if (dtypes.size() != 1) reject("a range has one output type, not {}", dtypes.size());
  return [dtype = dtypes[0]](const KernelContext& context) {
    const auto bound = [&](int i) { return context.input(i).item<std::int64_t>(); };
    if (bound(2) == 0) reject("the step cannot be 0");
    return make_source<Range>(bound(0), bound(1), bound(2), dtype);
  };
}

}  // namespace

void add_source_kernels(Device& device) {
  add_simple_dataset(device, "TensorDataset", from_tensors);
  add_simple_dataset(device, "TensorSliceDataset", from_tensor_slices);
  add_dataset(device, "RangeDataset", make_range);
}

}  // namespace headrace
