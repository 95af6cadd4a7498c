#pragma once

#include "formats/tf1_flow/flow_functions.h"

// The steps of the import, in their order. In a function stateful nodes always run, while in the
// main graph a run takes only what its fetches need, and any name may be fetched.
namespace headrace::flow {

/// Takes placeholders out of the branch or loop that they were made in, so that they can be fed.
void hoist_placeholders(FlowGraph& graph);

/// Leaves no ref variable passing through control flow, as no function can take one.
void reroute_refs(FlowGraph& graph, const OpRegistry& ops);

/// Replaces frames by While nodes, with the conditionals in their functions structured.
void structure_loops(FlowGraph& graph, Library& library, bool is_function);

/// Replaces Switch and Merge by If nodes, in a graph that has no frames.
void structure_conds(FlowGraph& graph, Library& library, bool is_function);

}  // namespace headrace::flow
