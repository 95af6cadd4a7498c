#include <headrace/saved_model.h>

#include "test/support/helpers.h"

namespace headrace {
namespace {

int count_after_serving(const Session& session, const SavedModel& model) {
  const SignatureDef& signature = model.signature();
  const Tensor row = Tensor::of<float>({1, 2}, {1, 1});
  return session.run({signature.outputs[0].tensor}, {{signature.inputs[0].tensor, row}})[0]
      .values<int>()[0];
}

TEST(Saving, ASessionWritesItsValuesAndAModelItsFirstOnes) {
  const ScratchFolder folder;
  const SavedModel model = load_saved_model(source_path("test/data/saved_models/functions"));
  const Session session(model.module);
  EXPECT_EQ(count_after_serving(session, model), 11);
  EXPECT_EQ(session.variables().at("count"), Tensor::scalar(11));
  session.save(folder / "trained", model);
  save_saved_model(model, folder / "fresh");
  for (const auto& [name, count] : {std::pair("trained", 12), std::pair("fresh", 11)}) {
    const SavedModel loaded = load_saved_model(folder / name);
    EXPECT_EQ(count_after_serving(Session(loaded.module), loaded), count);
  }
}

TEST(Saving, AModuleKeepsVariablesAndTablesOfEveryKind) {
  const ScratchFolder folder;
  const Session session(parse_module(R"(headrace 1
words = VariableV2() dtype=string shape=<1> _initial_value=string<1>["a"]
longer = Const() value=string<2>["b",""]
grow = Assign(words, longer) validate_shape=false
empty = Const() value=int64<>[-1]
deleted = Const() value=int64<>[-2]
table = MutableDenseHashTableV2(empty, deleted) key_dtype=int64 value_dtype=int64
keys = Const() value=int64<3>[0,8,16]
insert = LookupTableInsertV2(table, keys, keys)
found = LookupTableFindV2(table, keys, empty)
inner = StatefulPartitionedCall() f=@count Tout=[int32]
function count {
  n = VarHandleOp() dtype=int32 shape=<> shared_name="n" _initial_value=int32<>[0]
  one = Const() value=int32<>[1]
  add = AssignAddVariableOp(n, one)
  read = ReadVariableOp(n, ^add) dtype=int32
  result = _Retval(read) index=0
})",
                                     GraphFormat::kHr));
  session.run({}, {}, {"grow", "insert", "inner"});
  session.save(folder / "model");
  EXPECT_THAT(Session(load_module(folder / "model")).run({"words", "found", "inner"}),
              ElementsAre(Tensor::of<std::string>({"b", ""}), Tensor::of<std::int64_t>({0, 8, 16}),
                          Tensor::scalar(2)));
}

}  // namespace
}  // namespace headrace
