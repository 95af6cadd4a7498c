#include <nlohmann/json.hpp>

#include "formats/files/files.h"
#include "test/cli/program.h"
#include "test/support/helpers.h"

namespace headrace {
namespace {

class Cli : public testing::Test {
 protected:
  static std::string output_of(const std::vector<std::string>& arguments) {
    const ProgramRun outcome = run_headrace(arguments);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
  }

  ScratchFolder folder;
  std::string model = folder.write("model.hr", R"(headrace 1
x = Placeholder() dtype=int32 shape=<?>
six = Const() value=int32<>[6]
quotient = Div(six, x)
negated = Neg(quotient))");
  std::string feed = "x=" + folder.write("x.npy", serialize_npy(tensor("int32<2>[1,2]")));
};

TEST_F(Cli, RunPrintsTheSinksOrWritesTheFetches) {
  EXPECT_EQ(output_of({"run", "--feed", feed, model}), "negated = int32[2] {-6, -3}\n");
  EXPECT_EQ(output_of({"run", model, "--feed", feed, "--json"}),
            R"({"outputs":[{"name":"negated","dtype":"int32","shape":[2],"values":[-6,-3]}]})"
            "\n");
  output_of({"run", model, "--feed", feed, "--fetch", "quotient", "--fetch", "six:0", "--threads",
             "50", "--out", folder / "a/b"});
  EXPECT_EQ(load_npy(folder / "a/b/out0.npy"), tensor("int32<2>[6,3]"));
  EXPECT_EQ(load_npy(folder / "a/b/out1.npy"), Tensor::scalar(6));
}

TEST_F(Cli, RunTakesInitNodesInOrderAndPrintsDatasets) {
  EXPECT_EQ(output_of({"run", source_path("test/data/variables.pb"), "--init", "init", "--init",
                       "ref_step", "--fetch", "ref_step"}),
            "ref_step = float32[2] {6, 8}\n");
  EXPECT_EQ(output_of({"run", source_path("test/data/captures.pb"), "--take", "2"}),
            "int64[] {7}, float32[] {0}\nint64[] {9}, float32[] {1}\n");
}

TEST_F(Cli, OptWritesEachFormat) {
  for (const char* name : {"out.hr", "out.pb", "out.pbtxt"}) {
    EXPECT_THAT(output_of({"opt", model, "-o", folder / name}), HasSubstr("constant_folding"));
    EXPECT_EQ(output_of({"run", folder / name, "--feed", feed}), "negated = int32[2] {-6, -3}\n");
  }
  output_of({"opt", model, "-o", folder / "out.dot"});
  EXPECT_THAT(read_file(folder / "out.dot"), testing::StartsWith("digraph"));
}

TEST_F(Cli, DescribesGraphsPassesAndOps) {
  const auto info = nlohmann::json::parse(output_of(
      {"info", "--json",
       folder.write("odd.hr",
                    "headrace 1\nx = Placeholder() dtype=bool shape=<?>\ny = DecodeFilm(x)")}));
  EXPECT_EQ(info["inputs"].dump(), R"([{"dtype":"bool","name":"x","shape":[null]}])");
  EXPECT_EQ(info["outputs"][0]["name"], "y");
  EXPECT_EQ(info["missing_ops"].dump(), R"(["DecodeFilm"])");
  EXPECT_THAT(output_of({"info", model}), HasSubstr("negated  int32[?]"));
  EXPECT_THAT(output_of({"passes"}), HasSubstr(":max_bytes=1048576"));
  EXPECT_THAT(output_of({"run", "--help"}), HasSubstr("Examples:"));
  for (const auto& op : nlohmann::json::parse(output_of({"ops", "--json"})))
    EXPECT_THAT(op["devices"].dump(), testing::AnyOf(R"(["cpu"])", R"(["cpu","cuda"])")) << op;
}

TEST_F(Cli, BadInputExitsWithTwoAndWritesNothing) {
  const std::string zero = "x=" + folder.write("zero.npy", serialize_npy(tensor("int32<1>[0]")));
  const std::string cut =
      folder.write("cut.pb", read_file(source_path("test/data/captures.pb")).substr(0, 99));
  const std::vector<std::string> before = folder.names();
  const std::string out = folder / "out";
  for (const auto& [arguments, message] :
       std::vector<std::pair<std::vector<std::string>, std::string>>{
           {{}, "a command is needed"},
           {{"rnu", model}, "did you mean 'run'?"},
           {{"run", "--fetc", "six", model}, "did you mean '--fetch'?"},
           {{"run", model, "--threads", "many"}, "--threads"},
           {{"run", model, "--passes", "cse,dead_cod"}, "did you mean 'dead_code'?"},
           {{"run", model, "--fetch", "negatd", "--out", out},
            "model.hr: fetch 'negatd': no node is named 'negatd'; did you mean 'negated'?"},
           {{"run", model, "--out", out}, "model.hr: missing feed for placeholder 'x'"},
           {{"run", model, "--feed", zero, "--out", out},
            "model.hr: node 'quotient' (Div): integer division by zero"},
           {{"run", model, "--feed", "x"}, "NAME=FILE.npy"},
           {{"run", model, "--feed", "x=" + cut}, "cut.pb: not an .npy file"},
           {{"run", model, "--device", "cuda"}, "CUDA"},
           {{"info", folder / "absent.pb"}, "absent.pb: cannot read it: No such file"},
           {{"opt", cut, "-o", folder / "out.hr"}, "cut.pb: not a binary GraphDef: it is cut off"},
           {{"opt", model, "-o", folder / "out.json"}, "the extension must be"},
           {{"opt", model, "-o", folder / "absent/out.hr"}, "cannot write it"}}) {
    const ProgramRun outcome = run_headrace(arguments);
    EXPECT_EQ(outcome.status, 2) << message;
    EXPECT_THAT(outcome.err, HasSubstr(message));
    EXPECT_EQ(outcome.out, "");
  }
  EXPECT_EQ(folder.names(), before);
}

TEST_F(Cli, AnInitNodeIsNotRunAgainAsASink) {
  const std::string counter = folder.write("counter.hr", R"(headrace 1
v = VariableV2() dtype=int32
one = Const() value=int32<>[1]
init = Assign(v, one)
bump = AssignAdd(v, one)
y = Neg(v))");
  EXPECT_EQ(output_of({"run", counter, "--init", "init", "--init", "bump"}), "y = int32[] {-2}\n");
}

TEST_F(Cli, AFailedWriteLeavesEarlierOutputs) {
  std::filesystem::create_directory(folder / "out1.npy");
  folder.write("out0.npy", "earlier");
  EXPECT_EQ(
      run_headrace({"run", model, "--fetch", "six", "--fetch", "six", "--out", folder / ""}).status,
      2);
  EXPECT_EQ(read_file(folder / "out0.npy"), "earlier");
}

}  // namespace
}  // namespace headrace
