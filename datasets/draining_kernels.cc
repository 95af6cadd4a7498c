#include "datasets/closure.h"
#include "datasets/dataset.h"
#include "datasets/kernels.h"

// The ops that turn a dataset into tensors, as a function does with its window.
namespace headrace {
namespace {

void output_element(KernelContext& context, const DeclaredElement& declared, Components element) {
  if (element.size() != declared.types().size())
    reject("there are {} components, but {} are declared", element.size(), declared.types().size());
  declared.check(element);
  for (int i = 0; i < std::ssize(element); ++i) context.set_output(i, std::move(element[i]));
}

Kernel make_single_element(const KernelSetup& setup) {
  return [declared = DeclaredElement(setup.node)](KernelContext& context) {
    const std::unique_ptr<Iterator> iterator = dataset_of(context.input(0))->iterate();
    Components element;
    Components another;
    if (!iterator->next(element, context.cancellation())) reject("the dataset is empty");
    if (iterator->next(another, context.cancellation()))
      reject("the dataset has more than one element");
    output_element(context, declared, std::move(element));
  };
}

Kernel make_dataset_reduction(const KernelSetup& setup) {
  return [declared = DeclaredElement(setup.node),
          function = setup.functions.prepare(setup.node.attr<FunctionRef>("f")),
          width = static_cast<int>(setup.node.attr<Attr::List>("Tstate").size())](
             KernelContext& context) {
    const std::unique_ptr<Iterator> iterator = dataset_of(context.input(0))->iterate();
    const ClosureCall call(
        {function, owned_inputs(context, 1 + width, context.input_count() - 1 - width)});
    Components state = owned_inputs(context, 1, width);
    for (Components element; iterator->next(element, context.cancellation());) {
      context.cancellation().check(kElementNs);
      element.insert(element.begin(), state.begin(), state.end());
      call.map(element, state, context.cancellation());
    }
    output_element(context, declared, std::move(state));
  };
}

void output_cardinality(KernelContext& context) {
  context.set_output(0,
                     Tensor::scalar(dataset_of(context.input(0))->facts().reported_cardinality()));
}

}  // namespace

void add_draining_kernels(Device& device) {
  device.add("DatasetToSingleElement", make_single_element);
  device.add("ReduceDataset", make_dataset_reduction);
  device.add_simple("DatasetCardinality", output_cardinality);
}

}  // namespace headrace
