#pragma once

#include <llvm-c/Core.h>

#include "ops/elementwise/formula.h"

namespace headrace::cpu {

/// Writes a formula's steps as LLVM instructions on vectors.
class FormulaWriter {
 public:
  FormulaWriter(LLVMModuleRef module, LLVMBuilderRef builder, unsigned lanes)
      : context_(LLVMGetModuleContext(module)), module_(module), builder_(builder), lanes_(lanes) {}

  /// Whether each step is a few vector instructions on a processor with these features.
  static bool can_write(const Formula& formula, std::string_view features);

  /// In memory, a bool is a byte.
  LLVMTypeRef element_type(DType dtype, bool is_in_memory) const;
  LLVMTypeRef vector_type(DType dtype, bool is_in_memory = false) const {
    return LLVMVectorType(element_type(dtype, is_in_memory), lanes_);
  }

  LLVMValueRef write(const Formula& formula, const Formula::Step& step,
                     std::span<LLVMValueRef> in) const;
  LLVMValueRef intrinsic(std::string_view name, LLVMTypeRef overload,
                         std::span<LLVMValueRef> in) const;

 private:
  LLVMValueRef constant(const Tensor& value) const;
  LLVMValueRef convert(DType from, DType to, LLVMValueRef x) const;

  LLVMContextRef context_;
  LLVMModuleRef module_;
  LLVMBuilderRef builder_;
  unsigned lanes_;
};

}  // namespace headrace::cpu
