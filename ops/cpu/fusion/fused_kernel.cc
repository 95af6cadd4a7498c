#include <deque>
#include <mutex>

#include "core/block_pool.h"
#include "core/fail.h"
#include "core/process/fork.h"
#include "ops/cpu/base/function_call.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/fusion/fused_plan.h"
#include "ops/fusion/fused_op.h"
#include "ops/shapes/nn_shapes.h"

namespace headrace::cpu {
namespace {

/// Pipelines call their functions on scalars, where finding a plan would be all the cost.
class ScalarRegion {
 public:
  static std::optional<ScalarRegion> make(const FusedProgram& program, const Node& node) {
    const auto may_be_scalar = [](const Value& input) { return input.shape().rank() == 0; };
    if (!std::ranges::all_of(node.inputs, may_be_scalar)) return std::nullopt;
    for (const Type& output : node.outputs) {
      if (output.shape.rank() > 0) return std::nullopt;
    }
    auto schedule =
        FusedSchedule::make(program, std::vector<Shape>(node.inputs.size()), FusedPlan::kTarget);
    if (!schedule || schedule->nests.size() != 1 || schedule->nests[0].reduction >= 0 ||
        !schedule->nests[0].shape.is_scalar() || program.has(FusedProgram::Kind::kView)) {
      return std::nullopt;
    }
    return ScalarRegion(program, *schedule);
  }

  /// False if an input is no scalar, or breaks an op's rule.
  bool run(KernelContext& context) const {
    SmallScratch<std::byte*, 32> data(operands_.size() + results_.size());
    std::byte** next = data.data();
    for (const auto& [input, constant] : operands_) {
      const Tensor& operand = constant.has_value() ? constant : context.input(input);
      if (operand.rank() > 0) return false;
      *next++ = static_cast<std::byte*>(const_cast<void*>(operand.data()));
    }
    for (const auto& [port, dtype] : results_) {
      *next++ =
          static_cast<std::byte*>(context.allocate_output(port, dtype, scalar_).mutable_data());
    }
    return code_.run(data.data(), 1);
  }

 private:
  ScalarRegion(const FusedProgram& program, const FusedSchedule& schedule)
      : code_(schedule.nests[0].body, std::vector<bool>(schedule.nests[0].reads.size())) {
    for (const int value : schedule.nests[0].reads)
      operands_.emplace_back(value, schedule.constants[value]);
    for (const int value : schedule.nests[0].writes) {
      results_.emplace_back(std::ranges::find(program.outputs, value) - program.outputs.begin(),
                            program.instructions[value].dtype);
    }
  }

  TileCode code_;
  std::vector<std::pair<int, Tensor>> operands_;
  std::vector<std::pair<int, DType>> results_;
  Shape scalar_;
};

class FusedRegion {
 public:
  explicit FusedRegion(const KernelSetup& setup)
      : label_(setup.node.describe()),
        declared_(setup.node.outputs),
        unfused_(setup, setup.node.attr<FunctionRef>("f")) {
    const Node& node = setup.node;
    const Graph& body = setup.functions.body(node.attr<FunctionRef>("f"));
    check_fits_body(node, body);
    program_ = FusedProgram::lower(body);
    if (!program_) return;
    if (const Node* product = std::exchange(program_->product, nullptr)) {
      product_ = is_convolution(*product) ? conv2d_product(*product) : matmul_product(*product);
    }
    on_scalars_ = ScalarRegion::make(*program_, node);
  }

  void run(KernelContext& context) {
    if (on_scalars_ && on_scalars_->run(context)) return;
    try {
      const std::shared_ptr<const FusedPlan> plan = program_ ? plan_for(context) : nullptr;
      if (plan && plan->run(context)) return;
    } catch (...) {
      rethrow_in(label_);
    }
    // This is how errors are raised, so that they name their node and read as they do unfused.
    unfused_.run(context, 0);
  }

 private:
  struct Entry {
    std::vector<Shape> shapes;
    std::shared_ptr<const FusedPlan> plan;  // null where fused code does not apply
  };

  std::shared_ptr<const FusedPlan> plan_for(const KernelContext& context) {
    constexpr std::size_t kMostPlans = 8;
    const std::lock_guard lock(mutex_);
    for (const Entry& entry : plans_) {
      int same = 0;
      while (same < context.input_count() && entry.shapes[same] == context.input(same).shape())
        ++same;
      if (same == context.input_count()) return entry.plan;
    }
    if (plans_.size() == kMostPlans && !is_worth_replanning(context)) return nullptr;
    Entry entry;
    for (int i = 0; i < context.input_count(); ++i)
      entry.shapes.push_back(context.input(i).shape());
    auto schedule = FusedSchedule::make(*program_, entry.shapes, FusedPlan::kTarget);
    if (schedule && gives_declared_shapes(*schedule)) {
      entry.plan = std::make_shared<FusedPlan>(*program_, std::move(*schedule), product_);
    }
    if (plans_.size() == kMostPlans) plans_.pop_back();
    return plans_.emplace_front(std::move(entry)).plan;
  }

  /// Where small shapes keep changing, as with the tokens of a line, a plan costs more than the
  /// unfused ops. One is still made now and then, in case the shapes have settled.
  bool is_worth_replanning(const KernelContext& context) {
    constexpr std::int64_t kLeastElements = 1 << 14;
    constexpr int kMissesPerPlan = 128;
    for (int i = 0; i < context.input_count(); ++i) {
      if (context.input(i).size() >= kLeastElements) return true;
    }
    misses_ = (misses_ + 1) % kMissesPerPlan;
    return misses_ == 0 || program_->has(FusedProgram::Kind::kProduct);
  }

  /// Later kernels rely on `output_shapes`, which a file may misstate.
  bool gives_declared_shapes(const FusedSchedule& schedule) const {
    return std::ranges::equal(program_.value().outputs, declared_,
                              [&](int value, const Type& type) {
                                return type.shape.is_compatible_with(schedule.views[value].shape);
                              });
  }

  std::string label_;
  std::vector<Type> declared_;
  FunctionCall unfused_;
  std::optional<FusedProgram> program_;
  Product product_;
  std::optional<ScalarRegion> on_scalars_;
  ForkSafeMutex mutex_;
  std::deque<Entry> plans_;  // the newest first
  int misses_ = 0;
};

}  // namespace

void add_fused_kernel(Device& device) {
  device.add(kFusedOp, [](const KernelSetup& setup) -> Kernel {
    return [region = std::make_shared<FusedRegion>(setup)](KernelContext& context) {
      region->run(context);
    };
  });
}

}  // namespace headrace::cpu
