#include "formats/saved_model/sorted_table.h"

#include <bit>
#include <cstring>

#include "core/checksum.h"
#include "core/fail.h"
#include "formats/saved_model/snappy.h"

namespace headrace {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::size_t kTableFooterSize = 48;
constexpr std::string_view kTableMagic = "\x57\xFB\x80\x8B\x24\x75\x47\xDB";

/// The contents of the block whose offset and size come next at `handle`.
/// Blocks do not overlap, so each takes its size from `bytes_left`, which starts as the file's.
std::string table_block(std::string_view file, ByteCursor& handle, std::uint64_t& bytes_left) {
  const std::uint64_t offset = handle.varint();
  const std::uint64_t size = handle.varint();
  ByteCursor cursor(file);
  cursor.take(offset);
  const std::string_view contents = cursor.take(size);
  if (size > bytes_left) reject("it is damaged: its blocks overlap");
  bytes_left -= size;
  const std::string_view compression = cursor.take(1);
  if (cursor.fixed32() != MaskedCrc().add(contents).add(compression).value())
    reject("it is damaged: the block at byte {} does not match its checksum", offset);
  if (compression[0] == 0) return std::string(contents);
  if (compression[0] == 1) return uncompress_snappy(contents);
  fail(ErrorCode::kUnimplemented, "it is compressed with something other than Snappy");
}

/// A key is stored as the length that it shares with the one before it, and the rest. The block
/// ends in a list of offsets for searching, which we do not need.
template <class Visit>
void for_each_table_entry(std::string_view block, const Visit& visit) {
  constexpr std::uint64_t kWord = sizeof(std::uint32_t);
  if (block.size() < kWord) reject("it is damaged: a block is too short");
  const std::uint64_t tail =
      kWord + kWord * ByteCursor(block.substr(block.size() - kWord)).fixed32();
  if (tail > block.size()) reject("it is damaged: a block is too short");
  ByteCursor cursor(block.substr(0, block.size() - tail));
  // TensorFlow stores every 16th key whole. Without a bound, the keys' bytes could be quadratic.
  constexpr std::size_t kMostGrowth = 64;
  std::size_t key_bytes = 0;
  std::string key;
  while (!cursor.rest().empty()) {
    const std::uint64_t shared = cursor.varint();
    const std::uint64_t added = cursor.varint();
    const std::uint64_t value_size = cursor.varint();
    if (shared > key.size()) reject("it is damaged: a key shares more than the one before it has");
    key.resize(shared);
    key += cursor.take(added);
    key_bytes += key.size();
    if (key_bytes > kMostGrowth * block.size()) reject("it is damaged: its keys share too much");
    visit(key, cursor.take(value_size));
  }
}

/// A block in which every key is stored whole, and so is a place from which a search can start.
class TableBlockWriter {
 public:
  void add(std::string_view key, std::string_view value) {
    append_fixed32(offsets_, static_cast<std::uint32_t>(entries_.size()));
    for (const std::size_t length : {std::size_t{0}, key.size(), value.size()})
      append_varint(entries_, length);
    entries_.append(key).append(value);
  }

  std::size_t size() const { return entries_.size(); }

  /// Moves the block to the end of the file, and returns its handle.
  std::string flush_to(std::string& file) {
    if (offsets_.empty()) append_fixed32(offsets_, 0);
    std::string block = entries_ + offsets_;
    append_fixed32(block, static_cast<std::uint32_t>(offsets_.size() / sizeof(std::uint32_t)));
    std::string handle;
    append_varint(handle, file.size());
    append_varint(handle, block.size());
    block += '\0';  // not compressed
    file += block;
    append_fixed32(file, MaskedCrc().add(block).value());
    *this = {};
    return handle;
  }

 private:
  std::string entries_;
  std::string offsets_;
};

}  // namespace

void append_varint(std::string& bytes, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  bytes += static_cast<char>(value);
}

void append_fixed32(std::string& bytes, std::uint32_t value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

std::string_view ByteCursor::take(std::uint64_t count) {
  if (count > rest_.size())
    reject("it is damaged: {} bytes are needed where {} are left", count, rest_.size());
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return taken;
}

std::uint64_t ByteCursor::varint() {
  std::uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<std::uint8_t>(take(1)[0]);
    value |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  reject("it is damaged: a number does not end");
}

std::uint32_t ByteCursor::fixed32() {
  std::uint32_t value = 0;
  const std::string_view bytes = take(sizeof value);
  std::memcpy(&value, bytes.data(), bytes.size());
  return value;
}

std::map<std::string, std::string> read_sorted_table(std::string_view bytes) {
  if (bytes.size() < kTableFooterSize || !bytes.ends_with(kTableMagic))
    reject("not the index of a checkpoint: it is cut off, damaged or in another format");
  ByteCursor footer(bytes.substr(bytes.size() - kTableFooterSize));
  std::uint64_t bytes_left = bytes.size();
  table_block(bytes, footer, bytes_left);  // of filters, which TensorFlow leaves empty
  std::map<std::string, std::string> entries;
  const auto add_entry = [&](const std::string& key, std::string_view value) {
    if (!entries.emplace(key, value).second) reject("it is damaged: a key appears twice");
  };
  for_each_table_entry(table_block(bytes, footer, bytes_left),
                       [&](const std::string& /*last_key*/, std::string_view location) {
                         ByteCursor handle(location);
                         for_each_table_entry(table_block(bytes, handle, bytes_left), add_entry);
                       });
  return entries;
}

std::string write_sorted_table(const std::map<std::string, std::string>& entries) {
  constexpr std::size_t kBlockBytes = 256 << 10;
  std::string file;
  TableBlockWriter block;
  TableBlockWriter index;
  for (const auto& [key, value] : entries) {
    block.add(key, value);
    if (block.size() >= kBlockBytes || key == entries.rbegin()->first)
      index.add(key, block.flush_to(file));
  }
  std::string footer = TableBlockWriter().flush_to(file);  // of filters
  footer += index.flush_to(file);
  footer.resize(kTableFooterSize - kTableMagic.size());
  return file.append(footer).append(kTableMagic);
}

}  // namespace headrace
