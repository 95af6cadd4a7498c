#include "core/block_pool.h"
#include "ops/cpu/cells/cell_call.h"

// r, u = sigmoid([x, h_prev] w_ru + b_ru); c = tanh([x, r * h_prev] w_c + b_c); and h moves from
// c toward h_prev by u.
namespace headrace::cpu {
namespace {

struct GruInput {
  enum : std::uint8_t {
    kX,
    kHPrev,
    kGateWeights,
    kCellWeights,
    kGateBias,
    kCellBias,
    kR,
    kU,
    kC,
    kHGradient
  };
};

struct GruWeights {
  WeightCache gates;
  WeightCache cell;
};

void step_block_gru(const CellCall& call, GruWeights& weights) {
  const std::int64_t cells = call.sizes.cells;
  const std::int64_t width = call.sizes.inputs + cells;
  const float* const h_prev = call.input(GruInput::kHPrev);
  float* const r = call.output(0);
  float* const u = call.output(1);
  float* const c = call.output(2);
  Tensor joined = call.joined_with_x(h_prev);
  float* const operands = joined.mutable_values<float>().data();
  const Scratch<float> gates(call.sizes.batch * 2 * cells);
  call.multiply_by_input(operands, GruInput::kGateWeights, false, weights.gates, gates.data(),
                         {.bias = call.input(GruInput::kGateBias)});
  call.for_each_row([=, &gates](std::int64_t row) {
    const std::int64_t first = row * cells;
    apply_sigmoid(gates.data() + 2 * first, r + first, cells);
    apply_sigmoid(gates.data() + 2 * first + cells, u + first, cells);
    float* const state = operands + (row + 1) * width - cells;
    std::transform(state, state + cells, r + first, state, std::multiplies());
  });
  call.multiply_by_input(operands, GruInput::kCellWeights, false, weights.cell, c,
                         {.bias = call.input(GruInput::kCellBias)});
  call.for_each_row([=, out = call.output(3)](std::int64_t row) {
    apply_tanh(c + row * cells, c + row * cells, cells);
    float* __restrict const h = out;
    for (std::int64_t i = row * cells, end = i + cells; i < end; ++i)
      h[i] = u[i] * (h_prev[i] - c[i]) + c[i];
  });
}

void step_block_gru_back(const CellCall& call, GruWeights& weights) {
  const auto [steps, batch, inputs, cells] = call.sizes;
  const std::int64_t width = inputs + cells;
  const float* __restrict const h_prev = call.input(GruInput::kHPrev);
  const float* __restrict const r = call.input(GruInput::kR);
  const float* __restrict const u = call.input(GruInput::kU);
  const float* __restrict const c = call.input(GruInput::kC);
  const float* __restrict const dh = call.input(GruInput::kHGradient);
  float* __restrict const dx = call.output(0);
  float* __restrict const dh_prev = call.output(1);
  float* const dc = call.output(2);
  float* const dgates = call.output(3);
  for (std::int64_t i = 0; i < batch * cells; ++i) dc[i] = dh[i] * (1 - u[i]) * (1 - c[i] * c[i]);
  // The gradients of the two products' left factors.
  const Scratch<float> through_cell(batch * width);
  const Scratch<float> through_gates(batch * width);
  call.multiply_by_input(dc, GruInput::kCellWeights, true, weights.cell, through_cell.data());
  for (std::int64_t row = 0; row < batch; ++row) {
    const float* const dreset_h = through_cell.data() + row * width + inputs;
    float* __restrict const gate = dgates + 2 * row * cells;
    for (std::int64_t j = 0, i = row * cells; j < cells; ++j, ++i) {
      gate[j] = dreset_h[j] * h_prev[i] * r[i] * (1 - r[i]);
      gate[cells + j] = dh[i] * (h_prev[i] - c[i]) * u[i] * (1 - u[i]);
    }
  }
  call.multiply_by_input(dgates, GruInput::kGateWeights, true, weights.gates, through_gates.data());
  for (std::int64_t row = 0; row < batch; ++row) {
    const float* const first = through_gates.data() + row * width;
    const float* const second = through_cell.data() + row * width;
    std::transform(first, first + inputs, second, dx + row * inputs, std::plus());
    for (std::int64_t j = inputs, i = row * cells; j < width; ++j, ++i)
      dh_prev[i] = first[j] + second[j] * r[i] + dh[i] * u[i];
  }
}

}  // namespace

void add_block_gru_kernels(Device& device) {
  for (const auto& [op, step] : {std::pair("GRUBlockCell", &step_block_gru),
                                 std::pair("GRUBlockCellGrad", &step_block_gru_back)}) {
    device.add(op, [step = step](const KernelSetup& setup) {
      return cell_kernel(setup.node, [step, weights = std::make_shared<GruWeights>()](
                                         const CellCall& call) { step(call, *weights); });
    });
  }
}

}  // namespace headrace::cpu
