#pragma once

#include <string>
#include <vector>

#include <headrace/graph.h>

// The pictures of the HTML reports. Their colours come from the page's style sheet.
namespace headrace::workbench {

std::string escape_html(std::string_view text);

struct Gain {
  std::string label;
  double speedup;
  double low;
  double high;
};
std::string gains_svg(const std::vector<Gain>& gains);

struct Curve {
  std::string label;
  std::vector<std::pair<int, double>> points;  // threads, and the value there
};
std::string curves_svg(const std::vector<Curve>& curves, const std::string& quantity);

/// Marks with `css_class` the nodes that `other` lacks or has in another form. Of a large graph,
/// only those and their neighbours are drawn. `other` may be null.
std::string graph_svg(const Graph& graph, const Graph* other, std::string_view css_class);

}  // namespace headrace::workbench
