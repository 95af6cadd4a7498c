#include <algorithm>

#include "core/block_pool.h"
#include "ops/cpu/cells/cell_call.h"

// Over a sequence, only the product with the state is done a step at a time. Those with the inputs,
// and the gradient of the weights, are one large product each.
namespace headrace::cpu {
namespace {

/// The forward op's outputs.
struct LstmResult {
  enum : std::uint8_t { kI, kCs, kF, kO, kCi, kCo, kH, kCount };
};
struct LstmInput {
  enum : std::uint8_t { kX, kCsPrev, kHPrev, kW, kWci, kWcf, kWco, kBias, kResults };
};

/// Where a gradient op has one of the forward op's outputs among its inputs.
constexpr int given_result(int result) { return LstmInput::kResults + result; }

class LstmGates {
 public:
  explicit LstmGates(const Node& node)
      : has_peepholes_(node.attr<bool>("use_peephole")),
        is_forget_second_(node.op.ends_with("V2")) {
    if (node.def->defaults.contains("forget_bias")) forget_bias_ = node.attr<float>("forget_bias");
    if (node.def->defaults.contains("cell_clip")) clip_ = node.attr<float>("cell_clip");
  }

  /// Writes all results of one item at one step, from `at` on. Overwrites `gates`.
  void open(const CellCall& call, float* gates, const float* cs_prev, std::int64_t at) const {
    const std::int64_t cells = call.sizes.cells;
    const auto result = [&](int which) { return call.output(which) + at; };
    const auto activate = [&](float* __restrict gate, int peephole, const float* state,
                              float* out) {
      const float* const weights = call.input(peephole);
      if (has_peepholes_) {
        for (std::int64_t j = 0; j < cells; ++j) gate[j] += state[j] * weights[j];
      }
      apply_sigmoid(gate, out, cells);
    };
    float* const i = result(LstmResult::kI);
    float* const f = result(LstmResult::kF);
    float* const o = result(LstmResult::kO);
    float* const ci = result(LstmResult::kCi);
    float* const cs = result(LstmResult::kCs);
    float* const forget = gates + forget_position() * cells;
    std::transform(forget, forget + cells, forget,
                   [bias = forget_bias_](float x) { return x + bias; });
    activate(gates, LstmInput::kWci, cs_prev, i);
    activate(forget, LstmInput::kWcf, cs_prev, f);
    apply_tanh(gates + cell_position() * cells, ci, cells);
    for (std::int64_t j = 0; j < cells; ++j) cs[j] = i[j] * ci[j] + f[j] * cs_prev[j];
    if (clip_ > 0)
      std::transform(cs, cs + cells, cs,
                     [clip = clip_](float x) { return std::clamp(x, -clip, clip); });
    apply_tanh(cs, result(LstmResult::kCo), cells);
    activate(gates + 3 * cells, LstmInput::kWco, cs, o);
    std::transform(o, o + cells, result(LstmResult::kCo), result(LstmResult::kH),
                   std::multiplies());
  }

  /// For one item at one step. `dcs` comes as the gradient of its cell state, and leaves as that of
  /// the previous one. As in TensorFlow, clipping is ignored.
  void differentiate(const CellCall& call, const float* cs_prev, std::int64_t at, const float* dh,
                     float* __restrict dcs, float* dgates) const {
    const std::int64_t cells = call.sizes.cells;
    const auto result = [&](int which) { return call.input(given_result(which)) + at; };
    const float* const i = result(LstmResult::kI);
    const float* const f = result(LstmResult::kF);
    const float* const o = result(LstmResult::kO);
    const float* const ci = result(LstmResult::kCi);
    const float* const co = result(LstmResult::kCo);
    float* const di = dgates;
    float* const df = dgates + forget_position() * cells;
    float* const dci = dgates + cell_position() * cells;
    float* const dout = dgates + 3 * cells;
    const auto add_peephole = [&](const float* dgate, int peephole) {
      if (!has_peepholes_) return;
      const float* const weights = call.input(peephole);
      for (std::int64_t j = 0; j < cells; ++j) dcs[j] += dgate[j] * weights[j];
    };
    for (std::int64_t j = 0; j < cells; ++j) dout[j] = o[j] * (1 - o[j]) * dh[j] * co[j];
    for (std::int64_t j = 0; j < cells; ++j) dcs[j] += (1 - co[j] * co[j]) * dh[j] * o[j];
    add_peephole(dout, LstmInput::kWco);
    for (std::int64_t j = 0; j < cells; ++j) dci[j] = (1 - ci[j] * ci[j]) * dcs[j] * i[j];
    for (std::int64_t j = 0; j < cells; ++j) df[j] = f[j] * (1 - f[j]) * dcs[j] * cs_prev[j];
    for (std::int64_t j = 0; j < cells; ++j) di[j] = i[j] * (1 - i[j]) * dcs[j] * ci[j];
    for (std::int64_t j = 0; j < cells; ++j) dcs[j] *= f[j];
    add_peephole(di, LstmInput::kWci);
    add_peephole(df, LstmInput::kWcf);
  }

  /// Writes the gradients of the three peepholes, to the outputs from `first` on.
  void sum_peephole_gradients(const CellCall& call, const float* dgates, int first) const {
    const auto [steps, batch, inputs, cells] = call.sizes;
    for (int i = 0; i < 3; ++i) call.clear_output(first + i);
    const float* const cs = call.input(given_result(LstmResult::kCs));
    for (std::int64_t row = 0; has_peepholes_ && row < steps * batch; ++row) {
      const float* const cs_prev =
          row < batch ? call.input(LstmInput::kCsPrev) + row * cells : cs + (row - batch) * cells;
      const std::array states = {cs_prev, cs_prev, cs + row * cells};
      const std::array positions = {0, forget_position(), 3};
      for (int i = 0; i < 3; ++i) {
        const float* const dgate = dgates + (4 * row + positions[i]) * cells;
        float* __restrict const sums = call.output(first + i);
        for (std::int64_t j = 0; j < cells; ++j) sums[j] += dgate[j] * states[i][j];
      }
    }
  }

 private:
  // The input gate comes first and the output gate last.
  int forget_position() const { return is_forget_second_ ? 1 : 2; }
  int cell_position() const { return is_forget_second_ ? 2 : 1; }

  bool has_peepholes_;
  bool is_forget_second_;
  float forget_bias_ = 0;
  float clip_ = 0;
};

void open_lstm_step(const CellCall& call, const LstmGates& lstm, std::int64_t step, float* gates) {
  const std::int64_t cells = call.sizes.cells;
  const std::int64_t size = call.sizes.batch * cells;
  const float* const cs_prev =
      step == 0 ? call.input(LstmInput::kCsPrev) : call.output(LstmResult::kCs) + (step - 1) * size;
  call.for_each_row([&](std::int64_t row) {
    lstm.open(call, gates + 4 * row * cells, cs_prev + row * cells, step * size + row * cells);
  });
}

void run_lstm_cell(const CellCall& call, const LstmGates& lstm, WeightCache& cache) {
  const Scratch<float> gates(4 * call.sizes.batch * call.sizes.cells);
  const Tensor joined = call.joined_with_x(call.input(LstmInput::kHPrev));
  call.multiply_by_input(joined.values<float>().data(), LstmInput::kW, false, cache, gates.data(),
                         {.bias = call.input(LstmInput::kBias)});
  open_lstm_step(call, lstm, 0, gates.data());
}

void run_lstm_sequence(const CellCall& call, const LstmGates& lstm) {
  const auto [steps, batch, inputs, cells] = call.sizes;
  const std::int64_t size = batch * cells;
  const FloatMatrix weights{call.input(LstmInput::kW), 4 * cells};
  const FloatMatrix recurrent = weights.from(inputs, 0);
  const Tensor packed = pack_right_factors(recurrent, cells, 4 * cells, 1);
  const Scratch<float> given(4 * steps * size);
  const Scratch<float> gates(4 * size);
  call.multiply(steps * batch, inputs, 4 * cells, {call.input(LstmInput::kX), inputs}, weights,
                given.data(), {.bias = call.input(LstmInput::kBias)});
  const float* h = call.input(LstmInput::kHPrev);
  for (std::int64_t step = 0; step < steps; ++step) {
    call.multiply(batch, cells, 4 * cells, {h, cells}, recurrent, gates.data(),
                  {.addend = given.data() + 4 * step * size}, packed);
    open_lstm_step(call, lstm, step, gates.data());
    h = call.output(LstmResult::kH) + step * size;
  }
  for (int i = 0; i < LstmResult::kCount; ++i) call.clear_output(i, steps * size);
}

void differentiate_lstm_step(const CellCall& call, const LstmGates& lstm, std::int64_t step,
                             const float* dh, float* dcs, float* dgates) {
  const std::int64_t cells = call.sizes.cells;
  const std::int64_t size = call.sizes.batch * cells;
  const float* const cs_prev = step == 0
                                   ? call.input(LstmInput::kCsPrev)
                                   : call.input(given_result(LstmResult::kCs)) + (step - 1) * size;
  call.for_each_row([&](std::int64_t row) {
    const std::int64_t first = row * cells;
    lstm.differentiate(call, cs_prev + first, step * size + first, dh + first, dcs + first,
                       dgates + 4 * first);
  });
}

void run_lstm_cell_back(const CellCall& call, const LstmGates& lstm) {
  constexpr int kCsGradient = given_result(LstmResult::kH);  // this op is not given h
  std::copy_n(call.input(kCsGradient), call.sizes.batch * call.sizes.cells, call.output(0));
  differentiate_lstm_step(call, lstm, 0, call.input(kCsGradient + 1), call.output(0),
                          call.output(1));
  lstm.sum_peephole_gradients(call, call.output(1), 2);
}

/// Its outputs are the gradients of the forward op's inputs, in their order.
void run_lstm_sequence_back(const CellCall& call, const LstmGates& lstm) {
  constexpr int kCsGradient = given_result(LstmResult::kCount);
  const auto [steps, batch, inputs, cells] = call.sizes;
  const std::int64_t size = batch * cells;
  const std::int64_t width = 4 * cells;
  const FloatMatrix turned{call.input(LstmInput::kW), width, true};
  const FloatMatrix recurrent = turned.from(0, inputs);
  const Tensor packed = pack_right_factors(recurrent, width, cells, 1);
  const Scratch<float> dgates(4 * steps * size);
  float* const dcs = call.output(LstmInput::kCsPrev);
  float* const dh = call.output(LstmInput::kHPrev);
  for (const int i : {LstmInput::kCsPrev, LstmInput::kHPrev, LstmInput::kBias})
    call.clear_output(i);
  for (std::int64_t step = steps - 1; step >= 0; --step) {
    float* const own = dgates.data() + 4 * step * size;
    std::transform(dcs, dcs + size, call.input(kCsGradient) + step * size, dcs, std::plus());
    std::transform(dh, dh + size, call.input(kCsGradient + 1) + step * size, dh, std::plus());
    differentiate_lstm_step(call, lstm, step, dh, dcs, own);
    call.multiply(batch, width, cells, {own, width}, recurrent, dh, {}, packed);
  }

  const std::int64_t rows = steps * batch;
  const FloatMatrix all{dgates.data(), width};
  call.multiply(rows, width, inputs, all, turned, call.output(LstmInput::kX));
  call.clear_output(LstmInput::kX, rows * inputs);
  const Scratch<float> earlier_h(steps * size);
  std::copy_n(call.input(LstmInput::kHPrev), size, earlier_h.data());
  std::copy_n(call.input(given_result(LstmResult::kH)), (steps - 1) * size,
              earlier_h.data() + size);
  float* const dw = call.output(LstmInput::kW);
  call.multiply(inputs, rows, width, {call.input(LstmInput::kX), inputs, true}, all, dw);
  call.multiply(cells, rows, width, {earlier_h.data(), cells, true}, all, dw + inputs * width);
  float* const dbias = call.output(LstmInput::kBias);
  for (std::int64_t row = 0; row < rows; ++row)
    std::transform(dbias, dbias + width, dgates.data() + row * width, dbias, std::plus());
  lstm.sum_peephole_gradients(call, dgates.data(), LstmInput::kWci);
}

}  // namespace

void add_block_lstm_kernels(Device& device) {
  const auto add = [&](const char* op, void (*run)(const CellCall&, const LstmGates&)) {
    device.add(op, [run](const KernelSetup& setup) {
      return cell_kernel(setup.node, [run, lstm = LstmGates(setup.node)](const CellCall& call) {
        run(call, lstm);
      });
    });
  };
  device.add("LSTMBlockCell", [](const KernelSetup& setup) {
    return cell_kernel(setup.node,
                       [lstm = LstmGates(setup.node), cache = std::make_shared<WeightCache>()](
                           const CellCall& call) { run_lstm_cell(call, lstm, *cache); });
  });
  add("LSTMBlockCellGrad", run_lstm_cell_back);
  add("BlockLSTM", run_lstm_sequence);
  add("BlockLSTMV2", run_lstm_sequence);
  add("BlockLSTMGrad", run_lstm_sequence_back);
  add("BlockLSTMGradV2", run_lstm_sequence_back);
}

}  // namespace headrace::cpu
