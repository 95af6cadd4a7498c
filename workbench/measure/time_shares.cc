#include "workbench/measure/time_shares.h"

namespace headrace::workbench {
namespace {

struct RowTotal {
  int calls = 0;
  double seconds = 0;
  double operations = 0;
  double bytes = 0;
  // The time at the peak rate, of the nodes that each limit binds.
  double compute_seconds = 0;
  double memory_seconds = 0;

  void add(const RowTotal& node, double fraction) {
    ++calls;
    seconds += fraction * node.seconds;
    operations += fraction * node.operations;
    bytes += fraction * node.bytes;
    compute_seconds += fraction * node.compute_seconds;
    memory_seconds += fraction * node.memory_seconds;
  }
};

using RowTotals = std::map<std::string, RowTotal>;

RowTotal total_of_node(const NodeRun& node, Peaks* peaks) {
  const auto [operations, bytes, arithmetic] = node.work;
  RowTotal total{1, node.seconds, operations, bytes};
  if (!peaks) return total;
  const double compute = operations > 0 ? operations / peaks->operations_per_second(arithmetic) : 0;
  const double memory = bytes / peaks->bytes_per_second();
  (compute > memory ? total.compute_seconds : total.memory_seconds) = std::max(compute, memory);
  return total;
}

Json ranked_rows(const RowTotals& totals, double all_seconds) {
  std::vector<std::pair<std::string, RowTotal>> rows(totals.begin(), totals.end());
  std::ranges::stable_sort(rows, std::greater(),
                           [](const auto& row) { return row.second.seconds; });
  Json json = Json::array();
  for (const auto& [name, total] : rows) {
    const double at_peak = total.compute_seconds + total.memory_seconds;
    const bool has_share = at_peak > 0 && total.seconds > 0;
    const char* bound = total.compute_seconds > total.memory_seconds ? "compute" : "memory";
    json.push_back({{"name", name},
                    {"calls", total.calls},
                    {"seconds", total.seconds},
                    {"share", total.seconds / all_seconds},
                    {"operations", total.operations},
                    {"bytes", total.bytes},
                    {"peak_share", has_share ? Json(at_peak / total.seconds) : Json()},
                    {"bound", has_share ? Json(bound) : Json()}});
  }
  return json;
}

/// The name scope: "encoder/dense" for "encoder/dense/MatMul", and "" for a name without one.
std::string layer_of_name(const std::string& name) {
  const std::size_t slash = name.rfind('/');
  return slash == std::string::npos ? "" : name.substr(0, slash);
}

}  // namespace

Json time_shares(const Trace& trace, const std::vector<NodeRun>& nodes, Peaks* peaks) {
  RowTotals by_op;
  RowTotals by_node;
  RowTotals by_layer;
  double all_seconds = std::numeric_limits<double>::min();
  for (const NodeRun& node : nodes) {
    const RowTotal total = total_of_node(node, peaks);
    all_seconds += node.seconds;
    by_op[trace.steps()[node.event->step].op].add(total, 1);
    const double each = 1 / static_cast<double>(node.origins.size());
    std::map<std::string, double> layers;
    for (const std::string& origin : node.origins) {
      by_node[origin].add(total, each);
      layers[layer_of_name(origin)] += each;
    }
    for (const auto& [layer, fraction] : layers) by_layer[layer].add(total, fraction);
  }
  return {{"by_op", ranked_rows(by_op, all_seconds)},
          {"by_node", ranked_rows(by_node, all_seconds)},
          {"by_layer", ranked_rows(by_layer, all_seconds)}};
}

}  // namespace headrace::workbench
