#include "workbench/measure/profile.h"

#include <set>

namespace headrace::workbench {

std::vector<NodeRun> node_runs(const Trace& trace, const Events& events) {
  std::vector<NodeRun> nodes;
  for (const Trace::Event& event : events) {
    const Trace::Step& step = trace.steps()[event.step];
    nodes.push_back({&event, step.name, step.origins, event.seconds()});
  }
  // Of two that start together, the longer is the call.
  std::ranges::sort(nodes, [](const NodeRun& a, const NodeRun& b) {
    return std::tie(a.event->start, b.event->end) < std::tie(b.event->start, a.event->end);
  });
  std::map<std::thread::id, std::vector<NodeRun*>> unfinished;
  for (NodeRun& node : nodes) {
    std::vector<NodeRun*>& outer = unfinished[node.event->thread];
    while (!outer.empty() && outer.back()->event->end < node.event->end) outer.pop_back();
    if (trace.steps()[node.event->step].is_in_function && !outer.empty()) {
      NodeRun& call = *outer.back();
      call.seconds = std::max(0.0, call.seconds - node.event->seconds());
      const std::string scoped = call.name + "/" + node.name;
      std::ranges::replace(node.origins, node.name, scoped);
      node.name = scoped;
    }
    outer.push_back(&node);
    std::ranges::sort(node.origins);
    node.origins.erase(std::unique(node.origins.begin(), node.origins.end()), node.origins.end());
  }
  return nodes;
}

Json chrome_trace(const Trace& trace, const Events& events) {
  using Microseconds = std::chrono::duration<double, std::micro>;
  Json list = Json::array();
  std::map<std::thread::id, std::size_t> tracks;
  const auto origin = events.empty() ? Trace::Clock::time_point()
                                     : std::ranges::min(events, {}, &Trace::Event::start).start;
  for (const NodeRun& node : node_runs(trace, events)) {
    const Trace::Event& event = *node.event;
    const auto [track, is_new] = tracks.emplace(event.thread, tracks.size());
    if (is_new) {
      list.push_back({{"name", "thread_name"},
                      {"ph", "M"},
                      {"pid", 0},
                      {"tid", track->second},
                      {"args", {{"name", fmt::format("thread {}", track->second)}}}});
    }
    const Trace::Step& step = trace.steps()[event.step];
    list.push_back({{"name", node.name},
                    {"cat", step.op},
                    {"ph", "X"},
                    {"pid", 0},
                    {"tid", track->second},
                    {"ts", Microseconds(event.start - origin).count()},
                    {"dur", Microseconds(event.end - event.start).count()},
                    {"args", {{"op", step.op}, {"source_nodes", node.origins}}}});
  }
  return {{"traceEvents", list}};
}

Json stage_shares(const StageProfile& profile) {
  auto stages = profile.stages();
  std::erase_if(stages, [](const auto& stage) { return stage->nanoseconds == 0; });
  std::ranges::stable_sort(stages, std::greater(),
                           [](const auto& stage) { return stage->nanoseconds.load(); });
  double all_ns = 0;
  for (const auto& stage : stages) all_ns += static_cast<double>(stage->nanoseconds);
  Json rows = Json::array();
  for (const auto& stage : stages) {
    const auto ns = static_cast<double>(stage->nanoseconds);
    rows.push_back({{"name", stage->name},
                    {"op", stage->op},
                    {"source_nodes", stage->origins},
                    {"elements", stage->elements.load()},
                    {"calls", stage->elements.load()},
                    {"seconds", ns * 1e-9},
                    {"share", ns / all_ns}});
  }
  return rows;
}

int threads_used(const Events& events) {
  std::set<std::thread::id> threads;
  for (const Trace::Event& event : events) threads.insert(event.thread);
  return static_cast<int>(threads.size());
}

WorkAndSpan work_and_span(const Trace& trace, const Events& events) {
  std::map<int, double> least;
  for (const Trace::Event& event : events) {
    double& seconds = least.try_emplace(event.step, event.seconds()).first->second;
    seconds = std::min(seconds, event.seconds());
  }
  WorkAndSpan result;
  std::vector<double> finish(trace.steps().size());
  for (const auto& [step, seconds] : least) {
    for (const int before : trace.steps()[step].predecessors)
      finish[step] = std::max(finish[step], finish[before]);
    finish[step] += seconds;
    result = {result.work_seconds + seconds, std::max(result.critical_path_seconds, finish[step])};
  }
  return result;
}

}  // namespace headrace::workbench
