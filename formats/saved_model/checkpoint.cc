#include "formats/saved_model/checkpoint.h"

#include <fstream>

#include <headrace/analysis.h>
#include <headrace/node.h>

#include "core/checksum.h"
#include "core/dispatch.h"
#include "formats/files/files.h"
#include "formats/graph_def/attr_proto.h"
#include "formats/saved_model/checkpoint_slices.h"
#include "formats/saved_model/saved_model.pb.h"
#include "formats/saved_model/sorted_table.h"

namespace headrace {
namespace {

/// The bytes of one tensor, which are known to lie within the file.
class ShardRange {
 public:
  ShardRange(const std::filesystem::path& path, const proto::BundleEntry& entry)
      : file_(path, std::ios::binary), size_(entry.size()) {
    std::error_code error;
    file_size_ = static_cast<std::int64_t>(std::filesystem::file_size(path, error));
    if (error) {
      fail(error == std::errc::no_such_file_or_directory ? ErrorCode::kNotFound : ErrorCode::kIo,
           "cannot read it: {}", error.message());
    }
    if (entry.offset() < 0 || size_ < 0 || size_ > file_size_ - entry.offset()) {
      reject("it is cut off or damaged: it has {} bytes, and {} are needed from byte {}",
             file_size_, size_, entry.offset());
    }
    file_.seekg(entry.offset());
  }

  std::int64_t size() const { return size_; }
  std::int64_t file_size() const { return file_size_; }

  std::string_view read_into(void* data) {
    if (!file_.read(static_cast<char*>(data), size_)) fail(ErrorCode::kIo, "cannot read it");
    return {static_cast<char*>(data), static_cast<std::size_t>(size_)};
  }

 private:
  std::ifstream file_;
  std::int64_t size_;
  std::int64_t file_size_ = 0;
};

Tensor read_stored_numbers(ShardRange& range, DType dtype, const Shape& shape,
                           MaskedCrc& checksum) {
  const auto width = static_cast<std::int64_t>(size_of(dtype));
  if (range.size() % width != 0 || range.size() / width != shape.num_elements())
    reject("{} bytes cannot be a {}", range.size(), to_string(Type{dtype, shape}));
  Tensor tensor(dtype == DType::kBool ? DType::kUInt8 : dtype, shape);
  checksum.add(range.read_into(tensor.mutable_data()));
  return cast(tensor, dtype);
}

/// All the lengths as varints, their checksum, and then all the bytes.
Tensor read_stored_strings(ShardRange& range, const Shape& shape, MaskedCrc& checksum) {
  if (shape.num_elements() > range.size())
    reject("{} bytes cannot be {} strings", range.size(), shape.num_elements());
  std::string bytes(range.size(), '\0');
  ByteCursor cursor(range.read_into(bytes.data()));
  std::vector<std::uint64_t> lengths(shape.num_elements());
  for (std::uint64_t& length : lengths) {
    length = cursor.varint();
    checksum.add({reinterpret_cast<const char*>(&length),
                  std::in_range<std::uint32_t>(length) ? sizeof(std::uint32_t) : sizeof length});
  }
  checksum.add(cursor.rest());
  cursor.fixed32();
  Tensor tensor(DType::kString, shape);
  const std::span strings = tensor.mutable_values<std::string>();
  for (std::size_t i = 0; i < strings.size(); ++i) strings[i] = cursor.take(lengths[i]);
  return tensor;
}

Type stored_type(const proto::BundleEntry& entry) {
  Type type{read_dtype(entry.dtype()), read_shape(entry.shape())};
  if (!contains(kElementTypes, type.dtype)) fail_unsupported(type.dtype);
  if (!type.shape.is_fully_known())
    reject("a tensor cannot have the shape {}", to_string(type.shape));
  return type;
}

TensorBox stored_box(const proto::BundleEntry::Slice& slice) {
  TensorBox box;
  for (const auto& extent : slice.extent()) {
    box.starts.push_back(extent.start());
    box.lengths.push_back(extent.has_length() ? extent.length() : TensorBox::kWholeAxis);
  }
  return box;
}

}  // namespace

Checkpoint::Checkpoint(const std::filesystem::path& prefix, Allowance& allowance)
    : prefix_(prefix), allowance_(allowance) {
  const std::filesystem::path index = prefix_ + ".index";
  with_file(index.filename(), [&] {
    entries_ = read_sorted_table(read_file(index));
    proto::BundleHeader header;
    if (!entries_.contains("") || !header.ParseFromString(entries_.at("")))
      reject("its header is missing or damaged");
    if (header.endianness() != 0)
      fail(ErrorCode::kUnimplemented, "big-endian checkpoints are not supported");
    if (header.version().min_consumer() > 1) {
      fail(ErrorCode::kUnimplemented, "it needs a reader of version {}, and this is version 1",
           header.version().min_consumer());
    }
    shard_count_ = header.num_shards();
  });
}

proto::BundleEntry Checkpoint::entry(const std::string& key) const {
  const auto found = entries_.find(key);
  if (found == entries_.end() || key.empty())
    fail(ErrorCode::kNotFound, "the checkpoint does not have it");
  proto::BundleEntry message;
  if (!message.ParseFromString(found->second)) reject("its entry in the index is damaged");
  return message;
}

std::optional<Shape> Checkpoint::shape_of(const std::string& key) const {
  if (!entries_.contains(key)) return std::nullopt;
  return read_shape(entry(key).shape());
}

template <class Read>
auto Checkpoint::read_range(const proto::BundleEntry& entry, const Read& read) {
  if (entry.shard_id() < 0 || entry.shard_id() >= shard_count_)
    reject("it is in shard {}, but there are {}", entry.shard_id(), shard_count_);
  const std::filesystem::path shard =
      fmt::format("{}.data-{:05}-of-{:05}", prefix_, entry.shard_id(), shard_count_);
  return with_file(shard.filename(), [&] {
    ShardRange range(shard, entry);
    std::int64_t& unread =
        unread_bytes_.try_emplace(entry.shard_id(), range.file_size()).first->second;
    if (range.size() > unread) reject("it is damaged: its tensors overlap");
    unread -= range.size();
    return read(range);
  });
}

std::map<std::string, RawEntry> Checkpoint::entries_without(const std::set<std::string>& keys) {
  std::set<std::string> left_out = keys;
  for (const std::string& key : keys) {
    const proto::BundleEntry whole = entry(key);
    for (const auto& slice : whole.slices()) left_out.insert(slice_key(key, stored_box(slice)));
  }
  const auto read_bytes = [](ShardRange& range) {
    std::string bytes(range.size(), '\0');
    range.read_into(bytes.data());
    return bytes;
  };
  std::map<std::string, RawEntry> raw;
  for (const auto& [key, message] : entries_) {
    if (key.empty() || left_out.contains(key)) continue;
    const proto::BundleEntry parsed = entry(key);
    raw[key] = {message, parsed.size() == 0 ? "" : read_range(parsed, read_bytes)};
  }
  return raw;
}

Tensor Checkpoint::read_stored(const proto::BundleEntry& entry) {
  const Type type = stored_type(entry);
  return read_range(entry, [&](ShardRange& range) {
    MaskedCrc checksum;
    Tensor tensor = type.dtype == DType::kString
                        ? read_stored_strings(range, type.shape, checksum)
                        : read_stored_numbers(range, type.dtype, type.shape, checksum);
    if (checksum.value() != entry.crc32c())
      reject("it is damaged: the tensor does not match its checksum");
    return tensor;
  });
}

const Tensor& Checkpoint::stored(const std::string& key) {
  if (const auto known = stored_.find(key); known != stored_.end()) return known->second;
  const Tensor& tensor = stored_.emplace(key, read_stored(entry(key))).first->second;
  ungiven_bytes_ += stored_bytes(tensor);
  return tensor;
}

Tensor Checkpoint::read(const std::string& key, std::string_view slice_spec) {
  constexpr int kMaxSlices = 10'000;  // each is compared with each other
  try {
    const proto::BundleEntry whole = entry(key);
    const Type type = stored_type(whole);
    const TensorBox all = TensorBox::all_of(type.shape);
    const TensorBox wanted = slice_spec.empty() ? all : parse_slice_spec(slice_spec, type.shape);
    if (whole.slices_size() > kMaxSlices)
      fail(ErrorCode::kResourceExhausted, "it is cut into more than {} slices", kMaxSlices);
    std::vector<TensorPart> parts;
    if (whole.slices().empty()) parts.push_back({all, stored(key)});
    for (const auto& slice : whole.slices()) {
      const TensorBox box = stored_box(slice).within(type.shape);
      if (box.overlap(wanted).shape().num_elements() == 0) continue;
      parts.push_back({box, stored(slice_key(key, stored_box(slice)))});
      if (Type::of(parts.back().values) != Type{type.dtype, box.shape()})
        reject("one of its slices has another type than the index gives it");
    }
    Tensor joined = join_parts(type.dtype, wanted, parts);
    ungiven_bytes_ -= stored_bytes(joined);
    if (ungiven_bytes_ < 0) allowance_.spend_bytes(-std::exchange(ungiven_bytes_, 0));
    return joined;
  } catch (...) {
    rethrow_in(fmt::format("checkpoint key '{}'", key));
  }
}

}  // namespace headrace
