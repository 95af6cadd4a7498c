#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include <boost/graph/depth_first_search.hpp>

#include "core/fail.h"

namespace headrace {

/// Orders the vertices of a Boost graph whose edges lead from a node to what it depends on:
/// dependencies first, otherwise by number. On a cycle, throws with the names on it.
template <class Dependencies>
std::vector<int> dependency_order(const Dependencies& graph,
                                  const std::function<std::string(int)>& name_of) {
  using Edge = typename boost::graph_traits<Dependencies>::edge_descriptor;
  struct Visitor : boost::default_dfs_visitor {
    void discover_vertex(std::size_t vertex, const Dependencies& /*graph*/) {
      path->push_back(static_cast<int>(vertex));
    }
    void finish_vertex(std::size_t /*vertex*/, const Dependencies& /*graph*/) {
      order->push_back(path->back());
      path->pop_back();
    }
    void back_edge(Edge edge, const Dependencies& graph) {
      constexpr int kShownNames = 8;
      const auto start = std::ranges::find(*path, static_cast<int>(target(edge, graph)));
      std::string cycle;
      for (auto at = start; at != path->end() && at - start <= kShownNames; ++at) {
        cycle += at - start < kShownNames ? fmt::format("'{}' needs ", (*name_of)(*at)) : "... ";
      }
      reject("the graph has a cycle: {}'{}'", cycle, (*name_of)(*start));
    }
    std::vector<int>* path;
    std::vector<int>* order;
    const std::function<std::string(int)>* name_of;
  };
  std::vector<int> path;
  std::vector<int> order;
  order.reserve(num_vertices(graph));
  std::vector<boost::default_color_type> colors(num_vertices(graph), boost::white_color);
  const auto is_placed = [&](std::size_t vertex) { return colors[vertex] == boost::black_color; };
  for (std::size_t vertex = 0; vertex < colors.size(); ++vertex) {
    if (is_placed(vertex)) continue;
    // Most vertices come after all that they need, and starting a search allocates.
    const auto [first, last] = out_edges(vertex, graph);
    if (std::all_of(first, last, [&](Edge edge) { return is_placed(target(edge, graph)); })) {
      colors[vertex] = boost::black_color;
      order.push_back(static_cast<int>(vertex));
    } else {
      depth_first_visit(graph, vertex, Visitor{{}, &path, &order, &name_of}, colors.data());
    }
  }
  return order;
}

}  // namespace headrace
