#include "ops/cpu/fusion/fused_loop.h"

#include <cstdlib>
#include <map>
#include <mutex>

#include "core/fail.h"
#include "core/process/fork.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/fusion/code_cache.h"
#include "ops/elementwise/formula.h"

namespace headrace::cpu {
namespace {

// Loops that no session uses are kept for later ones, up to this many.
constexpr std::size_t kMostIdleLoops = 512;
// Compiling takes about this long, and this much more for each primitive step.
constexpr double kCompileNs = 8e6;
constexpr double kCompileNsPerStep = 1.5e5;
// What a step costs on tiles and not in registers: its loads and its store.
constexpr double kTileStepNs = 0.08;

std::atomic<CompilePolicy>& compile_policy() {
  static std::atomic<CompilePolicy> policy = [] {
    const char* set = std::getenv("HEADRACE_COMPILE");
    const std::string_view name = set && *set ? set : "auto";
    if (name == "always") return CompilePolicy::kAlways;
    if (name == "never") return CompilePolicy::kNever;
    if (name != "auto") reject("HEADRACE_COMPILE is '{}', but must be auto, always or never", name);
    return CompilePolicy::kWhenItPays;
  }();
  return policy;
}

constinit std::atomic<int> loops_compiled = 0;
constinit std::atomic<int> eager_callers = 0;

}  // namespace

EagerCompilation::EagerCompilation() { ++eager_callers; }
EagerCompilation::~EagerCompilation() { --eager_callers; }

#ifdef HEADRACE_WITHOUT_LLVM
bool can_compile() { return false; }
std::unique_ptr<NativeLoop> NativeLoop::compile(const LoopBody& /*body*/,
                                                const std::vector<bool>& /*is_scalar*/) {
  return nullptr;
}
#endif

void set_compile_policy(CompilePolicy policy) { compile_policy() = policy; }
int compiled_loop_count() { return loops_compiled; }

std::shared_ptr<FusedLoop> FusedLoop::find(const LoopBody& body,
                                           const std::vector<bool>& is_scalar) {
  static auto& mutex = *new ForkSafeMutex;
  static auto& loops = *new std::map<std::string, std::shared_ptr<FusedLoop>>;
  static std::size_t next_sweep = kMostIdleLoops;
  // Under kNever, a loop that was compiled earlier must not be found.
  std::string key = (compile_policy() == CompilePolicy::kNever ? "tiles " : "") + body.key();
  for (const bool scalar : is_scalar) key += scalar ? 's' : 'v';

  const std::lock_guard lock(mutex);
  if (const auto found = loops.find(key); found != loops.end()) return found->second;
  if (loops.size() >= next_sweep) {
    std::erase_if(loops, [](const auto& entry) { return entry.second.use_count() == 1; });
    next_sweep = 2 * loops.size() + kMostIdleLoops;
  }
  return loops[key] = std::make_shared<FusedLoop>(body, is_scalar);
}

FusedLoop::FusedLoop(LoopBody body, std::vector<bool> is_scalar)
    : body_(std::move(body)),
      is_scalar_(std::move(is_scalar)),
      tiles_(body_, is_scalar_),
      compile_ns_(kCompileNs) {
  const auto bytes = [&](int step) {
    return static_cast<std::int64_t>(size_of(body_.steps[step].dtype));
  };
  for (int i = 0; i < body_.operand_count; ++i)
    element_sizes_.push_back(is_scalar_[i] ? 0 : bytes(i));
  for (const int result : body_.results) element_sizes_.push_back(bytes(result));
  for (const std::int64_t size : element_sizes_) tile_ns_ += kNsPerByte * static_cast<double>(size);
  native_ns_ = tile_ns_;
  for (const LoopBody::Step& step : std::span(body_.steps).subspan(body_.operand_count)) {
    const DType dtype = body_.operand_dtype(step);
    const double floats = static_cast<double>(size_of(dtype)) / sizeof(float);
    const double ns =
        step.op.empty() ? ElementwiseOp().ns_per_float : find_loop(step.op, dtype).ns_per_float;
    const Formula* formula = step.op.empty() ? nullptr : find_formula(step.op, dtype);
    tile_ns_ += floats * ns;
    native_ns_ += floats * (ns - kTileStepNs);
    compile_ns_ += kCompileNsPerStep *
                   static_cast<double>(formula ? formula->steps.size() - step.operands.size() : 1);
  }
}

void FusedLoop::consider_compiling(std::int64_t elements) {
  const CompilePolicy policy = compile_policy();
  if (policy == CompilePolicy::kNever) return;
  const bool is_forced = policy == CompilePolicy::kAlways || eager_callers > 0;
  lost_ns_ += (tile_ns_ - native_ns_) * static_cast<double>(elements);
  if (lost_ns_ < compile_ns_ && !is_forced) return;
  // While another thread compiles, this one goes on with tiles.
  static auto& mutex = *new ForkSafeMutex;
  std::unique_lock lock(mutex, std::defer_lock);
  if (is_forced) lock.lock();
  if ((!is_forced && !lock.try_lock()) || is_settled_.exchange(true)) return;
  native_ = NativeLoop::compile(body_, is_scalar_);
  if (!native_) return;
  function_.store(native_->function, std::memory_order_release);
  ++loops_compiled;
}

#ifdef HEADRACE_SANITIZE_ADDRESS
[[clang::no_sanitize("function")]]  // which looks for a mark that generated code lacks
#endif
bool FusedLoop::run(std::byte** data, const NativeLoop::Steps* steps, std::int64_t rows,
                    std::int64_t cols, bool is_in_place) const {
  const std::size_t count = element_sizes_.size();
  const NativeLoop::Function native = function_.load(std::memory_order_acquire);
  if (native && cols >= kNativeWidth) {
    const std::int64_t done = is_in_place ? cols - cols % kNativeWidth : cols;
    if (!native(data, steps, rows, done)) return false;
    if (done == cols) return true;
    cols -= done;
    for (std::size_t i = 0; i < count; ++i) data[i] += done * element_sizes_[i];
  }
  for (; rows > 0; --rows) {
    if (!tiles_.run(data, cols)) return false;
    for (std::size_t i = 0; i < count; ++i) data[i] += steps[i].to_next_row;
  }
  return true;
}

}  // namespace headrace::cpu
