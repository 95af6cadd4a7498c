#include "formats/saved_model/sorted_table.h"

#include <bit>
#include <cstring>

#include "core/checksum.h"
#include "core/fail.h"
#include "formats/saved_model/snappy.h"

namespace headrace {
namespace {

static_assert(std::endian::native == std::endian::little);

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

}  // namespace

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
  constexpr std::size_t kFooterSize = 48;
  constexpr std::string_view kMagic = "\x57\xFB\x80\x8B\x24\x75\x47\xDB";
  if (bytes.size() < kFooterSize || !bytes.ends_with(kMagic))
    reject("not the index of a checkpoint: it is cut off, damaged or in another format");
  ByteCursor footer(bytes.substr(bytes.size() - kFooterSize));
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

}  // namespace headrace
