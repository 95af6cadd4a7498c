#include "formats/tf1_flow/flow_frames.h"

#include "core/fail.h"

namespace headrace::flow {
namespace {

std::string describe_frame(const Frames& found, int frame) {
  if (frame == Frames::kRoot) return "outside all loops";
  return fmt::format("in frame '{}'", found.frames[frame].name);
}

/// A constant or a placeholder may be read in any frame.
bool is_everywhere(const Vertex& vertex, int frame) {
  return frame == Frames::kRoot &&
         (vertex.is("Const") || vertex.is("Placeholder") || vertex.is("PlaceholderWithDefault"));
}

int frame_of_inputs(const FlowGraph& graph, const Frames& found, int id) {
  if (graph[id].is("_Target")) return Frames::kRoot;
  int first = kNone;
  for (const Edge& input : graph[id].inputs) {
    if (graph.is_back_edge(id, input)) continue;
    if (graph[input.node].is("NextIteration"))
      reject("only a Merge can follow {}", graph.describe(input.node));
    const int frame = found.frame_of[input.node];
    if (is_everywhere(graph[input.node], frame)) continue;
    if (first == kNone) first = input.node;
    if (frame == found.frame_of[first]) continue;
    reject("its inputs are from different frames: '{}' is {}, and '{}' is {}",
           graph[first].spec.name, describe_frame(found, found.frame_of[first]),
           graph[input.node].spec.name, describe_frame(found, frame));
  }
  return first == kNone ? Frames::kRoot : found.frame_of[first];
}

const std::string& entered_frame_name(const Vertex& enter) {
  const auto attr = enter.spec.attrs.find("frame_name");
  if (attr == enter.spec.attrs.end() || !attr->second.get_if<std::string>())
    reject("attribute 'frame_name' is missing");
  return *attr->second.get_if<std::string>();
}

void note_loop_variable(const FlowGraph& graph, Frames& found, int id) {
  const Vertex& merge = graph[id];
  for (int i = 0; i < merge.data_count(); ++i) {
    const Edge next = merge.inputs[i];
    if (!graph.is_back_edge(id, next)) continue;
    const Edge start = found.source(merge.inputs[i == 0 ? 1 : 0]);
    if (merge.data_count() != 2 || !graph[start.node].is("Enter"))
      reject("the Merge of a loop takes one Enter and one NextIteration");
    if (found.frame_of[next.node] != found.frame_of[id]) {
      reject("it is {}, but '{}' is {}", describe_frame(found, found.frame_of[id]),
             graph[next.node].spec.name, describe_frame(found, found.frame_of[next.node]));
    }
    const DType dtype = graph.dtype(next);
    if (dtype != merge.dtypes[0] && dtype != DType::kUnknown && merge.dtypes[0] != DType::kUnknown)
      reject("it starts as {}, but goes on as {}", to_string(merge.dtypes[0]), to_string(dtype));
    found.variables[id] = {start, next.node};
  }
}

}  // namespace

Frames::Frames(const FlowGraph& graph) : frame_of(graph.size()), sources(graph.size()) {
  std::map<std::pair<int, std::string>, int> by_name;
  const auto place = [&](int id) {
    const Vertex& vertex = graph[id];
    const int frame = frame_of[id] = frame_of_inputs(graph, *this, id);
    sources[id] = vertex.is("Identity") ? source(vertex.inputs[0]) : Edge{id};
    if (vertex.is("Enter")) {
      const std::string& name = entered_frame_name(vertex);
      const auto [entry, is_new] =
          by_name.try_emplace({frame, name}, static_cast<int>(frames.size()));
      if (is_new) frames.push_back({frame, name});
      frame_of[id] = entry->second;
      return;
    }
    const bool needs_loop =
        vertex.is("Exit") || vertex.is("NextIteration") || vertex.is("LoopCond");
    if (needs_loop && frame == kRoot) reject("it is in no loop: no Enter comes before it");
    if (vertex.is("_Retval") && frame != kRoot) reject("it leaves a loop without an Exit");
    if (vertex.is("Exit")) {
      frames[frame].exits.push_back(id);
      frame_of[id] = frames[frame].parent;
    }
    frames[frame_of[id]].members.push_back(id);
    if (vertex.is("Switch") && graph[source(vertex.inputs[1]).node].is("LoopCond"))
      loop_switches[id] = source(vertex.inputs[1]).node;
  };
  const auto for_each = [&](const auto& visit) {
    for (const int id : graph.order()) {
      try {
        visit(id);
      } catch (...) {
        rethrow_in(graph.describe(id));
      }
    }
  };
  for_each(place);
  for_each([&](int id) { note_loop_variable(graph, *this, id); });
}

}  // namespace headrace::flow
