// Stands in for libFuzzer in ordinary builds: gives the target each file that is named.
#include <iostream>
#include <span>

#include "formats/files/files.h"
#include "test/fuzz/frame/frame.h"

int main(int count, char** arguments) {
  for (const char* path : std::span(arguments, count).subspan(1)) {
    std::cerr << path << '\n';
    const std::string bytes = headrace::read_file(path);
    LLVMFuzzerTestOneInput(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  }
}
