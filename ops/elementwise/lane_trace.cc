#include "ops/elementwise/lane_trace.h"

namespace headrace::lane {
namespace {

thread_local Formula* traced_formula = nullptr;

int append(Formula::Step step) {
  traced_formula->steps.push_back(std::move(step));
  return static_cast<int>(traced_formula->steps.size()) - 1;
}

}  // namespace

Tracer::Tracer() { traced_formula = &formula_; }
Tracer::~Tracer() { traced_formula = nullptr; }

int Tracer::step(Formula::Primitive primitive, DType dtype, std::initializer_list<int> operands) {
  return append({primitive, dtype, operands});
}

int Tracer::call(std::string_view function, DType dtype, std::initializer_list<int> operands) {
  return append({Formula::Primitive::kCall, dtype, operands, function});
}

int Tracer::constant(DType dtype, const void* value) {
  return append(
      {Formula::Primitive::kConstant, dtype, {}, {}, Tensor::view(dtype, {}, value).owned()});
}

Formula Tracer::finish(int result) {
  formula_.result = result;
  return std::move(formula_);
}

}  // namespace headrace::lane
