#include "datasets/sources/file_source.h"

#include <headrace/datasets.h>

#include "core/fail.h"

namespace headrace {

FileList::FileList(const Tensor& names, std::string_view compression, const Tensor& buffer_size)
    : names(names.owned()), compression(parse_compression(compression)) {
  if (names.rank() > 1)
    reject("filenames must be a scalar or a vector, not {}", to_string(names.shape()));
  std::ranges::for_each(names.values<std::string>(), check_file_name);
  if (buffer_size.item<std::int64_t>() < kAutotune)
    reject("buffer_size is {}, but cannot be negative", buffer_size.item<std::int64_t>());
}

FileSource::FileSource(FileList files, std::vector<DType> dtypes)
    : files_(std::move(files)), dtypes_(std::move(dtypes)), columns_(dtypes_.size()) {
  std::size_t row_bytes = 0;
  for (const DType dtype : dtypes_) row_bytes += size_of(dtype);
  most_rows_ = std::max<std::int64_t>(1, kMostBlockBytes / static_cast<std::int64_t>(row_bytes));
}

std::string FileSource::position(const FileReader& file) const {
  return fmt::format("record at offset {}{}", file.offset(),
                     files_.compression == Compression::kNone ? "" : " after decompression");
}

bool FileSource::read(Components& element, Cancellation& cancellation) {
  element.resize(dtypes_.size());
  for (std::size_t i = 0; i < dtypes_.size(); ++i) {
    reuse(element[i], dtypes_[i], {});
    columns_[i] = element[i].mutable_data();
  }
  return read_rows(1, cancellation) > 0;
}

std::int64_t FileSource::read_block(Components& block, std::int64_t most,
                                    Cancellation& cancellation) {
  most = std::min(most, most_rows_);
  prepare_store(most);
  const std::int64_t rows = read_rows(most, cancellation);
  block.resize(dtypes_.size());
  for (std::size_t i = 0; i < dtypes_.size(); ++i)
    block[i] = Tensor::view(dtypes_[i], {rows}, columns_[i]);
  return rows;
}

void FileSource::restart() {
  next_file_ = 0;
  file_.reset();
  waiting_error_ = nullptr;
}

void FileSource::transfer_own(Archive& archive) {
  archive(next_file_, has_begun_file_, waiting_error_);
  transfer_position(archive);
  const auto offset = archive.agree(file_ ? std::optional(file_->offset()) : std::nullopt);
  if (!archive.is_loading() || !offset) return;
  if (next_file_ < 1 || next_file_ > files_.names.size())
    fail(ErrorCode::kFailedPrecondition, "the state is of more files than there are now");
  const std::string& name = files_.names.values<std::string>()[next_file_ - 1];
  try {
    if (!file_.emplace(name, files_.compression, *archive.cancellation).skip_to(*offset))
      fail(ErrorCode::kFailedPrecondition, "it is shorter than when the state was taken");
  } catch (const Error&) {
    rethrow_in(name);
  }
}

void FileSource::prepare_store(std::int64_t rows) {
  // Each string stays as large as the largest that it ever held, so where a few records are long
  // the store would creep up. Those few are given back now and then.
  constexpr std::int64_t kTrimInterval = 32 * kMostBlockBytes;
  if (bytes_since_trim_ > kTrimInterval) {
    bytes_since_trim_ = 0;
    std::int64_t kept = 0;
    for (Tensor& column : store_) {
      if (column.dtype() != DType::kString) continue;
      for (std::string& text : column.mutable_values<std::string>()) {
        kept += static_cast<std::int64_t>(text.capacity());
        if (kept > kTrimInterval) std::string().swap(text);
      }
    }
  }
  store_.resize(dtypes_.size());
  for (std::size_t i = 0; i < dtypes_.size(); ++i) {
    if (store_[i].size() < rows) store_[i] = Tensor(dtypes_[i], {rows});
    columns_[i] = store_[i].mutable_data();
  }
}

void FileSource::enter_file(Cancellation& cancellation) {
  if (!file_) {
    has_begun_file_ = false;
    file_.emplace(files_.names.values<std::string>()[next_file_++], files_.compression,
                  cancellation);
  }
  file_.value().watch(cancellation);
  if (!has_begun_file_) begin_file(file_.value(), next_file_ - 1);
  has_begun_file_ = true;
}

void FileSource::hold_error(Error error) {
  const bool keeps_file = std::exchange(keeps_file_, false);
  if (file_) error.add_context(position(*file_));
  error.add_context(files_.names.values<std::string>()[next_file_ - 1]);
  waiting_error_ = std::make_exception_ptr(std::move(error));
  if (!keeps_file) file_.reset();
}

std::int64_t FileSource::read_rows(std::int64_t most, Cancellation& cancellation) {
  std::int64_t rows = 0;
  std::int64_t bytes = 0;
  while (!waiting_error_ && rows < most && bytes < kMostBlockBytes &&
         (file_ || next_file_ < files_.names.size())) {
    try {
      constexpr std::int64_t kOpenNs = 5000;
      cancellation.check(file_ ? kElementNs * most : kOpenNs);
      enter_file(cancellation);
      FileReader& file = file_.value();
      const std::uint64_t start = file.offset();
      const std::uint64_t stop = start + kMostBlockBytes - bytes;
      bool has_more = true;
      for (; rows < most && file.offset() < stop; ++rows) {
        has_more = read_record(file, columns_, rows);
        if (!has_more) break;
      }
      // Opening a file counts too, so that a run of empty ones does not hold back the rows.
      bytes += static_cast<std::int64_t>(file.offset() - start) + (has_more || rows == 0 ? 0 : 256);
      if (!has_more) file_.reset();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kCancelled) {
        hold_error(error);
      } else if (rows == 0) {
        throw;
      } else {
        break;  // throwing would lose the rows, and the caller's next check throws anyway
      }
    } catch (const std::bad_alloc&) {
      hold_error({ErrorCode::kResourceExhausted, "out of memory"});
    }
  }
  if (rows == 0 && waiting_error_) std::rethrow_exception(std::exchange(waiting_error_, nullptr));
  bytes_since_trim_ += bytes;
  return rows;
}

void begin_text(FileReader& file) {
  if (file.offset() > 0) return;
  // Each mark is looked for only if the first byte calls for it, to read no further than needed.
  const auto starts_with = [&](std::string_view mark) {
    return file.require(1) && file.window()[0] == mark[0] && file.require(mark.size()) &&
           file.window().starts_with(mark);
  };
  if (starts_with("\xFF\xFE") || starts_with("\xFE\xFF") || starts_with({"\0\0\xFE\xFF", 4}))
    reject("the file is UTF-16 or UTF-32 text; save it as UTF-8");
  if (file.looks_compressed()) reject("the file is compressed; set compression_type to 'GZIP'");
  if (starts_with("\xEF\xBB\xBF")) file.consume(3);
}

bool read_more_of_line(FileReader& file) {
  if (file.window().size() >= kMostLineBytes) {
    fail(ErrorCode::kResourceExhausted,
         "it does not end within the limit of {} MiB; is a line break or closing quote missing?",
         kMostLineBytes >> 20);
  }
  return file.read_more();
}

}  // namespace headrace
