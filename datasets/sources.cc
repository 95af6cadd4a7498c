#include "core/elements.h"
#include "core/fail.h"
#include "datasets/dataset.h"
#include "datasets/kernels.h"

namespace headrace {
namespace {

class Once final : public Iterator {
 public:
  explicit Once(Components components) : components_(std::move(components)) {}

  bool next(Components& element, Cancellation& /*cancellation*/) override {
    if (std::exchange(is_done_, true)) return false;
    element = components_;
    return true;
  }
  void rewind() override { is_done_ = false; }

 private:
  Components components_;
  bool is_done_ = false;
};

class Slices final : public Iterator {
 public:
  explicit Slices(Components tensors) : tensors_(std::move(tensors)) {
    for (const Tensor& tensor : tensors_) shapes_.emplace_back(tensor.shape()).erase(0);
  }

  bool next(Components& element, Cancellation& /*cancellation*/) override {
    if (position_ == tensors_[0].shape()[0]) return false;
    element.resize(tensors_.size());
    for (std::size_t i = 0; i < tensors_.size(); ++i) {
      const DType dtype = tensors_[i].dtype();
      Tensor& slice = element[i];
      slice.reset(dtype, shapes_[i]);
      copy_elements(dtype, element_at(tensors_[i].data(), dtype, position_ * slice.size()),
                    slice.mutable_data(), slice.size());
    }
    ++position_;
    return true;
  }
  void rewind() override { position_ = 0; }

 private:
  Components tensors_;
  std::vector<Shape> shapes_;
  std::int64_t position_ = 0;
};

class Range final : public Iterator {
 public:
  Range(std::int64_t start, std::int64_t stop, std::int64_t step, DType dtype)
      : start_(start), stop_(stop), step_(step), dtype_(dtype), next_(start) {}

  bool next(Components& element, Cancellation& /*cancellation*/) override {
    if (step_ > 0 ? next_ >= stop_ : next_ <= stop_) return false;
    element.resize(1);
    element[0].reset(DType::kInt64, scalar_);
    element[0].mutable_values<std::int64_t>()[0] = next_;
    if (dtype_ != DType::kInt64) element[0] = cast(element[0], dtype_);
    if (__builtin_add_overflow(next_, step_, &next_)) next_ = stop_;
    return true;
  }
  void rewind() override { next_ = start_; }

 private:
  std::int64_t start_;
  std::int64_t stop_;
  std::int64_t step_;
  DType dtype_;
  Shape scalar_;
  std::int64_t next_;
};

void from_tensors(KernelContext& context) {
  output_source<Once>(context, owned_inputs(context, 0, context.input_count()));
}

void from_tensor_slices(KernelContext& context) {
  const Components tensors = owned_inputs(context, 0, context.input_count());
  if (tensors.empty()) reject("there is nothing to slice");
  for (const Tensor& tensor : tensors) {
    if (tensor.rank() == 0) reject("a scalar cannot be sliced");
    if (tensor.shape()[0] != tensors[0].shape()[0]) {
      reject("shapes {} and {} differ in their first dimension", to_string(tensors[0].shape()),
             to_string(tensor.shape()));
    }
  }
  output_source<Slices>(context, tensors);
}

Kernel make_range(const KernelSetup& setup) {
  const auto dtypes = setup.node.attrs.contains("output_types")
                          ? setup.node.list_attr<DType>("output_types")
                          : std::vector{DType::kInt64};
  if (dtypes.size() != 1) reject("a range has one output type, not {}", dtypes.size());
  return [dtype = dtypes[0]](KernelContext& context) {
    const auto bound = [&](int i) { return context.input(i).item<std::int64_t>(); };
    if (bound(2) == 0) reject("the step cannot be 0");
    output_source<Range>(context, bound(0), bound(1), bound(2), dtype);
  };
}

}  // namespace

void add_source_kernels(Device& device) {
  device.add_simple("TensorDataset", from_tensors);
  device.add_simple("TensorSliceDataset", from_tensor_slices);
  device.add("RangeDataset", make_range);
}

}  // namespace headrace
