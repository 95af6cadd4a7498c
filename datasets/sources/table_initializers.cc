#include "core/dispatch.h"
#include "core/elements.h"
#include "datasets/kernels.h"
#include "datasets/root_iterator.h"
#include "datasets/sources/file_source.h"
#include "ops/data/number_text.h"
#include "ops/runtime/fillable_table.h"

// The kernels that fill a lookup table from a text file or from a dataset.
namespace headrace {
namespace {

constexpr std::int64_t kNsPerTableEntry = 100;

/// The keys or the values of a table, as a file's lines give them.
class VocabularyColumn {
 public:
  static constexpr std::int64_t kWholeLine = -2;
  static constexpr std::int64_t kLineNumber = -1;

  /// `index` is one of those two, or counts fields.
  VocabularyColumn(std::int64_t index, DType dtype, char delimiter)
      : index_(index), dtype_(dtype), delimiter_(delimiter) {
    if (index < kWholeLine) reject("the index of a column is {}, but must be -2 or more", index);
    if (index == kLineNumber && dtype != DType::kInt64)
      reject("line numbers need a table of int64, not {}", to_string(dtype));
    if (!contains(kNumberTypes | kStrings, dtype))
      reject("a text file cannot give values of {}", to_string(dtype));
  }

  void add(std::string_view line, std::int64_t number) {
    if (index_ == kLineNumber) return add_number(number);
    const std::string_view text = index_ == kWholeLine ? line : field_of(line);
    if (dtype_ == DType::kString) {
      strings_.emplace_back(text);
      return;
    }
    dispatch(kNumberTypes, dtype_, [&]<class T>() {
      T value{};
      if (!parse_number(text, value))
        reject("{} is not a valid {}", excerpt(text), to_string(dtype_));
      add_number(value);
    });
  }

  Tensor tensor() const {
    if (dtype_ == DType::kString) return Tensor::of(strings_);
    const auto count = static_cast<std::int64_t>(numbers_.size() / size_of(dtype_));
    return Tensor::view(dtype_, {count}, numbers_.data()).owned();
  }

 private:
  static constexpr auto kNumberTypes = kFloats | TypeList<std::int32_t, std::int64_t>();

  template <class T>
  void add_number(T value) {
    numbers_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }

  std::string_view field_of(std::string_view line) const {
    std::string_view rest = line;
    for (std::int64_t passed = 0; passed < index_; ++passed) {
      const std::size_t end = rest.find(delimiter_);
      if (end == std::string_view::npos) {
        reject("{} has no field {} between delimiters {}", excerpt(line), index_,
               excerpt({&delimiter_, 1}));
      }
      rest.remove_prefix(end + 1);
    }
    return rest.substr(0, rest.find(delimiter_));
  }

  std::int64_t index_;
  DType dtype_;
  char delimiter_;
  std::vector<std::string> strings_;
  std::string numbers_;  // their bytes
};

/// Valid until more is read. Nothing at the end of the file.
std::optional<std::string_view> next_vocabulary_line(FileReader& file) {
  auto [line, is_last] = consume_line(file);
  if (line.ends_with('\r')) line.remove_suffix(1);
  return is_last && line.empty() ? std::nullopt : std::optional(line);
}

class VocabularyFormat {
 public:
  explicit VocabularyFormat(const Node& node)
      : key_index_(node.attr<std::int64_t>("key_index")),
        value_index_(node.attr<std::int64_t>("value_index")),
        wanted_lines_(node.attr<std::int64_t>("vocab_size")),
        first_number_(node.attr<std::int64_t>("offset")),
        delimiter_(node.attr<std::string>("delimiter")) {
    if (delimiter_.size() != 1) reject("the delimiter {} must be one byte", excerpt(delimiter_));
    if (wanted_lines_ < -1) reject("vocab_size is {}, but must be -1 or more", wanted_lines_);
  }

  void read(const std::string& path, FillableTable& table, Cancellation& cancellation) const {
    VocabularyColumn keys(key_index_, table.key_dtype(), delimiter_[0]);
    VocabularyColumn values(value_index_, table.value_dtype(), delimiter_[0]);
    FileReader file(path, Compression::kNone, cancellation);
    if (file.require(2) && file.looks_compressed()) reject("the file is compressed; unpack it");
    begin_text(file);
    std::int64_t count = 0;
    for (; count != wanted_lines_; ++count) {
      cancellation.check(kNsPerTableEntry);
      try {
        const std::optional<std::string_view> line = next_vocabulary_line(file);
        if (!line) break;
        if (line->empty()) reject("it is empty");
        for (VocabularyColumn* column : {&keys, &values}) column->add(*line, first_number_ + count);
      } catch (...) {
        rethrow_in(fmt::format("line {}", count + 1));
      }
    }
    if (count < wanted_lines_)
      reject("it has {} lines, but vocab_size is {}", count, wanted_lines_);
    table.fill(keys.tensor(), values.tensor(), cancellation);
  }

 private:
  std::int64_t key_index_;
  std::int64_t value_index_;
  std::int64_t wanted_lines_;  // -1 for all
  std::int64_t first_number_;
  std::string delimiter_;
};

Kernel make_text_file_initializer(const KernelSetup& setup) {
  return [format = VocabularyFormat(setup.node)](KernelContext& context) {
    FillableTable& table = table_to_initialize(context.input(0));
    const auto& path = context.input(1).item<std::string>();
    check_file_name(path);
    try {
      if (!table.is_filled()) format.read(path, table, context.cancellation());
    } catch (...) {
      rethrow_in(path);
    }
  };
}

Tensor stacked_scalars(DType dtype, const std::vector<Tensor>& scalars) {
  Tensor vector(dtype, {std::ssize(scalars)});
  void* elements = vector.mutable_data();
  for (std::int64_t i = 0; i < vector.size(); ++i)
    copy_elements(dtype, scalars[i].data(), element_at(elements, dtype, i), 1);
  return vector;
}

void initialize_table_from_dataset(KernelContext& context) {
  FillableTable& table = table_to_initialize(context.input(0));
  const std::shared_ptr<const Dataset> dataset = dataset_of(context.input(1));
  if (table.is_filled()) return;
  check_stack_room(dataset->depth());
  const std::array<Type, 2> wanted = {
      {{table.key_dtype(), Shape()}, {table.value_dtype(), Shape()}}};
  std::vector<Tensor> keys;
  std::vector<Tensor> values;
  RootIterator iterator(*dataset);
  for (Components pair; iterator.next(pair, context.cancellation());) {
    context.cancellation().check(kNsPerTableEntry);
    if (!std::ranges::equal(wanted, pair, {}, {}, &Type::of))
      reject("each element must be a {} and a {}", to_string(wanted[0]), to_string(wanted[1]));
    keys.push_back(pair[0].owned());
    values.push_back(pair[1].owned());
  }
  table.fill(stacked_scalars(table.key_dtype(), keys), stacked_scalars(table.value_dtype(), values),
             context.cancellation());
}

}  // namespace

void add_table_initializer_kernels(Device& device) {
  for (const char* op : {"InitializeTableFromTextFile", "InitializeTableFromTextFileV2"})
    device.add(op, make_text_file_initializer);
  device.add_simple("InitializeTableFromDataset", initialize_table_from_dataset);
}

}  // namespace headrace
