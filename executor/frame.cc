#include "executor/frame.h"

#include "core/fail.h"
#include "core/ownership.h"
#include "executor/thread_pool.h"
#include "executor/trace.h"

namespace headrace {
namespace {

// What a step of a function counts as. Kernels with much more work report it themselves.
constexpr std::int64_t kFunctionStepNs = 100;

[[noreturn]] void reject_parameter(const Plan& plan, const Plan::Parameter& parameter,
                                   const Tensor& value) {
  const std::string given = to_string(Type::of(value));
  if (plan.context.empty()) {
    reject("the feed for '{}' is {}, but {} is needed", parameter.name, given,
           to_string(parameter.type));
  }
  reject("{}: argument '{}' is {}, but {} is needed", plan.context, parameter.name, given,
         to_string(parameter.type));
}

}  // namespace

Frame::Frame(const Plan& plan)
    : plan_(plan),
      workers_(*plan.threads),
      slots_(plan.use_counts.size()),
      results_(plan.results.size()) {}

void Frame::bind(std::span<const Tensor> arguments, std::span<const Tensor> captures) {
  const std::size_t count = arguments.size() + captures.size();
  if (count != plan_.parameters.size()) {
    reject("{} takes {} inputs, but was given {}",
           plan_.context.empty() ? "the run" : plan_.context, plan_.parameters.size(), count);
  }
  for (std::size_t i = 0; i < count; ++i) {
    const Tensor& value = i < arguments.size() ? arguments[i] : captures[i - arguments.size()];
    if (!plan_.parameters[i].type.admits(value))
      reject_parameter(plan_, plan_.parameters[i], value);
    slots_[i].value = &value;
  }
}

[[gnu::always_inline]] inline void Frame::execute(const Plan::Step& step,
                                                  Cancellation& cancellation) {
  Slot* const slots = slots_.data();
  Slot* const outputs = slots + step.first_output;
  KernelContext context = Contexts::on(slots, step.inputs, outputs, workers_, cancellation);
  step.kernel(context);
  // Only buffers are counted, so scalars, constants and feeds cost no atomic operation.
  for (int i = 0; i < step.output_count; ++i) {
    Slot& slot = outputs[i];
    if (!slot.value) fail(ErrorCode::kInternal, "the kernel did not set output {}", i);
    if (slot.value != &slot.owned || !Ownership::has_buffer(slot.owned)) continue;
    const int uses = plan_.use_counts[step.first_output + i];
    slot.uses_left.store(uses, std::memory_order_relaxed);
    if (uses == 0) slot.owned.clear();
  }
  for (const int input : step.inputs) {
    Slot& slot = slots[input];
    if (slot.value == &slot.owned && Ownership::has_buffer(slot.owned) &&
        slot.uses_left.fetch_sub(1, std::memory_order_acq_rel) == 1) {
      slot.owned.clear();
    }
  }
}

void Frame::rethrow_at(int step) const {
  const std::string& label = plan_.infos[step].label;
  if (label.empty() && plan_.context.empty()) throw;
  rethrow_in(plan_.context + (label.empty() || plan_.context.empty() ? "" : ": ") + label);
}

void Frame::run_step(int step, Cancellation& cancellation) {
  run_steps(step, step + 1, 0, cancellation);
}

std::chrono::nanoseconds Frame::time_step(int step, Cancellation& cancellation) {
  const Plan::Step& planned = plan_.steps[step];
  const bool wants_types = plan_.trace && plan_.trace->is_detailed();
  std::vector<Type> inputs;
  std::vector<Type> outputs;
  if (wants_types) {
    for (const int slot : planned.inputs) inputs.push_back(Type::of(*slots_[slot].value));
  }
  const auto start = Trace::Clock::now();
  run_step(step, cancellation);
  const auto end = Trace::Clock::now();
  for (int i = 0; wants_types && i < planned.output_count; ++i)
    outputs.push_back(Type::of(*slots_[planned.first_output + i].value));
  if (plan_.trace) {
    plan_.trace->record(
        {plan_.infos[step].traced_step, start, end, std::move(inputs), std::move(outputs)});
  }
  return end - start;
}

void Frame::run_steps(int begin, int end, std::int64_t mean_ns, Cancellation& cancellation) {
  const Plan::Step* const steps = plan_.steps.data();
  int step = begin;
  try {
    for (; step < end; ++step) {
      cancellation.check(mean_ns);
      execute(steps[step], cancellation);
    }
  } catch (...) {
    rethrow_at(step);
  }
}

void Frame::visit_step(int step, const Kernel& action, Cancellation& cancellation) {
  const Plan::Step& planned = plan_.steps[step];
  KernelContext context = Contexts::on(
      slots_.data(), planned.inputs, slots_.data() + planned.first_output, workers_, cancellation);
  try {
    action(context);
  } catch (...) {
    rethrow_at(step);
  }
}

void Frame::run_step_as(int step, Kernel kernel, Cancellation& cancellation) {
  const Plan::Step& planned = plan_.steps[step];
  try {
    execute({std::move(kernel), planned.inputs, planned.first_output, planned.output_count},
            cancellation);
  } catch (...) {
    rethrow_at(step);
  }
}

void Frame::take_results(std::vector<Tensor>& results) {
  results.resize(plan_.results.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i] = slots_[plan_.results[i].slot].value->owned();
  }
  release_results();
}

void Frame::release_results() {
  for (const Plan::Result& result : plan_.results) {
    if (Ownership::has_buffer(slots_[result.slot].owned)) slots_[result.slot].owned.clear();
  }
}

void Frame::clear() {
  for (Slot& slot : slots_) slot.owned.clear();
}

std::span<const Tensor* const> Frame::call(std::span<const Tensor> arguments,
                                           std::span<const Tensor> captures,
                                           Cancellation& cancellation) {
  bind(arguments, captures);
  const auto steps = static_cast<int>(plan_.steps.size());
  if (plan_.trace) [[unlikely]] {
    for (int step = 0; step < steps; ++step)
      cancellation.check(time_step(step, cancellation).count());
  } else {
    run_steps(0, steps, kFunctionStepNs, cancellation);
  }
  for (std::size_t i = 0; i < results_.size(); ++i)
    results_[i] = slots_[plan_.results[i].slot].value;
  return results_;
}

bool Frame::test(std::span<const Tensor> arguments, std::span<const Tensor> captures,
                 Cancellation& cancellation) {
  bind(arguments, captures);
  if (plan_.results.empty()) reject("{} is a predicate, but returns nothing", plan_.context);
  int done = 0;
  for (const Plan::Result& result : plan_.results) {
    if (done < result.ready_after) {
      run_steps(std::exchange(done, result.ready_after), result.ready_after, kFunctionStepNs,
                cancellation);
    }
    const Tensor& verdict = *slots_[result.slot].value;
    if (verdict.dtype() != DType::kBool || verdict.size() != 1) {
      reject("{} must return a scalar bool, not {}", plan_.context, to_string(Type::of(verdict)));
    }
    if (!*static_cast<const bool*>(verdict.data())) return false;
  }
  return true;
}

}  // namespace headrace
