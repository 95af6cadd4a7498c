#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include <headrace/graph.h>

// What a pass can ask of a graph, and of the functions that it calls.
namespace headrace {

// A graph keeps count of its ops, so these six tell a pass at once that it has nothing to do.

/// False only if no node has one of these ops. An unknown op may be any.
bool may_have_op(const Graph& graph, std::initializer_list<std::string_view> ops);
bool has_op_that(const Graph& graph, const std::function<bool(const OpDef&)>& accepts);
bool has_trait(const Graph& graph, Trait trait);
/// In the order of their ids: the nodes that are stateful, unbounded, or on the boundary.
std::vector<const Node*> anchors_of(const Graph& graph);
/// Likewise those whose attributes name a function, and unknown ops, which may be functions.
std::vector<const Node*> callers_in(const Graph& graph);
bool has_callers(const Graph& graph);

/// The memory that a tensor's elements take, with the characters of its strings.
std::int64_t stored_bytes(const Tensor& tensor);

/// The deepest that one function may call another, which may call another and so on. Planning and
/// running recurse on this depth.
inline constexpr int kMaxCallDepth = 100;

/// As `Graph::control_inputs`, which is slower where there are many, since it compares names.
std::vector<const Node*> control_inputs_by_id(const Graph& graph, const Node& node);

/// A node's control inputs, and then the producer of each of its inputs.
std::vector<const Node*> predecessors_of(const Graph& graph, const Node& node);

/// How an op runs functions on its own inputs. Dataset stages and fused regions do not count.
enum class CallKind : std::uint8_t { kNone, kCall, kConditional, kLoop };
CallKind call_kind(const Node& node);
inline bool is_call(const Node& node) { return call_kind(node) == CallKind::kCall; }

/// On a call: what `output_shapes` is on a conditional or a loop.
inline constexpr const char* kResultShapesAttr = "_result_shapes";

/// The functions that a node's attributes name.
std::vector<std::string> called_functions(const Node& node);

/// Visits `graph` and, once each, the bodies of the functions that it can reach, directly or not;
/// with `only_needed`, through no node that `needed_nodes` leaves out. Throws if the module lacks
/// one. Returns their names.
std::set<std::string> for_each_called_graph(const Module& module, const Graph& graph,
                                            bool only_needed,
                                            const std::function<void(const Graph&)>& visit);

/// The functions that `graph` can reach, directly or not. Throws if the module lacks one.
std::set<std::string> reachable_functions(const Module& module, const Graph& graph);

/// The functions whose body `accepts` holds for, and those that name one of them, directly or not.
std::set<std::string> functions_reaching(const Module& module,
                                         const std::function<bool(const Graph&)>& accepts);

/// By node id: what a run of the graph needs for its results, targets and known effects.
std::vector<bool> needed_nodes(const Graph& graph);

/// Whether some node has no use, other than the graph's inputs and outputs.
bool has_loose_end(const Graph& graph);

/// Nodes that nothing uses, without the placeholders among them.
std::vector<const Node*> sinks(const Graph& graph);

}  // namespace headrace
