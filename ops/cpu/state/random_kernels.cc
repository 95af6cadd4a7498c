#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/cpu/state/distributions.h"
#include "ops/cpu/state/sampling.h"
#include "ops/cpu/state/stateless_seed.h"
#include "ops/runtime/random_streams.h"
#include "ops/runtime/resources.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"

namespace headrace::cpu {
namespace {

// TensorFlow's numbers for the algorithms.
constexpr std::int32_t kPhiloxAlgorithm = 1;
constexpr std::int32_t kThreeFryAlgorithm = 2;
constexpr std::int32_t kAnyAlgorithm = 3;

Shape samples_asked_for(const KernelContext& context) {
  return stated_shape(context.input(0), "the shape");
}

Tensor& allocate_samples(KernelContext& context, DType dtype) {
  return context.allocate_output(0, dtype, samples_asked_for(context));
}

KernelFactory stateful_sampler(Distribution fill) {
  return [fill](const KernelSetup& setup) -> Kernel {
    return [fill, stream = RandomStream::of(setup.node, setup.resources),
            dtype = setup.node.outputs[0].dtype](KernelContext& context) {
      Tensor& output = allocate_samples(context, dtype);
      const auto count = static_cast<std::uint64_t>(output.size());
      fill(context, stream->reserve(count * kPhiloxCallsPerElement), output);
    };
  };
}

Philox generator_from_seed(const KernelContext& context) {
  return generator_of_stateless_seed(context.input(1));
}

void require_philox(const Tensor& given) {
  require_rank(given.shape(), 0, "the algorithm");
  const auto algorithm = given.item<std::int32_t>();
  if (algorithm == kThreeFryAlgorithm)
    fail(ErrorCode::kUnimplemented, "the algorithm ThreeFry is not supported, only Philox");
  if (algorithm != kPhiloxAlgorithm && algorithm != kAnyAlgorithm)
    reject("no algorithm has the number {}", algorithm);
}

Philox generator_from_key(const KernelContext& context) {
  const Tensor& key = context.input(1);
  const Tensor& counter = context.input(2);
  require_philox(context.input(3));
  if (key.shape() != Shape{1})
    reject("the key must have shape [1], but has shape {}", to_string(key.shape()));
  if (counter.rank() != 1 || counter.size() < 2) {
    reject("the counter must be a vector of at least 2 values, but has shape {}",
           to_string(counter.shape()));
  }
  Philox generator(key.item<std::uint64_t>(), counter.values<std::uint64_t>()[1]);
  generator.skip(counter.values<std::uint64_t>()[0]);
  return generator;
}

KernelFactory stateless_sampler(Philox (*generator_of)(const KernelContext&), Distribution fill) {
  return [=](const KernelSetup& setup) -> Kernel {
    return [=, dtype = setup.node.outputs[0].dtype](KernelContext& context) {
      fill(context, generator_of(context), allocate_samples(context, dtype));
    };
  };
}

/// For an op with a stream of its own, which `sample(context, dtype, reserve)` draws from.
template <class Sample>
KernelFactory drawing_from_stream(Sample sample) {
  return [sample](const KernelSetup& setup) -> Kernel {
    return [sample, stream = RandomStream::of(setup.node, setup.resources),
            dtype = setup.node.outputs[0].dtype](KernelContext& context) {
      sample(context, dtype, [&](std::uint64_t count) { return stream->reserve(count); });
    };
  };
}

ReserveCalls starting_at(const Philox& generator) {
  return [&generator](std::uint64_t /*count*/) { return generator; };
}

Kernel make_stateless_multinomial(const KernelSetup& setup) {
  return [dtype = setup.node.outputs[0].dtype](KernelContext& context) {
    sample_classes(context, dtype, starting_at(generator_of_stateless_seed(context.input(2))));
  };
}

Kernel stateless_gamma(Philox (*generator_of)(const KernelContext&)) {
  return [generator_of](KernelContext& context) {
    const Shape shape = samples_asked_for(context);
    const Tensor& alphas = context.input(context.input_count() - 1);
    if (alphas.rank() > shape.rank() ||
        alphas.shape() != Shape(std::span(shape).last(alphas.rank())))
      reject("the shape {} must end with alpha's, {}", to_string(shape), to_string(alphas.shape()));
    sample_gamma(context, shape, alphas, starting_at(generator_of(context)));
  };
}

void add_samplers_with_inputs(Device& device) {
  device.add("Multinomial", drawing_from_stream(sample_classes));
  device.add("StatelessMultinomial", make_stateless_multinomial);
  device.add("RandomGamma", drawing_from_stream([](KernelContext& context, DType /*dtype*/,
                                                   const ReserveCalls& reserve) {
               const Tensor& alphas = context.input(1);
               sample_gamma(context, chained_shape(samples_asked_for(context), alphas.shape()),
                            alphas, reserve);
             }));
  device.add_simple("StatelessRandomGammaV2", stateless_gamma(generator_from_seed));
  device.add_simple("StatelessRandomGammaV3", stateless_gamma(generator_from_key));
  device.add("RandomShuffle", drawing_from_stream([](KernelContext& context, DType /*dtype*/,
                                                     const ReserveCalls& reserve) {
               sample_order(context, reserve);
             }));
  device.add_simple("StatelessShuffle", [](KernelContext& context) {
    sample_order(context, starting_at(generator_from_key(context)));
  });
}

/// The variable of a `tf.random.Generator` holds the two halves of a counter, and then a key.
void read_and_skip(KernelContext& context) {
  require_philox(context.input(1));
  const std::uint64_t calls = context.input(2).item<std::uint64_t>() * kPhiloxCallsPerElement;
  Variable& variable = variable_of(context.input(0), DType::kInt64);
  const auto lock = lock_resource(variable.mutex);
  variable.check_initialized();
  if (variable.value.shape() != Shape{3})
    reject("a generator's state has shape [3], not {}", to_string(variable.value.shape()));
  context.set_output(0, variable.value.on_host());
  auto* const counter = static_cast<std::uint64_t*>(variable.value.mutable_data());
  counter[0] += calls;
  if (counter[0] < calls) ++counter[1];
}

void output_key_and_counter(KernelContext& context) {
  const auto [key, high] = scrambled_seed(context.input(0));
  context.set_output(0, Tensor::scalar(key).reshaped({1}));
  const auto counter =
      context.allocate_output(1, DType::kUInt64, {2}).mutable_values<std::uint64_t>();
  counter[0] = 0;
  counter[1] = high;
}

}  // namespace

void add_random_kernels(Device& device) {
  device.add("RandomUniform", stateful_sampler(fill_uniform));
  device.add("RandomUniformInt", stateful_sampler(fill_uniform_ints));
  device.add("RandomStandardNormal", stateful_sampler(fill_normal));
  device.add("TruncatedNormal", stateful_sampler(fill_truncated_normal));

  const auto add_stateless = [&](const std::string& op, Distribution fill) {
    device.add(op, stateless_sampler(generator_from_seed, fill));
    device.add(op + "V2", stateless_sampler(generator_from_key, fill));
  };
  add_stateless("StatelessRandomUniform", fill_uniform);
  add_stateless("StatelessRandomUniformInt", fill_uniform_ints);
  add_stateless("StatelessRandomUniformFullInt", fill_random_bits);
  add_stateless("StatelessRandomNormal", fill_normal);
  add_stateless("StatelessTruncatedNormal", fill_truncated_normal);

  add_samplers_with_inputs(device);
  device.add_simple("RngReadAndSkip", read_and_skip);

  device.add_simple("StatelessRandomGetKeyCounter", output_key_and_counter);
  device.add_simple("StatelessRandomGetKeyCounterAlg", [](KernelContext& context) {
    output_key_and_counter(context);
    context.set_output(2, Tensor::scalar(kPhiloxAlgorithm));
  });
  device.add_simple("StatelessRandomGetAlg", [](KernelContext& context) {
    context.set_output(0, Tensor::scalar(kPhiloxAlgorithm));
  });
}

}  // namespace headrace::cpu
