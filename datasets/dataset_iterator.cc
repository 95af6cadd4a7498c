#include <headrace/datasets.h>

#include "datasets/dataset.h"

namespace headrace {

DatasetIterator::DatasetIterator(const Tensor& dataset)
    : iterator_(dataset_of(dataset)->iterate()) {}
DatasetIterator::DatasetIterator(DatasetIterator&& other) noexcept = default;
DatasetIterator& DatasetIterator::operator=(DatasetIterator&& other) noexcept = default;
DatasetIterator::~DatasetIterator() = default;

bool DatasetIterator::next(std::vector<Tensor>& element,
                           const std::function<bool()>& should_cancel) {
  std::atomic<bool> cancelled = false;
  Cancellation cancellation(cancelled, &should_cancel);
  return iterator_->next(element, cancellation);
}

}  // namespace headrace
