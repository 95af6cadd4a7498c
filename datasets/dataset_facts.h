#pragma once

#include <functional>
#include <limits>
#include <optional>

#include <headrace/kernel.h>

namespace headrace {

/// What follows for a dataset from its op and its inputs.
struct DatasetFacts {
  static constexpr std::int64_t kEndless = std::numeric_limits<std::int64_t>::max();

  /// The number of its elements, or kEndless, where tf.data knows that too.
  std::optional<std::int64_t> cardinality;
  /// Whether starting or reading it moves a random order on, which another reader could notice.
  bool is_random = false;
  /// Its inputs and captures that are datasets or resources.
  std::vector<Tensor> handles;
  /// Whether a second reading might give other elements, with no file changed.
  bool may_vary = false;
  /// As `site_of` gives it, or 0.
  std::uint64_t site = 0;

  /// As tf.data reports it: -1 if it is endless, and -2 if it is unknown.
  std::int64_t reported_cardinality() const {
    return cardinality == kEndless ? -1 : cardinality.value_or(-2);
  }
};

/// Gives the facts of each dataset that the node makes, once its kernel has accepted the inputs.
std::function<DatasetFacts(const KernelContext&)> dataset_facts_for(const KernelSetup& setup);

/// Whether the node reads or changes what neither a pipeline's graph nor its iterator holds.
bool uses_outside_state(const Node& node);

/// Whether `accepts` holds for a stateful node of the function, or of one that it names.
bool reaches_node(const FunctionRef& function, FunctionRuntime& functions,
                  bool (*accepts)(const Node&));

/// How many elements a RangeDataset has. Unsigned, since that may be more than an int64 can count.
std::uint64_t range_count(std::int64_t start, std::int64_t stop, std::int64_t step);

}  // namespace headrace
