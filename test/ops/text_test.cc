#include <random>

#include <fmt/format.h>

#include <headrace/analysis.h>

#include "test/support/helpers.h"

// What the recorded cases cannot show of text ops and lookup tables.
namespace headrace {
namespace {

/// The keys and the values of a table that is read from a file with these bytes.
std::vector<Tensor> vocabulary_entries(std::string_view bytes,
                                       const std::string& attrs = "key_index=-2 value_index=-1",
                                       const std::string& value_dtype = "int64") {
  const ScratchFolder folder;
  const Session session(parse(fmt::format(R"(
path = Placeholder() dtype=string
table = HashTableV2() key_dtype=string value_dtype={0}
fill = InitializeTableFromTextFileV2(table, path) {1}
entries = LookupTableExportV2(table, ^fill) Tkeys=string Tvalues={0})",
                                          value_dtype, attrs)));
  return session.run({"entries:0", "entries:1"},
                     {{"path", Tensor::scalar(folder.write("words.txt", bytes))}});
}

TEST(VocabularyFiles, AreReadAsEditorsSaveThem) {
  for (const char* bytes : {"a\nb c\n", "a\nb c", "a\r\nb c\r\n", "\xEF\xBB\xBF\x61\r\nb c"}) {
    EXPECT_THAT(vocabulary_entries(bytes),
                ElementsAre(tensor(R"(string<2>["a","b c"])"), tensor("int64<2>[0,1]")));
  }
}

TEST(VocabularyFiles, GiveFieldsAndLineNumbers) {
  EXPECT_THAT(vocabulary_entries("1.5,,a\n2,x,b,\n", R"(key_index=2 value_index=0 delimiter=",")",
                                 "float32"),
              ElementsAre(tensor(R"(string<2>["a","b"])"), tensor("float32<2>[1.5,2]")));
  EXPECT_THAT(vocabulary_entries("a\tx\nb\n\n", "key_index=0 value_index=-1 vocab_size=2 offset=5"),
              ElementsAre(tensor(R"(string<2>["a","b"])"), tensor("int64<2>[5,6]")));
}

TEST(VocabularyFiles, HaveTheirFaultsNamed) {
  const auto fault = [](std::string_view bytes, const std::string& attrs = "value_index=-1") {
    return error_of([&] { vocabulary_entries(bytes, "key_index=0 " + attrs); });
  };
  EXPECT_THAT(fault("a\n\nb\n"), HasSubstr("words.txt: line 2: it is empty"));
  EXPECT_THAT(fault("a\nb\na\n"), HasSubstr("two values for the key"));
  EXPECT_THAT(fault(""), HasSubstr("without keys"));
  EXPECT_THAT(fault("\xFF\xFE\x61"), HasSubstr("UTF-16"));
  EXPECT_THAT(fault("a\n", "value_index=-1 vocab_size=2"), HasSubstr("but vocab_size is 2"));
  EXPECT_THAT(fault("a\t1\nb 2\n", "value_index=1"),
              AllOf(HasSubstr("line 2"), HasSubstr("field 1")));
  EXPECT_THAT(fault("a\tx\n", "value_index=1"), HasSubstr("is not a valid int64"));
}

TEST(LookupTables, AgreeWithAMapThroughInsertionsAndRemovals) {
  const Session session(parse(R"(
keys = Placeholder() dtype=string
values = Placeholder() dtype=int32
table = MutableHashTableV2() key_dtype=string value_dtype=int32
insert = LookupTableInsertV2(table, keys, values)
remove = LookupTableRemoveV2(table, keys)
found = LookupTableFindV2(table, keys, values))"));
  std::map<std::string, int> expected;
  std::mt19937 random(1);
  for (int step = 0; step < 3000; ++step) {
    const std::string key = std::string(random() % 20, 'x') + std::to_string(random() % 9);
    const std::map<std::string, Tensor> feeds = {{"keys", Tensor::scalar(key)},
                                                 {"values", Tensor::scalar(step)}};
    ASSERT_EQ(session.run({"found"}, feeds)[0].item<int>(),
              expected.contains(key) ? expected[key] : step);
    const bool inserts = random() % 2 == 0;
    session.run({}, feeds, {inserts ? "insert" : "remove"});
    expected[key] = step;
    if (!inserts) expected.erase(key);
  }
}

Module mapped_lookup(const char* table_op, const char* waits, const char* mark = "") {
  return parse(fmt::format(R"(
keys = Const() value=int64<3>[5,6,7]
table = {}() key_dtype=int64 value_dtype=int64
fill = LookupTableImportV2(table, keys, keys)
handle = Identity(table{})
rows = TensorSliceDataset(keys) output_shapes=[<>]
mapped = MapDataset(rows, handle) f=@find output_types=[int64] output_shapes=[<>]
iterator = IteratorV2() output_types=[int64] output_shapes=[<>]
start = MakeIterator(mapped, iterator)
next = IteratorGetNext(iterator, ^start) output_types=[int64] output_shapes=[<>]
function find {{
  key = _Arg() T=int64 index=0
  captured = _Arg() T=resource index=1
  absent = Const() value=int64<>[-1]
  value = LookupTableFindV2(captured, key, absent) {}
  result = _Retval(value) index=0
}})",
                           table_op, waits, mark));
}

TEST(LookupTables, AreReadInBlocksOnlyIfImmutableAndFilled) {
  const auto is_vectorized = [](const Module& module) {
    return may_have_op(optimize(module, {.fetches = {"next"}}).graph, {"_VectorizedDataset"});
  };
  const Module fixed = mapped_lookup("HashTableV2", ", ^fill");
  EXPECT_TRUE(is_vectorized(fixed));
  EXPECT_EQ(Session(fixed).run({"next"})[0], tensor("int64<>[5]"));
  EXPECT_FALSE(is_vectorized(mapped_lookup("HashTableV2", "")));
  EXPECT_FALSE(is_vectorized(mapped_lookup("MutableHashTableV2", ", ^fill")));
  const Session misled(mapped_lookup("MutableHashTableV2", ", ^fill", "_fixed_table=true"));
  EXPECT_THAT(error_of([&] { misled.run({"next"}); }), HasSubstr("is mutable"));
}

TEST(LookupTables, OfTwoFunctionsAreSharedOnlyByRequest) {
  const Session session(parse(R"(
filled = StatefulPartitionedCall() f=@fill Tout=[]
size = StatefulPartitionedCall(^filled) f=@count Tout=[int64]
function fill {
  table = MutableHashTableV2() key_dtype=int32 value_dtype=int32
  one = Const() value=int32<>[1]
  insert = LookupTableInsertV2(table, one, one)
}
function count {
  table = MutableHashTableV2() key_dtype=int32 value_dtype=int32
  size = LookupTableSizeV2(table)
  result = _Retval(size) index=0
})"));
  EXPECT_EQ(session.run({"size"})[0], tensor("int64<>[0]"));
}

TEST(Printing, GoesToAStreamAndNeverToAFile) {
  const ScratchFolder folder;
  const Session session(parse(fmt::format(R"(
text = Const() value=string<>["a\x0a"]
grid = Const() value=int32<2,3>[1,2,3,4,5,6]
out = PrintV2(text) output_stream="stdout" end="!"
old = Print(text, grid, text) message="at " first_n=1 summarize=4
file = PrintV2(text) output_stream="file://{}")",
                                          folder / "log")));
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  for (int run = 0; run < 2; ++run) session.run({"old"}, {}, {"out"});
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "a\n!a\n!");
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "at [[1 2 3][4...]...][a\\n]\n");
  EXPECT_THAT(error_of([&] { session.run({}, {}, {"file"}); }, ErrorCode::kUnimplemented),
              HasSubstr("no op writes a file"));
  EXPECT_THAT(folder.names(), ElementsAre());
}

TEST(Unicode, KeepsTheTextAfterAZeroByteWhenItChangesCase) {
  EXPECT_EQ(
      run_op("StringLower", {tensor(R"(string<>["\xc3\x89\x00B"])")}, {{"encoding", "utf-8"}}),
      tensor(R"(string<>["\xc3\xa9\x00b"])"));
}

}  // namespace
}  // namespace headrace
