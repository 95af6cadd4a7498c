#include "ops/cpu/llvm/loop_writer.h"

#include <algorithm>

#include "core/block_pool.h"
#include "ops/cpu/fusion/native_loop.h"
#include "ops/cpu/llvm/formula_writer.h"

namespace headrace::cpu {
namespace {

// Independent vectors in flight. Four cover the latency of an addition or a multiplication.
constexpr unsigned kVectors = 4;
using Vectors = std::array<LLVMValueRef, kVectors>;

unsigned lanes_for(const LoopBody& body, std::string_view features) {
  const auto has = [&](std::string_view feature) {
    return features.find(feature) != std::string_view::npos;
  };
  const std::size_t vector_bytes = has("+avx512f") ? 64 : has("+avx2") ? 32 : 16;
  std::size_t widest = sizeof(float);
  for (const LoopBody::Step& step : body.steps) widest = std::max(widest, size_of(step.dtype));
  return static_cast<unsigned>(vector_bytes / widest);
}

int apply_operation(const Operation* operation, void* out, const void* a, const void* b,
                    const void* c, std::int64_t count) {
  return static_cast<int>(operation->apply(out, std::array{a, b, c}.data(), count));
}

class LoopWriter {
 public:
  LoopWriter(LLVMModuleRef module, const char* name, std::string_view features,
             const LoopBody& body, const std::vector<bool>& is_scalar,
             std::deque<Operation>& called)
      : body_(body),
        is_scalar_(is_scalar),
        features_(features),
        called_(called),
        lanes_(lanes_for(body, features)),
        context_(LLVMGetModuleContext(module)),
        builder_(LLVMCreateBuilderInContext(context_)),
        formulas_(module, builder_, lanes_),
        byte_(LLVMInt8TypeInContext(context_)),
        int_(LLVMInt32TypeInContext(context_)),
        long_(LLVMInt64TypeInContext(context_)),
        pointer_(LLVMPointerType(byte_, 0)),
        values_(body.steps.size()) {
    std::array parameters = {pointer_, pointer_, long_, long_};
    function_ = LLVMAddFunction(module, name,
                                LLVMFunctionType(byte_, parameters.data(), parameters.size(), 0));
    LLVMAddTargetDependentFunctionAttr(function_, "min-legal-vector-width", "512");
    constexpr std::string_view kNoUnwind = "nounwind";
    LLVMAddAttributeAtIndex(
        function_, static_cast<LLVMAttributeIndex>(LLVMAttributeFunctionIndex),
        LLVMCreateEnumAttribute(
            context_, LLVMGetEnumAttributeKindForName(kNoUnwind.data(), kNoUnwind.size()), 0));
  }
  LoopWriter(const LoopWriter&) = delete;
  LoopWriter& operator=(const LoopWriter&) = delete;
  ~LoopWriter() { LLVMDisposeBuilder(builder_); }

  void write() {
    LLVMPositionBuilderAtEnd(builder_, LLVMAppendBasicBlockInContext(context_, function_, ""));
    for (LLVMValueRef& buffer : buffers_) {
      buffer = LLVMBuildArrayAlloca(builder_, byte_, number(kNativeWidth * sizeof(double)), "");
      LLVMSetAlignment(buffer, kBlockAlignment);
    }
    LLVMValueRef cols = LLVMGetParam(function_, 3);
    LLVMValueRef last_col = LLVMBuildSub(builder_, cols, number(width()), "");
    write_loop(LLVMGetParam(function_, 2), 1, [&](LLVMValueRef row) {
      start_row(row);
      write_loop(cols, width(), [&](LLVMValueRef col) {
        col_ = LLVMBuildSelect(builder_, LLVMBuildICmp(builder_, LLVMIntSLT, col, last_col, ""),
                               col, last_col, "");
        write_steps();
      });
    });
    LLVMBuildRet(builder_, LLVMConstInt(byte_, 1, 0));
  }

 private:
  std::int64_t width() const { return std::int64_t{kVectors} * lanes_; }
  LLVMValueRef number(std::uint64_t value) const { return LLVMConstInt(long_, value, 0); }
  DType dtype(int step) const { return body_.steps[step].dtype; }

  /// Runs at least once.
  template <class Body>
  void write_loop(LLVMValueRef end, std::int64_t step, const Body& body) {
    LLVMBasicBlockRef before = LLVMGetInsertBlock(builder_);
    LLVMBasicBlockRef head = LLVMAppendBasicBlockInContext(context_, function_, "");
    LLVMBuildBr(builder_, head);
    LLVMPositionBuilderAtEnd(builder_, head);
    LLVMValueRef index = LLVMBuildPhi(builder_, long_, "");
    body(index);
    std::array values = {number(0), LLVMBuildAdd(builder_, index, number(step), "")};
    std::array blocks = {before, LLVMGetInsertBlock(builder_)};
    LLVMAddIncoming(index, values.data(), blocks.data(), 2);
    LLVMBasicBlockRef after = LLVMAppendBasicBlockInContext(context_, function_, "");
    LLVMBuildCondBr(builder_, LLVMBuildICmp(builder_, LLVMIntSLT, values[1], end, ""), head, after);
    LLVMPositionBuilderAtEnd(builder_, after);
  }

  /// `base` as an array of `type`, from this index on.
  LLVMValueRef address(LLVMValueRef base, LLVMTypeRef type, LLVMValueRef index) const {
    return LLVMBuildGEP2(builder_, type,
                         LLVMBuildPointerCast(builder_, base, LLVMPointerType(type, 0), ""), &index,
                         1, "");
  }

  LLVMValueRef load(LLVMValueRef base, LLVMTypeRef type, std::uint64_t index) const {
    LLVMValueRef value = LLVMBuildLoad2(builder_, type, address(base, type, number(index)), "");
    LLVMSetAlignment(value, 1);
    return value;
  }

  LLVMValueRef from_memory(LLVMValueRef vector, DType dtype) const {
    if (dtype != DType::kBool) return vector;
    return LLVMBuildICmp(builder_, LLVMIntNE, vector, LLVMConstNull(LLVMTypeOf(vector)), "");
  }

  Vectors load_vectors(LLVMValueRef from, DType dtype) const {
    Vectors vectors{};
    for (unsigned i = 0; i < kVectors; ++i)
      vectors[i] = from_memory(load(from, formulas_.vector_type(dtype, true), i), dtype);
    return vectors;
  }

  void store_vectors(const Vectors& vectors, DType dtype, LLVMValueRef to) const {
    LLVMTypeRef type = formulas_.vector_type(dtype, true);
    for (unsigned i = 0; i < kVectors; ++i) {
      LLVMValueRef stored = LLVMBuildZExtOrBitCast(builder_, vectors[i], type, "");
      LLVMSetAlignment(LLVMBuildStore(builder_, stored, address(to, type, number(i))), 1);
    }
  }

  void start_row(LLVMValueRef row) {
    for (std::size_t i = 0; i < is_scalar_.size() + body_.results.size(); ++i) {
      LLVMValueRef step = load(LLVMGetParam(function_, 1), long_, 2 * i);
      LLVMValueRef length = LLVMBuildMul(builder_, LLVMGetParam(function_, 3),
                                         number(size_of(stream_dtype(static_cast<int>(i)))), "");
      // A single row, or one that repeats, is followed by what comes next in memory.
      LLVMValueRef gap = LLVMBuildSelect(builder_, LLVMBuildIsNull(builder_, step, ""), step,
                                         LLVMBuildSub(builder_, step, length, ""), "");
      LLVMValueRef further = load(LLVMGetParam(function_, 1), long_, 2 * i + 1);
      skips_.emplace_back(further, LLVMBuildAdd(builder_, further, gap, ""));
      LLVMValueRef offset = LLVMBuildMul(builder_, row, step, "");
      rows_.push_back(address(load(LLVMGetParam(function_, 0), pointer_, i), byte_, offset));
    }
    for (int i = 0; i < body_.operand_count; ++i) {
      if (!is_scalar_[i]) continue;
      LLVMValueRef none = LLVMGetUndef(formulas_.vector_type(dtype(i), true));
      LLVMValueRef first = LLVMBuildInsertElement(
          builder_, none, load(rows_[i], formulas_.element_type(dtype(i), true), 0), number(0), "");
      LLVMValueRef all = LLVMBuildShuffleVector(builder_, first, none,
                                                LLVMConstNull(LLVMVectorType(int_, lanes_)), "");
      values_[i].fill(from_memory(all, dtype(i)));
    }
  }

  DType stream_dtype(int stream) const {
    return dtype(stream < body_.operand_count ? stream
                                              : body_.results[stream - body_.operand_count]);
  }

  /// Where an operand's or a result's elements from this column on are.
  LLVMValueRef elements(int stream, LLVMValueRef col) const {
    return address(rows_[stream], formulas_.element_type(stream_dtype(stream), true), col);
  }

  /// Lists the cache lines that are needed a little later, in the next row once this one ends.
  void plan_prefetches() {
    // Any further, and the lines of many streams push each other out of the first-level cache.
    constexpr std::uint64_t kElementsAhead = 256;
    constexpr std::size_t kCacheLine = 64;
    LLVMValueRef cols = LLVMGetParam(function_, 3);
    LLVMValueRef ahead = LLVMBuildAdd(builder_, col_, number(kElementsAhead), "");
    LLVMValueRef wraps = LLVMBuildICmp(builder_, LLVMIntSGE, ahead, cols, "");
    for (int stream = 0; stream < std::ssize(rows_); ++stream) {
      if (stream < body_.operand_count && is_scalar_[stream]) continue;
      LLVMValueRef skip =
          LLVMBuildSelect(builder_, wraps, skips_[stream].second, skips_[stream].first, "");
      LLVMValueRef first = address(elements(stream, ahead), byte_, skip);
      for (std::size_t offset = 0; offset < width() * size_of(stream_dtype(stream));
           offset += kCacheLine) {
        prefetches_.push_back(address(first, byte_, number(offset)));
      }
    }
  }

  /// Spread through the arithmetic, prefetches cost nothing. In bursts they stall it.
  void prefetch_until(std::size_t count) {
    for (; prefetched_ < count; ++prefetched_) {
      std::array in = {prefetches_[prefetched_], LLVMConstInt(int_, 0, 0), LLVMConstInt(int_, 3, 0),
                       LLVMConstInt(int_, 1, 0)};
      formulas_.intrinsic("prefetch", pointer_, in);
    }
  }

  const Vectors& value(int step) {
    if (!values_[step][0]) values_[step] = load_vectors(elements(step, col_), dtype(step));
    return values_[step];
  }

  /// A step at a time for all vectors, so that independent instructions lie side by side.
  Vectors write_formula(const Formula& formula, const std::vector<int>& operands) {
    std::vector<Vectors> steps(formula.steps.size());
    for (std::size_t i = 0; i < operands.size(); ++i) steps[i] = value(operands[i]);
    for (std::size_t i = operands.size(); i < steps.size(); ++i) {
      const Formula::Step& step = formula.steps[i];
      prefetch_until(prefetches_.size() * ++steps_written_ / step_count_);
      for (unsigned vector = 0; vector < kVectors; ++vector) {
        std::vector<LLVMValueRef> in(step.operands.size());
        std::ranges::transform(step.operands, in.begin(),
                               [&](int operand) { return steps[operand][vector]; });
        steps[i][vector] = formulas_.write(formula, step, in);
      }
    }
    return steps[formula.result];
  }

  Vectors write_call(const LoopBody::Step& step) {
    for (std::size_t i = 0; i < step.operands.size(); ++i) {
      store_vectors(value(step.operands[i]), dtype(step.operands[i]), buffers_[i + 1]);
    }
    const auto constant = [&](auto* pointer, LLVMTypeRef type) {
      return LLVMConstIntToPtr(number(reinterpret_cast<std::uintptr_t>(pointer)), type);
    };
    std::array types = {pointer_, pointer_, pointer_, pointer_, pointer_, long_};
    std::array in = {constant(&called_.emplace_back(body_, step), pointer_),
                     buffers_[0],
                     buffers_[1],
                     buffers_[2],
                     buffers_[3],
                     number(width())};
    LLVMTypeRef type = LLVMFunctionType(int_, types.data(), types.size(), 0);
    LLVMValueRef outcome =
        LLVMBuildCall2(builder_, type, constant(&apply_operation, LLVMPointerType(type, 0)),
                       in.data(), in.size(), "");
    if (step.rule != IntegerRule::kAny) {
      LLVMBasicBlockRef failed = LLVMAppendBasicBlockInContext(context_, function_, "");
      LLVMBasicBlockRef next = LLVMAppendBasicBlockInContext(context_, function_, "");
      LLVMBuildCondBr(builder_, LLVMBuildIsNull(builder_, outcome, ""), failed, next);
      LLVMPositionBuilderAtEnd(builder_, failed);
      LLVMBuildRet(builder_, LLVMConstNull(byte_));
      LLVMPositionBuilderAtEnd(builder_, next);
    }
    return load_vectors(buffers_[0], step.dtype);
  }

  void write_steps() {
    std::vector<Formula> formulas;
    for (const LoopBody::Step& step : std::span(body_.steps).subspan(body_.operand_count)) {
      const DType from = body_.operand_dtype(step);
      formulas.push_back(step.op.empty() ? cast_formula(from, step.dtype)
                                         : *find_formula(step.op, from));
      step_count_ += formulas.back().steps.size() - step.operands.size();
    }
    plan_prefetches();
    for (int i = body_.operand_count, result = 0; i < std::ssize(body_.steps); ++i) {
      const Formula& formula = formulas[i - body_.operand_count];
      values_[i] = FormulaWriter::can_write(formula, features_)
                       ? write_formula(formula, body_.steps[i].operands)
                       : write_call(body_.steps[i]);
      if (result == std::ssize(body_.results) || body_.results[result] != i) continue;
      store_vectors(values_[i], dtype(i), elements(body_.operand_count + result++, col_));
    }
    prefetch_until(prefetches_.size());
  }

  const LoopBody& body_;
  const std::vector<bool>& is_scalar_;
  std::string_view features_;
  std::deque<Operation>& called_;
  unsigned lanes_;
  LLVMContextRef context_;
  LLVMBuilderRef builder_;
  FormulaWriter formulas_;
  LLVMTypeRef byte_;
  LLVMTypeRef int_;
  LLVMTypeRef long_;
  LLVMTypeRef pointer_;
  LLVMValueRef function_;
  std::array<LLVMValueRef, 1 + kMaxOperands> buffers_{};  // for the result and operands of a call
  std::vector<LLVMValueRef> rows_;                        // of operands and results
  std::vector<std::pair<LLVMValueRef, LLVMValueRef>>
      skips_;  // what prefetches add within a row, and past it
  LLVMValueRef col_ = nullptr;
  std::vector<LLVMValueRef> prefetches_;
  std::size_t prefetched_ = 0;
  std::size_t step_count_ = 0;  // of all formulas
  std::size_t steps_written_ = 0;
  std::vector<Vectors> values_;  // by step; an operand is loaded when it is first needed
};

}  // namespace

void write_loop(LLVMModuleRef module, const char* name, std::string_view features,
                const LoopBody& body, const std::vector<bool>& is_scalar,
                std::deque<Operation>& called) {
  LoopWriter(module, name, features, body, is_scalar, called).write();
}

}  // namespace headrace::cpu
