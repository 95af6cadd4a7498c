#include "ops/cuda/region_code.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include <fmt/format.h>

#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/array_shapes.h"
#include "ops/cuda/kernels.h"
#include "ops/cuda/loop_source.h"

namespace headrace::cuda {
namespace {

constexpr std::int64_t kThreads = KernelCall::kThreads;
constexpr std::int64_t kGroup = 4;  // 16 bytes of floats
// One block reduces at most this much of a row. It reads that again from its cache at little cost.
constexpr std::int64_t kRowChunk = 16384;

std::int64_t power_of_two_from(std::int64_t number) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(number)));
}

/// How a reduction starts and goes on, in a kernel's words.
struct Combiner {
  Combiner(KernelSource& kernel, const FusedProgram::Instruction& instruction)
      : type(device_type(instruction.dtype)) {
    constexpr std::array kOps = {"AddV2", "Mul", "Maximum", "Minimum"};
    constexpr std::array kOnBools = {"", "", "LogicalOr", "LogicalAnd"};
    const auto which = static_cast<std::size_t>(instruction.reduction);
    function = kernel.formulas().op((instruction.dtype == DType::kBool ? kOnBools : kOps)[which],
                                    instruction.dtype);
    identity = kernel.scalar(reduction_identity(instruction.reduction, instruction.dtype));
    lambda = fmt::format("[]({0} a, {0} b) {{ return {1}(a, b); }}", type, function);
  }

  std::string_view type;
  std::string function;
  std::string identity;
  std::string lambda;
};

/// A kernel in which a few threads share each row, or each chunk of a long one: its `task`.
class RowKernel {
 public:
  RowKernel(std::int64_t largest, std::int64_t rows, std::int64_t length)
      : source(largest),
        length_(length),
        tasks_(rows * ceil_div(length, kRowChunk)),
        width_(std::min(power_of_two_from(ceil_div(length, 2 * kGroup)), kThreads)) {
    const std::string width = source.index(width_);
    const std::string chunks = source.index(tasks_ / rows);
    const std::string row_length = source.index(length);
    text = fmt::format(R"(const Index width = {0}, lane = threadIdx.x & (width - 1);
const Index task = Index(blockIdx.x) * (kBlockThreads / width) + threadIdx.x / width;
const bool is_active = task < {4};
const Index skipped = task % {1} * {3}, first = task / {1} * {2} + skipped;
const Index length = !is_active ? 0 : {2} - skipped < {3} ? {2} - skipped : {3};
)",
                       width, chunks, row_length, kRowChunk, source.index(tasks_));
  }

  void for_each_element(const Loop& loop,
                        const std::function<std::string(const std::string&)>& use = {}) {
    const int lanes = loop.lanes(std::gcd(length_, kGroup));
    text += fmt::format(R"(#pragma unroll 2
for (Index group = lane * {0}; group < length; group += width * {0}) {{
#pragma unroll
for (Index k = 0; k < {0}; k += {1}) {{
if (group + k >= length) break;
const Index i = first + group + k;
{2}}}
}}
)",
                        kGroup, lanes, loop.write(source, lanes, use));
  }

  /// Leaves the result in all threads of the task, in the value's register.
  void reduce(const Loop& loop, const FusedProgram::Instruction& instruction, int value) {
    const Combiner combiner(source, instruction);
    text += fmt::format("{} r{} = {};\n", combiner.type, value, combiner.identity);
    for_each_element(loop, [&](const std::string& element) {
      return fmt::format("r{0} = {1}(r{0}, {2});\n", value, combiner.function, element);
    });
    text += fmt::format("r{0} = combine_across(r{0}, width, {1});\n", value, combiner.lambda);
  }

  void store(int value, DType dtype) {
    text += fmt::format("if (is_active && lane == 0) {}[task] = r{};\n",
                        source.pointer(value, dtype), value);
  }

  KernelCall finish() && {
    return std::move(source).finish("by_rows", ceil_div(tasks_, kThreads / width_), text);
  }

  KernelSource source;
  std::string text;

 private:
  std::int64_t length_;
  std::int64_t tasks_;
  std::int64_t width_;
};

class RegionWriter {
 public:
  RegionWriter(const FusedProgram& program, RegionCode& code)
      : program_(program), schedule_(code.schedule), code_(code) {
    for (std::size_t value = 0; value < schedule_.views.size(); ++value) {
      code.types.push_back({program.instructions[value].dtype, schedule_.views[value].shape});
      largest_ = std::max(largest_, code.types.back().shape.num_elements());
    }
  }

  void write() {
    const std::span<const FusedSchedule::Stage> stages = schedule_.stages;
    const auto by_rows = std::ranges::find(stages, true, &FusedSchedule::Stage::is_by_rows);
    for (const FusedSchedule::Stage& stage : std::span(stages.begin(), by_rows)) {
      const Loop loop = Loop::of(program_, schedule_, stage);
      stage.reduction < 0 ? map(loop) : reduce(loop, stage);
    }
    if (by_rows != stages.end()) run_by_rows({by_rows, stages.end()});
  }

 private:
  void map(const Loop& loop) {
    KernelSource kernel(largest_);
    const std::int64_t size = Shape(loop.dims).num_elements();
    const int lanes = loop.lanes(0);
    const std::string end = kernel.index(size);
    std::string text = fmt::format(
        "Index i = (Index(blockIdx.x) * kBlockThreads + threadIdx.x) * {0};\nif (i + {0} <= {1}) "
        "{{\n{2}return;\n}}\n",
        lanes, end, loop.write(kernel, lanes));
    if (loop.dims.size() == 1 && lanes > 1)
      text += fmt::format("#pragma unroll 1\nfor (; i < {}; ++i) {{\n{}}}\n", end,
                          loop.write(kernel, 1));
    code_.calls.push_back(
        std::move(kernel).finish("elementwise", ceil_div(size, kThreads * lanes), text));
  }

  void run_by_rows(std::span<const FusedSchedule::Stage> stages) {
    RowKernel kernel(largest_, schedule_.rows, schedule_.row_length);
    std::vector<bool> in_registers(code_.types.size());
    for (const FusedSchedule::Stage& stage : stages) {
      const bool is_per_row = stage.reduction < 0 && stage.shape.num_elements() == schedule_.rows;
      std::vector<int> results = is_per_row ? stage.writes : std::vector<int>();
      if (stage.reduction >= 0) results = {stage.reduction};
      for (const int value : results) in_registers[value] = true;
      const Loop loop = Loop::of(program_, schedule_, stage, in_registers);
      if (stage.reduction >= 0) {
        kernel.reduce(loop, program_.instructions[stage.reduction], stage.reduction);
      } else if (is_per_row) {
        for (const int value : results)
          kernel.text +=
              fmt::format("{} r{} = {{}};\n", device_type(code_.types[value].dtype), value);
        kernel.text += fmt::format("if (is_active) {{\nconst Index i = task;\n{}}}\n",
                                   loop.write(kernel.source, 1));
      } else {
        kernel.for_each_element(loop);
      }
      for (const int value : results) {
        if (std::ranges::count(program_.outputs, value) > 0)
          kernel.store(value, code_.types[value].dtype);
      }
    }
    code_.calls.push_back(std::move(kernel).finish());
  }

  /// Runs of reduced axes are taken from the last on, each in passes until one element is left.
  void reduce(Loop loop, const FusedSchedule::Stage& stage) {
    const FusedProgram::Instruction& instruction = program_.instructions[stage.reduction];
    const Shape& shape = stage.shape;
    const std::uint64_t mask = axis_mask(instruction.axes, shape.rank());
    const std::int64_t wanted = code_.types[stage.reduction].shape.num_elements();
    std::int64_t size = shape.num_elements();
    if (size == wanted) {
      loop.writes = {{stage.reduction, row_major_strides(loop.dims)}};
      return map(loop);
    }
    const auto next_value = [&](std::int64_t count) {
      size = count;
      if (size == wanted) return stage.reduction;
      code_.types.push_back({instruction.dtype, {count}});
      return static_cast<int>(code_.types.size()) - 1;
    };
    std::int64_t inner = 1;
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      std::int64_t length = 1;
      for (; axis >= 0 && (((mask >> axis) & 1) != 0 || shape[axis] == 1); --axis)
        length *= shape[axis];
      const std::int64_t outer = size / length / inner;
      while (length > 1) {
        const Columns columns(outer, length, inner);
        const std::int64_t chunks = ceil_div(length, inner == 1 ? kRowChunk : columns.chunk);
        const int result = next_value(outer * chunks * inner);
        if (inner == 1) {
          RowKernel kernel(largest_, outer, length);
          kernel.reduce(loop, instruction, result);
          kernel.store(result, instruction.dtype);
          code_.calls.push_back(std::move(kernel).finish());
        } else {
          reduce_columns(loop, instruction, columns, result);
        }
        loop = Loop::reading(result, instruction.dtype, size);
        length = chunks;
      }
      if (axis >= 0) inner *= shape[axis];
    }
  }

  /// [outer, length, inner], cut into blocks of `width` threads side by side and `chunk` rows.
  struct Columns {
    Columns(std::int64_t outer, std::int64_t length, std::int64_t inner)
        : outer(outer), length(length), inner(inner), group(inner % kGroup == 0 ? kGroup : 1) {
      constexpr std::int64_t kWarp = 32;
      constexpr std::int64_t kWantedBlocks = 1024;  // several for each multiprocessor
      const std::int64_t height =
          std::min(kThreads / std::min(power_of_two_from(inner / group), kWarp),
                   power_of_two_from(ceil_div(length, 8)));
      width = kThreads / height;
      tiles = ceil_div(inner / group, width);
      chunk = height *
              std::clamp<std::int64_t>(outer * tiles * length / (height * kWantedBlocks), 16, 256);
    }

    std::int64_t outer, length, inner;
    std::int64_t group;  // columns for each thread
    std::int64_t width = 0, tiles = 0, chunk = 0;
  };

  void reduce_columns(const Loop& loop, const FusedProgram::Instruction& instruction,
                      const Columns& columns, int result) {
    KernelSource kernel(largest_);
    const Combiner combiner(kernel, instruction);
    const std::int64_t chunks = ceil_div(columns.length, columns.chunk);
    std::string text;
    for (const auto& [name, number] : {std::pair{"width", columns.width},
                                       {"tiles", columns.tiles},
                                       {"chunks", chunks},
                                       {"chunk", columns.chunk},
                                       {"length", columns.length},
                                       {"inner", columns.inner}}) {
      text += fmt::format("const Index {} = {};\n", name, kernel.index(number));
    }
    const int lanes = loop.lanes(columns.group);
    const std::string body = loop.write(kernel, lanes, [&](const std::string& element) {
      return fmt::format("totals[k + l] = {}(totals[k + l], {});\n", combiner.function, element);
    });
    text += fmt::format(R"(const Index part = blockIdx.x / tiles, begin = part % chunks * chunk;
const Index column = (blockIdx.x % tiles * width + threadIdx.x % width) * {0};
const Index end = column >= inner ? 0 : begin + chunk < length ? begin + chunk : length;
{1} totals[{0}];
for (auto& total : totals) total = {2};
#pragma unroll 4
for (Index row = begin + threadIdx.x / width; row < end; row += kBlockThreads / width) {{
#pragma unroll
for (int k = 0; k < {0}; k += {3}) {{
const Index i = (part / chunks * length + row) * inner + column + k;
{4}}}
}}
#pragma unroll
for (int k = 0; k < {0}; ++k) {{
const {1} total = combine_down(totals[k], width, {5});
if (threadIdx.x < width && column < inner) {6}[part * inner + column + k] = total;
}}
)",
                        columns.group, combiner.type, combiner.identity, lanes, body,
                        combiner.lambda, kernel.pointer(result, instruction.dtype));
    code_.calls.push_back(
        std::move(kernel).finish("by_columns", columns.outer * chunks * columns.tiles, text));
  }

  const FusedProgram& program_;
  const FusedSchedule& schedule_;
  RegionCode& code_;
  std::int64_t largest_ = 0;
};

}  // namespace

std::optional<RegionCode> RegionCode::make(const FusedProgram& program,
                                           std::span<const Shape> inputs) {
  if (program.has(FusedProgram::Kind::kProduct)) return std::nullopt;
  auto schedule =
      FusedSchedule::make(program, inputs, {.longest_row = kRowChunk, .has_cheap_stages = false});
  if (!schedule) return std::nullopt;
  RegionCode code{std::move(*schedule)};
  RegionWriter(program, code).write();
  return code;
}

}  // namespace headrace::cuda
