#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>

#include <headrace/tensor.h>

#include "formats/allowance.h"

namespace headrace {

namespace proto {
class BundleEntry;
}

/// An entry of the index with its bytes in the shard, neither of them decoded.
struct RawEntry {
  std::string message;
  std::string data;
};

/// TensorFlow's tensor bundle: PREFIX.index, and the shards PREFIX.data-00000-of-00002 and so on.
class Checkpoint {
 public:
  /// What is asked for more than once comes out of `allowance`.
  Checkpoint(const std::filesystem::path& prefix, Allowance& allowance);

  /// The tensor, or the part of it that a saver's slice spec names. Throws kUnimplemented only
  /// for a dtype that no tensor here holds.
  Tensor read(const std::string& key, std::string_view slice_spec = "");
  /// Nothing if the key is not there.
  std::optional<Shape> shape_of(const std::string& key) const;
  /// All entries but those under `keys` and their slices.
  std::map<std::string, RawEntry> entries_without(const std::set<std::string>& keys);

 private:
  proto::BundleEntry entry(const std::string& key) const;
  /// Calls `read` with the entry's bytes.
  template <class Read>
  auto read_range(const proto::BundleEntry& entry, const Read& read);
  Tensor read_stored(const proto::BundleEntry& entry);
  const Tensor& stored(const std::string& key);

  std::string prefix_;
  std::map<std::string, std::string> entries_;
  int shard_count_ = 0;
  std::map<std::string, Tensor> stored_;      // each is read once, however many slices need it
  std::map<int, std::int64_t> unread_bytes_;  // by shard
  std::int64_t ungiven_bytes_ = 0;            // of `stored_`, less what `read` has returned
  Allowance& allowance_;
};

}  // namespace headrace
