#include "datasets/dataset.h"

#include <fmt/format.h>

#include "core/fail.h"
#include "datasets/kernels.h"

namespace headrace {

DeclaredElement::DeclaredElement(const Node& node)
    : node_(node.name),
      is_declared_(node.attrs.contains("output_types") && node.attrs.contains("output_shapes")) {
  if (!is_declared_) return;
  const auto dtypes = node.list_attr<DType>("output_types");
  const auto shapes = node.list_attr<Shape>("output_shapes");
  if (dtypes.size() != shapes.size()) reject("output_types and output_shapes differ in length");
  for (std::size_t i = 0; i < dtypes.size(); ++i) types_.push_back({dtypes[i], shapes[i]});
}

void DeclaredElement::reject_element(const Components& element) const {
  std::vector<std::string> found;
  std::vector<std::string> declared;
  for (const Tensor& component : element) found.push_back(to_string(Type::of(component)));
  for (const Type& type : types_) declared.push_back(to_string(type));
  reject("an element is ({}), but node '{}' declares ({})", fmt::join(found, ", "), node_,
         fmt::join(declared, ", "));
}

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
