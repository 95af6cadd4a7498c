#include "ops/cuda/codegen/indexed_read.h"

#include <numeric>

#include "ops/cuda/codegen/compiler.h"
#include "ops/cuda/codegen/indexer.h"

namespace headrace::cuda {
namespace {

IndexMap index_map_of(const FusedProgram::Instruction& instruction, const FusedSchedule& schedule) {
  std::vector<Shape> shapes;
  shapes.reserve(instruction.operands.size());
  for (const int operand : instruction.operands) shapes.push_back(schedule.views[operand].shape);
  return instruction.index_rule(shapes).joined();
}

}  // namespace

/// Writes the code for the element `i`. It adds up `place` without a sign, so that it wraps where a
/// coordinate is outside, and reads there only if `is_inside`.
class IndexedRead::Writer {
 public:
  Writer(const IndexedRead& read, KernelSource& kernel)
      : read_(read), map_(read.map_), kernel_(kernel), indexer_(kernel, map_.axes) {}

  /// Defines `run`, a pack of `width` elements.
  std::string statements(int width) {
    std::string text = fmt::format("Index place = {};\n", number(map_.place));
    const auto has_edge = [&](IndexMap::Edge edge) {
      return std::ranges::count(map_.coordinates, edge, &IndexMap::Coordinate::edge) > 0;
    };
    text += "bool is_inside = true;\n";
    for (const IndexMap::Coordinate& coordinate : map_.coordinates) text += moved_by(coordinate);
    text += fmt::format("Pack<{}, {}> run = {{}};\n", device_type(read_.dtype_), width);
    if (map_.fill != IndexMap::kNone)
      text += fmt::format("for (auto& filled : run.at) filled = {};\n", element(map_.fill, "0"));
    text += fmt::format("if (is_inside) {};\n", loading(width));
    if (has_edge(IndexMap::Edge::kFail))
      text += fmt::format("else *{} = 1;\n", kernel_.flag(kBadIndexMessage, read_.checker_));
    return indexer_.coordinates() + text;
  }

 private:
  std::string number(const IndexMap::Affine& affine) {
    const std::string start = kernel_.offset(affine.offset);
    return fmt::format("Offset({} + {})", start, indexer_.offset(affine.steps));
  }

  std::string pointer(int operand) {
    return kernel_.pointer(read_.operands_[operand].value, read_.operands_[operand].dtype);
  }

  std::string element(int operand, const std::string& index) {
    const Tensor& constant = read_.operands_[operand].constant;
    return constant.has_value() ? kernel_.scalar(constant)
                                : fmt::format("{}[{}]", pointer(operand), index);
  }

  std::string loading(int width) {
    if (map_.source == IndexMap::kNone) return "run.at[0] = place";
    if (width == 1) return "run.at[0] = " + element(map_.source, "place");
    return fmt::format("run = load<{}>({} + place)", width, pointer(map_.source));
  }

  std::string moved_by(const IndexMap::Coordinate& coordinate) {
    // An index from a table is checked with all of its bits.
    const bool is_looked_up = coordinate.table != IndexMap::kNone;
    std::string position = number(coordinate.position);
    if (is_looked_up) {
      position = fmt::format("i64(u64({}) + u64({}))", position,
                             element(coordinate.table, number(coordinate.entry)));
    }
    const std::string edge = at_edge(coordinate, is_looked_up ? "u64" : "Index");
    return fmt::format("{{\nauto at = {};\n{}place += Index(at) * {};\n}}\n", position, edge,
                       kernel_.index(coordinate.stride));
  }

  std::string at_edge(const IndexMap::Coordinate& coordinate, std::string_view unsigned_type) {
    using enum IndexMap::Edge;
    if (coordinate.edge == kUnreached) return "";
    if (coordinate.edge == kFill || coordinate.edge == kFail) {
      return fmt::format("is_inside &= {}(at) < {};\n", unsigned_type,
                         kernel_.index(coordinate.limit));
    }
    const std::string last = kernel_.offset(coordinate.limit - 1);
    if (coordinate.edge == kClamp)
      return fmt::format("at = at < 0 ? 0 : at > {0} ? {0} : at;\n", last);
    return fmt::format("at = at < 0 ? -at - {1} : at > {0} ? {0} - (at - {0}) + {1} : at;\n", last,
                       int{coordinate.edge == kSymmetric});
  }

  const IndexedRead& read_;
  const IndexMap& map_;
  KernelSource& kernel_;
  Indexer indexer_;
};

IndexedRead::IndexedRead(const FusedProgram& program, const FusedSchedule& schedule, int value)
    : dtype_(program.instructions[value].dtype),
      checker_(program.instructions[value].checker),
      map_(index_map_of(program.instructions[value], schedule)) {
  for (const int operand : program.instructions[value].operands) {
    const Tensor& constant = schedule.constants[operand];
    operands_.push_back(
        {operand, program.instructions[operand].dtype, constant.size() == 1 ? constant : Tensor()});
  }
}

std::string IndexedRead::write(KernelSource& kernel, const std::string& target, int count,
                               const std::string& first) const {
  const auto width = static_cast<int>(std::gcd(map_.run_length(), count));
  return fmt::format(R"(#pragma unroll
for (int taken = 0; taken < {0}; taken += {1}) {{
const Index element = {2} + taken;
{{
const Index i = element;
{3}#pragma unroll
for (int l = 0; l < {1}; ++l) {4}.at[taken + l] = run.at[l];
}}
}}
)",
                     count, width, first, Writer(*this, kernel).statements(width), target);
}

}  // namespace headrace::cuda
