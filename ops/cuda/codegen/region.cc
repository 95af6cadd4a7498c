#include "ops/cuda/codegen/region.h"

#include <algorithm>
#include <set>

#include <headrace/ops.h>

#include "core/block_pool.h"
#include "core/elements.h"

namespace headrace::cuda {
namespace {

std::vector<int*> take_error_flags(Gpu& gpu, const KernelCall& call) {
  std::vector<int*> flags;
  for (const KernelCall::Argument& argument : call.arguments) {
    const auto* flag = std::get_if<KernelCall::Flag>(&argument);
    if (!flag) continue;
    if (!flag->label.empty()) gpu.set_label(flag->label);
    flags.push_back(gpu.error_flag(flag->message));
  }
  return flags;
}

}  // namespace

std::unique_ptr<RegionPlan> RegionPlan::make(const FusedProgram& program,
                                             std::span<const Shape> inputs) {
  auto code = RegionCode::make(program, inputs);
  return code ? std::make_unique<RegionPlan>(program, std::move(*code)) : nullptr;
}

RegionPlan::RegionPlan(FusedProgram program, RegionCode code)
    : program_(std::move(program)), code_(std::move(code)) {
  using Kind = FusedProgram::Kind;
  const auto& instructions = program_.instructions;
  std::set<int> addressed;
  for (KernelCall& call : code_.calls) {
    functions_.push_back(Function::find(std::exchange(call.source, {}), call.name));
    for (const KernelCall::Argument& argument : call.arguments) {
      const auto* address = std::get_if<KernelCall::Address>(&argument);
      if (!address) continue;
      const bool is_view = address->value < std::ssize(instructions) &&
                           instructions[address->value].kind == Kind::kView;
      addressed.insert(is_view ? instructions[address->value].operands[0] : address->value);
    }
  }
  for (const int value : addressed) {
    if (value >= std::ssize(instructions) || instructions[value].is_computed()) {
      if (std::ranges::count(program_.outputs, value) == 0) temporaries_.push_back(value);
    } else if (instructions[value].kind != Kind::kInput) {
      constants_[value] = resident_copy(code_.schedule.constants[value]);
    }
  }
}

void RegionPlan::run(Gpu& gpu, std::span<const Tensor* const> inputs,
                     std::span<Tensor> outputs) const {
  constexpr std::size_t kUsual = 64;
  const SmallScratch<void*, kUsual> addresses(code_.types.size());
  void** const at = addresses.data();
  std::fill_n(at, code_.types.size(), nullptr);
  for (std::size_t i = 0; i < inputs.size(); ++i) at[i] = Gpu::address(*inputs[i]);
  for (const auto& [value, constant] : constants_) at[value] = gpu.keep_for_replays(constant);
  const auto allocate = [&](int value) {
    return gpu.allocate(code_.types[value].dtype, code_.types[value].shape);
  };
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].has_value()) outputs[i] = allocate(program_.outputs[i]);
    at[program_.outputs[i]] = Gpu::address(outputs[i]);
  }
  std::vector<Tensor> temporaries;
  temporaries.reserve(temporaries_.size());
  for (const int value : temporaries_)
    at[value] = Gpu::address(temporaries.emplace_back(allocate(value)));
  for (int value = 0; const FusedProgram::Instruction& instruction : program_.instructions) {
    if (instruction.kind == FusedProgram::Kind::kView) {
      at[value] = element_at(at[instruction.operands[0]], instruction.dtype,
                             code_.schedule.views[value].offset);
    }
    ++value;
  }

  std::uint32_t* arrivals = gpu.arrivals();
  for (std::size_t index = 0; const KernelCall& call : code_.calls) {
    const SmallScratch<void*, kUsual> arguments(call.arguments.size());
    std::vector<int*> flags = take_error_flags(gpu, call);
    // If the flags ran out on the way, the first ones have been taken back.
    if (!std::ranges::is_sorted(flags)) flags = take_error_flags(gpu, call);
    for (std::size_t i = 0, flag_count = 0; i < call.arguments.size(); ++i) {
      void*& argument = arguments.data()[i];
      if (const auto* address = std::get_if<KernelCall::Address>(&call.arguments[i])) {
        argument = static_cast<void*>(&at[address->value]);
      } else if (std::holds_alternative<KernelCall::Flag>(call.arguments[i])) {
        argument = static_cast<void*>(&flags[flag_count++]);
      } else if (std::holds_alternative<KernelCall::Arrivals>(call.arguments[i])) {
        argument = static_cast<void*>(&arrivals);
      } else {
        argument = Gpu::address(std::get<Tensor>(call.arguments[i]));
      }
    }
    gpu.launch(functions_[index++], dim3(static_cast<unsigned>(call.blocks)),
               dim3(KernelCall::kThreads), arguments.data());
  }
}

std::unique_ptr<RegionPlan> RegionPlans::plan_op(const std::string& op, const Attrs& attrs,
                                                 Inputs inputs) {
  Graph body(op_registry());
  std::vector<Value> values;
  std::vector<Shape> shapes;
  for (const Tensor* input : inputs) {
    if (!input->is_on_device()) {
      values.push_back(body.add({"Const", {}, {{"value", *input}}}).output());
      continue;
    }
    values.push_back(
        body.add({"_Arg",
                  {},
                  {{"T", input->dtype()}, {"index", shapes.size()}, {"shape", input->shape()}}})
            .output());
    shapes.push_back(input->shape());
  }
  std::optional<FusedProgram> program;
  succeeds([&] {
    const Node& node = body.add({op, values, attrs});
    for (int port = 0; port < std::ssize(node.outputs); ++port)
      body.add({"_Retval", {node.output(port)}, {{"index", port}}});
    program = FusedProgram::lower(body, true);
  });
  if (!program) return nullptr;
  // Errors are the running node's, and not its copy's.
  for (FusedProgram::Instruction& instruction : program->instructions) instruction.checker.clear();
  return RegionPlan::make(*program, shapes);
}

const RegionPlan* RegionPlans::find(Inputs inputs) {
  constexpr std::size_t kMostPlans = 16;
  const auto is_alike = [](const Tensor& known, const Tensor* input) {
    return input->is_on_device() ? known.shape() == input->shape() : known == *input;
  };
  for (const Entry& entry : entries_) {
    if (std::ranges::equal(entry.inputs, inputs, is_alike)) return entry.plan.get();
  }
  Entry entry{{}, make_(inputs)};
  for (const Tensor* input : inputs) {
    entry.inputs.push_back(input->is_on_device()
                               ? Tensor::view(input->dtype(), input->shape(), nullptr)
                               : input->owned());
  }
  if (entries_.size() == kMostPlans) entries_.pop_back();
  return entries_.emplace_front(std::move(entry)).plan.get();
}

}  // namespace headrace::cuda
