#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

// The table of LevelDB, in which TensorFlow writes the index of a checkpoint.
namespace headrace {

/// Every key with its value. Throws if anything is damaged.
std::map<std::string, std::string> read_sorted_table(std::string_view bytes);
std::string write_sorted_table(const std::map<std::string, std::string>& entries);

void append_varint(std::string& bytes, std::uint64_t value);
void append_fixed32(std::string& bytes, std::uint32_t value);

/// Takes bytes and little-endian numbers from the front of a text, and throws at its end.
class ByteCursor {
 public:
  explicit ByteCursor(std::string_view bytes) : rest_(bytes) {}

  std::string_view take(std::uint64_t count);
  std::uint64_t varint();
  std::uint32_t fixed32();
  std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

}  // namespace headrace
