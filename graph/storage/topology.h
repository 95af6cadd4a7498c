#pragma once

#include <boost/container/small_vector.hpp>
#include <boost/graph/adjacency_list.hpp>
#include <boost/range/iterator_range.hpp>

#include <headrace/tensor_name.h>

namespace headrace {

/// Selects, as boost::vecS does, a list of edges that lies in its vertex while it is short.
struct InlineEdgesS {};

template <class Edge>
struct InlineEdges : boost::container::small_vector<Edge, 2> {
  friend boost::graph_detail::vector_tag container_category(const InlineEdges& /*edges*/) {
    return {};
  }
};

}  // namespace headrace

template <class Edge>
struct boost::container_gen<headrace::InlineEdgesS, Edge> {
  using type = headrace::InlineEdges<Edge>;
};

template <>
struct boost::parallel_edge_traits<headrace::InlineEdgesS> {
  using type = boost::allow_parallel_edge_tag;
};

namespace headrace {

struct EdgeInfo {
  int input = kControlPort;
  int port = kControlPort;
  bool is_live = true;
};

/// Vertex i is node i. Boost's removals take time linear in a degree or in the whole graph, so
/// erased nodes and edges stay as tombstones until the graph is copied. All edges lie in one
/// vector, so adding one invalidates the descriptors of the others.
using Topology =
    boost::adjacency_list<InlineEdgesS, boost::vecS, boost::bidirectionalS, boost::no_property,
                          EdgeInfo, boost::no_property, boost::vecS>;

}  // namespace headrace
