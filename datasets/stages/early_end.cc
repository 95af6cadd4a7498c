#include "datasets/stages/early_end.h"

#include "datasets/forwarder.h"

namespace headrace {
namespace {

class EarlyEnd final : public Forwarder {
 public:
  explicit EarlyEnd(std::unique_ptr<Iterator> input) : input_(std::move(input)) {}

 private:
  std::int64_t forward(const Demand& demand) override try {
    return has_ended_ ? 0 : demand.pass_to(*input_);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kOutOfRange) throw;
    has_ended_ = true;
    return 0;
  }
  void restart() override {
    input_->rewind();
    has_ended_ = false;
  }
  void transfer_own(Archive& archive) override { archive(*input_, has_ended_); }

  std::unique_ptr<Iterator> input_;
  bool has_ended_ = false;
};

}  // namespace

Dataset with_early_end(Dataset stage, const Closure& closure) {
  if (!closure.may_end_its_stage) return stage;
  const auto input = std::make_shared<const Dataset>(std::move(stage));
  return {[input] { return std::make_unique<EarlyEnd>(input->iterate()); }, false,
          std::span(&input, 1)};
}

}  // namespace headrace
