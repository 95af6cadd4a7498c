#include <cstring>

#include "core/dispatch.h"
#include "ops/cpu/base/first_error.h"
#include "ops/cpu/base/kernels.h"
#include "ops/data/csv.h"

namespace headrace::cpu {
namespace {

class CsvDecoder {
 public:
  explicit CsvDecoder(const Node& node)
      : dialect_(node.attr<std::string>("field_delim"), node.attr<bool>("use_quote_delim"),
                 node.attr<std::string>("na_value")),
        selected_(node.list_attr<std::int64_t>("select_cols")) {
    check_csv_columns(selected_, "select_cols");
    if (!selected_.empty() && selected_.size() != node.outputs.size())
      reject("select_cols has {} columns for {} defaults", selected_.size(), node.outputs.size());
  }

  void operator()(KernelContext& context) const {
    const auto records = context.input(0).values<std::string>();
    std::vector<Output> outputs(context.input_count() - 1);
    for (int i = 0; i < std::ssize(outputs); ++i) {
      const Tensor& fallback = context.input(i + 1);
      check_csv_default(fallback, i);
      Tensor& output = context.allocate_output(i, fallback.dtype(), context.input(0).shape());
      outputs[i] = {&fallback, output.mutable_data()};
    }
    const auto decode_rows = [&](std::int64_t begin, std::int64_t end) {
      std::string scratch;
      std::vector<std::string_view> fields(outputs.size());
      for (std::int64_t row = begin; row < end; ++row) {
        try {
          split(records[row], fields);
          store(fields, outputs, row, scratch);
        } catch (Error& error) {
          error.add_context(fmt::format("record {}", row));
          throw;
        }
      }
    };
    parallel_for_first_error(context, std::ssize(records), 20.0 * context.input_count(),
                             decode_rows);
  }

 private:
  struct Output {
    const Tensor* fallback;
    void* values;
  };

  /// Where the field that starts at `at` ends: at a delimiter, or at `end`.
  const char* end_of_field(const char* at, const char* end, std::int64_t column) const {
    if (!dialect_.has_quotes || *at != '"') {
      at = dialect_.end_of_plain_field(at, end);
      if (at != end && *at != dialect_.delimiter)
        reject("field {} has a quote or line break in it, but is not quoted", column);
      return at;
    }
    while (true) {
      at = std::find(at + 1, end, '"');
      if (at == end) reject("field {} has no closing quote", column);
      ++at;
      if (at == end || *at == dialect_.delimiter) return at;
      if (*at != '"') reject("field {} has a quote in it that is not doubled", column);
    }
  }

  /// The selected fields, with their quotes. What follows the last of a selection is not looked at.
  void split(std::string_view record, std::span<std::string_view> fields) const {
    const char* at = record.data();
    const char* end = at + record.size();
    std::size_t found = 0;
    std::int64_t column = 0;
    const auto add = [&](std::string_view field) {
      if (selected_.empty() || selected_[found] == column) {
        if (found < fields.size()) fields[found] = field;
        ++found;
      }
      ++column;
    };
    while (at != end) {
      if (*at == '\n' || *at == '\r') {  // TensorFlow passes over these where a field starts
        ++at;
        continue;
      }
      const char* stop = end_of_field(at, end, column);
      add({at, stop});
      if (found == selected_.size() && found > 0) return;
      at = stop == end ? end : stop + 1;
    }
    if (record.ends_with(dialect_.delimiter)) add({});
    if (found == fields.size()) return;
    dialect_.reject_field_count(record, column,
                                selected_.empty() ? fields.size() : selected_.back() + 1);
  }

  void store(std::span<const std::string_view> fields, std::span<const Output> outputs,
             std::int64_t row, std::string& scratch) const {
    for (std::size_t i = 0; i < fields.size(); ++i) {
      store_csv_field(dialect_, dialect_.unquoted(fields[i], scratch), *outputs[i].fallback,
                      selected_.empty() ? i : selected_[i], outputs[i].values, row);
    }
  }

  CsvDialect dialect_;
  std::vector<std::int64_t> selected_;
};

/// Turns each string, cut or padded with zeros to a length, into a row of numbers.
class RawDecoder {
 public:
  explicit RawDecoder(const Node& node)
      : dtype_(node.outputs[0].dtype), is_swapped_(!node.attr<bool>("little_endian")) {
    if (!contains(kPlainTypes, dtype_)) fail_unsupported(dtype_);
  }

  void decode(KernelContext& context, std::size_t length) const {
    const std::size_t size = size_of(dtype_);
    if (length % size != 0)
      reject("{} bytes are not a whole number of {} values", length, to_string(dtype_));
    const auto strings = context.input(0).values<std::string>();
    Shape shape = context.input(0).shape();
    shape.push_back(static_cast<std::int64_t>(length / size));
    auto* out = static_cast<char*>(context.allocate_output(0, dtype_, shape).mutable_data());
    const double ns = 5 + 4 * kNsPerByte * static_cast<double>(length);
    context.parallel_for(std::ssize(strings), ns, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i) {
        char* row = out + i * length;
        std::fill(row + strings[i].copy(row, length), row + length, 0);
      }
      normalize({out + begin * length, out + end * length});
    });
  }

 private:
  void normalize(std::span<char> bytes) const {
    if (dtype_ == DType::kBool) {
      for (char& byte : bytes) byte = byte != 0 ? 1 : 0;
    }
    if (!is_swapped_) return;
    const std::size_t width = size_of(dtype_) / (contains(kComplexes, dtype_) ? 2 : 1);
    for (std::size_t i = 0; i < bytes.size(); i += width)
      std::ranges::reverse(bytes.subspan(i, width));
  }

  DType dtype_;
  bool is_swapped_;
};

Kernel make_decode_raw(const KernelSetup& setup) {
  return [decoder = RawDecoder(setup.node)](KernelContext& context) {
    const auto strings = context.input(0).values<std::string>();
    const std::size_t length = strings.empty() ? 0 : strings[0].size();
    for (std::size_t i = 1; i < strings.size(); ++i) {
      if (strings[i].size() != length)
        reject("string {} has {} bytes, but string 0 has {}", i, strings[i].size(), length);
    }
    decoder.decode(context, length);
  };
}

Kernel make_decode_padded_raw(const KernelSetup& setup) {
  return [decoder = RawDecoder(setup.node)](KernelContext& context) {
    const std::int32_t length = context.input(1).item<std::int32_t>();
    if (length <= 0) reject("fixed_length is {}, but must be positive", length);
    decoder.decode(context, length);
  };
}

template <class T>
void string_to_number(KernelContext& context) {
  const auto strings = context.input(0).values<std::string>();
  const auto numbers = context.allocate_output(0, kDTypeOf<T>, context.input(0).shape())
                           .template mutable_values<T>();
  const auto parse = [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      if (!parse_number(strings[i], numbers[i]))
        reject("{} is not a valid {}", excerpt(strings[i]), to_string(kDTypeOf<T>));
    }
  };
  parallel_for_first_error(context, std::ssize(strings), 15, parse);
}

Kernel make_string_to_number(const KernelSetup& setup) {
  constexpr TypeList<std::int32_t, std::int64_t, std::uint32_t, std::uint64_t> kWideInts;
  return dispatch(kFloats | kWideInts, setup.node.outputs[0].dtype,
                  []<class T>() { return &string_to_number<T>; });
}

}  // namespace

void add_decode_kernels(Device& device) {
  device.add("DecodeCSV", [](const KernelSetup& setup) { return CsvDecoder(setup.node); });
  device.add("DecodeRaw", make_decode_raw);
  device.add("DecodePaddedRaw", make_decode_padded_raw);
  device.add("StringToNumber", make_string_to_number);
}

}  // namespace headrace::cpu
