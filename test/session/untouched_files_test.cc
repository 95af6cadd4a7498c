#include <fmt/format.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <headrace/saved_model.h>

#include "test/cli/program.h"
#include "test/support/helpers.h"

// Loading, describing and optimizing a graph must open none of the files that it names.
namespace headrace {
namespace {

class NamedFiles : public testing::Test {
 protected:
  NamedFiles() {
    std::filesystem::create_directories(folder / "model/assets");
    folder.write("model/assets/text", "first");
    inotify_add_watch(watch_, (folder / "model/assets").c_str(), IN_ALL_EVENTS);
  }
  ~NamedFiles() override { close(watch_); }

  /// Whether the assets' folder, or a file in it, has been opened since the last call.
  bool were_touched() const {
    std::array<char, 1 << 16> events;
    return read(watch_, events.data(), events.size()) > 0;
  }

  /// A SavedModel with this graph, whose node `init` is its init op and `asset` its asset.
  std::string save_model(const std::string& graph) const {
    folder.write(
        "model/saved_model.pbtxt",
        fmt::format(R"(meta_graphs {{ graph_def {{ {} }}
  collection_def {{ key: "legacy_init_op" value {{ node_list {{ value: "init" }} }} }}
  asset_file_def {{ tensor_info {{ name: "asset:0" }} filename: "text" }} }})",
                    serialize_module(parse("asset = Const() value=string<>[\"text\"]\n" + graph),
                                     GraphFormat::kGraphDefText)));
    return folder / "model";
  }

  void describe_and_optimize(const std::string& graph) const {
    for (const auto& command : std::vector<std::vector<std::string>>{
             {"info", graph}, {"opt", graph}, {"opt", graph, "--passes", "freeze,fast"}}) {
      const ProgramRun outcome = run_headrace(command);
      EXPECT_EQ(outcome.status, 0) << outcome.err;
    }
  }

  ScratchFolder folder;

 private:
  int watch_ = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
};

TEST_F(NamedFiles, AreOpenedOnlyByARun) {
  const std::string graph = folder.write("graph.hr", fmt::format(R"(headrace 1
path = Const() value=string<>["{0}/text"]
pattern = Const() value=string<>["{0}/*"]
none = Const() value=string<>[""]
zero = Const() value=int64<>[0]
text = ReadFile(path)
length = StringLength(text)
names = MatchingFiles(pattern)
count = Size(names)
called = PartitionedCall(path) f=@read Tout=[string]
lines = TextLineDataset(path, none, zero)
mapped = MapDataset(lines, path) f=@read_captured output_types=[string] output_shapes=[<>]
iterator = IteratorV2() output_types=[string] output_shapes=[<>]
start = MakeIterator(mapped, iterator)
next = IteratorGetNext(iterator, ^start) output_types=[string] output_shapes=[<>]
function read {{
  name = _Arg() T=string index=0
  text = ReadFile(name)
  result = _Retval(text) index=0
}}
function read_captured {{
  line = _Arg() T=string index=0
  name = _Arg() T=string index=1
  text = ReadFile(name)
  result = _Retval(text) index=0
}})",
                                                                 folder / "model/assets"));
  describe_and_optimize(graph);
  const Session session(load_module(graph));
  for (const char* fetch : {"length", "count", "called", "next"}) {
    const Callable callable = session.prepare({.fetches = {fetch}});
    EXPECT_FALSE(were_touched()) << fetch;
    callable();
    EXPECT_TRUE(were_touched()) << fetch;
  }
}

TEST_F(NamedFiles, AreReadByAnInitOpOnceASessionNeedsItsVariables) {
  const std::string model = save_model(R"(
text = VariableV2() dtype=string shape=<>
contents = ReadFile(asset)
set = Assign(text, contents)
runs = VarHandleOp() dtype=int32 shape=<> _initial_value=int32<>[10]
one = Const() value=int32<>[1]
count = AssignAddVariableOp(runs, one)
run_count = ReadVariableOp(runs) dtype=int32
init = NoOp(^set, ^count))");
  describe_and_optimize(model);
  const Module module = load_module(model);
  const Signature wanted{.fetches = {"text", "run_count"}};
  std::vector<Module> forms = {module, optimize(module, wanted, "freeze,default")};
  for (const GraphFormat format : {GraphFormat::kHr, GraphFormat::kGraphDef})
    forms.push_back(parse_module(serialize_module(module, format), format));
  for (const Module& form : forms) {
    const Session session(form);
    const Callable callable = session.prepare(wanted);
    EXPECT_FALSE(were_touched());
    EXPECT_THAT(callable(), ElementsAre(Tensor::scalar<std::string>("first"), Tensor::scalar(11)));
    EXPECT_TRUE(were_touched());
    EXPECT_THAT(session.run({"run_count"}), ElementsAre(Tensor::scalar(11)));
  }
}

TEST_F(NamedFiles, AreReadByAnInitOpOnceASessionNeedsItsTable) {
  const std::string model = save_model(R"(
table = HashTableV2() key_dtype=string value_dtype=int64 shared_name="words"
init = InitializeTableFromTextFileV2(table, asset) key_index=-2 value_index=-1
size = LookupTableSizeV2(table)
called = StatefulPartitionedCall() f=@size Tout=[int64]
function size {
  same = HashTableV2() key_dtype=string value_dtype=int64 shared_name="words"
  count = LookupTableSizeV2(same)
  result = _Retval(count) index=0
})");
  describe_and_optimize(model);
  for (const char* fetch : {"size", "called"}) {
    const Session session(optimize(load_module(model), {.fetches = {fetch}}));
    EXPECT_FALSE(were_touched());
    EXPECT_THAT(session.run({fetch}), ElementsAre(tensor("int64<>[1]")));
    EXPECT_TRUE(were_touched());
  }
}

TEST_F(NamedFiles, AnInitOpRunsWhatItCanAndEachEffectOnce) {
  const Session session(load_module(save_model(R"(
runs = VarHandleOp() dtype=int32 shape=<> _initial_value=int32<>[10]
one = Const() value=int32<>[1]
count = AssignAddVariableOp(runs, one)
run_count = ReadVariableOp(runs) dtype=int32
text = VariableV2() dtype=string shape=<>
contents = ReadFile(asset, ^count)
set = Assign(text, contents)
lost = VariableV2() dtype=int32 shape=<>
unknown = NoSuchOp()
set_lost = Assign(lost, unknown) T=int32
init = NoOp(^set, ^count, ^set_lost))")));
  EXPECT_THAT(session.run({"run_count", "text"}),
              ElementsAre(Tensor::scalar(11), Tensor::scalar<std::string>("first")));
  EXPECT_THAT(error_of([&] { session.run({"lost"}); }, ErrorCode::kFailedPrecondition),
              AllOf(HasSubstr("the init op that sets it cannot run"), HasSubstr("NoSuchOp")));
}

TEST_F(NamedFiles, AnInitOpThatNeverEndsHoldsUpOnlyARunWhichCanBeCancelled) {
  const std::string model = save_model(R"(
v = VariableV2() dtype=bool shape=<>
yes = Const() value=bool<>[true]
loop = While(yes) cond=@same body=@same
init = Assign(v, loop)
function same {
  x = _Arg() T=bool index=0
  result = _Retval(x) index=0
})");
  describe_and_optimize(model);
  const Session session(load_module(model));
  EXPECT_THAT(session.run({"yes"}), ElementsAre(Tensor::scalar(true)));
  error_of([&] { session.run({"v"}, {}, {}, {.should_cancel = [] { return true; }}); },
           ErrorCode::kCancelled);
}

}  // namespace
}  // namespace headrace
