#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>

#include <headrace/kernel.h>

namespace headrace {

enum class Compression : std::uint8_t { kNone, kGzip, kZlib };

/// From TensorFlow's names: "", "GZIP" and "ZLIB".
Compression parse_compression(std::string_view name);

/// The system would cut a name short at a zero byte, and so open another file.
void check_file_name(const std::string& name);

/// A window that moves through a file's bytes, after decompression. It has a small fixed size, and
/// grows only when it is full of bytes that have been read but not consumed.
class FileReader {
 public:
  /// Errors, here and below, leave it to the caller to name the file.
  FileReader(const std::string& path, Compression compression, Cancellation& cancellation);
  FileReader(const FileReader&) = delete;
  FileReader& operator=(const FileReader&) = delete;
  ~FileReader();

  /// Replaces the cancellation that reading checks. A cancelled read loses no byte.
  void watch(Cancellation& cancellation) { cancellation_ = &cancellation; }

  /// Valid until more is read.
  std::string_view window() const { return {buffer_.get() + begin_, end_ - begin_}; }
  /// Of the window's start.
  std::uint64_t offset() const { return buffer_offset_ + begin_; }
  void consume(std::size_t bytes) { begin_ += bytes; }

  /// Lengthens the window, or returns false at the end of the file. Damage to a compressed file is
  /// thrown once the bytes before it have been given.
  bool read_more();
  /// Whether the window could be made this long.
  bool require(std::size_t bytes) {
    while (end_ - begin_ < bytes) {
      if (!read_more()) return false;
    }
    return true;
  }
  /// Moves forward, and returns false if the file ends first.
  bool skip_to(std::uint64_t target);

  /// Whether the window starts as a gzip file does, though none was expected.
  bool looks_compressed() const;

 private:
  class Descriptor;
  class Inflater;
  struct Free {
    void operator()(char* bytes) const { std::free(bytes); }
  };

  void grow();

  Cancellation* cancellation_;
  std::unique_ptr<Descriptor> file_;
  std::unique_ptr<Inflater> inflater_;  // null for a plain file
  std::size_t capacity_ = 0;
  std::unique_ptr<char, Free> buffer_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::uint64_t buffer_offset_ = 0;
};

}  // namespace headrace
