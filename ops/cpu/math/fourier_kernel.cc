#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/base/pooled_vector.h"
#include "ops/cpu/math/fourier.h"
#include "ops/cpu/math/fourier_lines.h"
#include "ops/cpu/math/long_fourier.h"
#include "ops/math/spectra.h"

namespace headrace::cpu {
namespace {

/// One line, whose elements lie `step` apart, and of whose input only `given` are there.
template <class From, class To, bool kIsInverse>
void transform_long_line(const KernelContext& context, const From* from, std::int64_t given, To* to,
                         std::int64_t step, std::int64_t n) {
  constexpr double kCopyNs = 5;
  Tensor scratch(DType::kComplex128, {n});
  const std::span line = scratch.mutable_values<Phasor>();
  context.parallel_for(n, kCopyNs, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      // The upper half of a real signal's spectrum mirrors the lower.
      const bool is_mirrored = !kIsComplex<To> && 2 * i > n;
      const std::int64_t place = is_mirrored ? n - i : i;
      const Phasor value = place < given ? Phasor(from[place * step]) : Phasor();
      line[i] = kIsInverse != is_mirrored ? std::conj(value) : value;
    }
  });
  long_fourier_forward(context, line);
  const double scale = 1 / static_cast<double>(n);
  const std::int64_t written = kIsComplex<From> ? n : n / 2 + 1;
  context.parallel_for(written, kCopyNs, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      if constexpr (kIsComplex<To>) {
        to[i * step] = kIsInverse ? std::conj(line[i]) * scale : line[i];
      } else {
        to[i * step] = line[i].real() * scale;
      }
    }
  });
}

/// The transform of `n` points along one axis, which is cut or padded with zeros to fit.
template <class From, class To, bool kIsInverse>
Tensor fourier_along(const KernelContext& context, const Tensor& input, int axis, std::int64_t n) {
  constexpr std::int64_t kLongest = std::int64_t{1} << 28;
  if (n > kLongest) reject("a transform of {} points is longer than {}", n, kLongest);
  const std::int64_t given = input.shape()[axis];
  const std::int64_t read = kIsComplex<To> ? n : n / 2 + 1;
  const std::int64_t written = kIsComplex<From> ? n : n / 2 + 1;
  const std::int64_t step = extent(input.shape(), axis + 1, input.rank());
  Shape shape = input.shape();
  shape[axis] = written;
  Tensor output(kDTypeOf<To>, shape);
  const From* const in = input.values<From>().data();
  To* const out = output.mutable_values<To>().data();
  const auto start_of = [&](std::int64_t line, std::int64_t length) {
    return line / step * length * step + line % step;
  };
  if (n > kLongestDirectFourier) {
    for (std::int64_t line = 0; line < output.size() / written; ++line) {
      transform_long_line<From, To, kIsInverse>(context, in + start_of(line, given), given,
                                                out + start_of(line, written), step, n);
    }
    return output;
  }
  const auto transform_lines = [&](std::int64_t begin, std::int64_t end) {
    PooledVector<From> source(read);
    PooledVector<To> result(written);
    const double scale = 1 / static_cast<double>(n);
    for (std::int64_t line = begin; line < end; ++line) {
      const From* const from = in + start_of(line, given);
      To* const to = out + start_of(line, written);
      for (std::int64_t i = 0; i < std::min(read, given); ++i) source[i] = from[i * step];
      if constexpr (kIsInverse) {
        fourier_inverse(source.data(), result.data(), n);
        for (std::int64_t i = 0; i < written; ++i) to[i * step] = result[i] * scale;
      } else {
        fourier_forward(source.data(), result.data(), n);
        for (std::int64_t i = 0; i < written; ++i) to[i * step] = result[i];
      }
    }
  };
  context.parallel_for(output.size() / written, fourier_ns(n), transform_lines);
  return output;
}

/// Computes in double whatever the dtype: the butterflies are scalar, so float would be no faster.
Tensor fourier_transformed(const KernelContext& context, const FourierOp& op, const Dims& lengths) {
  const bool reads_reals = op.is_real && !op.is_inverse;
  Tensor value = cast(context.input(0), reads_reals ? DType::kFloat64 : DType::kComplex128);
  const int last = value.rank() - 1;
  if (reads_reals)
    value = fourier_along<double, Phasor, false>(context, value, last, lengths.back());
  const auto complex_along =
      op.is_inverse ? fourier_along<Phasor, Phasor, true> : fourier_along<Phasor, Phasor, false>;
  for (int i = 0; i < op.rank - (op.is_real ? 1 : 0); ++i)
    value = complex_along(context, value, value.rank() - op.rank + i, lengths[i]);
  if (op.is_real && op.is_inverse)
    value = fourier_along<Phasor, double, true>(context, value, last, lengths.back());
  return value;
}

Kernel make_fourier(const KernelSetup& setup) {
  const FourierOp op(setup.node.op);
  const DType complex = setup.node.attr<DType>("Tcomplex");
  if (!contains(kComplexes, complex)) fail_unsupported(complex);
  const DType part = complex == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64;
  if (op.is_real && setup.node.attr<DType>("Treal") != part)
    reject("Treal must be {} where Tcomplex is {}", to_string(part), to_string(complex));
  return [op, dtype = setup.node.outputs[0].dtype](KernelContext& context) {
    const Tensor& input = context.input(0);
    const Shape shape = op.output_shape(input.shape(), op.is_real ? &context.input(1) : nullptr);
    if (input.size() == 0 || shape.num_elements() == 0)
      return context.set_output(0, Tensor::zeros(dtype, shape));
    const Dims lengths =
        op.is_real ? to_dims(context.input(1)) : Dims(std::span(shape).last(op.rank));
    if (input.dtype() == DType::kFloat32 && op.rank == 1 && suits_fourier_lines(lengths[0])) {
      const std::int64_t given = input.shape().back();
      return fourier_lines(
          context, input.values<float>().data(), input.size() / given, given, lengths[0],
          context.allocate_output(0, dtype, shape).mutable_values<std::complex<float>>().data());
    }
    context.set_output(0, cast(fourier_transformed(context, op, lengths), dtype));
  };
}

}  // namespace

void add_fourier_kernel(Device& device) {
  for (const std::string& op : FourierOp::names()) device.add(op, make_fourier);
}

}  // namespace headrace::cpu
