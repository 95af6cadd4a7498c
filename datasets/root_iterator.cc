#include "datasets/root_iterator.h"

#include <headrace/datasets.h>

#include "core/process/float_mode.h"
#include "core/process/out_of_memory.h"

namespace headrace {

RootIterator::RootIterator(const Dataset& dataset, std::shared_ptr<RandomScope> scope)
    : scope_(std::move(scope)) {
  const RandomScope::Entry entry(place());
  iterator_.reset(dataset.iterate().release());
}

RandomScope::Place RootIterator::place() const {
  return {scope_.get(), 0, scope_->strand ? &*scope_->strand : nullptr};
}

template <class Work>
auto RootIterator::outside_a_run(const std::function<bool()>& should_cancel, const Work& work) try {
  const DefaultFloatMode float_mode;
  const RandomScope::Entry entry(place());
  std::atomic<bool> cancelled = false;
  Cancellation cancellation(cancelled, &should_cancel);
  return work(*iterator_, cancellation);
} catch (const std::bad_alloc&) {
  fail_out_of_memory();
}

bool RootIterator::next(Components& element, Cancellation& cancellation) {
  const RandomScope::Entry entry(place());
  return iterator_->next(element, cancellation);
}

bool RootIterator::next(Components& element, const std::function<bool()>& should_cancel) {
  return outside_a_run(should_cancel, [&](Iterator& last, Cancellation& cancellation) {
    return last.next(element, cancellation);
  });
}

void RootIterator::work_on(const std::function<bool()>& should_cancel,
                           const std::function<void(Iterator&, Cancellation&)>& work) {
  outside_a_run(should_cancel, work);
}

DatasetIterator::DatasetIterator(const Tensor& dataset) try
    : iterator_(std::make_unique<RootIterator>(*dataset_of(dataset))) {
} catch (const std::bad_alloc&) {
  fail_out_of_memory();
}
DatasetIterator::DatasetIterator(DatasetIterator&& other) noexcept = default;
DatasetIterator& DatasetIterator::operator=(DatasetIterator&& other) noexcept = default;
DatasetIterator::~DatasetIterator() = default;

bool DatasetIterator::next(std::vector<Tensor>& element,
                           const std::function<bool()>& should_cancel) {
  return iterator_->next(element, should_cancel);
}

}  // namespace headrace
