#include <algorithm>

#include <llvm-c/LLJIT.h>
#include <llvm-c/Support.h>
#include <llvm-c/Target.h>
#include <llvm/Config/llvm-config.h>

#include "core/dispatch.h"
#include "ops/cpu/fusion/code_cache.h"
#include "ops/cpu/fusion/native_loop.h"
#include "ops/cpu/llvm/loop_writer.h"

// LLVM's C interface is used because it stays the same from release to release.
namespace headrace::cpu {
namespace {

std::string take_message(char* message) {
  std::string text = message;
  LLVMDisposeMessage(message);
  return text;
}

/// Code that cannot be had, say where memory may not be made executable, leaves the tile path.
bool went_well(LLVMErrorRef error) {
  if (error) LLVMConsumeError(error);
  return !error;
}

struct Jit {
  Jit() {
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
    // Our loops come scheduled and reduced, and these passes would take a third of the time.
    constexpr std::array kOptions = {"headrace", "-enable-misched=false", "-disable-lsr",
                                     "-disable-cgp"};
    LLVMParseCommandLineOptions(kOptions.size(), kOptions.data(), "");
    const std::string triple = take_message(LLVMGetDefaultTargetTriple());
    LLVMTargetRef target = nullptr;
    if (LLVMGetTargetFromTriple(triple.c_str(), &target, nullptr) != 0) return;
    LLVMTargetMachineRef machine = LLVMCreateTargetMachine(
        target, triple.c_str(), take_message(LLVMGetHostCPUName()).c_str(), features.c_str(),
        LLVMCodeGenLevelLess, LLVMRelocPIC, LLVMCodeModelSmall);
    LLVMOrcLLJITBuilderRef builder = LLVMOrcCreateLLJITBuilder();
    LLVMOrcLLJITBuilderSetJITTargetMachineBuilder(
        builder, LLVMOrcJITTargetMachineBuilderCreateFromTargetMachine(machine));
    if (!went_well(LLVMOrcCreateLLJIT(&orc, builder))) return;
    // A processor without FMA or rounding instructions calls the C library for them.
    LLVMOrcDefinitionGeneratorRef process = nullptr;
    if (went_well(LLVMOrcCreateDynamicLibrarySearchGeneratorForPath(&process, "libm.so.6", 0,
                                                                    nullptr, nullptr))) {
      LLVMOrcJITDylibAddGenerator(LLVMOrcLLJITGetMainJITDylib(orc), process);
    }
  }

  std::string features = take_message(LLVMGetHostCPUFeatures());
  LLVMOrcLLJITRef orc = nullptr;
  std::uint64_t modules = 0;
};

class OrcLoop final : public NativeLoop {
 public:
  OrcLoop(Jit& jit, const LoopBody& body, const std::vector<bool>& is_scalar)
      : tracker_(LLVMOrcJITDylibCreateResourceTracker(LLVMOrcLLJITGetMainJITDylib(jit.orc))) {
    const std::string name = fmt::format("headrace_fused_{}", jit.modules++);
#if LLVM_VERSION_MAJOR >= 21
    LLVMContextRef inner = LLVMContextCreate();
    LLVMOrcThreadSafeContextRef context = LLVMOrcCreateNewThreadSafeContextFromLLVMContext(inner);
#else
    LLVMOrcThreadSafeContextRef context = LLVMOrcCreateNewThreadSafeContext();
    LLVMContextRef inner = LLVMOrcThreadSafeContextGetContext(context);
#endif
    LLVMModuleRef module = LLVMModuleCreateWithNameInContext(name.c_str(), inner);
    write_loop(module, name.c_str(), jit.features, body, is_scalar, called_);
    LLVMOrcThreadSafeModuleRef owned = LLVMOrcCreateNewThreadSafeModule(module, context);
    LLVMOrcDisposeThreadSafeContext(context);
    LLVMOrcExecutorAddress address = 0;
    if (went_well(LLVMOrcLLJITAddLLVMIRModuleWithRT(jit.orc, tracker_, owned)) &&
        went_well(LLVMOrcLLJITLookup(jit.orc, &address, name.c_str()))) {
      function = std::bit_cast<Function>(address);
    }
  }
  OrcLoop(const OrcLoop&) = delete;
  OrcLoop& operator=(const OrcLoop&) = delete;
  ~OrcLoop() override {
    went_well(LLVMOrcResourceTrackerRemove(tracker_));
    LLVMOrcReleaseResourceTracker(tracker_);
  }

 private:
  LLVMOrcResourceTrackerRef tracker_;
  std::deque<Operation> called_;
};

}  // namespace

bool can_compile() { return true; }

std::unique_ptr<NativeLoop> NativeLoop::compile(const LoopBody& body,
                                                const std::vector<bool>& is_scalar) {
  if (std::ranges::any_of(body.steps,
                          [](const auto& step) { return contains(kComplexes, step.dtype); }))
    return nullptr;
  static Jit& jit = *new Jit;  // never destroyed: its code may still run while the process exits
  if (!jit.orc) return nullptr;
  auto loop = std::make_unique<OrcLoop>(jit, body, is_scalar);
  return loop->function ? std::move(loop) : nullptr;
}

}  // namespace headrace::cpu
