#include "core/dispatch.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/gemm/derived_weights.h"
#include "ops/cpu/gemm/gemm.h"
#include "ops/cpu/nn/recurrent_cells.h"
#include "ops/shapes/indices.h"

// The inputs of all steps are multiplied at once. Only the state is multiplied step by step.
namespace headrace::cpu {
namespace {

/// The rows of a layer's weights, in the parts that are multiplied apart, packed for that.
template <class T>
class GateWeights {
 public:
  /// Each direction's rows are cut in two at `cut`, unless that is all of them.
  GateWeights(const Tensor& weights, std::int64_t cut)
      : weights_(cast(weights, kDTypeOf<T>)), depth_(weights.shape()[2]) {
    const std::int64_t rows = weights.shape()[1];
    for (std::int64_t first = 0; first < weights.shape()[0] * rows; first += rows) {
      add_part(first, cut);
      if (cut < rows) add_part(first + cut, rows - cut);
    }
  }

  /// `bias`, if there is one, has an entry for each row of the part.
  void apply(const KernelContext& context, std::int64_t index, const T* from, std::int64_t count,
             const T* bias, T* to) const {
    const Part& part = parts_[index];
    multiply<T>(context,
                {count, part.rows, depth_, LeftMatrix<T>({from, depth_}), view_from(part.first), to,
                 part.packed.has_value() ? part.packed.template values<T>().data() : nullptr},
                {.finish = {.bias = bias}});
  }

 private:
  struct Part {
    std::int64_t first;
    std::int64_t rows;
    Tensor packed;
  };

  MatrixView<T> view_from(std::int64_t row) const {
    return {weights_.values<T>().data() + row * depth_, depth_, true};
  }
  void add_part(std::int64_t first, std::int64_t rows) {
    parts_.push_back({first, rows, pack_right_factors<T>(view_from(first), depth_, rows, 1)});
  }

  Tensor weights_;
  std::int64_t depth_;
  std::vector<Part> parts_;
};

/// One run of a layer.
template <class T>
class RecurrentRun {
  using enum Recurrence::Input;

 public:
  RecurrentRun(const KernelContext& context, const Recurrence& layer,
               const std::vector<Shape>& shapes)
      : context_(context),
        layer_(layer),
        steps_(shapes[0][0]),
        batch_(shapes[0][2]),
        hidden_(shapes[0][3]),
        width_(dim_product(layer.gates(), hidden_)) {
    const std::int64_t directions = layer.directions();
    x_ = cast(context.input(kX), kDTypeOf<T>);
    require(kW, {directions, width_, x_.shape()[2]}, "the weights");
    require(kR, {directions, width_, hidden_}, "the recurrent weights");
    bias_ = optional(kBias, {directions, dim_sum(width_, width_)}, "the bias");
    peepholes_ = optional(kPeepholes, {directions, dim_product(3, hidden_)}, "the peepholes");
    outputs = {Tensor::zeros(kDTypeOf<T>, shapes[0]), initial(kInitialH, shapes[1]),
               initial(kInitialC, shapes[2])};
    if (context.input(kLengths).size() == 0) return;
    require(kLengths, {batch_}, "the lengths");
    lengths_ = context.input(kLengths).values<std::int32_t>();
    for (const std::int32_t length : lengths_) {
      if (length < 0 || length > steps_)
        reject("the length {} is not from 0 to {}", length, steps_);
    }
  }

  /// A GRU that resets its state before the hidden gate's product needs two products a step.
  std::int64_t first_product_width() const {
    return layer_.cell == Recurrence::Cell::kGru && !layer_.is_linear_before_reset ? 2 * hidden_
                                                                                   : width_;
  }

  void run_direction(std::int64_t direction, const GateWeights<T>& w, const GateWeights<T>& r) {
    const T* const bias =
        bias_.size() > 0 ? bias_.values<T>().data() + 2 * direction * width_ : nullptr;
    Tensor given(kDTypeOf<T>, {steps_, batch_, width_});
    w.apply(context_, direction, x_.values<T>().data(), steps_ * batch_, bias, numbers(given));
    Tensor scratch(kDTypeOf<T>, {batch_, width_ + hidden_});
    const RecurrentCell<T> cell(
        layer_, direction, hidden_,
        peepholes_.size() > 0 ? peepholes_.values<T>().data() + 3 * direction * hidden_ : nullptr);
    const std::int64_t state = direction * batch_ * hidden_;
    const Walk walk{direction,
                    direction == 1 || layer_.direction == Recurrence::Direction::kReverse,
                    r,
                    cell,
                    bias ? bias + width_ : nullptr,
                    numbers(given),
                    numbers(scratch),
                    numbers(outputs[1]) + state,
                    outputs[2].size() > 0 ? numbers(outputs[2]) + state : nullptr};
    for (std::int64_t step = 0; step < steps_; ++step) {
      advance(walk, step);
      context_.cancellation().check(100 + batch_ * width_ * hidden_ / 16);
    }
    // As in ONNX Runtime, a sequence without steps ends in a state of zeros.
    for (std::int64_t item = 0; item < std::ssize(lengths_); ++item) {
      for (T* const values : {walk.h, walk.c}) {
        if (values && lengths_[item] == 0) std::fill_n(values + item * hidden_, hidden_, T(0));
      }
    }
  }

  std::array<Tensor, 3> outputs;

 private:
  struct Walk {
    std::int64_t direction;
    bool is_reverse;
    const GateWeights<T>& r;
    const RecurrentCell<T>& cell;
    const T* bias;  // of the recurrent product
    const T* given;
    T* gates;
    T* h;
    T* c;
  };

  static T* numbers(Tensor& tensor) { return tensor.mutable_values<T>().data(); }

  void require(int input, const Shape& shape, std::string_view what) const {
    const Shape& given = context_.input(input).shape();
    if (given != shape)
      reject("{} must have shape {}, not {}", what, to_string(shape), to_string(given));
  }
  Tensor optional(int input, const Shape& shape, std::string_view what) const {
    if (context_.input(input).size() > 0) require(input, shape, what);
    return cast(context_.input(input), kDTypeOf<T>);
  }
  Tensor initial(int input, const Shape& shape) const {
    const Tensor given = optional(input, shape, "an initial state");
    return given.size() > 0 ? given : Tensor::zeros(kDTypeOf<T>, shape);
  }

  /// Calls `visit(item, time)` for each sequence that has this step.
  template <class Visit>
  void for_each_running(const Walk& walk, std::int64_t step, const Visit& visit) const {
    for (std::int64_t item = 0; item < batch_; ++item) {
      const std::int64_t length = lengths_.empty() ? steps_ : lengths_[item];
      if (step < length) visit(item, walk.is_reverse ? length - 1 - step : step);
    }
  }

  void advance(const Walk& walk, std::int64_t step) {
    const std::int64_t stride = first_product_width();
    const bool has_two_products = stride < width_;
    const auto given = [&](std::int64_t item, std::int64_t time) {
      return walk.given + (time * batch_ + item) * width_;
    };
    walk.r.apply(context_, walk.direction * (has_two_products ? 2 : 1), walk.h, batch_, walk.bias,
                 walk.gates);
    T* const candidates = walk.gates + batch_ * stride;
    if (has_two_products) {
      T* const reset_state = candidates + batch_ * hidden_;
      std::fill_n(reset_state, batch_ * hidden_, T(0));
      for_each_running(walk, step, [&](std::int64_t item, std::int64_t time) {
        T* const gates = walk.gates + item * stride;
        walk.cell.open_gru(gates, given(item, time));
        std::transform(gates + hidden_, gates + stride, walk.h + item * hidden_,
                       reset_state + item * hidden_, std::multiplies());
      });
      walk.r.apply(context_, 2 * walk.direction + 1, reset_state, batch_,
                   walk.bias ? walk.bias + stride : nullptr, candidates);
    }
    T* const y = numbers(outputs[0]);
    for_each_running(walk, step, [&](std::int64_t item, std::int64_t time) {
      T* const gates = walk.gates + item * stride;
      T* const h = walk.h + item * hidden_;
      if (layer_.cell == Recurrence::Cell::kRnn) {
        walk.cell.step_rnn(gates, given(item, time), h);
      } else if (layer_.cell == Recurrence::Cell::kLstm) {
        walk.cell.step_lstm(gates, given(item, time), h, walk.c + item * hidden_);
      } else if (has_two_products) {
        walk.cell.close_gru(gates, candidates + item * hidden_, given(item, time), h);
      } else {
        T* const candidate = gates + 2 * hidden_;
        walk.cell.open_gru(gates, given(item, time));
        std::transform(gates + hidden_, candidate, candidate, candidate, std::multiplies());
        walk.cell.close_gru(gates, candidate, given(item, time), h);
      }
      std::copy_n(h, hidden_,
                  y + ((time * layer_.directions() + walk.direction) * batch_ + item) * hidden_);
    });
  }

  const KernelContext& context_;
  const Recurrence& layer_;
  std::int64_t steps_;
  std::int64_t batch_;
  std::int64_t hidden_;
  std::int64_t width_;  // of all gates together
  Tensor x_;
  Tensor bias_;
  Tensor peepholes_;
  std::span<const std::int32_t> lengths_;
};

template <class T>
Kernel recurrent_kernel(const Node& node) {
  using Kept = std::array<DerivedWeights<GateWeights<T>>, 2>;
  return [layer = Recurrence(node), kept = std::make_shared<Kept>()](KernelContext& context) {
    const Tensor& w = context.input(Recurrence::kW);
    const Tensor& r = context.input(Recurrence::kR);
    RecurrentRun<T> run(context, layer,
                        layer.output_shapes(context.input(Recurrence::kX).shape(), r.shape()));
    if (run.outputs[0].size() > 0) {
      const auto inputs = (*kept)[0].of(w, [&] { return GateWeights<T>(w, w.shape()[1]); });
      const auto states =
          (*kept)[1].of(r, [&] { return GateWeights<T>(r, run.first_product_width()); });
      for (std::int64_t direction = 0; direction < layer.directions(); ++direction)
        run.run_direction(direction, *inputs, *states);
    }
    for (int i = 0; i < 3; ++i) context.set_output(i, cast(run.outputs[i], w.dtype()));
  };
}

}  // namespace

void add_recurrent_kernel(Device& device) {
  device.add("_Recurrent", [](const KernelSetup& setup) {
    return dispatch(kFloats, widened(setup.node.outputs[0].dtype),
                    [&]<class T>() { return recurrent_kernel<T>(setup.node); });
  });
}

}  // namespace headrace::cpu
