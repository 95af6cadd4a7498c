#include <ranges>

#include <headrace/analysis.h>
#include <headrace/rewriter.h>

#include "core/fail.h"
#include "core/process/interruption.h"
#include "graph/hints.h"
#include "graph/infer.h"
#include "graph/rewriting/origins.h"
#include "graph/rewriting/removal.h"
#include "graph/rewriting/replacement_checks.h"
#include "graph/storage/census.h"
#include "graph/storage/graph_editor.h"
#include "graph/storage/prefetch.h"

namespace headrace {
namespace {

bool is_stateful(const Node* node) { return node->has(kStateful); }

/// A call counts as stateful whatever it calls, but has only the effects of its function. An
/// unknown op's cannot be checked.
bool has_known_effect(const Module& module, const Node& node) {
  if (!node.has(kStateful) || node.has(kUnknownOp)) return false;
  if (!is_call(node)) return true;
  const Graph& body = module.function(node.attr<FunctionRef>("f").name).body;
  return Census::of(body).has_op_that(
      [](const OpDef& def) { return (def.traits & (kStateful | kUnknownOp)) == kStateful; });
}

}  // namespace

Rewriter::Rewriter(Module& module, Graph& graph, detail::RewriteObserver observer)
    : module_(module), graph_(graph), observer_(std::move(observer)) {}

void Rewriter::for_each_node(const std::function<void(const Node&)>& visit) {
  const Nodes nodes = graph_.nodes();
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    prefetch_after(nodes, i);
    const Node* node = nodes[i];
    if (node->is_erased) continue;
    Interruption::tick();
    GraphEditor(graph_).refresh(*node);
    try {
      visit(*node);
    } catch (...) {
      rethrow_in(node->describe());
    }
    drop_all_additions();
  }
}

const Node& Rewriter::add(NodeSpec spec) {
  check_spelling(graph_.ops(), spec.op, spec.attrs);
  drop_hints(spec.attrs);
  if (!spec.name.empty()) spec.name = graph_.unique_name(spec.name);
  return *added_.emplace_back(&graph_.add(std::move(spec)));
}

Value Rewriter::add(std::string op, std::vector<Value> inputs, Attrs attrs) {
  return add({std::move(op), std::move(inputs), std::move(attrs)}).output();
}

Value Rewriter::constant(const Tensor& value) { return add("Const", {}, {{"value", value}}); }

FunctionRef Rewriter::add_function(std::string_view name, Function function) {
  GraphEditor(graph_).charge_for(function);
  return module_.add_function(name, std::move(function));
}

bool Rewriter::replace(const Node& node, std::span<const Value> values) {
  if (values.empty()) reject("a node without outputs must be replaced by a node");
  Nodes producers;
  for (const Value& value : values) producers.push_back(value.node);
  return substitute(node, values, std::move(producers));
}

bool Rewriter::replace(const Node& node, const Node& replacement) {
  GraphEditor(graph_).check_owns(replacement);
  std::vector<Value> values;
  values.reserve(replacement.outputs.size());
  for (int port = 0; port < std::ssize(replacement.outputs); ++port) {
    values.push_back({&replacement, port});
  }
  return substitute(node, values, {&replacement});
}

bool Rewriter::substitute(const Node& node, std::span<const Value> values, Nodes stand_ins) {
  GraphEditor editor(graph_);
  editor.check_owns(node);
  check_replacement(editor, node, values);
  sort_unique(stand_ins);
  if (std::ranges::count(stand_ins, &node) > 0) reject("a node cannot replace itself");
  if (node.has(kStateful) && std::ranges::none_of(added_, is_stateful) && !is_wrapped(node) &&
      has_known_effect(module_, node)) {
    reject("it is stateful, and its replacement would lose the effect");
  }
  if (!may_rewrite(node)) {
    // Had the rewrite been made, these might have stayed, so the pass may go on to use them.
    std::ranges::move(std::exchange(added_, {}), std::back_inserter(held_back_));
    return false;
  }

  if (observer_.rewritten) observer_.rewritten({node, stand_ins, added_});
  redirect(node, values, stand_ins);
  drop_unused_additions();
  ++rewrite_count_;
  return true;
}

bool Rewriter::replace_each(std::span<const Value> old_values, std::span<const Value> values,
                            std::string_view rule) {
  Nodes nodes;
  Nodes stand_ins;
  GraphEditor editor(graph_);
  const auto by_port = replacements_by_node(graph_, editor, old_values, values, nodes);
  for (const Value& value : values) stand_ins.push_back(value.node);
  const bool is_allowed = may_rewrite(*nodes[0]);
  if (is_allowed) {
    if (observer_.rewritten)
      observer_.rewritten({*nodes[0], stand_ins, added_, std::span(nodes).subspan(1), rule});
    // Until its turn, this keeps each value from being erased along with an earlier node.
    const Node* keeper =
        nodes.size() > 1 ? &graph_.add({"IdentityN", {values.begin(), values.end()}}) : nullptr;
    Nodes later_additions;
    const int first_added_id = added_.empty() ? graph_.id_limit() : added_.front()->id;
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      Nodes own;
      for (const Value& value : by_port[i]) {
        if (value.node) own.push_back(value.node);
      }
      sort_unique(own);
      // To `redirect`, what was added is old by now, and so would not remember this node.
      if (i > 0 && own.back()->id >= first_added_id)
        absorb_origins(editor.origins(*own.back()), take_origins(editor, *nodes[i]));
      if (!nodes[i]->is_erased) redirect(*nodes[i], by_port[i], own);
      if (i == 0) later_additions = std::exchange(added_, {});
    }
    added_ = std::move(later_additions);
    if (keeper) added_.push_back(keeper);
    ++rewrite_count_;
  }
  drop_unused_additions();
  return is_allowed;
}

bool Rewriter::is_wrapped(const Node& node) const {
  return std::ranges::any_of(added_, [&](const Node* added) {
    return std::ranges::count(added->inputs, &node, &Value::node) > 0 ||
           std::ranges::count(control_inputs_by_id(graph_, *added), &node) > 0;
  });
}

void Rewriter::redirect(const Node& node, std::span<const Value> values, const Nodes& stand_ins) {
  GraphEditor editor(graph_);
  const bool stays = is_wrapped(node);
  const auto effects_added = std::ranges::count_if(added_, is_stateful);
  const int first_added_id = added_.empty() ? graph_.id_limit() : added_.front()->id;
  const auto is_added = [&](const Node* other) { return other->id >= first_added_id; };
  Removal removal = stays ? Removal() : plan_removal(graph_, editor, node, stand_ins);
  if (effects_added > 1) join_if_many(graph_, node, removal.waits);
  for (const Node* added : added_) {
    if (!added->has(kStateful)) continue;
    for (const Node* wait : removal.waits) editor.add_control_input(*added, *wait);
  }
  drop_implied(graph_, added_, removal.waits);
  drop_implied(graph_, stand_ins, removal.waits);
  join_if_many(graph_, node, removal.waits);
  // A node that was there before has other uses, which must not be held up: its new consumers wait.
  if (std::ranges::all_of(stand_ins, is_added)) {
    for (const Node* stand_in : stand_ins) {
      for (const Node* wait : removal.waits) editor.add_control_input(*stand_in, *wait);
    }
    removal.waits.clear();
  }
  Nodes awaited = stand_ins;
  std::erase_if(awaited, [&](const Node* stand_in) {
    return is_restored_variable(*stand_in) && editor.control_count(*stand_in) == 0;
  });
  if (awaited.size() > kMostLooseWaits &&
      std::ranges::count(graph_.uses(node), kControlPort, &Use::port) > 1 && !stays) {
    join_if_many(graph_, node, awaited);
  }
  editor.redirect_uses(node, values, awaited, removal.waits, first_added_id);

  const Node* heir = is_added(stand_ins.back()) && !stays ? stand_ins.back() : nullptr;
  hand_down_origins(editor, node, added_, heir, removal.erased);
  for (const Node* going : removal.erased) editor.erase(*going);
  if (heir) editor.rename(*heir, node.name);
  std::erase_if(added_, [&](const Node* added) { return has_sorted(stand_ins, added); });
}

bool Rewriter::replace_all(std::span<const Node* const> nodes, std::span<const Value> values,
                           const Node& replacement) {
  GraphEditor editor(graph_);
  if (nodes.empty() || std::ranges::count(added_, &replacement) == 0) {
    reject("nodes can be replaced together only by a node that was just added");
  }
  const auto replacements = group_replacements(graph_, editor, nodes, values, replacement);
  if (!may_rewrite(*nodes.back())) {
    drop_unused_additions();
    return false;
  }
  const std::array stand_ins = {&replacement};
  if (observer_.rewritten)
    observer_.rewritten({*nodes.back(), stand_ins, added_, nodes.first(nodes.size() - 1)});

  Nodes waits;
  Nodes producers;
  for (std::size_t i = nodes.size(); i-- > 0;) {
    const Node& node = *nodes[i];
    append_control_inputs(graph_, node, waits);
    for (const Value& input : node.inputs) producers.push_back(input.node);
    editor.redirect_uses(node, replacements[i], stand_ins, {}, replacement.id);
    editor.erase(node);
  }
  std::vector<std::string>& origins = editor.origins(replacement);
  origins.reserve(origins.size() + nodes.size());
  for (const Node* node : nodes) {
    if (node->origins.empty()) origins.push_back(node->name);
    std::ranges::move(editor.origins(*node), std::back_inserter(origins));
  }
  std::erase_if(producers, [](const Node* producer) { return producer->is_erased; });
  sort_unique(producers);
  drop_implied(graph_, {&replacement}, producers);
  for (const Node* dropped : producers) {
    if (dropped->op != "Const") {
      waits.push_back(dropped);
      continue;
    }
    if (graph_.use_count(*dropped) > 0) {
      append_waits_of_constant(graph_, editor, *dropped, waits);
      continue;
    }
    append_control_inputs(graph_, *dropped, waits);
    editor.erase(*dropped);
  }
  sort_unique(waits);
  drop_implied(graph_, {&replacement}, waits);
  for (const Node* wait : waits) {
    if (!wait->is_erased) editor.add_control_input(replacement, *wait);
  }
  // A name that was fetched must not come to mean another value.
  const bool is_alike = values.size() == 1 && values[0].node->outputs.size() == 1;
  editor.rename(replacement, graph_.unique_name(is_alike ? values[0].node->name
                                                         : nodes.back()->name + "/joined"));
  std::erase(added_, &replacement);
  drop_unused_additions();
  ++rewrite_count_;
  return true;
}

bool Rewriter::erase_if_dead(const Node& node) {
  GraphEditor editor(graph_);
  editor.check_owns(node);
  if (graph_.use_count(node) > 0 || !is_removable(node) || !may_rewrite(node)) return false;
  if (observer_.rewritten) observer_.rewritten({node});
  editor.erase(node);
  ++rewrite_count_;
  return true;
}

void Rewriter::erase_unused_functions() {
  if (&graph_ != &module_.graph) return;
  const std::set<std::string> used = reachable_functions(module_, graph_);
  rewrite_count_ += static_cast<int>(std::erase_if(
      module_.functions, [&](const auto& entry) { return !used.contains(entry.first); }));
}

bool Rewriter::may_rewrite(const Node& node) const {
  return !observer_.allows || observer_.allows(node);
}

void Rewriter::decline(const Node& node, std::string_view reason) const {
  if (observer_.declined) observer_.declined(node, reason);
}

void Rewriter::drop_unused_additions() {
  for (const Node* added : std::views::reverse(added_)) {
    if (!added->is_erased && graph_.use_count(*added) == 0) GraphEditor(graph_).erase(*added);
  }
  added_.clear();
}

void Rewriter::drop_all_additions() {
  added_.insert(added_.begin(), held_back_.begin(), held_back_.end());
  held_back_.clear();
  drop_unused_additions();
}

void Rewriter::finish() {
  drop_all_additions();
  if (rewrite_count_ > 0) GraphEditor(graph_).refresh_all();
}

}  // namespace headrace
