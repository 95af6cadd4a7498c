// So that the demo builds quickly, it links the library without its EXTRAS (see CMakeLists.txt).
// These take their place. A program of your own links `headrace::headrace`, and needs none of this.
#include <headrace/formats.h>

#include "core/fail.h"
#include "formats/codecs.h"
#include "formats/files/files.h"
#include "ops/cpu/data/tensor_wire.h"
#include "ops/cpu/domain_registry.h"
#include "session/saved_model/saving.h"

namespace headrace {

void cpu::add_domain_kernels(Device& /*device*/) {}

Tensor cpu::parse_variant_constant(std::string_view /*serialized*/) {
  fail(ErrorCode::kUnimplemented, "the demo is built without variant constants");
}

Module load_module(const std::filesystem::path& path, const OpRegistry& ops) {
  if (path.extension() != ".hr")
    fail(ErrorCode::kUnimplemented, "the demo is built to read only .hr files");
  Allowance allowance;
  return read_hr(read_file(path), ops, allowance);
}

void save_with_state(const SavedModel& /*model*/,
                     const std::shared_ptr<ResourceManager>& /*resources*/,
                     const std::filesystem::path& /*path*/) {
  fail(ErrorCode::kUnimplemented, "the demo is built without SavedModels");
}

}  // namespace headrace
