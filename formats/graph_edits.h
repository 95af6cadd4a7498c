#pragma once

#include <functional>

#include <headrace/graph.h>

// What loading and saving do to a graph that has state.
namespace headrace {

/// On the iterators that stand for a run that is put off.
inline constexpr const char* kRunsOnceAttr = "_runs_once";

/// The main graph, and then the functions' bodies.
std::vector<Graph*> graphs_in(Module& module);
std::vector<const Node*> nodes_in(const Module& module);

/// Adds to `result` each node of `source`, as `edit(node, spec)` leaves it. A node whose op it
/// clears is left out, with the control edges from it.
void copy_edited(const Graph& source, Graph& result,
                 const std::function<void(const Node&, NodeSpec&)>& edit);

/// A node that calls the factory once in each session. TensorFlow knows its op too.
NodeSpec running_once(const FunctionRef& factory);
/// Makes a body that has only effects into such a factory.
Function as_factory(Graph body);

/// Whether all executions of the node give the same variable.
bool is_lasting_variable(const Node& node);
/// What `variable_key` is to a variable.
std::string table_key(const Node& table);

}  // namespace headrace
