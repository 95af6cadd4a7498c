#include "workbench/measure/profile.h"

#include <set>

namespace headrace::workbench {
namespace {

struct Total {
  int calls = 0;
  double seconds = 0;
};

Json ranked_rows(const std::map<std::string, Total>& totals, double all_seconds) {
  std::vector<std::pair<std::string, Total>> rows(totals.begin(), totals.end());
  std::ranges::stable_sort(rows, std::greater(),
                           [](const auto& row) { return row.second.seconds; });
  Json json = Json::array();
  for (const auto& [name, total] : rows) {
    json.push_back({{"name", name},
                    {"calls", total.calls},
                    {"seconds", total.seconds},
                    {"share", total.seconds / all_seconds}});
  }
  return json;
}

}  // namespace

Json chrome_trace(const Trace& trace, const Events& events) {
  using Microseconds = std::chrono::duration<double, std::micro>;
  Json list = Json::array();
  std::map<std::thread::id, std::size_t> tracks;
  const auto origin = events.empty() ? Trace::Clock::time_point()
                                     : std::ranges::min(events, {}, &Trace::Event::start).start;
  for (const Trace::Event& event : events) {
    const auto [track, is_new] = tracks.emplace(event.thread, tracks.size());
    if (is_new) {
      list.push_back({{"name", "thread_name"},
                      {"ph", "M"},
                      {"pid", 0},
                      {"tid", track->second},
                      {"args", {{"name", fmt::format("thread {}", track->second)}}}});
    }
    const Trace::Step& step = trace.steps()[event.step];
    list.push_back({{"name", step.name},
                    {"cat", step.op},
                    {"ph", "X"},
                    {"pid", 0},
                    {"tid", track->second},
                    {"ts", Microseconds(event.start - origin).count()},
                    {"dur", Microseconds(event.end - event.start).count()},
                    {"args", {{"op", step.op}, {"source_nodes", step.origins}}}});
  }
  return {{"traceEvents", list}};
}

Json profile(const Trace& trace, const Events& events) {
  std::map<std::string, Total> by_op;
  std::map<std::string, Total> by_node;
  double all_seconds = std::numeric_limits<double>::min();
  const auto add = [](Total& total, double seconds) {
    total = {total.calls + 1, total.seconds + seconds};
  };
  for (const Trace::Event& event : events) {
    const Trace::Step& step = trace.steps()[event.step];
    all_seconds += event.seconds();
    add(by_op[step.op], event.seconds());
    for (const std::string& origin : step.origins)
      add(by_node[origin], event.seconds() / static_cast<double>(step.origins.size()));
  }
  return {{"by_op", ranked_rows(by_op, all_seconds)},
          {"by_node", ranked_rows(by_node, all_seconds)}};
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
