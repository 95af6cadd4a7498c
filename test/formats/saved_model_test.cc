#include <numeric>

#include <headrace/saved_model.h>

#include "formats/files/files.h"
#include "test/support/helpers.h"

// The models are written by test/data/record_saved_models.py.
namespace headrace {
namespace {

std::filesystem::path recorded_model(const std::string& name) {
  return source_path("test/data/saved_models") / name;
}

std::map<std::string, Tensor> run_signature(const SavedModel& model, const Session& session,
                                            const std::string& name = "",
                                            const std::vector<Tensor>& inputs = {}) {
  const SignatureDef& signature = model.signature(name);
  Signature tensors;
  for (const auto& input : signature.inputs) tensors.feeds.push_back(input.tensor);
  for (const auto& output : signature.outputs) tensors.fetches.push_back(output.tensor);
  const std::vector<Tensor> results = session.prepare(tensors)(inputs);
  std::map<std::string, Tensor> named;
  for (std::size_t i = 0; i < results.size(); ++i) named[signature.outputs[i].name] = results[i];
  return named;
}

TEST(SavedModels, RestoreShardsSlicesAndStringsByTheSaversKeys) {
  const SavedModel model = load_saved_model(recorded_model("checkpoint_forms"));
  EXPECT_THAT(model.tags, ElementsAre("only"));
  std::vector<float> table(420);
  std::iota(table.begin(), table.end(), 0.0F);
  for (const char* passes : {"none", "default", "freeze,default"}) {
    auto values = run_signature(model, Session(model.module, {.passes = passes}));
    EXPECT_EQ(values["rows"], Tensor::of({140, 3}, table));
    EXPECT_EQ(values["columns"], Tensor::of({140, 3}, table));
    EXPECT_EQ(values["words"], Tensor::of<std::string>({"", "two", std::string(200, '\xFF')}));
    EXPECT_EQ(values["flags"], tensor("bool<2>[true,false]"));
    EXPECT_EQ(values["first"], tensor("int64<>[1]"));  // each is saved under the other's name
    EXPECT_EQ(values["second"], tensor("int64<>[2]"));
  }
  EXPECT_THAT(unsupported_ops(model.module), testing::IsEmpty());  // the saver is gone
}

TEST(SavedModels, StartEachSessionFromTheCheckpointAndKeepStateWithinOne) {
  const SavedModel model = load_saved_model(recorded_model("functions") / "saved_model.pb");
  const auto calls = [&](const Session& session) {
    auto outputs = run_signature(model, session, "", {tensor("float32<1,2>[1,1]")});
    EXPECT_EQ(outputs["y"], tensor("float32<1,2>[4,6]"));
    return outputs["calls"].item<int>();
  };
  const Session session(model.module);
  EXPECT_EQ(calls(session), 11);
  EXPECT_EQ(calls(session), 12);
  EXPECT_EQ(calls(session.with_module(model.module)), 13);
  EXPECT_EQ(calls(Session(Module(op_registry())).with_module(model.module)), 11);
  EXPECT_EQ(calls(Session(load_module(recorded_model("functions")))), 11);
  for (const GraphFormat format : {GraphFormat::kHr, GraphFormat::kGraphDef})
    EXPECT_EQ(calls(Session(parse_module(serialize_module(model.module, format), format))), 11);
  EXPECT_EQ(run_signature(model, session, "path")["path"].item<std::string>(),
            recorded_model("functions") / "assets/vocabulary.txt");
}

TEST(SavedModels, RestoreAVariableOnceAndOnlyToItsOwnDType) {
  const Session session(parse(R"(
v = VarHandleOp() dtype=int32 shape=<> _initial_value=int32<>[1]
destroy = DestroyResourceOp(v)
exists = VarIsInitializedOp(v)
wrong = VariableV2() dtype=int32 shape=<> _initial_value=float32<>[1])"));
  session.run({}, {}, {"destroy"});
  EXPECT_EQ(session.run({"exists"})[0], Tensor::scalar(false));
  EXPECT_THAT(error_of([&] { session.run({"wrong"}); }), HasSubstr("its initial value is float32"));
}

TEST(SavedModels, SetVariablesAndFillTablesByTheInitOp) {
  const SavedModel model = load_saved_model(recorded_model("init_op"));
  const Session session(model.module);
  EXPECT_EQ(run_signature(model, session, "scale", {tensor("float32<1>[10]")})["scaled"],
            tensor("float32<1>[63]"));
  EXPECT_EQ(session.run({"path"})[0].item<std::string>(),
            recorded_model("init_op") / "assets/vocabulary.txt");
  EXPECT_EQ(session.run({"table_size"})[0], tensor("int64<>[1]"));
  EXPECT_EQ(run_signature(model, session, "look_up", {tensor(R"(string<>["a"])")})["id"],
            tensor("int32<>[7]"));
  EXPECT_THAT(error_of([&] { model.signature(); }, ErrorCode::kNotFound),
              HasSubstr("no signature is named 'serving_default'; it has look_up, scale"));
}

TEST(SavedModels, ChooseTheMetaGraphByItsTags) {
  const SavedModel model = load_saved_model(recorded_model("init_op"), {"train", "gpu"});
  EXPECT_EQ(Session(model.module).run({"five"})[0], Tensor::scalar(5));
  EXPECT_THAT(error_of([] { load_saved_model(recorded_model("init_op"), {"train"}); }),
              HasSubstr("no meta graph has the tags 'train'; it has 'serve', 'gpu,train'"));
}

TEST(SavedModels, AreToldFromAGraphDefOfTheSameName) {
  const ScratchFolder folder;
  for (const char* name : {"saved_model.pb", "saved_model.pbtxt"}) {
    save_module(parse("y = Const() value=int32<>[1]"), folder / name);
    EXPECT_EQ(load_module(folder / name).graph.size(), 1);
  }
}

TEST(SavedModels, InTextMayBeginWithAByteOrderMarkAndAComment) {
  const ScratchFolder folder;
  const std::string start = "\xEF\xBB\xBF# a note\r\n\r\n";
  const std::string graph = "node { name: 'y' op: 'NoOp' }\r\n";
  for (const std::string& text : {graph, "meta_graphs { graph_def { " + graph + " } }"})
    EXPECT_EQ(load_module(folder.write("saved_model.pbtxt", start + text)).graph.size(), 1);
}

class DamagedSavedModel : public testing::Test {
 protected:
  DamagedSavedModel() {
    copy(recorded_model("checkpoint_forms"), model, std::filesystem::copy_options::recursive);
  }

  std::string load_error(std::optional<ErrorCode> code = {}) const {
    return error_of([&] { load_saved_model(model); }, code);
  }

  ScratchFolder folder;
  const std::filesystem::path model = folder / "model";
  const std::filesystem::path index = model / "variables/variables.index";
  const std::filesystem::path shard = model / "variables/variables.data-00001-of-00002";
};

TEST_F(DamagedSavedModel, NamesTheFileThatIsMissing) {
  remove(shard);
  EXPECT_THAT(load_error(ErrorCode::kNotFound), HasSubstr("data-00001-of-00002: cannot read it"));
  remove(index);
  EXPECT_THAT(load_error(ErrorCode::kNotFound), HasSubstr("variables.index: cannot read it"));
  remove_all(model / "variables");
  const Session session(load_module(model));
  EXPECT_THAT(error_of([&] { session.run({"first"}); }), HasSubstr("has no variables folder"));
  remove(model / "saved_model.pb");
  EXPECT_THAT(load_error(ErrorCode::kNotFound), HasSubstr("not a SavedModel"));
}

TEST_F(DamagedSavedModel, NamesTheFileThatIsCutOff) {
  for (const std::filesystem::path& file : {shard, index, model / "saved_model.pb"}) {
    resize_file(file, file_size(file) - 1);
    EXPECT_THAT(load_error(ErrorCode::kInvalidArgument), HasSubstr("cut off")) << file;
  }
}

TEST_F(DamagedSavedModel, NoticesAnyChangedByteOfItsCheckpoint) {
  for (const std::filesystem::path& file : {index, shard}) {
    const std::string bytes = read_file(file);
    constexpr std::size_t kFooterSize = 48;  // which is mostly padding
    for (std::size_t i = 0; i < bytes.size() - (file == index ? kFooterSize - 4 : 0); i += 3) {
      std::string changed = bytes;
      changed[i] = static_cast<char>(changed[i] ^ 0x10);
      write_file(file, changed);
      EXPECT_THAT(load_error(), AllOf(HasSubstr(file.filename().string()), HasSubstr("damaged")))
          << i;
    }
    write_file(file, bytes);
  }
}

TEST_F(DamagedSavedModel, RefusesAnotherModelsCheckpoint) {
  remove_all(model / "variables");
  copy(recorded_model("functions") / "variables", model / "variables");
  EXPECT_THAT(load_error(ErrorCode::kNotFound), HasSubstr("the checkpoint does not have it"));
}

}  // namespace
}  // namespace headrace
