#include "workbench/report/change_summary.h"

#include <ranges>

#include "formats/hr/hr_summary.h"

namespace headrace::workbench {
namespace {

/// Scopes take most of a real model's lines, so each name keeps only its last part.
std::string without_scopes(std::string_view line) {
  const std::size_t attrs = std::min(line.find(')'), line.size());
  std::string text;
  std::size_t name_start = 0;
  for (const char c : line.substr(0, attrs)) {
    if (c == '/') {
      text.resize(name_start);
      continue;
    }
    text += c;
    if (std::string_view(" (^\"").find(c) != std::string_view::npos) name_start = text.size();
  }
  return text.append(line.substr(attrs));
}

std::string sketch_lines(const Sketch& sketch, char sign) {
  constexpr int kMostLines = 4;
  constexpr std::size_t kMostColumns = 116;
  std::string text;
  int count = 0;
  for (const Sketch::Box& box : sketch.boxes) {
    if (!box.is_outside && ++count <= kMostLines)
      text += fmt::format("  {} {}\n", sign, cut_text(without_scopes(box.line), kMostColumns));
  }
  const int more = std::max(0, count - kMostLines) + sketch.left_out;
  return more > 0 ? text + fmt::format("  {} ... and {} more\n", sign, more) : text;
}

std::string changes_of_pass(std::vector<const RewriteKind*> kinds) {
  constexpr std::size_t kMostKinds = 6;
  std::ranges::stable_sort(kinds, std::greater(), &RewriteKind::count);
  std::string text = fmt::format("=== {}\n", kinds[0]->pass);
  for (const RewriteKind* kind : kinds | std::views::take(kMostKinds)) {
    text += fmt::format("{} x {}\n  first at {}\n{}{}", kind->count, kind->title, kind->node,
                        sketch_lines(kind->before, '-'), sketch_lines(kind->after, '+'));
  }
  int rest = 0;
  for (const RewriteKind* kind : kinds | std::views::drop(kMostKinds)) rest += kind->count;
  if (rest > 0) text += fmt::format("... and {} of other kinds\n", rest);
  return text + "\n";
}

}  // namespace

std::string summarize_changes(const std::vector<RewriteKind>& kinds) {
  std::map<std::string, std::vector<const RewriteKind*>> by_pass;
  for (const RewriteKind& kind : kinds) by_pass[kind.pass].push_back(&kind);
  std::string text;
  for (const RewriteKind& kind : kinds) {
    if (by_pass[kind.pass].front() == &kind) text += changes_of_pass(by_pass[kind.pass]);
  }
  return text;
}

}  // namespace headrace::workbench
