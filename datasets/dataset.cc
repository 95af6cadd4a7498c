#include "datasets/dataset.h"

#include "core/fail.h"
#include "datasets/kernels.h"

namespace headrace {

std::shared_ptr<const Dataset> dataset_of(const Tensor& tensor) {
  auto dataset = tensor.dtype() == DType::kVariant
                     ? std::dynamic_pointer_cast<const Dataset>(tensor.handle())
                     : nullptr;
  if (!dataset) reject("expected a dataset, got {}", to_string(tensor, 0));
  return dataset;
}

void output_dataset(KernelContext& context, Dataset::Factory factory, int stage_count) {
  constexpr int kMaxStages = 2000;  // each stage calls the one before it, on the stack
  if (stage_count > kMaxStages) {
    fail(ErrorCode::kResourceExhausted, "a pipeline can have at most {} stages", kMaxStages);
  }
  context.set_output(0, Tensor::holding(DType::kVariant, std::make_shared<Dataset>(
                                                             std::move(factory), stage_count)));
}

Components owned_inputs(const KernelContext& context, int first, int count) {
  Components inputs;
  inputs.reserve(count);
  for (int i = first; i < first + count; ++i) inputs.push_back(context.input(i).owned());
  return inputs;
}

void add_dataset_kernels(Device& device) {
  add_source_kernels(device);
  add_sequence_kernels(device);
  add_function_stage_kernels(device);
  add_iterator_kernels(device);
}

}  // namespace headrace
