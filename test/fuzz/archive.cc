// The tensors of an iterator's state or of a cache file, as they are behind the checksum.
#include "datasets/state/archive.h"

#include "test/fuzz/frame/frame.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace headrace;
  std::vector<Tensor> tensors;
  if (!is_accepted([&] { Archive::loading(as_text(data, size))(tensors); })) return 0;
  std::string written;
  Archive::saving(written)(tensors);
  Archive::loading(written)(tensors);
  std::string again;
  Archive::saving(again)(tensors);
  require(again == written, "what was read can be written, and reads back");
  return 0;
}
