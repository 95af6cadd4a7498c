#include "formats/saved_model/export/checkpoint_writer.h"

#include <deque>

#include "core/checksum.h"
#include "core/dispatch.h"
#include "formats/graph_def/attr_proto.h"
#include "formats/saved_model/checkpoint_slices.h"
#include "formats/saved_model/saved_model.pb.h"
#include "formats/saved_model/sorted_table.h"

namespace headrace {
namespace {

/// All the lengths as varints, their checksum, and then all the bytes.
std::string stored_strings(const Tensor& tensor, MaskedCrc& checksum) {
  std::string bytes;
  for (const std::string& text : tensor.values<std::string>()) {
    const std::uint64_t length = text.size();
    append_varint(bytes, length);
    checksum.add({reinterpret_cast<const char*>(&length),
                  std::in_range<std::uint32_t>(length) ? sizeof(std::uint32_t) : sizeof length});
  }
  const std::size_t length_bytes = bytes.size();
  append_fixed32(bytes, checksum.value());
  for (const std::string& text : tensor.values<std::string>()) bytes += text;
  checksum.add(std::string_view(bytes).substr(length_bytes));
  return bytes;
}

/// Copies no numbers, so the tensors must outlive it.
class BundleWriter {
 public:
  void add(const CheckpointPlace& place, const Tensor& tensor) {
    if (!contains(kElementTypes, tensor.dtype()))
      fail(ErrorCode::kUnimplemented, "a {} cannot be saved", to_string(tensor.dtype()));
    if (place.slice_spec.empty()) return add_whole(place.key, tensor);
    const auto [whole, box] = SliceSpec::parse(place.slice_spec);
    if (const Shape wanted = box.within(whole).shape(); tensor.shape() != wanted) {
      reject("it is a slice of shape {}, but its value has shape {}", to_string(wanted),
             to_string(tensor.shape()));
    }
    if (tensor.shape() == whole) return add_whole(place.key, tensor);
    proto::BundleEntry& entry = entries_[place.key];
    if (entry.size() > 0) reject("the checkpoint would have it both whole and in slices");
    describe(entry, tensor.dtype(), whole);
    auto& slice = *entry.add_slices();
    for (int axis = 0; axis < whole.rank(); ++axis) {
      auto& extent = *slice.add_extent();
      extent.set_start(box.starts[axis]);
      if (box.lengths[axis] != TensorBox::kWholeAxis) extent.set_length(box.lengths[axis]);
    }
    add_whole(slice_key(place.key, box), tensor);
  }

  /// Unless the key is taken.
  void pass_on(const std::string& key, const RawEntry& raw) {
    const auto [entry, is_new] = entries_.try_emplace(key);
    if (is_new && entry->second.ParseFromString(raw.message)) append(entry->second, raw.data);
  }

  void write(PendingFolder& folder) const {
    proto::BundleHeader header;
    header.set_num_shards(1);
    header.mutable_version()->set_producer(1);
    std::map<std::string, std::string> index = {{"", header.SerializeAsString()}};
    for (const auto& [key, entry] : entries_) index.emplace(key, entry.SerializeAsString());
    folder.add("variables/variables.data-00000-of-00001", parts_);
    folder.add("variables/variables.index", write_sorted_table(index));
  }

 private:
  static void describe(proto::BundleEntry& entry, DType dtype, const Shape& shape) {
    entry.set_dtype(static_cast<proto::DataType>(dtype));
    entry.clear_shape();
    write_shape(shape, *entry.mutable_shape());
  }

  void add_whole(const std::string& key, const Tensor& tensor) {
    const auto [found, is_new] = entries_.try_emplace(key);
    if (!is_new) reject("the checkpoint would have two values under one key");
    proto::BundleEntry& entry = found->second;
    describe(entry, tensor.dtype(), tensor.shape());
    MaskedCrc checksum;
    if (tensor.dtype() == DType::kString) {
      append(entry, strings_.emplace_back(stored_strings(tensor, checksum)));
    } else {
      append(entry, {static_cast<const char*>(tensor.data()), tensor.byte_size()});
      checksum.add(parts_.back());
    }
    entry.set_crc32c(checksum.value());
  }

  void append(proto::BundleEntry& entry, std::string_view bytes) {
    entry.set_shard_id(0);
    entry.set_offset(size_);
    entry.set_size(std::ssize(bytes));
    parts_.push_back(bytes);
    size_ += std::ssize(bytes);
  }

  std::map<std::string, proto::BundleEntry> entries_;
  std::vector<std::string_view> parts_;
  std::deque<std::string> strings_;  // of some parts
  std::int64_t size_ = 0;
};

}  // namespace

void write_checkpoint(const CheckpointLayout& layout, const SavedState& state,
                      PendingFolder& folder) {
  BundleWriter writer;
  for (const auto& [place, variable] : layout.variables) {
    try {
      writer.add(place, state.variables.at(variable));
    } catch (...) {
      rethrow_in(fmt::format("variable '{}'", variable));
    }
  }
  for (const auto& [places, table] : layout.tables) {
    writer.add({places.keys}, state.tables.at(table).keys);
    writer.add({places.values}, state.tables.at(table).values);
  }
  if (layout.other_entries) {
    for (const auto& [key, raw] : *layout.other_entries) writer.pass_on(key, raw);
  }
  writer.write(folder);
}

}  // namespace headrace
