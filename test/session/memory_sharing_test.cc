#include <fmt/format.h>

#include <headrace/datasets.h>
#include <headrace/ops.h>

#include "test/support/helpers.h"

// What the plans and the resources of a session hold on to.
namespace headrace {
namespace {

TEST(Plans, ShareTheConstantsThatTheyFold) {
  Module module(op_registry());
  Builder builder(module);
  const Expr weights = builder.constant(random_tensor(DType::kFloat32, {64, 32}));
  builder.op("Transpose", {weights, builder.constant(tensor("int32<2>[1,0]"))}).named("folded");
  builder.constant(1).named("other");
  const Session session(module);
  const Tensor first = session.run({"folded"})[0];
  EXPECT_EQ(session.run({"folded", "other"})[0].data(), first.data());
}

TEST(AnonymousVariables, AreNewInEachRunAndApartFromEachOther) {
  const std::string anonymous =
      R"(VarHandleOp() dtype=int32 shape=<> shared_name="cd2c89b7-88b7-44c8-ad83-06c2a9158347")";
  const Module module = parse(fmt::format(R"(
    a = {0}
    b = {0}
    one = Const() value=int32<>[1]
    ten = Const() value=int32<>[10]
    was_set = VarIsInitializedOp(a)
    set_a = AssignVariableOp(a, one, ^was_set)
    set_b = AssignVariableOp(b, ten, ^set_a)
    read_a = ReadVariableOp(a, ^set_b) dtype=int32
    read_b = ReadVariableOp(b, ^set_b) dtype=int32
    y = AddV2(read_a, read_b))",
                                          anonymous));
  const Session session(module);
  for (int run = 0; run < 2; ++run)
    EXPECT_THAT(session.run({"y", "was_set"}),
                ElementsAre(Tensor::scalar(11), Tensor::scalar(false)));
}

TEST(Containers, RefuseToHoldTheirOwnHandles) {
  const std::string containers = R"(
    open = Const() value=int32<>[-1]
    zero = Const() value=int32<>[0]
    stack = StackV2(open) elem_type=resource
    array = TensorArrayV3(zero) dtype=resource dynamic_size=true
    queue = FIFOQueueV2() component_types=[resource]
    variable = VarHandleOp() dtype=variant
    iterator = IteratorV2()
    empty = EmptyTensorList(open, open) element_dtype=resource
  )";
  for (const char* ring :
       {"y = StackPushV2(stack, stack)", "y = TensorArrayWriteV3(array, zero, array, array:1)",
        "y = QueueEnqueueV2(queue, queue)",
        "list = TensorListPushBack(empty, variable)\n y = AssignVariableOp(variable, list)",
        "first = QueueEnqueueV2(queue, stack)\n y = StackPushV2(stack, queue, ^first)",
        "data = TensorDataset(iterator)\n y = MakeIterator(data, iterator)"}) {
    EXPECT_THAT(error_of([&] { Session(parse(containers + ring)).run({}, {}, {"y"}); }),
                HasSubstr("cannot hold its own handle"));
  }
}

TEST(BuiltShuffles, KeepAFixedOrderForAllThatIsDerivedFromThem) {
  Module module(op_registry());
  Builder builder(module);
  const DatasetExpr fixed = DatasetExpr::range(builder, 50).shuffle(50, std::nullopt, false);
  std::set<std::int64_t> rows;
  for (const DatasetExpr& part : {fixed.take(40), fixed.skip(40)}) {
    DatasetIterator iterator(Session(module).run({part.handle().name()})[0]);
    for (std::vector<Tensor> element; iterator.next(element);)
      rows.insert(element[0].item<std::int64_t>());
  }
  EXPECT_EQ(rows.size(), 50);
}

}  // namespace
}  // namespace headrace
