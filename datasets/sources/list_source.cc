#include "datasets/sources/list_source.h"

#include "core/fail.h"
#include "datasets/kernels.h"

namespace headrace {
namespace {

class ListedElements final : public Iterator {
 public:
  ListedElements(std::shared_ptr<const Components> components, std::size_t width)
      : components_(std::move(components)), width_(width) {}

 private:
  bool read(Components& element, Cancellation& /*cancellation*/) override {
    if (next_ == components_->size()) return false;
    const std::span listed = std::span(*components_).subspan(next_, width_);
    element.assign(listed.begin(), listed.end());
    next_ += width_;
    return true;
  }
  void restart() override { next_ = 0; }

  std::shared_ptr<const Components> components_;
  std::size_t width_;
  std::size_t next_ = 0;
};

Dataset list_source(Components components, std::size_t width) {
  if (width == 0 || components.size() % width != 0)
    reject("{} tensors make no elements of {} components", components.size(), width);
  return make_source<ListedElements>(std::make_shared<const Components>(std::move(components)),
                                     width);
}

}  // namespace

Tensor listed_dataset(Components components, std::size_t width) {
  DatasetFacts facts;
  if (width > 0) facts.cardinality = components.size() / width;
  append_handles(components, facts.handles);
  std::shared_ptr<Dataset> dataset(new Dataset(list_source(std::move(components), width)),
                                   DeleteInTurn<Dataset>());
  dataset->set_facts(std::move(facts));
  return Tensor::holding(DType::kVariant, std::move(dataset));
}

void add_list_source_kernel(Device& device) {
  add_dataset(device, "ListDataset", [](const KernelSetup& setup) -> DatasetKernel {
    return [width = DeclaredElement(setup.node).types().size()](const KernelContext& context) {
      return list_source(owned_inputs(context, 0, context.input_count()), width);
    };
  });
}

}  // namespace headrace
