#include "core/fail.h"
#include "datasets/dataset.h"
#include "datasets/kernels.h"
#include "datasets/sources/file_source.h"
#include "ops/data/csv.h"

namespace headrace {
namespace {

struct CsvFileLayout {
  CsvDialect dialect;
  bool has_header;
  Components defaults;
  std::vector<std::size_t> columns;  // the field that each component comes from
  std::size_t least_fields = 0;
  std::size_t most_fields = 0;
};

/// One record, as it lies at the start of the window.
struct CsvRecord {
  std::vector<std::string_view> fields;  // those that give components, with their quotes
  std::size_t field_count = 0;
  std::size_t text_bytes = 0;  // up to the line break
  std::size_t bytes = 0;       // with it
  std::int64_t line_breaks = 0;
  const char* fault = nullptr;  // the first, which is in the field `faulty_field`
  std::size_t faulty_field = 0;
};

class CsvRecords final : public FileSource {
 public:
  CsvRecords(const FileList& files, const std::shared_ptr<const CsvFileLayout>& format)
      : FileSource(files, dtypes_of(format->defaults)), format_(format) {
    record_.fields.resize(format->columns.size());
  }

 private:
  static std::vector<DType> dtypes_of(const Components& defaults) {
    std::vector<DType> dtypes(defaults.size());
    std::ranges::transform(defaults, dtypes.begin(), &Tensor::dtype);
    return dtypes;
  }

  void begin_file(FileReader& file, std::int64_t /*index*/) override {
    line_ = next_line_ = 1;
    begin_text(file);
    if (!format_->has_header) return;
    if (!scan_record(file)) reject("the file is empty, but a header is expected");
    check_quotes();
    consume_record(file);
  }

  bool read_record(FileReader& file, std::span<void* const> columns, std::int64_t row) override {
    if (!scan_record(file)) return false;
    if (record_.text_bytes == 0 && !admits_blank_line() && is_rest_blank(file)) return false;
    const std::string_view text = file.window().substr(0, record_.text_bytes);
    consume_record(file);
    try {
      store(text, columns, row);
    } catch (const Error&) {
      keep_file();
      throw;
    }
    return true;
  }

  std::string position(const FileReader& /*file*/) const override {
    return fmt::format("line {}", line_);
  }
  void transfer_position(Archive& archive) override { archive(line_, next_line_); }

  /// With a single column, a blank line is a missing value.
  bool admits_blank_line() const {
    return format_->least_fields == 1 && format_->defaults[0].size() > 0;
  }

  static bool is_rest_blank(FileReader& file) {
    constexpr std::size_t kMostBlankBytes = 4096;
    while (file.window().substr(0, kMostBlankBytes).find_first_not_of("\r\n") ==
           std::string_view::npos) {
      if (file.window().size() >= kMostBlankBytes) return false;
      if (!file.read_more()) return true;
    }
    return false;
  }

  /// Fills `record_`, or returns false at the end of the file.
  bool scan_record(FileReader& file) {
    line_ = next_line_;
    if (!file.require(1)) return false;
    for (bool is_all = false; !scan(file.window(), is_all);) {
      // A long record is scanned again only when the window has doubled.
      const std::size_t size = file.window().size();
      is_all = !read_more_of_line(file);
      constexpr std::size_t kLong = 64 << 10;
      if (size >= kLong && !is_all) is_all = !file.require(std::min(2 * size, kMostLineBytes));
    }
    return true;
  }

  void consume_record(FileReader& file) {
    file.consume(record_.bytes);
    next_line_ += record_.line_breaks;
  }

  /// Returns false if the record may go on beyond `text`, which `is_all` rules out.
  bool scan(std::string_view text, bool is_all) {
    const CsvFileLayout& format = *format_;
    const char* at = text.data();
    const char* end = at + text.size();
    record_.line_breaks = 1;
    record_.fault = nullptr;
    std::size_t kept = 0;
    for (std::size_t field = 0;; ++field, ++at) {
      const char* start = at;
      const bool is_quoted = format.dialect.has_quotes && at != end && *at == '"';
      at = is_quoted ? end_of_quoted(at, end, field) : end_of_unquoted(at, end, field);
      if (kept < format.columns.size() && format.columns[kept] == field)
        record_.fields[kept++] = {start, at};
      if (at != end && *at == format.dialect.delimiter) continue;
      record_.field_count = field + 1;
      break;
    }
    record_.text_bytes = at - text.data();
    if (!is_all && (at == end || (*at == '\r' && at + 1 == end))) return false;
    const std::string_view rest(at, end);
    record_.bytes = record_.text_bytes + (rest.empty() ? 0 : rest.starts_with("\r\n") ? 2 : 1);
    return true;
  }

  bool ends_field(char c) const {
    return c == format_->dialect.delimiter || c == '\n' || c == '\r';
  }

  void note_fault(const char* fault, std::size_t field) {
    if (record_.fault) return;
    record_.fault = fault;
    record_.faulty_field = field;
  }

  const char* end_of_unquoted(const char* at, const char* end, std::size_t field) {
    for (;; ++at) {
      at = format_->dialect.end_of_plain_field(at, end);
      if (at == end || ends_field(*at)) return at;
      note_fault("has a quote in it, but is not quoted", field);
    }
  }

  const char* end_of_quoted(const char* at, const char* end, std::size_t field) {
    for (++at; at != end; ++at) {
      if (*at == '\n' ? at[-1] != '\r' : *at == '\r') ++record_.line_breaks;
      if (*at != '"') continue;
      ++at;
      if (at == end || ends_field(*at)) return at;
      if (*at != '"') note_fault("has a quote in it that is not doubled", field);
    }
    note_fault("has no closing quote", field);
    return end;
  }

  void check_quotes() const {
    if (record_.fault) reject("field {} {}", record_.faulty_field, record_.fault);
  }

  void store(std::string_view text, std::span<void* const> columns, std::int64_t row) {
    const CsvFileLayout& format = *format_;
    const std::size_t count = record_.field_count;
    const bool is_miscounted = count < format.least_fields || count > format.most_fields;
    check_quotes();
    if (is_miscounted) {
      format.dialect.reject_field_count(text, count,
                                        std::clamp(count, format.least_fields, format.most_fields));
    }
    for (std::size_t i = 0; i < columns.size(); ++i) {
      store_csv_field(format.dialect, format.dialect.unquoted(record_.fields[i], scratch_),
                      format.defaults[i], format.columns[i], columns[i], row);
    }
  }

  std::shared_ptr<const CsvFileLayout> format_;
  CsvRecord record_;
  std::string scratch_;
  std::int64_t line_ = 1;  // on which the record starts
  std::int64_t next_line_ = 1;
};

void choose_columns(CsvFileLayout& format, std::span<const std::int64_t> selected,
                    std::span<const std::int64_t> excluded) {
  const std::size_t count = format.defaults.size();
  check_csv_columns(selected, "select_cols");
  check_csv_columns(excluded, "exclude_cols");
  if (!selected.empty() && !excluded.empty())
    reject("select_cols and exclude_cols cannot both be given");
  if (!selected.empty() && selected.size() != count)
    reject("select_cols has {} columns for {} defaults", selected.size(), count);
  format.columns.assign(selected.begin(), selected.end());
  format.most_fields = SIZE_MAX;
  if (selected.empty()) {
    // The record may end anywhere short of a further field that is not excluded.
    for (std::int64_t field = 0; format.columns.size() <= count; ++field) {
      if (!std::ranges::binary_search(excluded, field)) format.columns.push_back(field);
    }
    format.most_fields = format.columns.back();
    format.columns.pop_back();
  }
  format.least_fields = format.columns.back() + 1;
}

Dataset csv_records(const KernelContext& context, bool has_exclusions) {
  constexpr int kFirstDefault = 8;
  const int count = context.input_count() - kFirstDefault - (has_exclusions ? 1 : 0);
  if (count == 0) reject("record_defaults must give at least one column");
  const auto text = [&](int input) { return context.input(input).item<std::string>(); };
  CsvFileLayout format{CsvDialect(text(4), context.input(5).item<bool>(), text(6)),
                       context.input(3).item<bool>(), owned_inputs(context, kFirstDefault, count)};
  for (int i = 0; i < count; ++i) check_csv_default(format.defaults[i], i);
  choose_columns(format, context.input(7).values<std::int64_t>(),
                 has_exclusions ? context.input(kFirstDefault + count).values<std::int64_t>()
                                : std::span<const std::int64_t>());
  return make_source<CsvRecords>(FileList(context.input(0), text(1), context.input(2)),
                                 std::make_shared<const CsvFileLayout>(std::move(format)));
}

}  // namespace

void add_csv_source_kernels(Device& device) {
  for (const std::string op : {"CSVDataset", "ExperimentalCSVDataset", "CSVDatasetV2"}) {
    add_simple_dataset(device, op, [is_v2 = op.ends_with("V2")](const KernelContext& context) {
      return csv_records(context, is_v2);
    });
  }
}

}  // namespace headrace
