#pragma once

#include <concepts>
#include <cstdint>
#include <exception>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include <headrace/kernel.h>

#include "core/philox.h"

namespace headrace {

/// Writes values as bytes, or reads them back. A type lists its members once, in a method
/// `transfer(Archive&)` that serves for both. docs/reference/iterator-state.md has the encoding.
class Archive {
 public:
  /// Appends to `bytes`.
  static Archive saving(std::string& bytes) { return {&bytes, {}, false}; }
  /// Throws kIo where `bytes` are not what is asked for.
  static Archive loading(std::string_view bytes) { return {nullptr, bytes, true}; }
  /// Does neither, so that each stage only gets to bring its threads to rest.
  static Archive pausing() { return {nullptr, {}, false}; }

  bool is_saving() const { return written_ != nullptr; }
  bool is_loading() const { return is_loading_; }
  bool is_at_end() const { return rest_.empty(); }

  template <class... Values>
  void operator()(Values&... values) {
    (transfer(values), ...);
  }
  /// Stores `value`, or in loading returns what was stored in its place.
  template <class Value>
  Value agree(Value value) {
    transfer(value);
    return value;
  }
  /// The same for the number of items that follow.
  std::size_t agree_on_count(std::size_t count);

  /// For the stages that wait or read while they are transferred.
  Cancellation* cancellation = nullptr;
  /// The histories of shuffles and caches that have been transferred already.
  std::set<const Object*> histories;

 private:
  Archive(std::string* written, std::string_view rest, bool is_loading)
      : written_(written), rest_(rest), is_loading_(is_loading) {}

  void transfer_bytes(void* bytes, std::size_t count);
  void transfer_handle(Handle& handle);

  template <std::integral Number>
  void transfer(Number& number) {
    std::uint64_t word = number;
    transfer_bytes(&word, sizeof(word));
    if (is_loading()) number = static_cast<Number>(word);
  }
  void transfer(std::string& text);
  /// Throws kUnimplemented for a resource, or a variant that is not a sparse or ragged tensor or a
  /// window.
  void transfer(Tensor& tensor);
  void transfer(std::exception_ptr& error);
  void transfer(PhiloxStream& stream) { transfer_bytes(&stream, sizeof(stream)); }

  template <class First, class Second>
  void transfer(std::pair<First, Second>& pair) {
    (*this)(pair.first, pair.second);
  }
  template <class Item, std::size_t kCount>
  void transfer(std::array<Item, kCount>& items) {
    for (Item& item : items) transfer(item);
  }
  template <class Value>
  void transfer(std::optional<Value>& value) {
    if (!agree(value.has_value())) return value.reset();
    transfer(value ? *value : value.emplace());
  }
  template <class Sequence>
    requires requires(Sequence items) { items.resize(0); }
  void transfer(Sequence& items) {
    items.resize(agree_on_count(items.size()));
    for (auto& item : items) transfer(item);
  }
  template <class Key>
  void transfer(std::set<Key>& keys) {
    if (!is_saving() && !is_loading()) return;
    const auto listed = agree(std::vector(keys.begin(), keys.end()));
    if (is_loading()) keys = {listed.begin(), listed.end()};
  }
  template <class Key, class Value>
  void transfer(std::map<Key, Value>& map) {
    const auto listed = agree(std::vector<std::pair<Key, Value>>(map.begin(), map.end()));
    if (is_loading()) map = {listed.begin(), listed.end()};
  }
  template <class Value>
    requires requires(Value& value, Archive& archive) { value.transfer(archive); }
  void transfer(Value& value) {
    value.transfer(*this);
  }

  std::string* written_;
  std::string_view rest_;
  bool is_loading_;
  int handle_depth_ = 0;
};

}  // namespace headrace
