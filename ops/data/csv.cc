#include "ops/data/csv.h"

#include <algorithm>

#include "core/dispatch.h"

namespace headrace {

CsvDialect::CsvDialect(std::string_view delimiter, bool has_quotes, std::string na_value)
    : delimiter(delimiter.empty() ? ',' : delimiter[0]),
      has_quotes(has_quotes),
      na_value(std::move(na_value)) {
  if (delimiter.size() != 1) reject("field_delim must be one byte, not {}", excerpt(delimiter));
  is_special_['"'] = has_quotes;
  for (const unsigned char c : {delimiter[0], '\n', '\r'}) is_special_[c] = true;
}

void CsvDialect::reject_field_count(std::string_view record, std::size_t found,
                                    std::size_t wanted) const {
  if (stripped(record).empty()) reject("the line is blank, but {} fields are expected", wanted);
  std::string hint;
  for (const char other : {',', ';', '\t', '|'}) {
    const auto count = static_cast<std::size_t>(std::ranges::count(record, other));
    if (other == delimiter || found >= wanted || count + 1 < wanted) continue;
    hint =
        fmt::format("; should field_delim be {}?", other == '\t' ? "a tab" : excerpt({&other, 1}));
  }
  reject("expected {} fields, but found {} in {}{}", wanted, found, excerpt(record), hint);
}

void check_csv_columns(std::span<const std::int64_t> columns, std::string_view name) {
  if (std::ranges::adjacent_find(columns, std::greater_equal()) != columns.end())
    reject("{} must be strictly increasing", name);
  if (!columns.empty() && columns[0] < 0) reject("{} cannot be negative", name);
}

void check_csv_default(const Tensor& fallback, std::size_t index) {
  if (!contains(kFloats | kStrings | TypeList<std::int32_t, std::int64_t>(), fallback.dtype()))
    reject("record default {} is {}, which no field can be", index, to_string(fallback.dtype()));
  if (fallback.rank() > 1 || fallback.size() > 1) {
    reject("record default {} must be one value or none, but has the shape {}", index,
           to_string(fallback.shape()));
  }
}

std::string_view CsvDialect::unescaped(std::string_view field, std::string& scratch) {
  if (field.find('"') == std::string_view::npos) return field;
  scratch.clear();
  for (std::size_t i = 0; i < field.size(); i += field[i] == '"' ? 2 : 1) scratch += field[i];
  return scratch;
}

void reject_csv_field(const CsvDialect& dialect, std::string_view field, DType dtype,
                      std::size_t column) {
  if (dialect.is_missing(field)) reject("field {} is missing, and has no default", column);
  reject("field {} is {}, which is not a valid {}", column, excerpt(field), to_string(dtype));
}

}  // namespace headrace
