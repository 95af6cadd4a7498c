#include "ops/cuda/codegen/region_code.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include <fmt/format.h>

#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/cuda/codegen/loop_source.h"
#include "ops/cuda/kernels/kernels.h"
#include "ops/shapes/array_shapes.h"

namespace headrace::cuda {
namespace {

constexpr std::int64_t kThreads = KernelCall::kThreads;
constexpr std::int64_t kGroup = 4;  // 16 bytes of floats
// One block reduces a row of up to this length. It reads that again from its cache at little cost.
constexpr std::int64_t kLongestRow = 16384;

std::int64_t power_of_two_from(std::int64_t number) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(number)));
}

/// How many groups each thread takes of a reduction that is cut up: enough to keep its loads in
/// flight, few enough to round well, and otherwise what gives each multiprocessor several blocks.
std::int64_t groups_per_thread(std::int64_t groups) {
  constexpr std::int64_t kWantedBlocks = 512;
  constexpr std::int64_t kFewestGroups = 8;
  constexpr std::int64_t kMostGroups = 128;
  return std::clamp(power_of_two_from(groups / (kThreads * kWantedBlocks)), kFewestGroups,
                    kMostGroups);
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

/// [count, length], where `width` threads share each row, or each chunk of a long one: their task.
struct Rows {
  Rows(std::int64_t count, std::int64_t length)
      : length(length),
        chunk(length <= kLongestRow
                  ? length
                  : kThreads * kGroup * groups_per_thread(count * length / kGroup)),
        chunks(ceil_div(length, chunk)),
        tasks(count * chunks),
        width(std::min(power_of_two_from(ceil_div(chunk, kGroup)), kThreads)) {}

  std::int64_t blocks() const { return ceil_div(tasks, kThreads / width); }

  std::int64_t length, chunk, chunks, tasks, width;
};

/// The phase of a kernel that goes through rows, once or several times.
class RowPhase {
 public:
  RowPhase(KernelSource& kernel, const Rows& rows) : kernel_(kernel), rows_(rows) {
    const std::string length = kernel.index(rows.length);
    text = fmt::format(R"(constexpr Index width = {};
const Index lane = threadIdx.x % width, task = block * (kBlockThreads / width) + threadIdx.x / width;
const bool is_active = task < {};
)",
                       rows.width, kernel.index(rows.tasks));
    if (rows.chunks == 1) {
      text +=
          fmt::format("const Index first = task * {0}, length = is_active ? {0} : 0;\n", length);
      return;
    }
    const std::string row = kernel.quotient("task", rows.chunks);
    const std::string chunk = kernel.index(rows.chunk);
    text += fmt::format(R"(const Index row = {0}, skipped = (task - row * {3}) * {2};
const Index first = row * {1} + skipped;
const Index length = !is_active ? 0 : {1} - skipped < {2} ? {1} - skipped : {2};
)",
                        row, length, chunk, kernel.index(rows.chunks));
  }

  void for_each_element(const Loop& loop,
                        const std::function<std::string(const std::string&)>& use = {}) {
    const int lanes = loop.lanes(std::gcd(rows_.length, kGroup));
    const std::int64_t groups = ceil_div(rows_.chunk, rows_.width * kGroup);
    const int at_once = loop.affordable_groups(kGroup, power_of_two_from(groups));
    const bool is_whole = at_once >= groups;
    const int packs_in_group = static_cast<int>(kGroup) / lanes;
    const std::string place = fmt::format("{0}(u / {1} * width + lane) * {2} + u % {1} * {3}",
                                          is_whole ? "" : "done + ", packs_in_group, kGroup, lanes);
    Batch batch{lanes, at_once * packs_in_group, "first + " + place, place + " < length"};
    if (is_whole) {
      text += loop.write(kernel_, whole_rows_.try_emplace(lanes, batch).first->second, use);
      return;
    }
    text += fmt::format(
        "#pragma unroll 1\nfor (Index done = 0; done < length; done += width * {}) {{\n{}}}\n",
        at_once * kGroup, loop.write(kernel_, batch, use));
  }

  /// Leaves the result in all threads of the task, in the value's register.
  void reduce(const Loop& loop, const FusedProgram::Instruction& instruction, int value) {
    const Combiner combiner(kernel_, instruction);
    text += fmt::format("{} r{} = {};\n", combiner.type, value, combiner.identity);
    for_each_element(loop, [&](const std::string& element) {
      return fmt::format("r{0} = {1}(r{0}, {2});\n", value, combiner.function, element);
    });
    text += fmt::format("r{0} = combine_across<width>(r{0}, {1});\n", value, combiner.lambda);
  }

  void store(int value, DType dtype) {
    text += fmt::format("if (is_active && lane == 0) {}[task] = r{};\n",
                        kernel_.pointer(value, dtype), value);
  }

  std::string text;

 private:
  KernelSource& kernel_;
  Rows rows_;
  std::map<int, Batch> whole_rows_;  // by lanes: such rows stay in registers
};

/// [outer, length, inner], cut into blocks of `width` threads side by side and `chunk` rows.
struct Columns {
  Columns(std::int64_t outer, std::int64_t length, std::int64_t inner)
      : outer(outer), length(length), inner(inner), group(inner % kGroup == 0 ? kGroup : 1) {
    constexpr std::int64_t kWarp = 32;
    constexpr std::int64_t kMostInOnePass = 16;  // rows for each thread
    height = std::min(kThreads / std::min(power_of_two_from(inner / group), kWarp),
                      power_of_two_from(ceil_div(length, 4)));
    width = kThreads / height;
    tiles = ceil_div(inner / group, width);
    chunk = length <= height * kMostInOnePass
                ? length
                : height * groups_per_thread(outer * length * tiles * width);
    chunks = ceil_div(length, chunk);
  }

  std::int64_t blocks() const { return outer * chunks * tiles; }

  std::int64_t outer, length, inner;
  std::int64_t group;  // columns for each thread
  std::int64_t height = 0, width = 0, tiles = 0, chunk = 0, chunks = 0;
};

std::string column_phase(KernelSource& kernel, const Columns& columns, const Loop& loop,
                         const FusedProgram::Instruction& instruction, int result) {
  const Combiner combiner(kernel, instruction);
  std::string text =
      fmt::format("constexpr Index width = {}, height = {};\n", columns.width, columns.height);
  for (const auto& [name, number] : {std::pair{"tiles", columns.tiles},
                                     {"chunks", columns.chunks},
                                     {"chunk", columns.chunk},
                                     {"length", columns.length},
                                     {"inner", columns.inner}}) {
    text += fmt::format("const Index {} = {};\n", name, kernel.index(number));
  }
  text += fmt::format("const Index part = {};\n", kernel.quotient("block", columns.tiles));
  text += fmt::format("const Index slab = {};\n", kernel.quotient("part", columns.chunks));
  const int lanes = loop.lanes(columns.group);
  const int packs_in_group = static_cast<int>(columns.group) / lanes;
  const int at_once = loop.affordable_groups(
      columns.group, power_of_two_from(ceil_div(columns.chunk, columns.height)));
  const std::string row = fmt::format("(top + u / {} * height)", packs_in_group);
  const std::string k = fmt::format("u % {} * {}", packs_in_group, lanes);
  Batch batch{lanes, at_once * packs_in_group,
              fmt::format("(slab * length + {}) * inner + column + {}", row, k), row + " < end"};
  const std::string body = loop.write(kernel, batch, [&](const std::string& element) {
    return fmt::format("totals[{0} + l] = {1}(totals[{0} + l], {2});\n", k, combiner.function,
                       element);
  });
  return text + fmt::format(R"(const Index begin = (part - slab * chunks) * chunk;
const Index column = ((block - part * tiles) * width + threadIdx.x % width) * {0};
const Index end = column >= inner ? 0 : begin + chunk < length ? begin + chunk : length;
{1} totals[{0}];
for (auto& total : totals) total = {2};
#pragma unroll 1
for (Index top = begin + threadIdx.x / width; top < end; top += height * {3}) {{
{4}}}
combine_down<width>(totals, {5});
if (threadIdx.x < width && column < inner) {{
#pragma unroll
for (int k = 0; k < {0}; ++k) {6}[part * inner + column + k] = totals[k];
}}
)",
                            columns.group, combiner.type, combiner.identity, at_once, body,
                            combiner.lambda, kernel.pointer(result, instruction.dtype));
}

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
    const std::span<const FusedSchedule::Nest> nests = schedule_.nests;
    const auto by_rows = std::ranges::find(nests, true, &FusedSchedule::Nest::is_by_rows);
    for (const FusedSchedule::Nest& nest : std::span(nests.begin(), by_rows)) {
      const Loop loop = Loop::of(program_, schedule_, nest);
      nest.reduction < 0 ? map(loop) : reduce(loop, nest);
    }
    if (by_rows != nests.end()) run_by_rows({by_rows, nests.end()});
    finish_kernel();
  }

 private:
  void finish_kernel() {
    if (kernel_) code_.calls.push_back(std::move(*kernel_).finish());
    kernel_.reset();
  }

  /// The kernel that gets the next phase.
  KernelSource& kernel_for(const char* name, std::int64_t blocks) {
    if (kernel_ && blocks == 1 && kernel_->takes_another_phase()) return *kernel_;
    finish_kernel();
    return kernel_.emplace(name, blocks, largest_);
  }

  void map(const Loop& loop) {
    const std::int64_t size = Shape(loop.dims).num_elements();
    // A long formula over few elements is done soonest on as many threads as it can use. A mere
    // copy of many gains from more loads in flight, and anything longer loses by the registers.
    constexpr std::size_t kLongFormula = 14;  // steps
    constexpr std::size_t kShortFormula = 4;
    constexpr std::int64_t kFewElements = 64 * kThreads;
    constexpr std::int64_t kFullWave = 1024 * kThreads;
    const std::size_t steps = loop.body.steps.size();
    const int lanes = steps >= kLongFormula && size <= kFewElements ? 1 : loop.lanes(0);
    const std::int64_t waves = std::min<std::int64_t>(size / lanes / kFullWave, 4);
    const int packs = loop.affordable_groups(lanes, steps <= kShortFormula ? waves : 1);
    KernelSource& kernel = kernel_for("elementwise", ceil_div(size, kThreads * lanes * packs));
    const std::string end = kernel.index(size / lanes * lanes);
    const std::string index =
        fmt::format("((block * {} + u) * kBlockThreads + threadIdx.x) * {}", packs, lanes);
    Batch batch{lanes, packs, index, fmt::format("{} < {}", index, end)};
    std::string text = loop.write(kernel, batch);
    if (size % lanes != 0) {
      Batch rest{1, 1, end + " + threadIdx.x", "true"};
      const std::string count = kernel.index(size % lanes);
      text += fmt::format("if (block == 0 && threadIdx.x < {}) {{\n{}}}\n", count,
                          loop.write(kernel, rest));
    }
    kernel.add_phase(text);
  }

  void run_by_rows(std::span<const FusedSchedule::Nest> nests) {
    const Rows rows(schedule_.rows, schedule_.row_length);
    KernelSource& kernel = kernel_for("by_rows", rows.blocks());
    RowPhase phase(kernel, rows);
    std::vector<bool> in_registers(code_.types.size());
    for (const FusedSchedule::Nest& nest : nests) {
      const bool is_per_row = nest.reduction < 0 && nest.shape.num_elements() == schedule_.rows;
      std::vector<int> results = is_per_row ? nest.writes : std::vector<int>();
      if (nest.reduction >= 0) results = {nest.reduction};
      for (const int value : results) in_registers[value] = true;
      const Loop loop = Loop::of(program_, schedule_, nest, in_registers);
      if (nest.reduction >= 0) {
        phase.reduce(loop, program_.instructions[nest.reduction], nest.reduction);
      } else if (is_per_row) {
        for (const int value : results)
          phase.text +=
              fmt::format("{} r{} = {{}};\n", device_type(code_.types[value].dtype), value);
        Batch own_row{1, 1, "task", "is_active"};
        phase.text += loop.write(kernel, own_row);
      } else {
        phase.for_each_element(loop);
      }
      for (const int value : results) {
        if (std::ranges::count(program_.outputs, value) > 0)
          phase.store(value, code_.types[value].dtype);
      }
    }
    kernel.add_phase(phase.text);
  }

  /// Runs of reduced axes are taken from the last on, each in passes until one element is left.
  void reduce(Loop loop, const FusedSchedule::Nest& nest) {
    const FusedProgram::Instruction& instruction = program_.instructions[nest.reduction];
    const Shape& shape = nest.shape;
    const std::uint64_t mask = axis_mask(instruction.axes, shape.rank());
    const std::int64_t wanted = code_.types[nest.reduction].shape.num_elements();
    std::int64_t size = shape.num_elements();
    if (size == wanted) {
      loop.writes = {{nest.reduction, row_major_strides(loop.dims)}};
      return map(loop);
    }
    const auto next_value = [&](std::int64_t count) {
      size = count;
      if (size == wanted) return nest.reduction;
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
        const Rows rows(outer, length);
        const Columns columns(outer, length, inner);
        const std::int64_t chunks = inner == 1 ? rows.chunks : columns.chunks;
        const int result = next_value(outer * chunks * inner);
        if (inner == 1) {
          KernelSource& kernel = kernel_for("by_rows", rows.blocks());
          RowPhase phase(kernel, rows);
          phase.reduce(loop, instruction, result);
          phase.store(result, instruction.dtype);
          kernel.add_phase(phase.text);
        } else {
          KernelSource& kernel = kernel_for("by_columns", columns.blocks());
          kernel.add_phase(column_phase(kernel, columns, loop, instruction, result));
        }
        loop = Loop::reading(result, instruction.dtype, size);
        length = chunks;
      }
      if (axis >= 0) inner *= shape[axis];
    }
  }

  const FusedProgram& program_;
  const FusedSchedule& schedule_;
  RegionCode& code_;
  std::int64_t largest_ = 0;
  std::optional<KernelSource> kernel_;  // the one that is being written
};

}  // namespace

std::optional<RegionCode> RegionCode::make(const FusedProgram& program,
                                           std::span<const Shape> inputs) {
  if (program.has(FusedProgram::Kind::kProduct)) return std::nullopt;
  auto schedule =
      FusedSchedule::make(program, inputs, {.longest_row = kLongestRow, .has_cheap_nests = false});
  if (!schedule) return std::nullopt;
  RegionCode code{std::move(*schedule)};
  RegionWriter(program, code).write();
  if (!std::ranges::all_of(code.calls, &KernelCall::can_be_launched)) return std::nullopt;
  return code;
}

}  // namespace headrace::cuda
