#include <map>

#include "core/fail.h"
#include "formats/tf1_flow/flow_steps.h"

// A Ref op passes on a token in the place of the variable, which keeps the order and the deadness.
// Each consumer gets an alias, a node that names the same variable, which waits for the token.
namespace headrace::flow {
namespace {

class RefRouter {
 public:
  RefRouter(FlowGraph& graph, const OpRegistry& ops)
      : graph_(graph), ops_(ops), is_token_(graph.size()) {}

  void visit(int id) {
    Vertex& vertex = graph_[id];
    if (vertex.is("Variable") || vertex.is("VariableV2")) {
      NodeSpec spec = vertex.spec;
      Attr& shared_name = spec.attrs.try_emplace("shared_name", "").first->second;
      if (shared_name == Attr("")) shared_name = spec.name;
      vertex.variable = std::make_shared<NodeSpec>(std::move(spec));
      return;
    }
    vertex.variable = passed_variable(id);
    if (vertex.variable) return pass_token(id);
    give_aliases(vertex);
  }

 private:
  using Variable = std::shared_ptr<const NodeSpec>;

  Variable variable_of(Edge value) const {
    const Vertex& producer = graph_[value.node];
    return value.port == 0 || producer.is("Switch") ? producer.variable : nullptr;
  }
  bool is_token(Edge value) const { return is_token_[value.node] && variable_of(value); }
  static int passed_count(const Vertex& vertex) {
    return vertex.is("Merge") ? vertex.data_count() : 1;
  }

  /// None for a RefMerge of different variables, which then merges their values.
  Variable passed_variable(int id) const {
    const Vertex& vertex = graph_[id];
    if (vertex.is("NextIteration")) {
      const auto wanted = looped_.find(id);
      if (wanted == looped_.end()) return nullptr;
      if (variable_of(vertex.inputs[0]) == wanted->second) return wanted->second;
      fail(ErrorCode::kUnimplemented, "{}: a loop variable must stay a ref of the same variable",
           graph_.describe(id));
    }
    Variable variable;
    for (int i = 0; vertex.is_ref_form && i < passed_count(vertex); ++i) {
      if (graph_.is_back_edge(id, vertex.inputs[i])) continue;
      const Variable passed = variable_of(vertex.inputs[i]);
      if (!passed || (variable && passed != variable)) return nullptr;
      variable = passed;
    }
    return variable;
  }

  void pass_token(int id) {
    Vertex& vertex = graph_[id];
    for (int i = 0; i < passed_count(vertex); ++i) {
      Edge& input = vertex.inputs[i];
      if (graph_.is_back_edge(id, input)) {
        looped_[input.node] = vertex.variable;
      } else if (!is_token(input)) {
        input = {graph_.add_constant(vertex.spec.name + "/start", Tensor::scalar(true),
                                     {after(input.node)})};
      }
    }
    is_token_[id] = true;
    vertex.spec.attrs.erase("T");
    vertex.dtypes[0] = DType::kBool;
    if (vertex.is("Switch")) vertex.dtypes[1] = DType::kBool;
    if (vertex.is("Exit") || vertex.is("Merge") || vertex.is("Identity")) {
      alias_after(vertex.spec.name, {id});  // which can be fetched in its place
      vertex.spec.name += "/token";
    }
  }

  void give_aliases(Vertex& vertex) {
    const OpDef& def = ops_.find(vertex.spec.op);
    for (int i = 0; i < vertex.data_count(); ++i) {
      Edge& input = vertex.inputs[i];
      if (is_token(input)) input = alias_after(vertex.spec.name + "/variable", input);
      if (i >= std::ssize(def.inputs) || !def.inputs[i].is_ref) continue;
      vertex.ref_inputs.push_back(i);
      if (i == 0 && !def.outputs.empty() && def.outputs[0].is_ref)
        vertex.variable = variable_of(input);
    }
  }

  Edge alias_after(const std::string& name, Edge token) {
    const Vertex& producer = graph_[token.node];
    const int pivot =
        producer.is("Switch") ? graph_.add_identity(name + "/pivot", token) : token.node;
    return {graph_.add_alias(name, producer, {after(pivot)})};
  }

  FlowGraph& graph_;
  const OpRegistry& ops_;
  std::vector<bool> is_token_;
  std::map<int, Variable> looped_;  // what a NextIteration must pass on
};

}  // namespace

void reroute_refs(FlowGraph& graph, const OpRegistry& ops) {
  RefRouter router(graph, ops);
  for (const int id : graph.order()) router.visit(id);
}

}  // namespace headrace::flow
