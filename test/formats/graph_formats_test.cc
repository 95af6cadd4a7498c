#include "formats/files/files.h"
#include "test/support/helpers.h"

namespace headrace {
namespace {

const char* const kEverySyntax = R"(headrace 1
producer 27
"odd name#" = Placeholder() dtype=float32 shape=<?,3> on "/job:x/device:TPU:0"
floats = Const() value=float32<7>[-0,1e-45,0.1,inf,nan,nan:ffc00001,3.4028235e+38]
halves = Const() value=float16<2>[0.099975586,nan:7e01]
brains = Const() value=bfloat16<40,40>[1.5]
doubles = Const() value=complex128<2>[(0.1,-inf),(1,2)]
ints = Const() value=uint64<2>[0,18446744073709551615]
bytes = Const() value=int8<2>[-128,127]
none = Const() value=bool<0,2>[]
texts = Const() value=string<3>["[","a\"\\#\x00\xff",""]
other = Mystery("odd name#", ^floats, ^texts) a=[] b=[1.0,2.5] c=[<>,<*>] d=@f{k=-3 l="v"} e=[dtype24] g=opaque"J\x01T" from (p, "q r")
y = Neg(other:2) T=float32

function f note=true {
  x = _Arg() T=int32 _hint="h" index=0
  both = IdentityN(x, x)
  z = Neg(both:1)
  y_RetVal = _Retval(z) index=0
  done_Target = _Target(^z)
}
)";

TEST(HrFormat, RoundTripsExactly) {
  EXPECT_EQ(serialize_module(parse_module(kEverySyntax, GraphFormat::kHr), GraphFormat::kHr),
            kEverySyntax);
}

TEST(HrFormat, ReadsFilesAsPeopleSaveThem) {
  const Module module = parse_module(
      "\xEF\xBB\xBF# note\r\nheadrace 1\r\n\r\n\ty = Neg( x ) # late\r\nx=Const()  value = "
      "int32<2>[ +1, 2 ]",
      GraphFormat::kHr);
  EXPECT_EQ(text_of(module), "\nx = Const() value=int32<2>[1,2]\ny = Neg(x)\n");
}

TEST(HrFormat, EveryKindOfLineEndEndsACommentAndCountsOnce) {
  EXPECT_THAT(error_of([] { parse("# a\r# b\r\n# c\nwrong"); }), HasSubstr("line 5"));
}

TEST(HrFormat, GivesTheLineAndTheCause) {
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"a = Const() value=int32<3>[1,2]",
            "line 2: node 'a' (Const): attribute 'value': a tensor of shape [3] has 2 values"},
           {"a = Const() value=int8<>[200]", "200 is out of range"},
           {"a = Const() value=int32<2>[1,", "but the line ends"},
           {"a = Const() value=int8<>[+-1]", "'+-1' is not an integer"},
           {"a = Placeholder() dtype=int8 shape=<-2>", "-2 is not the size of an axis"},
           {"a = Neg(b:-1)", "-1 is not a port"},
           {"a = Placeholder() dtype=flaot32", "did you mean 'float32'?"},
           {"a = NoOp() s=\"open", "no closing quote"},
           {"a = NoOp() s=" + std::string(9999, '['), "nested"},
           {"function f {\n", "cut off"}}) {
    EXPECT_THAT(error_of([&] { parse(text); }), HasSubstr(message));
  }
  EXPECT_THAT(error_of([] { parse_module("headrace 3", GraphFormat::kHr); }),
              HasSubstr("version 3"));
  EXPECT_THAT(error_of([] { parse_module("a = NoOp()", GraphFormat::kHr); }),
              HasSubstr("headrace 1"));
}

TEST(GraphDefFormat, RoundTripsInBinaryAndText) {
  for (const Module& module : {parse_module(kEverySyntax, GraphFormat::kHr),
                               load_module(source_path("test/data/iterators.pb")),
                               load_module(source_path("test/data/fusion_off.pb"))}) {
    for (const GraphFormat format :
         {GraphFormat::kGraphDef, GraphFormat::kGraphDefText, GraphFormat::kHr}) {
      EXPECT_EQ(serialize_module(parse_module(serialize_module(module, format), format),
                                 GraphFormat::kHr),
                serialize_module(module, GraphFormat::kHr));
    }
  }
}

Tensor read_const(const std::string& dtype, const std::string& fields) {
  const std::string text =
      "node { name: 'c' op: 'Const' attr { key: 'value' value { tensor { dtype: " + dtype +
      " tensor_shape { dim { size: 3 } } " + fields + " } } } }";
  return *parse_module(text, GraphFormat::kGraphDefText).graph.value("c").constant();
}

TEST(GraphDefFormat, ReadsEachWayOfStoringATensor) {
  EXPECT_EQ(read_const("DT_FLOAT", "float_val: [1, 2]"), tensor("float32<3>[1,2,2]"));
  EXPECT_EQ(read_const("DT_INT64", ""), tensor("int64<3>[0]"));
  EXPECT_EQ(read_const("DT_HALF", "half_val: 15360"), tensor("float16<3>[1]"));
  EXPECT_EQ(read_const("DT_COMPLEX64", "scomplex_val: [1, 2]"), tensor("complex64<3>[(1,2)]"));
  EXPECT_EQ(read_const("DT_BOOL", R"(tensor_content: '\000\001\007')"),
            tensor("bool<3>[false,true,true]"));
  EXPECT_EQ(read_const("DT_STRING", R"(tensor_content: '\001\000\002abc')"),
            tensor(R"(string<3>["a","","bc"])"));
  EXPECT_THAT(error_of([] { read_const("DT_FLOAT", "tensor_content: 'abc'"); }),
              HasSubstr("node 'c' (Const)"));
  EXPECT_THAT(error_of([] { read_const("DT_STRING", R"(tensor_content: '\001\000\011abc')"); }),
              HasSubstr("cut off"));
  EXPECT_THAT(error_of([] { read_const("DT_INT32", "int_val: [1, 2, 3, 4]"); }),
              HasSubstr("4 values"));
}

TEST(GraphDefFormat, AnOldPlaceholdersEmptyShapeIsUnknown) {
  const std::string node =
      "node { name: 'x' op: 'Placeholder' newer_field { a: 1 } attr { key: 'dtype' value { type: "
      "DT_FLOAT } } "
      "attr { key: 'shape' value { shape {} } } }";
  const auto shape = [](const std::string& text) {
    return parse_module(text, GraphFormat::kGraphDefText).graph.value("x").shape();
  };
  EXPECT_EQ(shape(node + "versions { producer: 21 }"), Shape::unknown());
  EXPECT_EQ(shape(node + "versions { producer: 22 }"), Shape());
  EXPECT_EQ(shape(serialize_module(parse("x = Placeholder() dtype=float32 shape=<>"),
                                   GraphFormat::kGraphDefText)),
            Shape());
}

TEST(GraphDefFormat, ResultsFollowTheSignatureAndUnknownOutputsKeepTheirNames) {
  const Module module = parse_module(R"(node { name: 'n' op: 'NoOp' } library { function {
    signature { name: 'f' input_arg { name: 'x' type: DT_INT32 }
                output_arg { name: 'b' type: DT_INT32 } output_arg { name: 'a' type: DT_INT32 } }
    node_def { name: 'top' op: 'Mystery' input: 'x' }
    ret { key: 'a' value: 'x' } ret { key: 'b' value: 'top:indices:1' } } })",
                                     GraphFormat::kGraphDefText);
  EXPECT_EQ(module.function("f").body.results()[1]->inputs[0].name(), "x");
  EXPECT_THAT(serialize_module(module, GraphFormat::kGraphDefText), HasSubstr("top:indices:1"));
}

TEST(GraphDefFormat, ReadsTextAsPeopleAndNewerReleasesWriteIt) {
  for (const std::string end : {"\n", "\r\n", "\r"}) {
    const std::string text =
        "\xEF\xBB\xBF# caf\xC3\xA9" + end +
        "node { name: 'x' op: 'Placeholder' device: '/job:w/replica:3/device:XPU:7'  # a note" +
        end + "  attr { key: 'dtype' value { type: DT_FLOAT newer: NAME } }" + end +
        "  attr { key: 'shape' value { shape { dim { size: -2 name: 'batch' } } } }" + end +
        "  newer: [1, -2.5, 'a'] newest: [{ a < b: -inf > }] [an.extension] { c: 1 } }" + end +
        "node { name: 'y' op: 'Neg' input: 'x' } versions { producer: 99999 min_consumer: 12 }";
    EXPECT_EQ(text_of(parse_module(text, GraphFormat::kGraphDefText)), R"(
producer 99999
x = Placeholder() dtype=float32 shape=<?> on "/job:w/replica:3/device:XPU:7"
y = Neg(x)
)");
  }
}

TEST(GraphDefFormat, AFunctionMayBeRepeatedButNotRedefined) {
  const auto read = [](const std::string& second_op) {
    const std::string start = "function { signature { name: 'f' } node_def { name: 'n' op: '";
    return parse_module("node { name: 'n' op: 'NoOp' } library { " + start + "NoOp' } } " + start +
                            second_op + "' } } }",
                        GraphFormat::kGraphDefText);
  };
  EXPECT_EQ(read("NoOp").functions.size(), 1);
  EXPECT_THAT(error_of([&] { read("Mystery"); }), HasSubstr("function 'f': duplicate name"));
}

TEST(GraphDefFormat, ExportMakesUpOnlyNamesThatAreFree) {
  const Module module = parse(R"(x = Const() value=int32<>[3]
call = PartitionedCall(x) Tout=[int32,int32] f=@f
function f {
  x = _Arg() T=int32 index=0
  y/wait = Neg(x)
  y = _Retval(y/wait, ^x) index=0
  y_RetVal = _Retval(x) index=1
})");
  const Module exported =
      parse_module(serialize_module(module, GraphFormat::kGraphDef), GraphFormat::kGraphDef);
  EXPECT_THAT(Session(exported).run({"call:0", "call:1"}),
              ElementsAre(Tensor::scalar(-3), Tensor::scalar(3)));
  EXPECT_THAT(error_of([] {
                serialize_module(parse("function f {\n\"a:b\" = NoOp()\n}"),
                                 GraphFormat::kGraphDef);
              }),
              HasSubstr("cannot have a colon"));
}

TEST(GraphDefFormat, ExportRefusesAFunctionWhoseDTypesAreUnknown) {
  for (const std::string body :
       {"x = _Arg() T=unknown index=0", "m = Mystery()\nx = _Retval(m) index=0"}) {
    const Module module = parse("function f {\n" + body + "\n}");
    EXPECT_THAT(error_of([&] { serialize_module(module, GraphFormat::kGraphDef); }),
                HasSubstr("a GraphDef needs its dtype"));
  }
}

TEST(GraphDefFormat, AFileCutOffAnywhereIsAnErrorOrASmallerGraph) {
  const std::string bytes = read_file(source_path("test/data/guarded_filters.pb"));
  int errors = 0;
  for (std::size_t length = 0; length < bytes.size(); ++length) {
    try {
      parse_module(bytes.substr(0, length), GraphFormat::kGraphDef);
    } catch (const Error&) {
      ++errors;
    }
  }
  EXPECT_GT(errors, bytes.size() - 10);
}

TEST(DotFormat, KeepsNamesAsText) {
  const std::string dot = serialize_module(parse(R"("a\"];\\N&lt;" = NoOp())"), GraphFormat::kDot);
  EXPECT_THAT(dot, HasSubstr(R"([label="a\"];\\N&amp;lt;\nNoOp"];)"));
  EXPECT_THAT(serialize_module(parse(R"("\xff" = NoOp())"), GraphFormat::kDot),
              HasSubstr(R"("\\xff)"));
}

}  // namespace
}  // namespace headrace
