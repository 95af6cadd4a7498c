#include "formats/onnx/export/draft.h"
#include "formats/onnx/export/spellings.h"
#include "formats/onnx/tensors.h"

namespace headrace::onnx::exporting {
namespace {

const Function& function_in(const Target& t, const char* attr) {
  return t.frame.sheet().draft().module().function(t.node.attr<FunctionRef>(attr).name);
}

void attach(proto::Node& node, const std::string& name, proto::Graph graph) {
  proto::Attribute& attribute = *node.add_attribute();
  attribute.set_name(name);
  attribute.set_type(proto::Attribute::GRAPH);
  graph.set_name(node.name() + "/" + name);
  *attribute.mutable_g() = std::move(graph);
}

Name truth_of(const Target& t, Sheet& sheet, const Wire& wire, const Type& type) {
  if (type.shape.rank() > 0) unspellable("a condition that is not a scalar");
  const Name condition = sheet.in_layout(t.node, wire, {});
  return type.dtype == DType::kBool
             ? condition
             : sheet.add(t.node, "Cast", {condition}, {{"to", DType::kBool}}).output(0);
}

Wires spell_if(const Target& t) {
  Sheet& sheet = t.frame.sheet();
  const int count = static_cast<int>(t.node.outputs.size());
  std::map<std::string, proto::Graph> branches;
  for (const char* attr : {"then_branch", "else_branch"}) {
    Sheet inner(sheet.draft(), branches[attr]);
    const Wires results = t.frame.call(function_in(t, attr), inner, t.wires(1));
    if (std::ssize(results) != count) reject("its {} returns {} values", attr, results.size());
    for (int i = 0; i < count; ++i) inner.add_output(t.node, results[i], {t.node.outputs[i].dtype});
  }
  proto::Node& node =
      sheet.add(t.node, "If", {truth_of(t, sheet, t.wire(0), t.node.inputs[0].type())}, {}, count);
  for (auto& [attr, graph] : branches) attach(node, attr, std::move(graph));
  return {node.output().begin(), node.output().end()};
}

/// A While as a Loop, which tests its condition once before and then at the end of each round.
class LoopWriter {
 public:
  explicit LoopWriter(const Target& t)
      : t_(t),
        test_(function_in(t, "cond")),
        body_(function_in(t, "body")),
        results_(body_.body.results()),
        initial_(t.wires()) {
    const std::vector<const Node*> parameters = body_.body.arguments();
    if (parameters.size() != initial_.size() || results_.size() != initial_.size() ||
        test_.body.arguments().size() != initial_.size() || test_.body.results().size() != 1)
      reject("its functions do not fit its inputs");
    for (int i = 0; i < std::ssize(initial_); ++i) {
      if (results_[i]->inputs[0].node != parameters[i])
        (is_only_filled(i, *parameters[i]) ? stacked_ : carried_).push_back(i);
    }
  }

  Wires write() {
    Sheet& sheet = t_.frame.sheet();
    Names inputs{"", goes_on(sheet, initial_)};
    for (const int i : carried_) inputs.push_back(t_[i]);
    proto::Graph body = draw_body();
    proto::Node& loop =
        sheet.add(t_.node, "Loop", inputs, {}, static_cast<int>(carried_.size() + stacked_.size()));
    attach(loop, "body", std::move(body));
    Wires outputs = initial_;
    auto name = loop.output().begin();
    for (const int i : carried_) outputs[i] = *name++;
    for (const int i : stacked_) (outputs[i] = *name++).is_stacked = true;
    return outputs;
  }

 private:
  /// Whether variable i is a list that starts empty, gets one item a round, and is then stacked.
  bool is_only_filled(int i, const Node& parameter) const {
    const Node& push = *results_[i]->inputs[0].node;
    const auto is_stacking = [&](const Use& use) {
      return use.port != i || use.consumer->op == "TensorListStack";
    };
    return t_.node.inputs[i].node->op == "EmptyTensorList" && push.op == "TensorListPushBack" &&
           push.inputs[0].node == &parameter && body_.body.use_count(parameter) == 1 &&
           body_.body.use_count(push) == 1 &&
           test_.body.use_count(*test_.body.arguments()[i]) == 0 &&
           std::ranges::all_of(t_.frame.graph().uses(t_.node), is_stacking);
  }

  Name goes_on(Sheet& sheet, const Wires& variables) const {
    return truth_of(t_, sheet, t_.frame.call(test_, sheet, variables)[0],
                    test_.body.results()[0]->inputs[0].type());
  }

  proto::Graph draw_body() const {
    proto::Graph graph;
    Sheet sheet(t_.frame.sheet().draft(), graph);
    const auto add_input = [&](const Type& type) {
      const Name name = sheet.draft().fresh_name(t_.node.name + "/variable");
      is_handle(type.dtype) ? graph.add_input()->set_name(name)
                            : write_value_info({name, type}, *graph.add_input());
      return name;
    };
    add_input({DType::kInt64, {}});
    add_input({DType::kBool, {}});
    Wires variables = initial_;
    for (const int i : carried_) variables[i] = add_input(t_.node.outputs[i]);
    const Frame round = t_.frame.enter(body_, sheet, variables);
    for (const int i : carried_) variables[i] = round.wire(results_[i]->inputs[0]);
    sheet.add_output(t_.node, goes_on(sheet, variables), {DType::kBool, {}});
    for (const int i : carried_) sheet.add_output(t_.node, variables[i], t_.node.outputs[i]);
    for (const int i : stacked_) {
      const Value& item = results_[i]->inputs[0].node->inputs[1];
      sheet.add_output(t_.node, round.wire(item), item.type());
    }
    return graph;
  }

  const Target& t_;
  const Function& test_;
  const Function& body_;
  std::vector<const Node*> results_;
  Wires initial_;
  std::vector<int> carried_;  // a variable that is in neither never changes
  std::vector<int> stacked_;
};

/// Its items are zeros, of their shape if that is known.
Wires spell_reserved_list(const Target& t) {
  const std::optional<Integers> item = t.known(0);
  const bool is_known =
      item && std::ranges::none_of(*item, [](std::int64_t size) { return size < 0; });
  // Compress hides the rank, which ONNX's inference would take for that of all later items.
  const Name sizes =
      is_known
          ? t.add("Concat", {t.as_vector(1), t.integers(*item)}, {{"axis", 0}})
          : t.add("Compress", {t.as_vector(1), t.constant(Tensor::scalar(true).reshaped({1}))});
  const Name zeros = t.add("ConstantOfShape", {sizes},
                           {{"value", Tensor::zeros(t.node.attr<DType>("element_dtype"), {1})}});
  return t.add("SplitToSequence", {zeros}, {{"keepdims", false}});
}

void add_list_spellings(Spellings& table) {
  table["EmptyTensorList"] = [](const Target& t) {
    return t.add("SequenceEmpty", {}, {{"dtype", t.node.attr<DType>("element_dtype")}});
  };
  table["TensorListReserve"] = spell_reserved_list;
  table["TensorListFromTensor"] = [](const Target& t) {
    return t.add("SplitToSequence", {t[0]}, {{"keepdims", false}});
  };
  table["TensorListPushBack"] = [](const Target& t) { return t.add("SequenceInsert", t.inputs()); };
  table["TensorListGetItem"] = [](const Target& t) { return t.add("SequenceAt", {t[0], t[1]}); };
  table["TensorListSetItem"] = [](const Target& t) {
    if (t.node.attr<bool>("resize_if_index_out_of_bounds")) unspellable("a list that grows");
    return t.add("SequenceInsert", {t.add("SequenceErase", {t[0], t[1]}), t[2], t[1]});
  };
  table["TensorListLength"] = [](const Target& t) {
    return t.cast_to(t.add("SequenceLength", {t[0]}), DType::kInt64, DType::kInt32);
  };
  table["TensorListStack"] = [](const Target& t) {
    return t.wire(0).is_stacked
               ? t[0]
               : t.add("ConcatFromSequence", {t[0]}, {{"axis", 0}, {"new_axis", true}});
  };
  table["TensorListConcat"] = table["TensorListConcatV2"] = [](const Target& t) {
    return t.add("ConcatFromSequence", {t[0]}, {{"axis", 0}});
  };
}

}  // namespace

void add_control_spellings(Spellings& table) {
  table["PartitionedCall"] = table["StatefulPartitionedCall"] = [](const Target& t) {
    return t.frame.call(function_in(t, "f"), t.frame.sheet(), t.wires());
  };
  table["If"] = table["StatelessIf"] = spell_if;
  table["While"] = table["StatelessWhile"] = [](const Target& t) { return LoopWriter(t).write(); };
  add_list_spellings(table);
}

}  // namespace headrace::onnx::exporting
