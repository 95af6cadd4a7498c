#include "datasets/root_iterator.h"

#include <headrace/datasets.h>

#include "core/process/float_mode.h"
#include "core/process/out_of_memory.h"

namespace headrace {

RootIterator::RootIterator(const Dataset& dataset, std::optional<std::uint64_t> seed)
    : scope_(std::make_shared<RandomScope>(seed)), iterator_(dataset.iterate().release()) {}

bool RootIterator::next(Components& element, Cancellation& cancellation) {
  const RandomScope::Entry entry(RandomScope::Place{scope_.get()});
  return iterator_->next(element, cancellation);
}

bool RootIterator::next(Components& element, const std::function<bool()>& should_cancel) try {
  const DefaultFloatMode float_mode;
  std::atomic<bool> cancelled = false;
  Cancellation cancellation(cancelled, &should_cancel);
  return next(element, cancellation);
} catch (const std::bad_alloc&) {
  fail_out_of_memory();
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
