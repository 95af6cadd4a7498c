#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>

#include "workbench/report/svg.h"

namespace headrace::workbench {

std::string escape_html(std::string_view text) {
  std::string result;
  for (const char c : text) {
    const bool is_special = std::string_view("&<>\"'").find(c) != std::string_view::npos;
    result += is_special ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return result;
}

std::string gains_svg(const std::vector<Gain>& gains) {
  constexpr double kLeft = 190;
  constexpr double kWidth = 480;
  constexpr int kRow = 28;
  double low = 0.9;
  double high = 1.1;
  for (const Gain& gain : gains) {
    low = std::min(low, gain.low);
    high = std::max(high, gain.high);
  }
  const auto x = [&](double speedup) {
    return kLeft + kWidth * std::log(speedup / low) / std::log(high / low);
  };
  const auto bottom = kRow * std::ssize(gains);
  std::string svg = fmt::format(
      R"(<svg width="760" height="{0}"><path class="axis" d="M{1:.1f} 0V{2}"/><text x="{1:.1f}" y="{3}" text-anchor="middle">1x: no change</text>)",
      bottom + 22, x(1), bottom, bottom + 16);
  for (int y = kRow / 2; const Gain& gain : gains) {
    svg += fmt::format(
        R"(<text x="{0}" y="{1}" dy="4" text-anchor="end">{2}</text><path class="curve c0" d="M{3:.1f} {1}H{4:.1f}"/>)"
        R"(<circle class="dot c0" cx="{5:.1f}" cy="{1}" r="4"/><text x="{4:.1f}" y="{1}" dx="8" dy="4">{6:.2f}x</text>)",
        kLeft - 12, y, escape_html(gain.label), x(gain.low), x(gain.high), x(gain.speedup),
        gain.speedup);
    y += kRow;
  }
  return svg + "</svg>";
}

std::string curves_svg(const std::vector<Curve>& curves, const std::string& quantity) {
  constexpr double kLeft = 80;
  constexpr double kWidth = 480;
  constexpr double kBottom = 240;
  constexpr double kHeight = 205;
  constexpr int kColours = 6;
  std::set<int> threads;
  double most = 0;
  for (const Curve& curve : curves) {
    for (const auto& [count, value] : curve.points) {
      threads.insert(count);
      most = std::max(most, value);
    }
  }
  const auto x = [&](int count) {
    return kLeft + 10 + kWidth * std::log(count) / std::log(std::max(2, *threads.rbegin()));
  };
  const auto y = [&](double value) { return kBottom - kHeight * value / most; };
  std::string svg = fmt::format(
      R"(<svg width="760" height="285"><text x="{}" y="14">{}</text><text x="{}" y="278" text-anchor="middle">inter-op threads</text>)",
      kLeft, escape_html(quantity), kLeft + kWidth / 2);
  for (const double value : {0.0, most / 2, most}) {
    svg += fmt::format(
        R"(<path class="axis" d="M{0} {1:.1f}h{2}"/><text x="{0}" y="{1:.1f}" dx="-6" dy="4" text-anchor="end">{3:.{4}f}</text>)",
        kLeft, y(value), kWidth + 20, value, most < 20 ? 2 : 0);
  }
  for (const int count : threads)
    svg +=
        fmt::format(R"(<text x="{:.1f}" y="258" text-anchor="middle">{}</text>)", x(count), count);
  for (int index = 0; const Curve& curve : curves) {
    std::string line;
    for (const auto& [count, value] : curve.points) {
      line += fmt::format("{:.1f},{:.1f} ", x(count), y(value));
      svg += fmt::format(R"(<circle class="dot c{}" cx="{:.1f}" cy="{:.1f}" r="3"/>)",
                         index % kColours, x(count), y(value));
    }
    svg += fmt::format(
        R"(<polyline class="curve c{0}" points="{1}"/><text class="dot c{0}" x="600" y="{2}">{3}</text>)",
        index % kColours, line, 40 + 18 * index, escape_html(curve.label));
    ++index;
  }
  return svg + "</svg>";
}

}  // namespace headrace::workbench
