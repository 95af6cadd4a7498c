#include <limits>

#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/cpu/base/first_error.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/linalg/matrix_call.h"
#include "ops/linalg/matrices.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"
#include "ops/shapes/slices.h"

namespace headrace::cpu {

namespace {

DType dtype_for_routines(DType dtype) {
  if (contains(kInts, dtype)) return DType::kInt64;
  return contains(kComplexes, dtype) ? DType::kComplex128 : DType::kFloat64;
}

/// An input in the routines' dtype, whose batch axes broadcast to those of the outputs.
class MatrixBatch {
 public:
  MatrixBatch(const Tensor& given, const Shape& batch)
      : tensor_(cast(given, dtype_for_routines(given.dtype()))),
        shape_(given.shape()),
        batch_(batch),
        steps_(View::whole(shape_.batch).broadcast_strides(batch.rank())) {}

  MatrixCall::Input operator[](std::int64_t position) const {
    std::int64_t index = 0;
    for (int axis = batch_.rank() - 1; axis >= 0; position /= batch_[axis--])
      index += position % batch_[axis] * steps_[axis];
    return {element_at(tensor_.data(), tensor_.dtype(), index * shape_.rows * shape_.columns),
            shape_.rows, shape_.columns};
  }

 private:
  Tensor tensor_;
  MatrixShape shape_;
  Shape batch_;
  Dims steps_;
};

MatrixCall matrix_options(const Node& node) {
  if (has_flag(node, "perturb_singular") && !has_flag(node, "partial_pivoting"))
    reject("perturb_singular needs partial_pivoting");
  const DType dtype = node.inputs[0].dtype();
  return {.epsilon = dtype == dtype_for_routines(dtype) ? std::numeric_limits<double>::epsilon()
                                                        : std::numeric_limits<float>::epsilon(),
          .is_adjoint = has_flag(node, "adjoint"),
          .is_lower = has_flag(node, "lower"),
          .is_full = has_flag(node, "full_matrices"),
          .is_fast = has_flag(node, "fast"),
          .pivots = has_flag(node, "partial_pivoting"),
          .perturbs = has_flag(node, "perturb_singular")};
}

double checked_regularizer(const Tensor& given) {
  require_rank(given.shape(), 0, "l2_regularizer");
  const double value = given.item<double>();
  if (value < 0 || std::isnan(value)) reject("l2_regularizer is {}, but must be 0 or more", value);
  return value;
}

class MatrixKernel {
 public:
  MatrixKernel(const Node& node, MatrixRoutines routines)
      : op_(node.op),
        shapes_(matrix_shape_rule(node)),
        options_(matrix_options(node)),
        types_(node.outputs) {
    const DType dtype = node.inputs[0].dtype();
    routine_ = contains(kComplexes, dtype) ? routines.complex : routines.real;
    if (!routine_ || !contains(kFloats | kHalves | kComplexes, dtype)) fail_unsupported(dtype);
    if (op_ == "Eig" && !contains(kComplexes, types_[0].dtype))
      reject("Tout must be complex, not {}", to_string(types_[0].dtype));
    if (op_ == "Lu" && types_[1].dtype != DType::kInt32 && types_[1].dtype != DType::kInt64)
      reject("output_idx_type must be int32 or int64, not {}", to_string(types_[1].dtype));
  }

  void operator()(KernelContext& context) const {
    const Shape& sides = context.input(context.input_count() > 1 ? 1 : 0).shape();
    std::vector<Tensor> outputs;
    for (const Shape& shape : shapes_(context.input(0).shape(), sides))
      outputs.push_back(Tensor::zeros(dtype_for_routines(types_[outputs.size()].dtype), shape));
    MatrixCall options = options_;
    if (context.input_count() == 3) options.regularizer = checked_regularizer(context.input(2));
    if (std::ranges::any_of(outputs, &Tensor::size))
      compute(context, options, MatrixShape(sides), outputs);
    for (int i = 0; i < std::ssize(outputs); ++i)
      context.set_output(i, cast(outputs[i], types_[i].dtype));
  }

 private:
  void compute(const KernelContext& context, MatrixCall first, const MatrixShape& sides_shape,
               std::vector<Tensor>& outputs) const {
    const MatrixShape shape(context.input(0).shape());
    const Shape batch = broadcast_shape(shape.batch, sides_shape.batch);
    const std::int64_t count = batch.num_elements();
    const MatrixBatch matrices(context.input(0), batch);
    std::optional<MatrixBatch> sides;
    if (context.input_count() > 1) sides.emplace(context.input(1), batch);
    for (std::size_t i = 0; i < outputs.size(); ++i)
      first.outputs[i] = outputs[i].size() > 0 ? outputs[i].mutable_data() : nullptr;
    const auto run = [&](std::int64_t begin, std::int64_t end) {
      MatrixCall call = first;
      for (std::int64_t at = begin; at < end; ++at) {
        call.matrix = matrices[at];
        if (sides) call.sides = (*sides)[at];
        for (std::size_t i = 0; i < outputs.size(); ++i) {
          call.outputs[i] =
              element_at(first.outputs[i], outputs[i].dtype(), outputs[i].size() / count * at);
        }
        routine_(call);
      }
    };
    parallel_for_first_error(context, count,
                             matrix_work_ns(op_, shape, sides ? sides_shape.columns : 0), run);
  }

  std::string op_;
  MatrixShapeRule shapes_;
  MatrixCall options_;
  std::vector<Type> types_;
  void (*routine_)(const MatrixCall&);
};

void cross_products(KernelContext& context) {
  const DType dtype = context.input(0).dtype();
  const Shape shape = context.input(0).shape().merged_with(context.input(1).shape());
  require_least_rank(shape, 1, "each input");
  if (shape.back() != 3) reject("the vectors of {} do not have 3 elements", to_string(shape));
  const DType wide = contains(kInts, dtype) ? DType::kInt64 : widened(dtype);
  const Tensor left = cast(context.input(0), wide);
  const Tensor right = cast(context.input(1), wide);
  Tensor products(wide, shape);
  dispatch(kFloats | TypeList<std::int64_t>(), wide, [&]<class T>() {
    const T* a = left.values<T>().data();
    const T* b = right.values<T>().data();
    T* to = products.mutable_values<T>().data();
    for (std::int64_t at = 0; at < products.size(); at += 3, a += 3, b += 3) {
      *to++ = a[1] * b[2] - a[2] * b[1];
      *to++ = a[2] * b[0] - a[0] * b[2];
      *to++ = a[0] * b[1] - a[1] * b[0];
    }
  });
  context.set_output(0, cast(products, dtype));
}

}  // namespace

KernelFactory for_each_matrix(MatrixRoutines routines) {
  return [routines](const KernelSetup& setup) { return MatrixKernel(setup.node, routines); };
}

void add_matrix_kernels(Device& device) { device.add_simple("Cross", cross_products); }

}  // namespace headrace::cpu
