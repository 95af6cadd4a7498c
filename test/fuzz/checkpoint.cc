// The input is an index, beside the shards of a recorded checkpoint. No mutation would get past
// the checksums, so those of the blocks are made right first. A tensor's is checked only after it
// has been read, and stays right for as long as its entry points at the same bytes.
// Seeds: test/data/saved_models/*.index
#include "formats/saved_model/checkpoint.h"

#include <cstring>

#include <fmt/format.h>

#include "core/checksum.h"
#include "formats/saved_model/sorted_table.h"
#include "test/fuzz/frame/frame.h"
#include "test/fuzz/frame/graphs.h"

namespace headrace {
namespace {

/// Of the block whose offset and size come next. Returns its contents.
std::string reseal_block(std::string& file, ByteCursor& handle) {
  const std::uint64_t offset = handle.varint();
  const std::uint64_t size = handle.varint();
  ByteCursor cursor(file);
  cursor.take(offset);
  const std::string_view contents = cursor.take(size);
  const std::uint32_t checksum = MaskedCrc().add(contents).add(cursor.take(1)).value();
  cursor.fixed32();
  std::memcpy(&file[offset + size + 1], &checksum, sizeof checksum);
  return std::string(contents);
}

void reseal_table(std::string& file) {
  constexpr std::size_t kFooterSize = 48;
  if (file.size() < kFooterSize) return;
  ByteCursor footer(std::string_view(file).substr(file.size() - kFooterSize));
  reseal_block(file, footer);
  const std::string index = reseal_block(file, footer);
  for (ByteCursor entries(index); !entries.rest().empty();) {
    entries.varint();
    const std::uint64_t key_size = entries.varint();
    const std::uint64_t value_size = entries.varint();
    entries.take(key_size);
    ByteCursor handle(entries.take(value_size));
    reseal_block(file, handle);
  }
}

void read_every_way(Checkpoint& checkpoint, const std::string& key) {
  Tensor whole;
  if (!is_accepted([&] { whole = checkpoint.read(key); })) return;
  if (whole.rank() != 2 || whole.size() == 0) return;
  const Shape& shape = whole.shape();
  const std::string spec = fmt::format("{} {} -:{},1", shape[0], shape[1], shape[1] - 1);
  is_accepted([&] {
    require(checkpoint.read(key, spec).shape() == Shape{shape[0], 1}, "a column has its shape");
  });
}

}  // namespace
}  // namespace headrace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace headrace;
  std::string index(as_text(data, size));
  is_accepted([&] { reseal_table(index); });
  const auto folder = scratch_file("variables.index", index).parent_path();
  if (!exists(folder / "variables.data-00000-of-00002")) {
    for (const std::string name : {"checkpoint_forms", "functions"})
      std::filesystem::copy(HEADRACE_SOURCE_DIR "/test/data/saved_models/" + name + "/variables",
                            folder, std::filesystem::copy_options::skip_existing);
  }
  is_accepted([&] {
    Allowance allowance = small_allowance();
    Checkpoint checkpoint(folder / "variables", allowance);
    for (const auto& entry : read_sorted_table(index)) read_every_way(checkpoint, entry.first);
  });
  return 0;
}
