#include "datasets/sources/cache_file.h"

#include <cstring>
#include <filesystem>

#include <fcntl.h>
#include <unistd.h>

#include "core/checksum.h"
#include "core/fail.h"
#include "core/process/entropy.h"
#include "core/process/fork.h"
#include "datasets/state/archive.h"

namespace headrace {
namespace {

constexpr std::string_view kCacheHeading = "headrace cache 1\n";
constexpr std::size_t kNumberBytes = sizeof(std::uint64_t);

[[noreturn]] void reject_damaged_cache() {
  fail(ErrorCode::kIo, "it is damaged or cut off: delete it, and it will be filled again");
}

std::uint64_t cached_number(std::string_view bytes) {
  return Archive::loading(bytes).agree(std::uint64_t{});
}

Tensor cached_column(Archive& fields) {
  Tensor column;
  if (!succeeds([&] { fields(column); }) || is_handle(column.dtype()) || column.rank() == 0)
    reject_damaged_cache();
  return column;
}

}  // namespace

CacheFileWriter::CacheFileWriter(std::string path)
    : path_(std::move(path)),
      draft_(fmt::format("{}.{:016x}", path_, unpredictable_seed())),
      forks_(fork_count()),
      descriptor_(open(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)),
      record_(kCacheHeading) {
  if (descriptor_ < 0) fail_to_write();
}

CacheFileWriter::~CacheFileWriter() {
  close(descriptor_);
  if (forks_ == fork_count()) unlink(draft_.c_str());
}

void CacheFileWriter::add_block(const Components& block) {
  const std::size_t start = record_.size();
  Archive archive = Archive::saving(record_);
  archive.agree(0);
  for (const Tensor& part : block) {
    if (is_handle(part.dtype()))
      fail(ErrorCode::kUnimplemented, "a cache in a file cannot hold a {}",
           to_string(part.dtype()));
    archive.agree(part);
  }
  const std::uint64_t length = record_.size() - start - kNumberBytes;
  std::memcpy(record_.data() + start, &length, kNumberBytes);
  archive.agree(MaskedCrc().add(std::string_view(record_).substr(start)).value());
  if (std::ssize(record_) >= kMostBlockBytes) write_record();
}

void CacheFileWriter::publish() {
  add_block({});
  write_record();
  if (fsync(descriptor_) != 0) fail_to_write();
  if (!std::filesystem::exists(path_) && rename(draft_.c_str(), path_.c_str()) != 0)
    fail_to_write();
}

void CacheFileWriter::write_record() {
  for (std::string_view rest = record_; !rest.empty();) {
    const ssize_t written = write(descriptor_, rest.data(), rest.size());
    if (written < 0 && errno != EINTR) fail_to_write();
    rest.remove_prefix(std::max<ssize_t>(written, 0));
  }
  record_.clear();
}

void CacheFileWriter::fail_to_write() const {
  fail(ErrorCode::kIo, "cannot write the cache '{}': {}", path_,
       std::generic_category().message(errno));
}

CacheFileReader::CacheFileReader(const std::string& path, Cancellation& cancellation)
    : file_(path, Compression::kNone, cancellation) {
  if (!file_.require(kCacheHeading.size()) || !file_.window().starts_with(kCacheHeading))
    reject("it is no cache, or is one of a later release");
  file_.consume(kCacheHeading.size());
}

std::int64_t CacheFileReader::read_block(Components& block, Cancellation& cancellation) {
  constexpr std::uint64_t kLongest = std::uint64_t{1} << 40;
  file_.watch(cancellation);
  if (!file_.require(kNumberBytes)) reject_damaged_cache();
  const std::uint64_t length = cached_number(file_.window());
  if (length > kLongest || !file_.require(length + 2 * kNumberBytes)) reject_damaged_cache();
  const std::string_view record = file_.window().substr(0, kNumberBytes + length);
  if (cached_number(file_.window().substr(record.size())) != MaskedCrc().add(record).value())
    reject_damaged_cache();
  Archive fields = Archive::loading(record.substr(kNumberBytes));
  if (fields.is_at_end()) return 0;
  block.clear();
  while (!fields.is_at_end()) {
    block.push_back(cached_column(fields));
    if (block.back().shape()[0] != std::max<std::int64_t>(1, block[0].shape()[0]))
      reject_damaged_cache();
  }
  file_.consume(length + 2 * kNumberBytes);
  return block[0].shape()[0];
}

}  // namespace headrace
