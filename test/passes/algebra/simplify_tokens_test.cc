#include <fmt/format.h>

#include <headrace/analysis.h>

#include "test/passes/rewrites.h"

namespace headrace {
namespace {

/// What `tf.strings.split(texts)[0]` makes.
std::string first_row_of_split(const std::string& texts, const std::string& cumsum_attrs = "") {
  return fmt::format(R"(
x = Placeholder() dtype=string
texts = {}
space = Const() value=string<>[""]
split = StringSplitV2(texts, space)
zero = Const() value=int32<>[0]
one = Const() value=int32<>[1]
zeros = Const() value=int32<2>[0,0]
corner = Const() value=int32<2>[0,1]
ones = Const() value=int32<2>[1,1]
first = Const() value=int32<1>[0]
second = Const() value=int32<1>[1]
last = Const() value=int32<1>[-1]
wide_ids = StridedSlice(split, zeros, corner, ones) begin_mask=1 end_mask=1 shrink_axis_mask=2
wide_rows = StridedSlice(split:2, first, second, second) shrink_axis_mask=1
ids = Cast(wide_ids) DstT=int32
rows = Cast(wide_rows) DstT=int32
highest = Max(ids, first)
needed = AddV2(highest, one)
at_least = Maximum(rows, needed)
bins = Minimum(rows, at_least)
no_weights = Const() value=int64<0>[]
counts = DenseBincount(ids, bins, no_weights)
ends = Cumsum(counts, zero) {}
start = Const() value=int64<1>[0]
splits = ConcatV2(start, ends, zero)
starts = StridedSlice(splits, first, last, second) begin_mask=1
limits = StridedSlice(splits, second, first, second) end_mask=1
begin = StridedSlice(starts, first, second, second) shrink_axis_mask=1
end = StridedSlice(limits, first, second, second) shrink_axis_mask=1
begins = Pack(begin)
stops = Pack(end)
step = Const() value=int64<1>[1]
y = StridedSlice(split:1, begins, stops, step))",
                     texts, cumsum_attrs);
}

TEST(SimplifyTokens, TakesAllTokensAsTheRowOfOneString) {
  const std::string graph = first_row_of_split("Pack(x)");
  EXPECT_THAT(after("default", graph, {"y"}), Not(HasSubstr("StridedSlice")));
  for (const char* line : {"", "a", " a b  c"}) {
    const NamedTensors feeds = {{"x", Tensor::scalar<std::string>(line)}};
    EXPECT_EQ(y_after("default", graph, feeds), y_after("none", graph, feeds));
  }
}

TEST(SimplifyTokens, LeavesTheRowOfSeveralStringsAndOtherSums) {
  const NamedTensors feeds = {{"x", Tensor::scalar<std::string>("a b")}};
  EXPECT_EQ(y_after("default", first_row_of_split("Pack(x, x)"), feeds).size(), 2);
  EXPECT_EQ(y_after("default", first_row_of_split("Pack(x)", "exclusive=true"), feeds).size(), 0);
}

TEST(SimplifyTokens, FieldsAreSplitInBlocksWhateverTheirNumber) {
  const Module module = parse(R"(
lines = Placeholder() dtype=string shape=<?>
rows = TensorSliceDataset(lines) output_shapes=[<>]
mapped = MapDataset(rows) f=@second output_types=[string] output_shapes=[<>]
size = Const() value=int64<>[100]
batches = BatchDataset(mapped, size) output_types=[string] output_shapes=[<?>]
iterator = IteratorV2() output_types=[string] output_shapes=[<?>]
start = MakeIterator(batches, iterator)
y = IteratorGetNext(iterator, ^start) output_types=[string] output_shapes=[<?>]
function second {
  line = _Arg() T=string index=0
  texts = Pack(line)
  comma = Const() value=string<>[","]
  split = StringSplitV2(texts, comma)
  one = Const() value=int32<>[1]
  zero = Const() value=int32<>[0]
  field = GatherV2(split:1, one, zero)
  result = _Retval(field) index=0
})");
  const Module optimized = optimize(module, {.feeds = {"lines"}, .fetches = {"y"}});
  EXPECT_TRUE(may_have_op(optimized.graph, {"_VectorizedDataset"}));
  EXPECT_THAT(text_of(optimized), Not(HasSubstr("_EachRow")));
  for (const std::string more : {"", ",x"}) {
    std::vector<std::string> lines;
    std::vector<std::string> fields;
    for (int i = 0; i < 60; ++i)
      lines.push_back("a," + fields.emplace_back(std::to_string(i)) + (i == 20 ? more : ""));
    EXPECT_EQ(Session(module).run({"y"}, {{"lines", Tensor::of(lines)}})[0], Tensor::of(fields));
  }
}

}  // namespace
}  // namespace headrace
