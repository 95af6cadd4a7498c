#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include <headrace/tensor.h>

#include "ops/data/number_text.h"

// What DecodeCSV and the CSV datasets share.
namespace headrace {

struct CsvDialect {
  /// Throws unless the delimiter is one byte.
  CsvDialect(std::string_view delimiter, bool has_quotes, std::string na_value);

  /// The first delimiter, line break or (if they are special) quote, or else `end`.
  const char* end_of_plain_field(const char* at, const char* end) const {
    while (at != end && !is_special_[static_cast<unsigned char>(*at)]) ++at;
    return at;
  }
  /// A well-formed field without its quotes, if it has any, and with each pair of quotes in it made
  /// one. The result may lie in `scratch`.
  std::string_view unquoted(std::string_view field, std::string& scratch) const {
    if (!has_quotes || !field.starts_with('"')) return field;
    return unescaped(field.substr(1, field.size() - 2), scratch);
  }
  bool is_missing(std::string_view field) const { return field.empty() || field == na_value; }

  /// Says that a record has `found` fields, and names the delimiter that it seems to use, if any.
  [[noreturn]] void reject_field_count(std::string_view record, std::size_t found,
                                       std::size_t wanted) const;

  char delimiter;
  bool has_quotes;
  std::string na_value;

 private:
  static std::string_view unescaped(std::string_view field, std::string& scratch);

  std::array<bool, 256> is_special_{};
};

/// Throws unless the columns are in rising order from 0 up.
void check_csv_columns(std::span<const std::int64_t> columns, std::string_view name);

/// Throws unless this has a dtype that fields can have, and one value or (for a column that is
/// required) none.
void check_csv_default(const Tensor& fallback, std::size_t index);

/// `column` counts from 0 in the record.
[[noreturn]] void reject_csv_field(const CsvDialect& dialect, std::string_view field, DType dtype,
                                   std::size_t column);

/// Writes a field, or else its default, as element `row` of `values`, which has the default's
/// dtype.
inline void store_csv_field(const CsvDialect& dialect, std::string_view field,
                            const Tensor& fallback, std::size_t column, void* values,
                            std::int64_t row) {
  const auto store = [&]<class T>(T* all) {
    if (dialect.is_missing(field)) {
      if (fallback.size() == 0) return false;
      all[row] = *static_cast<const T*>(fallback.data());
      return true;
    }
    if constexpr (std::is_same_v<T, std::string>) {
      all[row] = field;
      return true;
    } else {
      return parse_number(field, all[row]);
    }
  };
  const DType dtype = fallback.dtype();
  const bool is_stored = dtype == DType::kFloat32   ? store(static_cast<float*>(values))
                         : dtype == DType::kInt32   ? store(static_cast<std::int32_t*>(values))
                         : dtype == DType::kInt64   ? store(static_cast<std::int64_t*>(values))
                         : dtype == DType::kFloat64 ? store(static_cast<double*>(values))
                                                    : store(static_cast<std::string*>(values));
  if (!is_stored) reject_csv_field(dialect, field, dtype, column);
}

}  // namespace headrace
