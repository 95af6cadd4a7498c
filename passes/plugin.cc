#include <set>

#include <dlfcn.h>

#include <headrace/plugin.h>

#include "core/fail.h"
#include "passes/plugin_loader.h"

namespace headrace {
namespace {

constexpr int kPluginVersion = 2;  // as in HEADRACE_PLUGIN
constexpr int kMostVersions = 1000;

void* entry_point(void* library, int version) {
  return dlsym(library, fmt::format("headrace_plugin_v{}", version).c_str());
}

[[noreturn]] void reject_library(void* library) {
  for (int version = 0; version < kMostVersions; ++version) {
    if (!entry_point(library, version)) continue;
    reject("it was built for plugin API version {}, but this is version {}; build it again",
           version, kPluginVersion);
  }
  reject("it is not a plugin: it has no HEADRACE_PLUGIN");
}

}  // namespace

void load_plugin(const std::filesystem::path& path, Registries& registries) {
  static std::recursive_mutex mutex;
  static std::set<void*> loaded;
  const std::lock_guard lock(mutex);
  try {
    if (!exists(path)) fail(ErrorCode::kNotFound, "there is no such file");
    // Lazily, so that a plugin of another version gets as far as the message about that.
    void* library = dlopen(absolute(path).c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (!library) reject("it cannot be loaded: {}", dlerror());
    void* entry = entry_point(library, kPluginVersion);
    if (!entry) reject_library(library);
    if (loaded.contains(library)) return;
    reinterpret_cast<void (*)(Registries&)>(entry)(registries);
    loaded.insert(library);
  } catch (...) {
    rethrow_in(fmt::format("plugin {}", path.string()));
  }
}

}  // namespace headrace
