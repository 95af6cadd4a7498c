#include "graph/storage/ordering.h"

#include <boost/graph/compressed_sparse_row_graph.hpp>

#include "graph/dependency_order.h"

namespace headrace {

std::vector<int> order_by_needs(const std::vector<std::vector<int>>& needs,
                                const std::function<std::string(int)>& name_of) {
  std::vector<std::pair<int, int>> edges;
  for (int i = 0; i < std::ssize(needs); ++i) {
    for (const int needed : needs[i]) edges.emplace_back(i, needed);
  }
  const boost::compressed_sparse_row_graph<> dependencies(boost::edges_are_sorted, edges.begin(),
                                                          edges.end(), needs.size(), edges.size());
  return dependency_order(dependencies, name_of);
}

}  // namespace headrace
