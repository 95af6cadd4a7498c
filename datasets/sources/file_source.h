#pragma once

#include <exception>
#include <optional>

#include "datasets/iterator.h"
#include "datasets/sources/file_reader.h"

namespace headrace {

/// Limits on one binary record, and on one line or CSV record. The latter is what a missing line
/// break or closing quote can make us hold.
inline constexpr std::size_t kMostRecordBytes = std::size_t{1} << 30;
inline constexpr std::size_t kMostLineBytes = std::size_t{64} << 20;

struct FileList {
  /// Checks the inputs that all file datasets have. The buffer's size is otherwise ignored.
  FileList(const Tensor& names, std::string_view compression, const Tensor& buffer_size);

  Tensor names;
  Compression compression;
};

/// Reads records of scalars from one file after another. An error names the file, and the rest of
/// that file is left out unless the format can go on.
class FileSource : public Iterator {
 public:
  bool has_blocks() const final { return true; }

 protected:
  FileSource(FileList files, std::vector<DType> dtypes);

  /// Passes whatever comes before the first record of the file with this index. If this or
  /// `read_record` is cancelled while it reads, it is called again.
  virtual void begin_file(FileReader& file, std::int64_t index) = 0;
  /// Writes element `row` of each of the `columns`, or returns false at the end of the file.
  virtual bool read_record(FileReader& file, std::span<void* const> columns, std::int64_t row) = 0;
  /// Where the record that is being read begins, for a message.
  virtual std::string position(const FileReader& file) const;
  /// Stores what `position` counts.
  virtual void transfer_position(Archive& /*archive*/) {}

  /// Says that the error about to be thrown spoils only this record, which has been consumed.
  void keep_file() { keeps_file_ = true; }

 private:
  bool read(Components& element, Cancellation& cancellation) final;
  std::int64_t read_block(Components& block, std::int64_t most, Cancellation& cancellation) final;
  void restart() final;
  void transfer_own(Archive& archive) final;

  /// Fills the first rows of `columns_`, and returns how many.
  std::int64_t read_rows(std::int64_t most, Cancellation& cancellation);
  void prepare_store(std::int64_t rows);
  /// Opens the next file unless one is open, and gets to its records.
  void enter_file(Cancellation& cancellation);
  /// Keeps an error, with its place, until the rows before it have been given.
  void hold_error(Error error);

  FileList files_;
  std::vector<DType> dtypes_;
  std::int64_t most_rows_;
  std::int64_t next_file_ = 0;
  std::optional<FileReader> file_;
  bool has_begun_file_ = false;
  bool keeps_file_ = false;
  std::exception_ptr waiting_error_;

  std::vector<void*> columns_;
  Components store_;  // blocks borrow from it, so its strings keep their memory
  std::int64_t bytes_since_trim_ = 0;
};

/// Passes a UTF-8 byte-order mark, and refuses a file that is plainly not in an encoding like
/// ASCII.
void begin_text(FileReader& file);

/// As `read_more`, for a window that holds part of one line or CSV record.
bool read_more_of_line(FileReader& file);

struct ConsumedLine {
  std::string_view text;  // without its line feed, and valid until more is read
  bool is_last;           // the file ended before a line feed
};

inline ConsumedLine consume_line(FileReader& file) {
  std::size_t length = file.window().find('\n');
  while (length == std::string_view::npos) {
    const std::size_t searched = file.window().size();
    if (!read_more_of_line(file)) break;
    length = file.window().find('\n', searched);
  }
  const ConsumedLine line{file.window().substr(0, length), length == std::string_view::npos};
  file.consume(line.text.size() + (line.is_last ? 0 : 1));
  return line;
}

}  // namespace headrace
