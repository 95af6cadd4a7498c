// The input is a saved_model.pb, which lies beside each of the recorded checkpoints in turn.
// Seeds: test/data/saved_models/*.pb
#include <optional>

#include "formats/saved_model/saved_model_reader.h"
#include "test/fuzz/frame/frame.h"
#include "test/fuzz/frame/graphs.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace headrace;
  const std::filesystem::path recorded = HEADRACE_SOURCE_DIR "/test/data/saved_models";
  for (const std::string name : {"checkpoint_forms", "functions"}) {
    const auto folder = scratch_file(name + "/saved_model.pb", as_text(data, size)).parent_path();
    if (!exists(folder / "variables")) copy(recorded / name / "variables", folder / "variables");
    std::optional<RestoredModel> read;
    if (is_accepted(
            [&] { read = read_saved_model(folder, {}, op_registry(), small_allowance()); })) {
      check_writers(read.value().model.module, GraphFormat::kGraphDef);
      break;
    }
  }
  return 0;
}
