#include "datasets/dataset.h"

#include <fmt/ranges.h>

#include "core/fail.h"
#include "datasets/kernels.h"
#include "ops/runtime/resources.h"

namespace headrace {

Dataset::Dataset(Factory factory, bool is_stage_prompt, Inputs inputs)
    : factory_(std::move(factory)), is_prompt_(is_stage_prompt) {
  constexpr int kMostDepth = 2000;
  // An input that is used twice gets two iterators, so a few zips can ask for billions.
  constexpr int kMostStages = 100'000;
  for (const std::shared_ptr<const Dataset>& input : inputs) {
    is_prompt_ &= input->is_prompt_;
    depth_ = std::max(depth_, input->depth_ + 1);
    stage_count_ += input->stage_count_;
    if (depth_ > kMostDepth)
      fail(ErrorCode::kResourceExhausted, "a pipeline can be at most {} stages deep", kMostDepth);
    if (stage_count_ > kMostStages)
      fail(ErrorCode::kResourceExhausted, "a pipeline can have at most {} stages", kMostStages);
  }
}

std::unique_ptr<Iterator> Dataset::iterate() const {
  check_stack_room(depth_);
  return adopt(factory_());
}

std::unique_ptr<Iterator> Dataset::iterate_repeated(std::int64_t epochs) const {
  check_stack_room(depth_);
  return repeating_factory_ ? adopt(repeating_factory_(epochs)) : nullptr;
}

std::unique_ptr<Iterator> Dataset::adopt(std::unique_ptr<Iterator> iterator) const {
  iterator->is_prompt_ = is_prompt_;
  iterator->totals_ = totals_;
  return iterator;
}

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

bool is_random_dataset(const Tensor& tensor) {
  if (tensor.dtype() != DType::kVariant || tensor.size() != 1) return false;
  const auto* dataset = dynamic_cast<const Dataset*>(tensor.handle().get());
  return dataset && dataset->facts().is_random;
}

void add_dataset(Device& device, const std::string& op,
                 std::function<DatasetKernel(const KernelSetup&)> factory) {
  device.add(op, [factory = std::move(factory)](const KernelSetup& setup) -> Kernel {
    const std::shared_ptr<StageProfile>& profile = setup.resources.stage_profile;
    return [kernel = factory(setup), facts_for = dataset_facts_for(setup),
            totals = profile ? profile->add(setup.node) : nullptr](KernelContext& context) {
      std::shared_ptr<Dataset> dataset(new Dataset(kernel(context)), DeleteInTurn<Dataset>());
      dataset->set_facts(facts_for(context));
      dataset->count_in(totals);
      context.set_output(0, Tensor::holding(DType::kVariant, std::move(dataset)));
    };
  });
}

void add_simple_dataset(Device& device, const std::string& op, DatasetKernel kernel) {
  add_dataset(device, op, [kernel = std::move(kernel)](const KernelSetup&) { return kernel; });
}

Components owned_inputs(const KernelContext& context, int first, int count) {
  Components inputs;
  inputs.reserve(count);
  for (int i = first; i < first + count; ++i) inputs.push_back(context.input(i).owned());
  return inputs;
}

void add_dataset_kernels(Device& device) {
  add_source_kernels(device);
  add_record_source_kernels(device);
  add_text_source_kernel(device);
  add_table_initializer_kernels(device);
  add_csv_source_kernels(device);
  add_list_source_kernel(device);
  add_random_source_kernels(device);
  add_generator_source_kernel(device);
  add_window_kernel(device);
  add_grouping_kernels(device);
  add_choosing_kernels(device);
  add_draining_kernels(device);
  add_file_kernels(device);
  add_sequence_kernels(device);
  add_skipping_kernels(device);
  add_joining_kernels(device);
  add_running_kernels(device);
  add_padded_batch_kernels(device);
  add_sparse_stage_kernels(device);
  add_parsing_stage_kernels(device);
  add_splitting_kernels(device);
  add_cache_kernels(device);
  add_shuffle_kernels(device);
  add_seed_generator_kernels(device);
  add_interleave_kernels(device);
  add_parallel_kernels(device);
  add_batch_kernels(device);
  add_function_stage_kernels(device);
  add_vectorized_kernel(device);
  add_row_kernels(device);
  add_iterator_kernels(device);
}

}  // namespace headrace
