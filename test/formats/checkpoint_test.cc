#include "formats/saved_model/checkpoint.h"

#include <fmt/format.h>

#include "core/checksum.h"
#include "formats/saved_model/checkpoint_slices.h"
#include "formats/saved_model/saver.h"
#include "formats/saved_model/snappy.h"
#include "formats/saved_model/sorted_table.h"
#include "test/support/helpers.h"

namespace headrace {
namespace {

using namespace std::string_literals;

std::string as_varint(std::size_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string checksum_bytes(std::string_view bytes) {
  const std::uint32_t checksum = MaskedCrc().add(bytes).value();
  return {reinterpret_cast<const char*>(&checksum), sizeof checksum};
}

std::string table_entry(const std::string& key, const std::string& value, std::size_t shared = 0) {
  return as_varint(shared) + as_varint(key.size()) + as_varint(value.size()) + key + value;
}

/// A table of one block, which its index lists `times` over.
std::string table_of(const std::string& entries, int times = 1) {
  std::string file;
  const auto add_block = [&](std::string block) {
    block += "\0\0\0\0"s;  // no offsets for searching
    const std::string handle = as_varint(file.size()) + as_varint(block.size());
    block += '\0';  // not compressed
    file += block + checksum_bytes(block);
    return handle;
  };
  const std::string handle = add_block(entries);
  std::string index;
  for (int i = 0; i < times; ++i) index += table_entry("", handle);
  std::string footer = add_block("");
  footer += add_block(index);
  footer.resize(40);
  return file + footer + "\x57\xFB\x80\x8B\x24\x75\x47\xDB";
}

TEST(SortedTable, ExpandsSharedPrefixesButNotWithoutBound) {
  EXPECT_EQ(read_sorted_table(table_of(table_entry("ab", "1") + table_entry("c", "2", 1))),
            (std::map<std::string, std::string>{{"ab", "1"}, {"ac", "2"}}));
  std::string entries = table_entry(std::string(5000, 'k'), "");
  for (int i = 0; i < 1000; ++i) entries += table_entry(std::to_string(i), "", 5000);
  EXPECT_THAT(error_of([&] { read_sorted_table(table_of(entries)); }), HasSubstr("share too much"));
  EXPECT_THAT(
      error_of([] { read_sorted_table(table_of(table_entry("k", std::string(999, 'v')), 2)); }),
      HasSubstr("its blocks overlap"));
}

class SmallCheckpoint : public testing::Test {
 protected:
  /// The keys `a` and `b` both claim the whole shard, as an int8[100].
  SmallCheckpoint() {
    const std::string shard(100, '\7');
    const std::string entry =
        "\x08\x06\x12\x04\x12\x02\x08\x64\x28\x64\x35" + checksum_bytes(shard);
    folder.write("c.index", table_of(table_entry("", "\x08\x01") + table_entry("a", entry) +
                                     table_entry("b", entry)));
    folder.write("c.data-00000-of-00001", shard);
  }

  ScratchFolder folder;
  Allowance allowance{150};
};

TEST_F(SmallCheckpoint, RefusesTensorsThatOverlap) {
  Checkpoint checkpoint(folder / "c", allowance);
  EXPECT_EQ(checkpoint.read("a"), tensor("int8<100>[7]"));
  EXPECT_THAT(error_of([&] { checkpoint.read("b"); }), HasSubstr("its tensors overlap"));
}

TEST_F(SmallCheckpoint, ChargesOnlyForWhatIsReadAgain) {
  Checkpoint checkpoint(folder / "c", allowance);
  for (const char* spec : {"100 0,50", "100 50,50", "100 1,50", "100 2,50", "100 3,50"})
    EXPECT_EQ(checkpoint.read("a", spec), tensor("int8<50>[7]"));
  EXPECT_THAT(error_of([&] { checkpoint.read("a", "100 4,50"); }, ErrorCode::kResourceExhausted),
              HasSubstr("repeated values"));
}

TEST(Saver, IsNotFollowedThroughDeepOrEndlessCalls) {
  const auto error = [](int depth, int calls_each) {
    const auto calls = [&](int callee) {
      std::string text;
      for (int i = 0; i < calls_each; ++i)
        text += fmt::format(
            "c{0} = StatefulPartitionedCall() Tout=[] f=@f{1}\nt{0} = _Target(^c{0})\n", i, callee);
      return text;
    };
    std::string text = calls(0);
    for (int i = 0; i < depth; ++i) text += fmt::format("function f{} {{\n{}}}\n", i, calls(i + 1));
    const Module module = parse(text + fmt::format("function f{} {{\n}}", depth));
    Allowance allowance;
    return error_of([&] { restored_state(module, module.graph.node("c0"), "", allowance); },
                    ErrorCode::kResourceExhausted);
  };
  EXPECT_THAT(error(200, 1), HasSubstr("nested over 100 deep"));
  EXPECT_THAT(error(60, 2), HasSubstr("repeats itself"));
}

TEST(Snappy, ExpandsLiteralsAndEachKindOfCopy) {
  EXPECT_EQ(uncompress_snappy("\x0C\x04xy\x05\x02\x06\x03\x00\x0B\x09\x00\x00\x00"s),
            "xyxyxyxxyxyx");
  const std::string long_literal = "z" + std::string(299, 'y');
  EXPECT_EQ(uncompress_snappy("\xB0\x02\xF4\x2B\x01" + long_literal + "\x21\x2C"),
            long_literal + "zyyy");
  for (const char* damaged : {"\x02\x04x", "\x03\x04xy", "\x06\x04xy\x01\x03"})
    EXPECT_THAT(error_of([&] { uncompress_snappy(damaged); }), HasSubstr("damaged"));
}

TEST(CheckpointSlices, JoinAcrossOtherPartitionsAndRefuseGapsAndOverlaps) {
  const Shape shape = {2, 3};
  const TensorPart left{{{0, 0}, {2, 1}}, tensor("int32<2,1>[0,3]")};
  const TensorPart right{{{0, 1}, {2, 2}}, tensor("int32<2,2>[1,2,4,5]")};
  const auto join = [&](const char* spec, const std::vector<TensorPart>& parts) {
    return join_parts(DType::kInt32, parse_slice_spec(spec, shape), parts);
  };
  EXPECT_EQ(join("2 3 1,1:-", {left, right}), tensor("int32<1,3>[3,4,5]"));
  EXPECT_EQ(join("2 3 -:0,2", {left, right}), tensor("int32<2,2>[0,1,3,4]"));
  EXPECT_THAT(error_of([&] { join("2 3 -:-", {right}); }), HasSubstr("hold 4 of the 6"));
  EXPECT_THAT(error_of([&] { join("2 3 -:0,2", {left, left}); }), HasSubstr("overlap"));
  EXPECT_THAT(error_of([&] { join("2 3 1,2:-", {}); }), HasSubstr("not within the shape"));
  EXPECT_THAT(error_of([&] { join("2 4 -:-", {}); }), HasSubstr("the graph expects [2,4]"));
  EXPECT_THAT(error_of([&] { join("2 3 -:x", {}); }), HasSubstr("not a shape and a slice"));
}

}  // namespace
}  // namespace headrace
