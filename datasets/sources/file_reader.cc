#include "datasets/sources/file_reader.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <system_error>

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "core/fail.h"
#include "core/process/out_of_memory.h"
#include "core/process/read_watch.h"
#include "ops/data/number_text.h"

namespace headrace {
namespace {

constexpr std::size_t kReadBytes = 64 << 10;
constexpr std::int64_t kReadNs = 20'000;

[[noreturn]] void fail_from_errno(std::string_view action) {
  const int code = errno;
  fail(code == ENOENT ? ErrorCode::kNotFound : ErrorCode::kIo, "cannot {} the file: {}", action,
       std::generic_category().message(code));
}

}  // namespace

Compression parse_compression(std::string_view name) {
  if (name.empty()) return Compression::kNone;
  if (name == "GZIP") return Compression::kGzip;
  if (name == "ZLIB") return Compression::kZlib;
  fail(name == "SNAPPY" ? ErrorCode::kUnimplemented : ErrorCode::kInvalidArgument,
       "compression_type is {}, but must be '', 'GZIP' or 'ZLIB'", excerpt(name));
}

void check_file_name(const std::string& name) {
  if (name.find('\0') != std::string::npos) reject("a file's name cannot have a zero byte");
}

class FileReader::Descriptor {
 public:
  explicit Descriptor(const std::string& path) {
    // Opening a pipe would otherwise wait for its writer, where nothing could cancel that.
    number_ = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    // A file server's lease on a regular file asks for a wait, which the system keeps short.
    if (number_ < 0 && errno == EWOULDBLOCK) number_ = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (number_ < 0 && path.find("://") != std::string::npos)
      fail(ErrorCode::kUnimplemented, "only paths of local files can be read, not URLs");
    if (number_ < 0) fail_from_errno("open");
    note_read(path);
    struct stat status{};
    is_regular_ = ::fstat(number_, &status) == 0 && S_ISREG(status.st_mode);
    size_ = status.st_size;
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { ::close(number_); }

  /// 0 at the end.
  std::size_t read(void* to, std::size_t most, Cancellation& cancellation) const {
    while (true) {
      cancellation.check(kReadNs);
      if (!is_regular_) await_bytes(cancellation);
      const ssize_t count = ::read(number_, to, most);
      if (count >= 0) return count;
      if (errno != EINTR && errno != EAGAIN) fail_from_errno("read");
    }
  }

  /// Moves to `offset` if the file allows it and is that long.
  bool seek(std::uint64_t offset) const {
    return is_regular_ && offset <= size_ &&
           ::lseek(number_, static_cast<off_t>(offset), SEEK_SET) >= 0;
  }

 private:
  /// A pipe that has not yet had a writer reads as if it had ended, but does not poll so.
  void await_bytes(Cancellation& cancellation) const {
    constexpr int kPatienceMs = 10;
    pollfd wanted{number_, POLLIN, 0};
    while (true) {
      const int ready = ::poll(&wanted, 1, kPatienceMs);
      if (ready > 0) return;
      if (ready < 0 && errno != EINTR) fail_from_errno("read");
      cancellation.check(kPatienceMs * std::int64_t{1'000'000});
    }
  }

  int number_;
  bool is_regular_;
  std::uint64_t size_;
};

class FileReader::Inflater {
 public:
  explicit Inflater(bool is_gzip) : name_(is_gzip ? "GZIP" : "ZLIB") {
    if (inflateInit2(&stream_, is_gzip ? MAX_WBITS + 16 : MAX_WBITS) != Z_OK) fail_out_of_memory();
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  /// 0 at the end.
  std::size_t read(const Descriptor& file, char* to, std::size_t most, Cancellation& cancellation) {
    cancellation.check(kReadNs);  // a few bytes of the file can keep this busy for long
    stream_.next_out = reinterpret_cast<Bytef*>(to);
    stream_.avail_out = static_cast<uInt>(most);
    while (stream_.avail_out == most) {
      if (!damage_.empty()) reject("{}", damage_);
      if (stream_.avail_in == 0) {
        stream_.next_in = input_.data();
        stream_.avail_in = static_cast<uInt>(file.read(input_.data(), input_.size(), cancellation));
        bytes_read_ += stream_.avail_in;
      }
      if (stream_.avail_in == 0 && !is_in_member_) break;
      inflate_some();
    }
    return most - stream_.avail_out;
  }

 private:
  void inflate_some() {
    const int status = inflate(&stream_, Z_NO_FLUSH);
    is_in_member_ = status != Z_STREAM_END;
    if (status == Z_STREAM_END) {
      inflateReset(&stream_);  // another member may follow, as `cat a.gz b.gz` makes
    } else if (status == Z_MEM_ERROR) {
      fail_out_of_memory();
    } else if (status == Z_BUF_ERROR) {
      damage_ = fmt::format("the {} data is cut off after {} bytes", name_, bytes_read_);
    } else if (status != Z_OK) {
      damage_ =
          fmt::format("the file is corrupt, or is not {}: {} near byte {}", name_,
                      stream_.msg ? stream_.msg : zError(status), bytes_read_ - stream_.avail_in);
    }
  }

  std::string_view name_;
  z_stream stream_{};
  std::array<Bytef, kReadBytes / 2> input_;
  std::uint64_t bytes_read_ = 0;
  bool is_in_member_ = false;
  std::string damage_;
};

FileReader::FileReader(const std::string& path, Compression compression, Cancellation& cancellation)
    : cancellation_(&cancellation), file_(std::make_unique<Descriptor>(path)) {
  grow();
  if (compression != Compression::kNone)
    inflater_ = std::make_unique<Inflater>(compression == Compression::kGzip);
}

FileReader::~FileReader() = default;

bool FileReader::read_more() {
  if (begin_ > 0) {
    std::memmove(buffer_.get(), buffer_.get() + begin_, end_ - begin_);
    buffer_offset_ += begin_;
    end_ -= begin_;
    begin_ = 0;
  }
  if (end_ == capacity_) grow();
  // Reading less than there is room for keeps what must be moved, and the cache's load, small.
  const std::size_t most = std::min(capacity_ - end_, std::max(kReadBytes, end_));
  char* to = buffer_.get() + end_;
  const std::size_t count = inflater_ ? inflater_->read(*file_, to, most, *cancellation_)
                                      : file_->read(to, most, *cancellation_);
  end_ += count;
  return count > 0;
}

/// `realloc` moves a large buffer's pages and does not copy them, so a record is held only once.
void FileReader::grow() {
  constexpr std::size_t kLargestStep = 64 << 20;
  const std::size_t capacity = capacity_ + std::clamp(capacity_, kReadBytes, kLargestStep);
  char* const old = buffer_.release();
  auto* const larger = static_cast<char*>(std::realloc(old, capacity));
  buffer_.reset(larger ? larger : old);
  if (!larger) fail_out_of_memory();
  capacity_ = capacity;
}

bool FileReader::skip_to(std::uint64_t target) {
  if (target > buffer_offset_ + end_ && !inflater_ && file_->seek(target)) {
    buffer_offset_ = target;
    begin_ = end_ = 0;
  }
  while (target > buffer_offset_ + end_) {
    begin_ = end_;
    if (!read_more()) return false;
  }
  begin_ = target - buffer_offset_;
  return true;
}

bool FileReader::looks_compressed() const {
  return offset() == 0 && window().starts_with("\x1f\x8b\x08") && !inflater_;
}

}  // namespace headrace
