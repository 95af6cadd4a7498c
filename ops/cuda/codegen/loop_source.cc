#include "ops/cuda/codegen/loop_source.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include <fmt/ranges.h>

#include "core/elements.h"
#include "ops/cuda/codegen/compiler.h"
#include "ops/cuda/codegen/indexer.h"

namespace headrace::cuda {
namespace {

bool is_in_memory(const Loop::Stream& stream) { return !stream.strides.empty(); }

std::string write_step(KernelSource& kernel, const LoopBody& body, int index) {
  const LoopBody::Step& step = body.steps[index];
  const DType from = body.operand_dtype(step);
  std::vector<std::string> in;
  in.reserve(step.operands.size());
  for (const int operand : step.operands) in.push_back(fmt::format("v{}", operand));
  std::string text;
  if (step.rule != IntegerRule::kAny) {
    const bool is_division = step.rule == IntegerRule::kNonZero;
    const std::string is_bad = in[1] + (is_division ? " == 0" : " < 0");
    text =
        fmt::format("if ({}) *{} = 1;\n", is_bad,
                    kernel.flag(is_division ? "integer division by zero"
                                            : "an integer cannot be raised to a negative power"));
    in[1] = fmt::format("{} ? 1 : {}", is_bad, in[1]);
  }
  const std::string value =
      step.op.empty()
          ? kernel.formulas().cast(from, step.dtype, in[0])
          : fmt::format("{}({})", kernel.formulas().op(step.op, from), fmt::join(in, ", "));
  return text + fmt::format("const {} v{} = {};\n", device_type(step.dtype), index, value);
}

}  // namespace

Loop Loop::of(const FusedProgram& program, const FusedSchedule& schedule,
              const FusedSchedule::Nest& nest, const std::vector<bool>& in_registers) {
  if (nest.writes.empty()) {
    const int operand = program.instructions[nest.reduction].operands[0];
    return reading(operand, program.instructions[operand].dtype, nest.shape.num_elements());
  }
  Loop loop{nest.body, nest.shape};
  std::vector<Dims> strides;
  const auto add = [&](std::vector<Stream>& streams, int value) {
    Stream& stream = streams.emplace_back(Stream{value, {}, schedule.views[value].offset});
    stream.is_in_register = !in_registers.empty() && in_registers[value];
    if (schedule.constants[value].size() == 1) stream.constant = schedule.constants[value];
    if (stream.is_in_register || stream.constant.has_value()) return;
    stream.strides = {1};
    if (program.instructions[value].kind == FusedProgram::Kind::kIndexed)
      stream.indexed.emplace(program, schedule, value);
    strides.push_back(schedule.strides_in(nest.shape, value));
  };
  for (const int value : nest.reads) add(loop.reads, value);
  for (const int value : nest.reduction < 0 ? nest.writes : std::vector<int>())
    add(loop.writes, value);
  join_axes(loop.dims, strides);
  auto joined = strides.begin();
  for (auto* streams : {&loop.reads, &loop.writes}) {
    for (Stream& stream : *streams) {
      if (is_in_memory(stream)) stream.strides = *joined++;
    }
  }
  return loop;
}

Loop Loop::reading(int value, DType dtype, std::int64_t size, int copy) {
  Loop loop{{1, {{dtype}}, {0}}, {size}, {{value, {1}}}};
  if (copy >= 0) loop.writes = {{copy, {1}}};
  return loop;
}

int Loop::lanes(std::int64_t period) const {
  constexpr std::int64_t kWidestAccess = 16;
  std::int64_t most = kWidestAccess;
  const auto must_divide = [&](std::int64_t number) { most = std::gcd(most, number); };
  must_divide(period);
  if (dims.size() > 1) must_divide(dims.back());
  const auto consider = [&](const Stream& stream, int step) {
    if (!is_in_memory(stream) || stream.strides.back() == 0) return;
    must_divide(stream.strides.back() == 1
                    ? kWidestAccess / static_cast<std::int64_t>(size_of(body.steps[step].dtype))
                    : 1);
    must_divide(stream.offset);
    for (int axis = 0; axis + 1 < dims.size(); ++axis) must_divide(stream.strides[axis]);
  };
  for (int i = 0; i < std::ssize(reads); ++i) consider(reads[i], i);
  for (int i = 0; i < std::ssize(writes); ++i) consider(writes[i], body.results[i]);
  return static_cast<int>(most);
}

int Loop::affordable_groups(std::int64_t group, std::int64_t most) const {
  constexpr std::int64_t kMostLoads = 12;   // of 16 bytes, which is four registers
  constexpr std::int64_t kMostSteps = 128;  // of which the compiler gets a copy for each group
  std::int64_t loads = 0;
  for (int i = 0; i < std::ssize(reads); ++i) {
    const auto bytes = group * static_cast<std::int64_t>(size_of(body.steps[i].dtype));
    if (is_in_memory(reads[i])) loads += (bytes + 15) / 16;
  }
  const std::int64_t groups = std::min(
      {most, kMostLoads / std::max<std::int64_t>(loads, 1), kMostSteps / std::ssize(body.steps)});
  return groups < 1 ? 1 : static_cast<int>(std::bit_floor(static_cast<std::uint64_t>(groups)));
}

std::string Loop::write(KernelSource& kernel, Batch& batch,
                        const std::function<std::string(const std::string&)>& use) const {
  const int lanes = batch.lanes;
  Indexer indexer(kernel, dims);
  std::string variables;
  std::string loads;
  std::string before;
  std::string each;
  std::string after;
  for (int i = 0; i < std::ssize(reads); ++i) {
    const Stream& stream = reads[i];
    const DType dtype = body.steps[i].dtype;
    std::string value = fmt::format("r{}", stream.value);
    if (stream.constant.has_value()) value = kernel.scalar(stream.constant);
    if (is_in_memory(stream)) {
      const bool is_one = stream.strides.back() == 0;
      const int count = is_one ? 1 : lanes;
      std::string& name = batch.loaded[{stream.value, count}];
      if (name.empty()) {
        name = kernel.new_variable();
        variables +=
            fmt::format("Pack<{}, {}> {}[{}];\n", device_type(dtype), count, name, batch.packs);
        const std::string offset = indexer.offset(stream.strides);
        loads += stream.indexed ? stream.indexed->write(kernel, name + "[u]", count, offset)
                                : fmt::format("{}[u] = load<{}>({} + {});\n", name, count,
                                              kernel.pointer(stream.value, dtype), offset);
      }
      value = name + (is_one ? "[u].at[0]" : "[u].at[l]");
    }
    each += fmt::format("const {} v{} = {};\n", device_type(dtype), i, value);
  }
  for (int i = body.operand_count; i < std::ssize(body.steps); ++i)
    each += write_step(kernel, body, i);
  for (int i = 0; i < std::ssize(writes); ++i) {
    const int step = body.results[i];
    const DType dtype = body.steps[step].dtype;
    if (writes[i].is_in_register) {
      each += fmt::format("r{} = v{};\n", writes[i].value, step);
      continue;
    }
    before += fmt::format("Pack<{}, {}> out{};\n", device_type(dtype), lanes, i);
    each += fmt::format("out{}.at[l] = v{};\n", i, step);
    after += fmt::format("store({} + i, out{});\n", kernel.pointer(writes[i].value, dtype), i);
  }
  if (use) each += use(fmt::format("v{}", body.results[0]));
  return fmt::format(R"({1}{0}{2}{3}}}
{0}{4}#pragma unroll
for (int l = 0; l < {5}; ++l) {{
{6}}}
{7}}}
)",
                     fmt::format(R"(#pragma unroll
for (int u = 0; u < {}; ++u) {{
if (!({})) continue;
const Index i = {};
)",
                                 batch.packs, batch.is_inside, batch.index),
                     variables, indexer.coordinates(), loads, before, lanes, each, after);
}

}  // namespace headrace::cuda
