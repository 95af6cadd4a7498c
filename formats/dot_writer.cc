#include <fmt/format.h>

#include "formats/codecs.h"

namespace headrace {
namespace {

/// Keeps a user's text from being read as DOT, as a label's escapes or as an HTML entity. A
/// name need not be UTF-8, which Graphviz wants, so bytes beyond ASCII are shown as in `.hr`.
std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : text) {
    if (c == '"' || c == '\\') result += '\\';
    if (c == '&') {
      result += "&amp;";
    } else if (c >= ' ' && c <= '~') {
      result += c;
    } else {
      result += fmt::format("\\\\x{:02x}", static_cast<unsigned char>(c));
    }
  }
  return result;
}

std::string graph_text(const Graph& graph, int number) {
  const auto id = [&](const Node* node) { return fmt::format("n{}_{}", number, node->id); };
  std::string text;
  for (const Node* node : graph.nodes()) {
    text += fmt::format("  {} [label=\"{}\\n{}\"{}];\n", id(node), escaped(node->name),
                        escaped(node->op), node->has(kBoundary) ? ", shape=ellipse" : "");
    for (const Value& input : node->inputs) {
      const std::string port = input.port == 0 ? "" : fmt::format("{}: ", input.port);
      text += fmt::format("  {} -> {} [label=\" {}{}\"];\n", id(input.node), id(node), port,
                          to_string(input.type()));
    }
    for (const Node* control : graph.control_inputs(*node)) {
      text += fmt::format("  {} -> {} [style=dashed];\n", id(control), id(node));
    }
  }
  return text;
}

}  // namespace

std::string write_dot(const Module& module) {
  std::string text = "digraph headrace {\n  node [shape=box];\n  edge [fontsize=10];\n";
  int number = 0;
  text += graph_text(module.graph, number);
  for (const auto& [name, function] : module.functions) {
    ++number;
    text += fmt::format("  subgraph cluster_{} {{\n  label=\"{}\";\n{}  }}\n", number,
                        escaped(name), graph_text(function.body, number));
  }
  return text + "}\n";
}

}  // namespace headrace
