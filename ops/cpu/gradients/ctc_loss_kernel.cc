#include <cmath>
#include <limits>

#include "core/dispatch.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/base/pooled_vector.h"
#include "ops/shapes/array_shapes.h"

// Connectionist temporal classification: the loss and its gradient, by the forward-backward
// algorithm on logarithms in double. Logits are [time, batch, classes], and the last class is
// blank.
namespace headrace::cpu {
namespace {

constexpr double kLogOfZero = -std::numeric_limits<double>::infinity();

double log_of_sum(double a, double b) {
  if (a == kLogOfZero || b == kLogOfZero) return a == kLogOfZero ? b : a;
  return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

using CtcLabels = std::vector<std::int32_t>;

std::vector<CtcLabels> ctc_labels_by_item(const Tensor& indices, const Tensor& values,
                                          std::int64_t batch) {
  require_rank(values.shape(), 1, "the labels");
  if (indices.shape() != Shape{values.size(), 2})
    reject("indices of shape {} do not fit {} labels", to_string(indices.shape()), values.size());
  std::vector<CtcLabels> labels(batch);
  const std::span places = indices.values<std::int64_t>();
  for (std::int64_t i = 0; i < values.size(); ++i) {
    const std::span place = places.subspan(2 * i, 2);
    if (place[0] < 0 || place[0] >= batch || place[1] < 0)
      reject("label {} is at [{},{}], outside a batch of {}", i, place[0], place[1], batch);
    if (i > 0 && !std::ranges::lexicographical_compare(places.subspan(2 * i - 2, 2), place))
      reject("label {} is out of order", i);
    labels[place[0]].push_back(values.values<std::int32_t>()[i]);
  }
  return labels;
}

/// The states of an alignment: the labels, with a blank before, between and after them. Blanks and
/// larger numbers may pad the labels at their end.
CtcLabels ctc_states(CtcLabels labels, std::int32_t blank, bool collapses) {
  if (collapses) labels.erase(std::unique(labels.begin(), labels.end()), labels.end());
  while (!labels.empty() && labels.back() >= blank) labels.pop_back();
  CtcLabels states = {blank};
  for (const std::int32_t label : labels) {
    if (label < 0 || label >= blank) reject("label {} is not in [0, {})", label, blank);
    states.insert(states.end(), {label, blank});
  }
  return states;
}

/// One item of the batch.
struct CtcAlignment {
  /// Turns the item's logits, whose steps lie `stride` apart, into their gradient. Returns the
  /// loss.
  double differentiate(double* logits, std::int64_t stride) const {
    const std::int64_t count = std::ssize(states);
    PooledVector<double> forward(steps * count, kLogOfZero);
    for (std::int64_t step = 0; step < steps; ++step) {
      double* const row = logits + step * stride;
      normalize(row);
      double* const now = &forward[step * count];
      for (std::int64_t state = 0; state < count; ++state) {
        const double start = state < 2 ? 0 : kLogOfZero;
        now[state] = row[states[state]] + (step == 0 ? start : reaching(now - count, state, -1));
      }
    }
    const double total =
        log_of_sum(forward.back(), count > 1 ? forward[forward.size() - 2] : kLogOfZero);
    PooledVector<double> backward(count);
    PooledVector<double> later(count);
    for (std::int64_t step = steps - 1; step >= 0; --step) {
      double* const row = logits + step * stride;
      for (std::int64_t state = 0; state < count; ++state) {
        const double finish = state >= count - 2 ? 0 : kLogOfZero;
        backward[state] = step == steps - 1 ? finish : reaching(later.data(), state, 1);
      }
      for (std::int64_t state = 0; state < count; ++state)
        later[state] = backward[state] + row[states[state]];
      for (double& value : std::span(row, classes)) value = std::exp(value);
      for (std::int64_t state = 0; state < count && total != kLogOfZero; ++state)
        row[states[state]] -= std::exp(forward[step * count + state] + backward[state] - total);
    }
    return -total;
  }

  void normalize(double* row) const {
    const std::span values(row, classes);
    const double largest = std::ranges::max(values);
    double sum = 0;
    for (const double value : values) sum += std::exp(value - largest);
    const double shift = largest + std::log(sum);
    for (double& value : values) value -= shift;
  }

  /// Sums over the states that an alignment can have one step before or after it has `state`.
  double reaching(const double* others, std::int64_t state, int direction) const {
    const auto exists = [&](std::int64_t other) {
      return other >= 0 && other < std::ssize(states);
    };
    const bool is_blank = state % 2 == 0;
    const std::int64_t next = state + direction;
    const std::int64_t skipped_to = next + direction;
    double sum = merges_repeats || is_blank ? others[state] : kLogOfZero;
    if (exists(next)) sum = log_of_sum(sum, others[next]);
    if (!is_blank && exists(skipped_to) && (!merges_repeats || states[skipped_to] != states[state]))
      sum = log_of_sum(sum, others[skipped_to]);
    return sum;
  }

  CtcLabels states;
  std::int64_t steps;
  std::int64_t classes;
  bool merges_repeats;
};

Kernel make_ctc_loss(const KernelSetup& setup) {
  const Node& node = setup.node;
  const DType dtype = node.outputs[0].dtype;
  if (!contains(kFloats, dtype)) fail_unsupported(dtype);
  return [dtype, collapses = node.attr<bool>("preprocess_collapse_repeated"),
          merges = node.attr<bool>("ctc_merge_repeated"),
          skips_long =
              node.attr<bool>("ignore_longer_outputs_than_inputs")](KernelContext& context) {
    const Shape& shape = context.input(0).shape();
    require_rank(shape, 3, "the logits");
    const std::int64_t batch = shape[1];
    const std::int64_t classes = shape[2];
    if (context.input(0).size() == 0 || !std::in_range<std::int32_t>(classes))
      reject("the logits cannot have shape {}", to_string(shape));
    if (context.input(3).shape() != Shape{batch})
      reject("lengths of shape {} do not fit a batch of {}", to_string(context.input(3).shape()),
             batch);
    const std::vector<CtcLabels> labels =
        ctc_labels_by_item(context.input(1), context.input(2), batch);
    std::vector<CtcAlignment> items;
    for (const std::int32_t steps : context.input(3).values<std::int32_t>()) {
      if (steps < 0 || steps > shape[0])
        reject("a length of {} is not in [0, {}]", steps, shape[0]);
      const CtcLabels& own = labels[items.size()];
      const bool is_skipped = skips_long && std::ssize(own) > steps;
      CtcLabels states = ctc_states(own, static_cast<std::int32_t>(classes - 1), collapses);
      if (!is_skipped && std::ssize(states) / 2 > steps)
        reject("item {} has {} labels, but only {} steps", items.size(), states.size() / 2, steps);
      items.push_back({std::move(states), is_skipped ? 0 : steps, classes, merges});
    }
    Tensor gradient = cast(context.input(0), DType::kFloat64);
    Tensor losses = Tensor::zeros(DType::kFloat64, {batch});
    const auto differentiate = [&, all = gradient.mutable_values<double>().data(),
                                loss = losses.mutable_values<double>()](std::int64_t begin,
                                                                        std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i) {
        if (items[i].steps > 0)
          loss[i] = items[i].differentiate(all + i * classes, batch * classes);
        for (std::int64_t step = items[i].steps; step < shape[0]; ++step)
          std::fill_n(all + (step * batch + i) * classes, classes, 0);
      }
    };
    const std::int64_t ns_per_step = 20 * classes + 200 * (context.input(2).size() / batch + 1);
    context.parallel_for(batch, static_cast<double>(shape[0]) * static_cast<double>(ns_per_step),
                         differentiate);
    context.set_output(0, cast(losses, dtype));
    context.set_output(1, cast(gradient, dtype));
  };
}

}  // namespace

void add_ctc_loss_kernel(Device& device) { device.add("CTCLoss", make_ctc_loss); }

}  // namespace headrace::cpu
