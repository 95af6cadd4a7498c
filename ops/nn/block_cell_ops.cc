#include <ranges>

#include "core/fail.h"
#include "ops/nn/block_cells.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/nn_shapes.h"
#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

/// A word gives the axes of one tensor: t for the steps, b the batch, i the inputs, c the cells, j
/// the inputs and cells joined, and 2 or 4 for that many times the cells. A scalar is "-".
struct BlockCellForm {
  const char* op;
  const char* signature;
  std::string_view inputs;
  std::string_view outputs;
};

constexpr const char* kLstmSequence =
    "seq_len_max: int64, x: T, cs_prev: T, h_prev: T, w: T, wci: T, wcf: T, wco: T, b: T -> "
    "i: T, cs: T, f: T, o: T, ci: T, co: T, h: T";
constexpr std::string_view kLstmSequenceInputs = "- tbi bc bc j4 c c c 4";
constexpr std::string_view kLstmSequenceOutputs = "tbc tbc tbc tbc tbc tbc tbc";
constexpr const char* kLstmSequenceGradient =
    "seq_len_max: int64, x: T, cs_prev: T, h_prev: T, w: T, wci: T, wcf: T, wco: T, b: T, "
    "i: T, cs: T, f: T, o: T, ci: T, co: T, h: T, cs_grad: T, h_grad: T -> x_grad: T, "
    "cs_prev_grad: T, h_prev_grad: T, w_grad: T, wci_grad: T, wcf_grad: T, wco_grad: T, b_grad: T";
constexpr std::string_view kLstmSequenceGradientInputs =
    "- tbi bc bc j4 c c c 4 tbc tbc tbc tbc tbc tbc tbc tbc tbc";
constexpr std::string_view kLstmSequenceGradientOutputs = "tbi bc bc j4 c c c 4";

constexpr auto kBlockCellForms = std::to_array<BlockCellForm>({
    {"LSTMBlockCell",
     "x: T, cs_prev: T, h_prev: T, w: T, wci: T, wcf: T, wco: T, b: T -> "
     "i: T, cs: T, f: T, o: T, ci: T, co: T, h: T",
     "bi bc bc j4 c c c 4", "bc bc bc bc bc bc bc"},
    {"LSTMBlockCellGrad",
     "x: T, cs_prev: T, h_prev: T, w: T, wci: T, wcf: T, wco: T, b: T, "
     "i: T, cs: T, f: T, o: T, ci: T, co: T, cs_grad: T, h_grad: T -> "
     "cs_prev_grad: T, dicfo: T, wci_grad: T, wcf_grad: T, wco_grad: T",
     "bi bc bc j4 c c c 4 bc bc bc bc bc bc bc bc", "bc b4 c c c"},
    {"BlockLSTM", kLstmSequence, kLstmSequenceInputs, kLstmSequenceOutputs},
    {"BlockLSTMV2", kLstmSequence, kLstmSequenceInputs, kLstmSequenceOutputs},
    {"BlockLSTMGrad", kLstmSequenceGradient, kLstmSequenceGradientInputs,
     kLstmSequenceGradientOutputs},
    {"BlockLSTMGradV2", kLstmSequenceGradient, kLstmSequenceGradientInputs,
     kLstmSequenceGradientOutputs},
    {"GRUBlockCell", "x: T, h_prev: T, w_ru: T, w_c: T, b_ru: T, b_c: T -> r: T, u: T, c: T, h: T",
     "bi bc j2 jc 2 c", "bc bc bc bc"},
    {"GRUBlockCellGrad",
     "x: T, h_prev: T, w_ru: T, w_c: T, b_ru: T, b_c: T, r: T, u: T, c: T, d_h: T -> "
     "d_x: T, d_h_prev: T, d_c_bar: T, d_r_bar_u_bar: T",
     "bi bc j2 jc 2 c bc bc bc bc", "bi bc bc b2"},
});

std::vector<std::string_view> axis_words(std::string_view text) {
  std::vector<std::string_view> words;
  for (const auto word : std::views::split(text, ' ')) words.emplace_back(word.begin(), word.end());
  return words;
}

/// Null for a letter that follows from others.
std::int64_t* size_named(BlockCellSizes& sizes, char letter) {
  if (letter == 't') return &sizes.steps;
  if (letter == 'b') return &sizes.batch;
  if (letter == 'i') return &sizes.inputs;
  return letter == 'c' ? &sizes.cells : nullptr;
}

Shape shape_of_axes(std::string_view axes, BlockCellSizes sizes) {
  Shape shape;
  for (const char letter : axes) {
    if (const std::int64_t* size = size_named(sizes, letter)) shape.push_back(*size);
    if (letter == 'j') shape.push_back(dim_sum(sizes.inputs, sizes.cells));
    if (letter == '2' || letter == '4') shape.push_back(dim_product(letter - '0', sizes.cells));
  }
  return shape;
}

BlockCellSizes inferred_cell_sizes(const Node& node) {
  std::vector<Shape> shapes;
  for (const Value& input : node.inputs) shapes.push_back(input.shape());
  return BlockCellShapes(node).sizes_of(shapes);
}

double block_cell_cost(const Node& node) {
  const BlockCellSizes sizes = inferred_cell_sizes(node);
  const double gates = 4 * static_cast<double>(std::max<std::int64_t>(sizes.steps, 1)) *
                       static_cast<double>(sizes.batch) * static_cast<double>(sizes.cells);
  return gates * (1 + kNsPerMultiplyAdd * static_cast<double>(sizes.inputs + sizes.cells));
}

}  // namespace

BlockCellShapes::BlockCellShapes(const Node& node) : def_(node.def) {
  const BlockCellForm& form = *std::ranges::find(kBlockCellForms, node.op, &BlockCellForm::op);
  input_axes_ = axis_words(form.inputs);
  output_axes_ = axis_words(form.outputs);
}

BlockCellSizes BlockCellShapes::sizes_of(std::span<const Shape> inputs) const {
  BlockCellSizes sizes;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].rank() != std::ssize(input_axes_[i])) continue;
    for (int axis = 0; axis < inputs[i].rank(); ++axis) {
      std::int64_t* const size = size_named(sizes, input_axes_[i][axis]);
      if (size && *size == kUnknownDim) *size = inputs[i][axis];
    }
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Shape wanted = shape_of_axes(input_axes_[i], sizes);
    if (!wanted.is_compatible_with(inputs[i]))
      reject("{} must have shape {}, but has {}", def_->inputs[i].name, to_string(wanted),
             to_string(inputs[i]));
  }
  return sizes;
}

std::vector<Shape> BlockCellShapes::outputs(const BlockCellSizes& sizes) const {
  std::vector<Shape> shapes;
  for (const std::string_view axes : output_axes_) shapes.push_back(shape_of_axes(axes, sizes));
  return shapes;
}

void add_block_cell_ops(OpRegistry& ops) {
  for (const BlockCellForm& form : kBlockCellForms) {
    OpDef def(form.op, form.signature);
    def.cost(block_cell_cost).shapes([](const Node& node) {
      return BlockCellShapes(node).outputs(inferred_cell_sizes(node));
    });
    if (def.name == "LSTMBlockCell" || def.name == "BlockLSTM")
      def.attr("forget_bias", 1.0F).attr("cell_clip", 3.0F).attr("use_peephole", false);
    if (def.name == "BlockLSTMV2") def.attr("cell_clip", 0.0F).attr("use_peephole", false);
    ops.add(std::move(def));
  }
}

}  // namespace headrace
