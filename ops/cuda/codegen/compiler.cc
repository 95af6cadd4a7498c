#include "ops/cuda/codegen/compiler.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include <fmt/ranges.h>
#include <nvrtc.h>
#include <unistd.h>

#include "core/dispatch.h"
#include "ops/cuda/codegen/architecture.h"

namespace headrace::cuda {
namespace {

namespace fs = std::filesystem;

constexpr auto kDeviceSources = std::to_array<std::pair<std::string_view, std::string_view>>({
#include "device_sources.inc"
});

constexpr std::size_t kDigestSize = 16;

/// Empty if there is nowhere to keep files.
fs::path cache_folder() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return fs::path(value ? value : "");
  };
  if (fs::path chosen = variable("HEADRACE_CACHE_DIR"); !chosen.empty()) return chosen;
  if (const fs::path cache = variable("XDG_CACHE_HOME"); !cache.empty()) return cache / "headrace";
  const fs::path home = variable("HOME");
  return home.empty() ? home : home / ".cache" / "headrace";
}

/// Removes the oldest cubins until the rest fit. Other processes may be doing the same.
void trim_cache(const fs::path& folder) {
  constexpr std::uintmax_t kMostBytes = std::uintmax_t{256} << 20;
  std::vector<std::tuple<fs::file_time_type, std::uintmax_t, fs::path>> cubins;
  std::error_code error;
  for (fs::directory_iterator file(folder, error), end; file != end; file.increment(error)) {
    const std::string name = file->path().filename();
    // The user may keep other files there.
    if (name.find_first_not_of("0123456789abcdef") != kDigestSize ||
        name.substr(kDigestSize) != ".cubin") {
      continue;
    }
    const std::uintmax_t bytes = file->file_size(error);
    if (!error) cubins.emplace_back(file->last_write_time(error), bytes, file->path());
  }
  std::ranges::sort(cubins, std::greater());
  for (std::uintmax_t total = 0; const auto& [time, bytes, path] : cubins) {
    total += bytes;
    if (total > kMostBytes) remove(path, error);
  }
}

/// A file holds its whole key, a digest and the cubin, so a collision or a damaged file is a miss.
class CachedCubin {
 public:
  explicit CachedCubin(std::string key) : key_(std::move(key)), path_(cache_folder()) {
    if (!path_.empty()) path_ /= digest(key_) + ".cubin";
  }

  std::optional<std::string> load() const {
    std::ostringstream stream;
    stream << std::ifstream(path_, std::ios::binary).rdbuf();
    const std::string bytes = std::move(stream).str();
    if (bytes.size() < key_.size() + kDigestSize) return std::nullopt;
    std::string cubin = bytes.substr(key_.size() + kDigestSize);
    return bytes.starts_with(key_ + digest(cubin)) ? std::optional(std::move(cubin)) : std::nullopt;
  }

  /// A folder that cannot be written only costs time.
  void store(const std::string& cubin) const {
    if (path_.empty()) return;
    std::error_code error;
    create_directories(path_.parent_path(), error);
    const fs::path unfinished = fmt::format("{}.{}", path_.string(), gettid());
    if ((std::ofstream(unfinished, std::ios::binary) << key_ << digest(cubin) << cubin).flush())
      rename(unfinished, path_, error);
    remove(unfinished, error);
    // Listing a full folder takes as long as a compilation, so about one in 16 does it.
    if (path_.filename().string().starts_with('0')) trim_cache(path_.parent_path());
  }

 private:
  static std::string digest(const std::string& bytes) {
    return fmt::format("{:016x}", std::hash<std::string>()(bytes));
  }

  std::string key_;
  fs::path path_;
};

std::string run_nvrtc(const std::string& text, std::span<const char* const> options, bool is_ptx) {
  nvrtcProgram program = nullptr;
  nvrtcResult status =
      nvrtcCreateProgram(&program, text.c_str(), "headrace.cu", 0, nullptr, nullptr);
  if (status != NVRTC_SUCCESS)
    fail(ErrorCode::kInternal, "NVRTC cannot start: {}", nvrtcGetErrorString(status));
  status = nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data());
  const bool is_built = status == NVRTC_SUCCESS;
  std::size_t size = 0;
  (!is_built ? nvrtcGetProgramLogSize
   : is_ptx  ? nvrtcGetPTXSize
             : nvrtcGetCUBINSize)(program, &size);
  std::string output(size, '\0');
  (!is_built ? nvrtcGetProgramLog : is_ptx ? nvrtcGetPTX : nvrtcGetCUBIN)(program, output.data());
  nvrtcDestroyProgram(&program);
  if (!is_built)
    fail(ErrorCode::kInternal, "NVRTC failed: {}: {}", nvrtcGetErrorString(status), output.c_str());
  return output;
}

}  // namespace

std::string_view device_source(std::string_view name) {
  for (const auto& [file, text] : kDeviceSources) {
    if (file == name) return text;
  }
  fail(ErrorCode::kInternal, "there is no device source '{}'", name);
}

std::string compile_to_cubin(const std::string& source, int capability) {
  const Architecture architecture = Architecture::for_card(capability);
  const std::string text = std::string(device_source("prelude")) + source;
  const std::string target = "--gpu-architecture=" + architecture.name();
  // Division and square roots are exact, and subnormals kept, unless an option says otherwise.
  const std::array options = {target.c_str(), "--std=c++17", "--fmad=false"};
  int major = 0;
  int minor = 0;
  nvrtcVersion(&major, &minor);
  const CachedCubin cached(
      fmt::format("NVRTC {}.{} {}\n{}", major, minor, fmt::join(options, " "), text));
  if (auto cubin = cached.load()) return *std::move(cubin);
  std::string cubin = run_nvrtc(text, options, architecture.is_ptx);
  cached.store(cubin);
  return cubin;
}

std::shared_ptr<const Function> Function::find(const std::string& source, const std::string& name) {
  constexpr std::size_t kMostIdle = 512;  // kernels that no session uses
  static std::mutex mutex;
  static auto& functions =
      *new std::map<std::pair<std::string, std::string>, std::shared_ptr<const Function>>;
  static std::size_t next_sweep = kMostIdle;
  const std::lock_guard lock(mutex);
  if (const auto found = functions.find({name, source}); found != functions.end())
    return found->second;
  if (functions.size() >= next_sweep) {
    std::erase_if(functions, [](const auto& entry) { return entry.second.use_count() == 1; });
    next_sweep = 2 * functions.size() + kMostIdle;
  }
  auto function =
      std::make_shared<Function>(compile_to_cubin(source, Context::get().architecture), name);
  return functions[{name, source}] = std::move(function);
}

Function::Function(const std::string& cubin, const std::string& name) {
  check(cudaLibraryLoadData(&library_, cubin.data(), nullptr, nullptr, 0, nullptr, nullptr, 0),
        "loading a kernel");
  check(cudaLibraryGetKernel(&kernel_, library_, name.c_str()), "loading a kernel");
}

Function::~Function() { cudaLibraryUnload(library_); }

std::string_view device_type(DType dtype) {
  constexpr auto kNames =
      std::to_array<std::pair<DType, std::string_view>>({{DType::kFloat32, "float"},
                                                         {DType::kFloat64, "double"},
                                                         {DType::kFloat16, "u16"},
                                                         {DType::kBFloat16, "u16"},
                                                         {DType::kInt8, "i8"},
                                                         {DType::kInt16, "i16"},
                                                         {DType::kInt32, "i32"},
                                                         {DType::kInt64, "i64"},
                                                         {DType::kUInt8, "u8"},
                                                         {DType::kUInt16, "u16"},
                                                         {DType::kUInt32, "u32"},
                                                         {DType::kUInt64, "u64"},
                                                         {DType::kBool, "bool"},
                                                         {DType::kComplex64, "Complex<float>"},
                                                         {DType::kComplex128, "Complex<double>"}});
  for (const auto& [known, name] : kNames) {
    if (known == dtype) return name;
  }
  fail_unsupported(dtype);
}

}  // namespace headrace::cuda
