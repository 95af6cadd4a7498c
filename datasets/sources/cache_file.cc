#include "datasets/sources/cache_file.h"

#include <cstring>
#include <filesystem>

#include <fcntl.h>
#include <unistd.h>

#include "core/checksum.h"
#include "core/fail.h"
#include "core/process/entropy.h"
#include "core/process/fork.h"

namespace headrace {
namespace {

constexpr std::string_view kCacheHeading = "headrace cache 1\n";
constexpr std::size_t kNumberBytes = sizeof(std::uint64_t);

void append_cached(std::string& record, std::uint64_t number) {
  record.append(reinterpret_cast<const char*>(&number), kNumberBytes);
}

void append_cached(std::string& record, std::string_view bytes) {
  append_cached(record, bytes.size());
  record += bytes;
}

[[noreturn]] void reject_damaged_cache() {
  fail(ErrorCode::kIo, "it is damaged or cut off: delete it, and it will be filled again");
}

class CachedFields {
 public:
  explicit CachedFields(std::string_view bytes) : rest_(bytes) {}

  bool is_done() const { return rest_.empty(); }
  std::uint64_t number() {
    std::uint64_t number = 0;
    std::memcpy(&number, take(kNumberBytes).data(), kNumberBytes);
    return number;
  }
  std::string_view bytes() { return take(number()); }

  Tensor tensor() {
    const std::optional<DType> dtype = parse_dtype(bytes());
    Shape shape;
    for (std::uint64_t rank = number(); rank > 0; --rank)
      shape.push_back(static_cast<std::int64_t>(number()));
    if (!dtype || is_handle(*dtype) || shape.rank() == 0) reject_damaged_cache();
    const Tensor described = Tensor::view(*dtype, shape, nullptr);
    if (*dtype != DType::kString) {
      const std::string_view data = take(described.byte_size());
      Tensor tensor(*dtype == DType::kBool ? DType::kUInt8 : *dtype, shape);
      std::ranges::copy(data, static_cast<char*>(tensor.mutable_data()));
      return cast(tensor, *dtype);
    }
    if (described.size() * kNumberBytes > rest_.size()) reject_damaged_cache();
    Tensor tensor(*dtype, shape);
    for (std::string& text : tensor.mutable_values<std::string>()) text = bytes();
    return tensor;
  }

 private:
  std::string_view take(std::uint64_t count) {
    if (count > rest_.size()) reject_damaged_cache();
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  std::string_view rest_;
};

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
  append_cached(record_, 0);
  for (const Tensor& part : block) {
    if (is_handle(part.dtype()))
      fail(ErrorCode::kUnimplemented, "a cache in a file cannot hold a {}",
           to_string(part.dtype()));
    append_cached(record_, to_string(part.dtype()));
    append_cached(record_, part.rank());
    for (const std::int64_t dim : part.shape()) append_cached(record_, dim);
    if (part.dtype() != DType::kString) {
      record_.append(static_cast<const char*>(part.data()), part.byte_size());
      continue;
    }
    for (const std::string& text : part.values<std::string>()) append_cached(record_, text);
  }
  const std::uint64_t length = record_.size() - start - kNumberBytes;
  std::memcpy(record_.data() + start, &length, kNumberBytes);
  append_cached(record_, MaskedCrc().add(std::string_view(record_).substr(start)).value());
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
  const std::uint64_t length = CachedFields(file_.window()).number();
  if (length > kLongest || !file_.require(length + 2 * kNumberBytes)) reject_damaged_cache();
  CachedFields record(file_.window());
  CachedFields fields(record.bytes());
  if (record.number() != MaskedCrc().add(file_.window().substr(0, kNumberBytes + length)).value())
    reject_damaged_cache();
  if (fields.is_done()) return 0;
  block.clear();
  while (!fields.is_done()) {
    block.push_back(fields.tensor());
    if (block.back().shape()[0] != std::max<std::int64_t>(1, block[0].shape()[0]))
      reject_damaged_cache();
  }
  file_.consume(length + 2 * kNumberBytes);
  return block[0].shape()[0];
}

}  // namespace headrace
