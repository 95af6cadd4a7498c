#include "core/fail.h"
#include "ops/control/condition.h"
#include "ops/cpu/base/idle_pool.h"
#include "ops/cpu/base/kernels.h"
#include "ops/runtime/function_runtime.h"

namespace headrace::cpu {
namespace {

class WhileLoop {
 public:
  explicit WhileLoop(const KernelSetup& setup)
      : condition_(setup.functions.prepare(setup.node.attr<FunctionRef>("cond"))),
        body_(setup.functions.prepare(setup.node.attr<FunctionRef>("body"))),
        types_(setup.node.outputs) {
    const auto results_of = [&](const char* attr) {
      return setup.functions.body(setup.node.attr<FunctionRef>(attr)).results();
    };
    const auto dtype_of = [](const Node* result) { return result->inputs[0].dtype(); };
    if (results_of("cond").size() != 1) reject("its condition must return one value");
    if (!std::ranges::equal(results_of("body"), types_, {}, dtype_of, &Type::dtype))
      reject("its body must return the dtypes that it takes");
  }

  void run(KernelContext& context) {
    constexpr std::int64_t kIterationNs = 50;
    State state = idle_.take([&] {
      const std::vector<Tensor> unset(types_.size());
      return State{condition_->make_caller(), body_->make_caller(), unset, unset};
    });
    for (int i = 0; i < context.input_count(); ++i) state.values[i] = context.input(i);
    Cancellation& cancellation = context.cancellation();
    while (holds_true(*state.condition->call(state.values, {}, cancellation)[0])) {
      iterate(state, cancellation);
      cancellation.check(kIterationNs);
    }
    state.condition->release_results();
    for (int i = 0; i < context.input_count(); ++i) {
      const Tensor value = std::exchange(state.values[i], {});
      if (!types_[i].admits(value)) {
        reject("loop variable {} ends as {}, but is declared {}", i, to_string(Type::of(value)),
               to_string(types_[i]));
      }
      context.set_output(i, value.owned());
    }
    idle_.give_back(std::move(state));
  }

 private:
  struct State {
    std::unique_ptr<FunctionCaller> condition;
    std::unique_ptr<FunctionCaller> body;
    std::vector<Tensor> values;
    std::vector<Tensor> next;  // results may point at any of `values`
  };

  static void iterate(State& state, Cancellation& cancellation) {
    const auto results = state.body->call(state.values, {}, cancellation);
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (results[i] != &state.values[i]) state.next[i] = *results[i];
    }
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (state.next[i].has_value()) state.values[i] = std::move(state.next[i]);
    }
    state.body->release_results();
  }

  std::shared_ptr<const PreparedFunction> condition_;
  std::shared_ptr<const PreparedFunction> body_;
  std::vector<Type> types_;
  IdlePool<State> idle_;
};

Kernel make_while(const KernelSetup& setup) {
  return
      [loop = std::make_shared<WhileLoop>(setup)](KernelContext& context) { loop->run(context); };
}

}  // namespace

void add_while_kernel(Device& device) {
  for (const char* op : {"While", "StatelessWhile"}) device.add(op, make_while);
}

}  // namespace headrace::cpu
