// The reader of vocabulary files. The first byte chooses the columns, and the rest is the file.
#include <fmt/format.h>

#include "test/fuzz/frame/file_datasets.h"

namespace headrace {
namespace {

/// Looks up each key of the table, and gives whether that finds its value.
Callable vocabulary_reader(int number) {
  constexpr std::array kValueTypes = {"int64", "string", "int32"};
  return callable_of(fmt::format(R"(file = Placeholder() dtype=string
table = AnonymousHashTable() key_dtype=string value_dtype={0}
fill = InitializeTableFromTextFileV2(table, file) key_index={1} value_index={2}
entries = LookupTableExportV2(table, ^fill) Tkeys=string Tvalues={0}
found = LookupTableFindV2(table, entries:0, entries:1)
y = Equal(found, entries:1))",
                                 kValueTypes[number % 3], number / 3 == 0 ? -2 : 0, number % 3 - 1),
                     {"file"});
}

}  // namespace
}  // namespace headrace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace headrace;
  static std::array<std::optional<Callable>, 6> readers;
  if (size < 1) return 0;
  const int number = data[0] % static_cast<int>(readers.size());
  if (!readers[number]) readers[number] = vocabulary_reader(number);
  const Tensor path =
      Tensor::scalar(scratch_file("words.txt", as_text(data + 1, size - 1)).string());
  if (Tensor found; is_accepted([&] { found = readers[number].value()({path})[0]; }))
    require(std::ranges::count(found.values<bool>(), false) == 0, "each key has its value");
  return 0;
}
