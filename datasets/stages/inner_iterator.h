#pragma once

#include "datasets/closure.h"
#include "datasets/dataset.h"
#include "datasets/forwarder.h"
#include "ops/runtime/random_scope.h"

namespace headrace {

/// A stage's function that returns a dataset.
struct DatasetMaker {
  /// It has no captures yet.
  DatasetMaker(const KernelSetup& setup, const FunctionRef& function);
  std::shared_ptr<const DatasetMaker> capturing(Components captures) const;

  Closure closure;
  std::optional<std::uint64_t> site;
  /// Whether a second call on the same arguments and random numbers gives the same dataset.
  bool is_repeatable;
};

/// Reads the dataset that a function makes of an element. It calls the function when it is opened
/// or first read, on that thread. If the call or getting the element failed, the error is all that
/// it has.
class InnerIterator final : public Forwarder {
 public:
  /// The call's time is counted to `stage`, if that is given.
  InnerIterator(std::shared_ptr<const DatasetMaker> maker, Outcome arguments,
                StageTotals* stage = nullptr);

  /// `call` must be of the maker's closure.
  void open(const ClosureCall& call, Cancellation& cancellation);

 private:
  std::int64_t forward(const Demand& demand) override;
  void restart() override;
  void transfer_own(Archive& archive) override;

  std::shared_ptr<const DatasetMaker> maker_;
  Outcome arguments_;
  StageTotals* stage_;
  std::optional<RandomStrand> strand_;
  // Where the call found the seeded streams, so that it can be made again.
  std::uint64_t path_ = 0;
  StreamPositions::Table positions_;
  std::shared_ptr<const Dataset> dataset_;
  std::unique_ptr<Iterator> inner_;
  bool has_failed_ = false;
};

}  // namespace headrace
