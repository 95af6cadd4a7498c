#include <bit>
#include <cmath>

#include <fmt/ranges.h>

#include <headrace/analysis.h>

#include "core/dispatch.h"
#include "core/tensor_text.h"
#include "formats/codecs.h"
#include "formats/hr/hr_summary.h"
#include "formats/scanner.h"
#include "graph/infer.h"

namespace headrace {
namespace {

std::string name_text(std::string_view name) {
  const bool is_bare = !name.empty() && std::ranges::all_of(name, Scanner::is_word_character);
  return is_bare ? std::string(name) : headrace::quoted(name);
}

/// The shortest text that reads back to the same bits. Only an unusual NaN needs them spelled out.
template <class T>
std::string float_text(T value) {
  const auto wide = static_cast<Widened<T>>(value);
  const auto bits = std::bit_cast<FloatBits<T>>(value);
  if (!std::isnan(wide)) return fmt::to_string(wide);
  return bits == std::bit_cast<FloatBits<T>>(static_cast<T>(NAN)) ? "nan"
                                                                  : fmt::format("nan:{:x}", bits);
}

template <class T>
std::string element_text(const T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    return headrace::quoted(value);
  } else if constexpr (kIsComplex<T>) {
    return fmt::format("({},{})", float_text(value.real()), float_text(value.imag()));
  } else if constexpr (std::is_integral_v<T>) {
    return fmt::to_string(value);
  } else {
    return float_text(value);
  }
}

std::string shape_text(const Shape& shape) {
  const std::string bracketed = to_string(shape);
  return "<" + bracketed.substr(1, bracketed.size() - 2) + ">";
}

struct AttrPrinter {
  Allowance& allowance;
  bool* has_cut = nullptr;  // if given, long values are cut short, and origins left out

  std::string values_text(const Tensor& tensor) const {
    constexpr std::int64_t kShownValues = 8;
    const std::int64_t count = allowance.try_to_shorten(tensor) ? 1 : tensor.size();
    const std::int64_t shown = has_cut != nullptr ? std::min(count, kShownValues) : count;
    const Tensor plain = cast(tensor, unquantized(tensor.dtype()));
    std::string text;
    dispatch(kElementTypes, plain.dtype(), [&]<class T>() {
      for (const T& value : plain.values<T>().first(shown)) {
        text += text.empty() ? "" : ",";
        text += std::is_same_v<T, float> ? element_text(value) : (*this)(value);
      }
    });
    if (shown == count) return text;
    *has_cut = true;
    return text + ",...";
  }

  std::string attrs_text(const Attrs& attrs) const {
    std::string text;
    for (const auto& [name, value] : attrs)
      text += fmt::format(" {}={}", name_text(name), std::visit(*this, value.variant()));
    return text;
  }

  template <class T>
  std::string operator()(const T& value) const {
    return element_text(value);
  }
  std::string operator()(float value) const {
    const std::string text = float_text(value);
    return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
  }
  std::string operator()(const std::string& value) const {
    constexpr std::size_t kShownBytes = 200;
    if (!has_cut || value.size() <= kShownBytes) return element_text(value);
    *has_cut = true;
    return element_text(value.substr(0, kShownBytes)) + "...";
  }
  std::string operator()(DType dtype) const { return to_string(dtype); }
  std::string operator()(const Shape& shape) const { return shape_text(shape); }
  std::string operator()(const Tensor& tensor) const {
    return fmt::format("{}{}[{}]", to_string(tensor.dtype()), shape_text(tensor.shape()),
                       values_text(tensor));
  }
  std::string operator()(const FunctionRef& function) const {
    const std::string name = "@" + name_text(function.name);
    return function.attrs.empty() ? name : name + "{" + attrs_text(function.attrs).substr(1) + "}";
  }
  std::string operator()(const OpaqueAttr& opaque) const {
    return "opaque" + headrace::quoted(opaque.bytes);
  }
  std::string operator()(const Attr::List& list) const {
    std::vector<std::string> items;
    items.reserve(list.size());
    for (const Attr& item : list) items.push_back(std::visit(*this, item.variant()));
    return fmt::format("[{}]", fmt::join(items, ","));
  }
};

std::string node_text(const Graph& graph, const Node& node, const AttrPrinter& printer) {
  std::vector<std::string> inputs;
  inputs.reserve(node.inputs.size());
  for (const auto& [producer, port] : node.inputs) {
    inputs.push_back(name_text(producer->name) + (port == 0 ? "" : fmt::format(":{}", port)));
  }
  for (const Node* control : graph.control_inputs(node))
    inputs.push_back("^" + name_text(control->name));
  std::string text = fmt::format("{} = {}({}){}", name_text(node.name), name_text(node.op),
                                 fmt::join(inputs, ", "), printer.attrs_text(explicit_attrs(node)));
  if (!node.device.empty()) text += " on " + headrace::quoted(node.device);
  if (node.origins.empty() || printer.has_cut != nullptr) return text;
  std::vector<std::string> origins;
  std::ranges::transform(node.origins, std::back_inserter(origins), name_text);
  return fmt::format("{} from ({})", text, fmt::join(origins, ", "));
}

std::string interface_text(const Interface& interface, const AttrPrinter& printer) {
  std::string text =
      interface.onnx_opset == 0 ? "" : fmt::format("onnx_opset {}\n", interface.onnx_opset);
  const auto add = [&](std::string_view keyword, const Interface::Entry& entry) {
    Attrs attrs = {{"shape", entry.type.shape}};
    if (entry.type.dtype != DType::kUnknown) attrs.emplace("dtype", entry.type.dtype);
    if (!entry.axis_names.empty()) attrs.emplace("axes", entry.axis_names);
    text += fmt::format("{} {}{}\n", keyword, name_text(entry.name), printer.attrs_text(attrs));
  };
  for (const Interface::Entry& input : interface.inputs) add("input", input);
  for (const Interface::Entry& output : interface.outputs) add("output", output);
  for (const auto& [key, value] : interface.metadata)
    text += fmt::format("metadata {} {}\n", headrace::quoted(key), headrace::quoted(value));
  return text;
}

bool has_plain_names(const Module& module) {
  const auto is_plain_graph = [](const Graph& graph) {
    return std::ranges::all_of(graph.nodes(), [](const Node* node) {
      return parse_tensor_name(node->name) == TensorName{node->name};
    });
  };
  return is_plain_graph(module.graph) &&
         std::ranges::all_of(module.functions,
                             [&](const auto& entry) { return is_plain_graph(entry.second.body); });
}

std::string module_text(const Module& module, const AttrPrinter& printer) {
  const std::string interface = interface_text(module.interface, printer);
  std::string text =
      fmt::format("headrace {}\n", interface.empty() && has_plain_names(module) ? 1 : kHrVersion);
  if (module.producer != 0) text += fmt::format("producer {}\n", module.producer);
  text += interface;
  for (const Node* node : module.graph.nodes())
    text += node_text(module.graph, *node, printer) + "\n";
  for (const auto& [name, function] : module.functions) {
    text +=
        fmt::format("\nfunction {}{} {{\n", name_text(name), printer.attrs_text(function.attrs));
    for (const Node* node : function.body.nodes())
      text += "  " + node_text(function.body, *node, printer) + "\n";
    text += "}\n";
  }
  return text;
}

std::int64_t bytes_of_constants(const Graph& graph) {
  std::int64_t bytes = 0;
  for (const Node* node : graph.nodes()) {
    for (const auto& entry : node->attrs) {
      if (const auto* tensor = entry.second.get_if<Tensor>()) bytes += stored_bytes(*tensor);
    }
  }
  return bytes;
}

struct Summarizer {
  Allowance unlimited{std::numeric_limits<std::int64_t>::max()};
  bool has_cut = false;
  AttrPrinter printer{unlimited, &has_cut};
};

}  // namespace

std::string write_hr(const Module& module, Allowance& allowance) {
  return module_text(module, {allowance});
}

std::optional<std::string> summarize_module(const Module& module) {
  constexpr std::int64_t kMostBytesShownWhole = 4096;
  std::int64_t bytes = bytes_of_constants(module.graph);
  for (const auto& entry : module.functions) bytes += bytes_of_constants(entry.second.body);
  if (bytes <= kMostBytesShownWhole) return std::nullopt;
  Summarizer summarizer;
  std::string text = module_text(module, summarizer.printer);
  return summarizer.has_cut ? std::optional(std::move(text)) : std::nullopt;
}

std::string summarize_node(const Graph& graph, const Node& node) {
  return node_text(graph, node, Summarizer().printer);
}

std::string summarize_attrs(const Node& node) {
  return Summarizer().printer.attrs_text(explicit_attrs(node));
}

std::string summarize_values(const Tensor& tensor) {
  return Summarizer().printer.values_text(tensor);
}

std::string cut_text(std::string_view text, std::size_t most_bytes) {
  if (text.size() <= most_bytes) return std::string(text);
  while (most_bytes > 0 && (text[most_bytes] & 0xc0) == 0x80) --most_bytes;
  return std::string(text.substr(0, most_bytes)) + "...";
}

}  // namespace headrace
