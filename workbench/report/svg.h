#pragma once

#include <string>
#include <string_view>
#include <vector>

// The charts of the HTML reports. Their colours come from the page's style sheet.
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

}  // namespace headrace::workbench
