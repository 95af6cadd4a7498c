#include <algorithm>

#include "formats/codecs.h"
#include "formats/hr/hr_values.h"
#include "graph/assemble.h"
#include "graph/infer.h"

namespace headrace {
namespace {

LooseNode::Input read_input(Scanner& scanner) {
  if (scanner.take('^')) return {scanner.name(), kControlPort};
  LooseNode::Input input{scanner.name()};
  if (scanner.take(':')) input.port = parse_number<int>(scanner.word());
  if (input.port < 0) reject("{} is not a port", input.port);
  return input;
}

/// What follows "name =".
LooseNode read_node(Scanner& scanner, const std::string& name, int line, Allowance& allowance) {
  LooseNode node{{scanner.name(), {}, {}, name}, {}, line};
  try {
    scanner.expect('(');
    scanner.items_until(')', [&] { node.inputs.push_back(read_input(scanner)); });
    while (!scanner.at_end()) {
      const std::string key = scanner.name();
      if (scanner.take('=')) {
        read_hr_attr(scanner, key, node.spec.attrs, allowance);
      } else if (key == "on") {
        node.spec.device = scanner.string();
      } else if (key == "from" && scanner.take('(')) {
        scanner.items_until(')', [&] { node.spec.origins.push_back(scanner.name()); });
      } else {
        scanner.fail_expecting(fmt::format("'=' after '{}'", key));
      }
    }
  } catch (...) {
    rethrow_in(fmt::format("node '{}' ({})", name, node.spec.op));
  }
  return node;
}

struct LooseFunction {
  std::string name;
  Attrs attrs = {};
  std::vector<LooseNode> nodes = {};
};

class HrReader {
 public:
  HrReader(const OpRegistry& ops, Allowance& allowance) : ops_(ops), allowance_(allowance) {}

  void read_line(Scanner scanner, int line) {
    if (scanner.at_end()) return;
    if (!std::exchange(has_header_, true)) {
      read_header(scanner);
    } else if (is_in_function_ && scanner.take('}')) {
      is_in_function_ = false;
    } else {
      read_statement(scanner, line);
    }
    if (!scanner.at_end()) scanner.fail_expecting("the end of the line");
  }

  Module finish() && {
    if (!has_header_) reject("it is empty");
    if (is_in_function_)
      reject("function '{}' has no closing '}}': the file is cut off", functions_.back().name);
    Module module(ops_);
    module.producer = producer_;
    module.interface = std::move(interface_);
    module.graph = graph_of(std::move(nodes_));
    for (auto& [name, attrs, nodes] : functions_) {
      try {
        if (!module.functions.emplace(name, Function{graph_of(std::move(nodes)), attrs}).second) {
          reject("duplicate name: another function has it too");
        }
      } catch (...) {
        rethrow_in(fmt::format("function '{}'", name));
      }
    }
    return module;
  }

 private:
  Graph graph_of(std::vector<LooseNode> nodes) {
    allowance_.spend_on_outputs(ops_, nodes);
    return assemble(ops_, std::move(nodes));
  }

  void read_header(Scanner& scanner) {
    if (scanner.peek() != 'h' || scanner.word() != "headrace")
      reject("an .hr file begins with 'headrace 1' or 'headrace {}'", kHrVersion);
    version_ = parse_number<int>(scanner.word());
    if (version_ < 1 || version_ > kHrVersion) {
      fail(ErrorCode::kUnimplemented,
           "format version {} is not supported; this release reads versions 1 to {}", version_,
           kHrVersion);
    }
  }

  Interface::Entry read_entry(Scanner& scanner) {
    Node line{.name = scanner.name()};
    while (!scanner.at_end()) {
      const std::string key = scanner.name();
      if (key != "dtype" && key != "shape" && key != "axes")
        reject("'{}' is not dtype, shape or axes", key);
      scanner.expect('=');
      read_hr_attr(scanner, key, line.attrs, allowance_);
    }
    line.attrs.insert(
        {{"dtype", DType::kUnknown}, {"shape", Shape::unknown()}, {"axes", Attr::List()}});
    return {line.name,
            {line.attr<DType>("dtype"), line.attr<Shape>("shape")},
            line.list_attr<std::string>("axes")};
  }

  void read_statement(Scanner& scanner, int line) {
    const std::string first = scanner.name();
    const bool takes_interface = version_ >= 2 && !is_in_function_;
    if (scanner.take('=')) {
      if (version_ == 1) check_plain_name(first);
      (is_in_function_ ? functions_.back().nodes : nodes_)
          .push_back(read_node(scanner, first, line, allowance_));
    } else if (first == "producer" && !is_in_function_) {
      producer_ = parse_number<int>(scanner.word());
    } else if ((first == "input" || first == "output") && takes_interface) {
      (first == "input" ? interface_.inputs : interface_.outputs).push_back(read_entry(scanner));
    } else if (first == "onnx_opset" && takes_interface) {
      interface_.onnx_opset = parse_number<int>(scanner.word());
    } else if (first == "metadata" && takes_interface) {
      const std::string key = scanner.string();
      interface_.metadata[key] = scanner.string();
    } else if (first == "function" && !std::exchange(is_in_function_, true)) {
      functions_.push_back({scanner.name()});
      while (!scanner.take('{')) {
        const std::string key = scanner.name();
        scanner.expect('=');
        read_hr_attr(scanner, key, functions_.back().attrs, allowance_);
      }
    } else {
      scanner.fail_expecting(fmt::format("'=' after '{}'", first));
    }
  }

  const OpRegistry& ops_;
  Allowance& allowance_;
  bool has_header_ = false;
  bool is_in_function_ = false;
  int version_ = 0;
  int producer_ = 0;
  Interface interface_;
  std::vector<LooseNode> nodes_;
  std::vector<LooseFunction> functions_;
};

/// Takes a line, with any kind of ending, off the front of `text`.
std::string_view take_line(std::string_view& text) {
  const auto ends_line = [](char c) { return c == '\n' || c == '\r'; };
  const std::string_view line(text.begin(), std::ranges::find_if(text, ends_line));
  text.remove_prefix(line.size());
  text.remove_prefix(std::min<std::size_t>(text.starts_with("\r\n") ? 2 : 1, text.size()));
  return line;
}

std::int64_t count_node_lines(std::string_view text) {
  std::int64_t count = 0;
  while (!text.empty()) {
    const std::string_view line = take_line(text);
    if (!Scanner(line).at_end() && line.find('(') != std::string_view::npos) ++count;
  }
  return count;
}

}  // namespace

Module read_hr(std::string_view text, const OpRegistry& ops, Allowance& allowance) {
  text = utf8_text(text);
  check_node_count(count_node_lines(text));
  HrReader reader(ops, allowance);
  for (int line = 1; !text.empty(); ++line) {
    try {
      reader.read_line(Scanner(take_line(text)), line);
    } catch (...) {
      rethrow_in(fmt::format("line {}", line));
    }
  }
  return std::move(reader).finish();
}

}  // namespace headrace
