#include <fmt/format.h>

#include "formats/codecs.h"
#include "graph/infer.h"
#include "test/support/helpers.h"

namespace headrace {
namespace {

std::string repeated_text(std::string_view text, std::int64_t count) {
  std::string all(text);
  while (all.size() < text.size() * count) all += all;
  all.resize(text.size() * count);
  return all;
}

std::string limit_error(const std::string& bytes, GraphFormat format,
                        Allowance allowance = Allowance()) {
  return error_of([&] { read_module(bytes, format, op_registry(), allowance); },
                  ErrorCode::kResourceExhausted);
}

std::string const_in_text(const std::string& fields) {
  return "node { name: 'c' op: 'Const' attr { key: 'value' value { tensor { " + fields + " } } } }";
}

TEST(ReaderLimits, AHugeShapeWithFewValuesIsRefused) {
  for (const char* value :
       {"float32<268435458>[1]", "int8<4611686018427387904>[1]", "string<40000000>[\"\"]"}) {
    EXPECT_THAT(
        limit_error(fmt::format("headrace 1\nc = Const() value={}", value), GraphFormat::kHr),
        AllOf(HasSubstr("node 'c'"), HasSubstr("limit of 1024 MiB")));
  }
  const std::string million = " tensor_shape { dim { size: 1000000 } } ";
  for (const std::string& fields :
       {"dtype: DT_FLOAT" + million + "", "dtype: DT_STRING" + million + "string_val: 'a'"})
    EXPECT_NO_THROW(parse_module(const_in_text(fields), GraphFormat::kGraphDefText));
  for (const std::string& fields :
       {std::string("dtype: DT_FLOAT tensor_shape { dim { size: 1000000000 } }"),
        "dtype: DT_STRING" + million + "string_val: '" + std::string(2000, 'a') + "'"})
    EXPECT_THAT(limit_error(const_in_text(fields), GraphFormat::kGraphDefText),
                HasSubstr("repeated values"));
}

TEST(ReaderLimits, AHugeShapeIsNotAllocatedBeforeItsValuesAreCounted) {
  EXPECT_THAT(error_of([] { parse("c = Const() value=int8<1000000000000>[1,2]"); }),
              HasSubstr("has 2 values"));
  const std::string strings = const_in_text(
      "dtype: DT_STRING tensor_shape { dim { size: 1000000000000 } } tensor_content: 'a'");
  EXPECT_THAT(error_of([&] { parse_module(strings, GraphFormat::kGraphDefText); }),
              HasSubstr("cut off"));
}

TEST(ReaderLimits, ConstantsShareTheAllowanceAndWritersKeepWithinIt) {
  const Module module = parse(R"(a = Const() value=int32<200>[1]
function f {
  b = Const() value=int32<200>[2]
})");
  const Allowance for_one(1000);
  for (const GraphFormat format :
       {GraphFormat::kHr, GraphFormat::kGraphDef, GraphFormat::kGraphDefText}) {
    EXPECT_THAT(limit_error(serialize_module(module, format), format, for_one),
                HasSubstr("node 'b'"));
    const std::string spelled_out = write_module(module, format, for_one);
    EXPECT_EQ(text_of(read_module(spelled_out, format, op_registry(), for_one)), text_of(module));
  }
}

TEST(ReaderLimits, OutputsAreCountedOverTheWholeFile) {
  const std::string inputs = "x = Placeholder() dtype=int32\n";
  const Allowance hundred(0, 100);
  for (const char* sixty : {"y = Split(x, x) num_split=60\n", "m = Mystery()\ny = Neg(m:59)\n"}) {
    const Module module = parse(fmt::format("{0}{1}function f {{\n{0}{1}}}", inputs, sixty));
    EXPECT_THAT(limit_error(serialize_module(module, GraphFormat::kHr), GraphFormat::kHr, hundred),
                AllOf(HasSubstr("function 'f'"), HasSubstr("its 60 outputs")));
  }
  const std::string split =
      "node { name: 'y' op: 'Split' attr { key: 'num_split' value { i: 9000000 } } }";
  EXPECT_THAT(limit_error(split, GraphFormat::kGraphDefText), HasSubstr("its 9000000 outputs"));
}

TEST(ReaderLimits, AnUnknownOpInAFunctionHasAsManyOutputsAsAnyOther) {
  const auto naming_outputs = [](int count) {
    std::string text =
        "node { name: 'main' op: 'NoOp' }"
        "library { function { signature { name: 'f' } node_def { name: 'restore' op: 'RestoreV2' }"
        " node_def { name: 'use' op: 'Mystery'";
    for (int i = count - 1; i >= 0; --i) text += fmt::format(" input: 'restore:tensors:{}'", i);
    return text + " input: 'restore:tensors:0' } } }";
  };
  const Module read = parse_module(naming_outputs(kMaxOutputs), GraphFormat::kGraphDefText);
  const Module module =
      parse_module(serialize_module(read, GraphFormat::kGraphDef), GraphFormat::kGraphDef);
  const std::vector<Value>& inputs = module.function("f").body.node("use").inputs;
  EXPECT_EQ(port_name(inputs.front()), "tensors:65535");
  EXPECT_EQ(port_name(inputs.back()), "tensors:0");
  EXPECT_EQ(inputs.back(), inputs[kMaxOutputs - 1]);
  EXPECT_THAT(limit_error(naming_outputs(kMaxOutputs + 1), GraphFormat::kGraphDefText),
              HasSubstr("65536"));
}

TEST(ReaderLimits, NodesAreCountedBeforeAnyIsMade) {
  using namespace std::string_literals;
  EXPECT_THAT(limit_error(repeated_text("\n\0"s, kMaxFileNodes + 1), GraphFormat::kGraphDef),
              HasSubstr("more nodes than the limit"));
  EXPECT_THAT(limit_error(repeated_text("a=b()\n", kMaxFileNodes + 1), GraphFormat::kHr),
              HasSubstr("more nodes than the limit"));
}

TEST(ReaderLimits, AttributesNestAsDeeplyInEveryFormat) {
  const auto nested = [](int depth) {
    return "n = Mystery() a=" + repeated_text("@f{a=", depth) + "int32<1>[1]" +
           std::string(depth, '}');
  };
  const Module module = parse(nested(kMaxAttrNesting));
  for (const GraphFormat format : {GraphFormat::kGraphDef, GraphFormat::kGraphDefText})
    EXPECT_EQ(text_of(parse_module(serialize_module(module, format), format)), text_of(module));
  EXPECT_THAT(limit_error("headrace 1\n" + nested(kMaxAttrNesting + 1), GraphFormat::kHr),
              HasSubstr("nested over 16"));
  const std::string text = "node { name: 'n' op: 'Mystery' " +
                           repeated_text("attr { value { func { ", kMaxAttrNesting + 2) +
                           repeated_text("} } } ", kMaxAttrNesting + 2) + "}";
  EXPECT_THAT(limit_error(text, GraphFormat::kGraphDefText), HasSubstr("nested over 16"));
}

TEST(ReaderLimits, DeepInputNeedsNoDeepStack) {
  constexpr int kDepth = 200'000;
  for (const std::string& text :
       {repeated_text("newer { ", kDepth), "newer: " + repeated_text("[", kDepth),
        "newer: " + repeated_text("[{ a: ", kDepth),
        "node { " + repeated_text("attr { value { func { ", kDepth)}) {
    EXPECT_THAT(error_of([&] { parse_module(text, GraphFormat::kGraphDefText); }),
                HasSubstr("too deep"));
  }
  constexpr char kOpenGroup = (15 << 3) | 3;
  EXPECT_THAT(
      error_of([] { parse_module(std::string(kDepth, kOpenGroup), GraphFormat::kGraphDef); }),
      HasSubstr("not a binary GraphDef"));
}

TEST(ReaderLimits, APipelineStringIsShortAndShallow) {
  const Module module = parse("y = NoOp()");
  const auto error = [&](const std::string& passes) {
    return error_of([&] { Session(module, {.passes = passes}); });
  };
  EXPECT_THAT(error(repeated_text("cse,", 5000) + "cse"), HasSubstr("over 16384 characters"));
  EXPECT_THAT(error(repeated_text("repeat(", 2000)), HasSubstr("nested over 8 deep"));
  EXPECT_NO_THROW(Session(module, {.passes = "cse,\r\n\tdead_code\n"}));
}

}  // namespace
}  // namespace headrace
