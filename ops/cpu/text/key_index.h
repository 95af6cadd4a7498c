#pragma once

#include <span>
#include <string>
#include <vector>

#include <headrace/id_table.h>
#include <headrace/tensor.h>

namespace headrace::cpu {

/// Gives distinct keys the rows 0, 1, 2 and so on. Keys are named by a tensor of int32, int64 or
/// strings, and a place in it.
class KeyIndex {
 public:
  static constexpr int kAbsent = IdTable::kNone;
  static constexpr std::size_t kMostFoundAtOnce = 128;

  int size() const { return rows_.size(); }

  /// The rows of the keys from `first` on, up to `kMostFoundAtOnce` of them.
  void find(const Tensor& keys, std::int64_t first, std::span<int> rows) const;
  int find(const Tensor& keys, std::int64_t at) const;
  /// Gives the next row to a key that has none.
  void add(const Tensor& keys, std::int64_t at);
  /// The last key takes over the row.
  void remove(int row);

 private:
  /// An integer or a short string itself, or the hash of a long string. Most words are compared
  /// without a loop or a visit to their characters.
  struct Packed {
    std::uint64_t low = 0;
    std::uint64_t high = 0;
    bool operator==(const Packed& other) const = default;
    std::uint64_t hash() const;
  };

  static Packed pack(const std::string& key);
  static Packed pack(std::int64_t key) { return {static_cast<std::uint64_t>(key)}; }

  IdTable rows_;
  std::vector<Packed> packed_;          // by row
  std::vector<std::string> long_keys_;  // by row; empty where `packed_` has the whole key
};

}  // namespace headrace::cpu
