#include "formats/saved_model/snappy.h"

#include <snappy.h>

#include "core/fail.h"

namespace headrace {

std::string uncompress_snappy(std::string_view bytes) {
  std::string text;
  // Validating first keeps a damaged length from being allocated.
  if (!snappy::IsValidCompressedBuffer(bytes.data(), bytes.size()) ||
      !snappy::Uncompress(bytes.data(), bytes.size(), &text)) {
    reject("it is damaged: a compressed block does not expand");
  }
  return text;
}

}  // namespace headrace
