#include "datasets/sources/list_source.h"

#include "core/fail.h"
#include "datasets/kernels.h"

namespace headrace {
namespace {

class ListReader final : public Iterator {
 public:
  explicit ListReader(std::shared_ptr<const ListedElements> list) : list_(std::move(list)) {}

 private:
  bool read(Components& element, Cancellation& /*cancellation*/) override {
    if (next_ >= list_->components.size()) return false;
    const std::span listed = std::span(list_->components).subspan(next_, list_->width);
    element.assign(listed.begin(), listed.end());
    next_ += list_->width;
    return true;
  }
  void restart() override { next_ = 0; }
  void transfer_own(Archive& archive) override { archive(next_); }

  std::shared_ptr<const ListedElements> list_;
  std::size_t next_ = 0;
};

Dataset list_source(Components components, std::size_t width) {
  if (width == 0 || components.size() % width != 0)
    reject("{} tensors make no elements of {} components", components.size(), width);
  const auto list =
      std::make_shared<const ListedElements>(ListedElements{std::move(components), width});
  Dataset source = make_source<ListReader>(list);
  source.listed = list;
  return source;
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

const ListedElements* listed_elements(const Handle& handle) {
  const auto* dataset = dynamic_cast<const Dataset*>(handle.get());
  return dataset ? dataset->listed.get() : nullptr;
}

void add_list_source_kernel(Device& device) {
  add_dataset(device, "ListDataset", [](const KernelSetup& setup) -> DatasetKernel {
    return [width = DeclaredElement(setup.node).types().size()](const KernelContext& context) {
      return list_source(owned_inputs(context, 0, context.input_count()), width);
    };
  });
}

}  // namespace headrace
