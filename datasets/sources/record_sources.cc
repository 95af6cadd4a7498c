#include <bit>
#include <cstring>

#include "core/checksum.h"
#include "core/fail.h"
#include "datasets/dataset.h"
#include "datasets/kernels.h"
#include "datasets/sources/file_source.h"

namespace headrace {
namespace {

template <class T>
T load_little_endian(const char* bytes) {
  static_assert(std::endian::native == std::endian::little);
  T value;
  std::memcpy(&value, bytes, sizeof(value));
  return value;
}

/// Whether `size` bytes are followed by their checksum.
bool has_checksum(const char* bytes, std::size_t size) {
  return MaskedCrc().add({bytes, size}).value() == load_little_endian<std::uint32_t>(bytes + size);
}

void check_record_size(std::uint64_t bytes) {
  if (bytes <= kMostRecordBytes) return;
  fail(ErrorCode::kResourceExhausted, "{} bytes are more than the limit of {} MiB for a record",
       bytes, kMostRecordBytes >> 20);
}

/// Each record is a length of 8 bytes, its checksum of 4, the data, and the data's checksum.
class TFRecords final : public FileSource {
 public:
  TFRecords(const FileList& files, Tensor offsets)
      : FileSource(files, {DType::kString}), offsets_(std::move(offsets)) {}

 private:
  static constexpr std::size_t kHeadBytes = 12;
  static constexpr std::size_t kTailBytes = 4;

  void begin_file(FileReader& file, std::int64_t index) override {
    if (offsets_.size() == 0) return;
    const std::int64_t offset = offsets_.values<std::int64_t>()[index];
    if (!file.skip_to(offset)) reject("the file ends before its byte offset, {}", offset);
  }

  bool read_record(FileReader& file, std::span<void* const> columns, std::int64_t row) override {
    if (!file.require(kHeadBytes)) {
      if (file.window().empty()) return false;
      reject("it is cut off: the file ends within its length");
    }
    const char* head = file.window().data();
    const auto length = load_little_endian<std::uint64_t>(head);
    if (!has_checksum(head, sizeof(length))) reject_length(file);
    check_record_size(length);
    const std::size_t whole = kHeadBytes + length + kTailBytes;
    if (!file.require(whole))
      reject("it is cut off: the file ends after {} of its {} bytes", file.window().size(), whole);
    const char* data = file.window().data() + kHeadBytes;
    if (!has_checksum(data, length)) reject("it is corrupt: its data fails the checksum");
    static_cast<std::string*>(columns[0])[row].assign(data, length);
    file.consume(whole);
    return true;
  }

  [[noreturn]] static void reject_length(const FileReader& file) {
    reject("it is corrupt: its length fails the checksum{}",
           file.looks_compressed() ? "; should compression_type be 'GZIP'?"
           : file.offset() == 0    ? "; is this a TFRecord file, with the right compression_type?"
                                   : "");
  }

  Tensor offsets_;  // one for each file, or none
};

struct FixedLayout {
  std::size_t header;
  std::size_t record;
  std::size_t footer;
};

class FixedLengthRecords final : public FileSource {
 public:
  FixedLengthRecords(const FileList& files, FixedLayout layout)
      : FileSource(files, {DType::kString}), layout_(layout) {}

 private:
  void begin_file(FileReader& file, std::int64_t /*index*/) override {
    if (!file.skip_to(layout_.header))
      reject("the file ends within its header of {} bytes", layout_.header);
  }

  bool read_record(FileReader& file, std::span<void* const> columns, std::int64_t row) override {
    // Only what has a footer's worth of bytes after it is known to be a record.
    if (!file.require(layout_.record + layout_.footer)) {
      const std::size_t left = file.window().size();
      if (left == layout_.footer) return false;
      reject("it is cut off: {} bytes are left for a record of {} and a footer of {}", left,
             layout_.record, layout_.footer);
    }
    static_cast<std::string*>(columns[0])[row].assign(file.window().substr(0, layout_.record));
    file.consume(layout_.record);
    return true;
  }

  FixedLayout layout_;
};

Dataset tf_records(const KernelContext& context) {
  const FileList files(context.input(0), context.input(1).item<std::string>(), context.input(2));
  const Tensor offsets =
      context.input_count() > 3 ? context.input(3).owned() : Tensor(DType::kInt64, {0});
  if (offsets.size() > 0 && offsets.size() != files.names.size())
    reject("there are {} byte_offsets for {} files", offsets.size(), files.names.size());
  for (const std::int64_t offset : offsets.values<std::int64_t>()) {
    if (offset < 0) reject("the byte offset {} is negative", offset);
  }
  return make_source<TFRecords>(files, offsets);
}

Dataset fixed_length_records(const KernelContext& context) {
  const auto size = [&](int input, std::string_view name, std::int64_t least) {
    const std::int64_t bytes = context.input(input).item<std::int64_t>();
    if (bytes < least) reject("{} is {}, but must be at least {}", name, bytes, least);
    return static_cast<std::size_t>(bytes);
  };
  const FixedLayout layout{size(1, "header_bytes", 0), size(2, "record_bytes", 1),
                           size(3, "footer_bytes", 0)};
  check_record_size(layout.record + layout.footer);
  const std::string compression =
      context.input_count() > 5 ? context.input(5).item<std::string>() : "";
  return make_source<FixedLengthRecords>(FileList(context.input(0), compression, context.input(4)),
                                         layout);
}

}  // namespace

void add_record_source_kernels(Device& device) {
  for (const char* op : {"TFRecordDataset", "TFRecordDatasetV2"})
    add_simple_dataset(device, op, tf_records);
  for (const char* op : {"FixedLengthRecordDataset", "FixedLengthRecordDatasetV2"})
    add_simple_dataset(device, op, fixed_length_records);
}

}  // namespace headrace
