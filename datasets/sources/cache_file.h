#pragma once

#include "datasets/blocks.h"
#include "datasets/sources/file_reader.h"

// The file of `cache(name)`. docs/reference/pipeline-files.md has its format.
namespace headrace {

inline constexpr std::string_view kCacheFileSuffix = ".headrace-cache";

/// Writes under another name, so that the file is whole or absent. Errors name the file.
class CacheFileWriter {
 public:
  explicit CacheFileWriter(std::string path);
  CacheFileWriter(const CacheFileWriter&) = delete;
  CacheFileWriter& operator=(const CacheFileWriter&) = delete;
  ~CacheFileWriter();

  void add_block(const Components& block);
  /// If another writer was first, its file stays.
  void publish();

 private:
  void write_record();
  [[noreturn]] void fail_to_write() const;

  std::string path_;
  std::string draft_;
  int forks_;
  int descriptor_;
  std::string record_;
};

class CacheFileReader {
 public:
  CacheFileReader(const std::string& path, Cancellation& cancellation);

  /// Returns its rows, or 0 at the end.
  std::int64_t read_block(Components& block, Cancellation& cancellation);

 private:
  FileReader file_;
};

}  // namespace headrace
