#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include <fmt/format.h>

#include "formats/codecs.h"
#include "workbench/report/svg.h"

namespace headrace::workbench {
namespace {

constexpr std::size_t kMostDrawn = 60;
constexpr int kBoxWidth = 104;
constexpr int kBoxHeight = 30;
constexpr int kColumn = kBoxWidth + 10;
constexpr int kLayer = kBoxHeight + 16;

std::vector<const Node*> predecessors_of(const Graph& graph, const Node& node) {
  std::vector<const Node*> found = graph.control_inputs(node);
  for (const Value& input : node.inputs) found.push_back(input.node);
  return found;
}

/// A node that only got another input is not marked, or every neighbour of a change would be.
bool is_changed(const Node& node, const Graph* other) {
  const Node* twin = other ? other->find(node.name) : nullptr;
  return !twin || twin->op != node.op || twin->attrs != node.attrs;
}

std::vector<const Node*> nodes_to_draw(const Graph& graph, const Graph* other) {
  std::vector<const Node*> nodes = graph.nodes();
  if (nodes.size() <= kMostDrawn) return nodes;
  std::set<const Node*> near;
  for (const Node* node : nodes) {
    if (!is_changed(*node, other) || near.size() >= kMostDrawn) continue;
    near.insert(node);
    for (const Node* before : predecessors_of(graph, *node)) near.insert(before);
    for (const Use& use : graph.uses(*node)) near.insert(use.consumer);
  }
  std::erase_if(nodes, [&](const Node* node) { return !near.contains(node); });
  nodes.resize(std::min(nodes.size(), kMostDrawn));
  return nodes;
}

struct Place {
  int column = 0;
  int layer = 0;
  int x() const { return 2 + column * kColumn; }
  int y() const { return 2 + layer * kLayer; }
};

/// Each node goes as late as its consumers allow, so that a constant sits just above its use.
std::map<const Node*, Place> lay_out(const Graph& graph, const std::vector<const Node*>& nodes) {
  std::map<const Node*, Place> places;
  std::set<std::pair<int, int>> taken;
  int top = 0;
  for (const Node* node : std::views::reverse(nodes)) {
    Place place;
    for (const Use& use : graph.uses(*node)) {
      const auto consumer = places.find(use.consumer);
      if (consumer != places.end() && consumer->second.layer <= place.layer)
        place = {consumer->second.column, consumer->second.layer - 1};
    }
    while (!taken.emplace(place.layer, place.column).second) ++place.column;
    places[node] = place;
    top = std::min(top, place.layer);
  }
  for (auto& entry : places) entry.second.layer -= top;
  return places;
}

/// The end of a name says more than its scope does.
std::string label_of(std::string_view text) {
  constexpr std::size_t kFits = 16;
  if (text.size() <= kFits) return escape_html(text);
  text.remove_prefix(text.size() - kFits + 1);
  while (!text.empty() && (text.front() & 0xc0) == 0x80)
    text.remove_prefix(1);  // inside a UTF-8 character
  return "&#8230;" + escape_html(text);
}

}  // namespace

std::string graph_svg(const Graph& graph, const Graph* other, std::string_view css_class) {
  const std::vector<const Node*> nodes = nodes_to_draw(graph, other);
  const std::map<const Node*, Place> places = lay_out(graph, nodes);
  std::string edges;
  std::string boxes;
  Place corner;
  for (const Node* node : nodes) {
    const Place& at = places.at(node);
    corner = {std::max(corner.column, at.column + 1), std::max(corner.layer, at.layer + 1)};
    for (const Node* before : predecessors_of(graph, *node)) {
      if (!places.contains(before)) continue;
      const Place& from = places.at(before);
      edges += fmt::format("M{} {}L{} {}", from.x() + kBoxWidth / 2, from.y() + kBoxHeight,
                           at.x() + kBoxWidth / 2, at.y());
    }
    boxes += fmt::format(
        R"svg(<g class="node {0}" transform="translate({1} {2})"><title>{3}</title><rect width="{4}" height="{5}" rx="4"/>)svg"
        R"(<text x="{6}" y="13" class="op">{7}</text><text x="{6}" y="25">{8}</text></g>)",
        is_changed(*node, other) ? css_class : "", at.x(), at.y(),
        escape_html(summarize_node(graph, *node, 4)), kBoxWidth, kBoxHeight, kBoxWidth / 2,
        label_of(node->op), label_of(node->name));
  }
  const auto hidden = graph.size() - std::ssize(nodes);
  return fmt::format(
      R"(<svg class="graph" viewBox="0 0 {0} {1}" width="{0}"><path class="axis" d="{2}"/>{3}</svg>{4})",
      corner.x(), corner.y(), edges, boxes,
      hidden > 0 ? fmt::format("<p>{} more nodes are not drawn.</p>", hidden) : "");
}

}  // namespace headrace::workbench
