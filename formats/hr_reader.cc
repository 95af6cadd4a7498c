#include "formats/codecs.h"
#include "formats/hr_values.h"
#include "graph/assemble.h"

namespace headrace {
namespace {

LooseNode::Input read_input(Scanner& scanner) {
  if (scanner.take('^')) return {scanner.name(), kControlPort};
  LooseNode::Input input{scanner.name()};
  if (scanner.take(':')) input.port = static_cast<int>(parse_number<std::uint16_t>(scanner.word()));
  return input;
}

/// What follows "name =".
LooseNode read_node(Scanner& scanner, const std::string& name, int line) {
  LooseNode node{{scanner.name(), {}, {}, name}, {}, line};
  try {
    scanner.expect('(');
    scanner.items_until(')', [&] { node.inputs.push_back(read_input(scanner)); });
    while (!scanner.at_end()) {
      const std::string key = scanner.name();
      if (scanner.take('=')) {
        read_hr_attr(scanner, key, node.spec.attrs);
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

class Reader {
 public:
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

  Module finish(const OpRegistry& ops) && {
    if (!has_header_) reject("it is empty");
    if (is_in_function_)
      reject("function '{}' has no closing '}}': the file is cut off", functions_.back().name);
    Module module(ops);
    module.producer = producer_;
    module.graph = assemble(ops, std::move(nodes_));
    for (auto& [name, attrs, nodes] : functions_) {
      try {
        if (!module.functions.emplace(name, Function{assemble(ops, std::move(nodes)), attrs})
                 .second) {
          reject("duplicate name: another function has it too");
        }
      } catch (...) {
        rethrow_in(fmt::format("function '{}'", name));
      }
    }
    return module;
  }

 private:
  static void read_header(Scanner& scanner) {
    if (scanner.peek() != 'h' || scanner.word() != "headrace") {
      reject("an .hr file begins with 'headrace {}'", kHrVersion);
    }
    if (const int version = parse_number<int>(scanner.word()); version != kHrVersion) {
      fail(ErrorCode::kUnimplemented,
           "format version {} is not supported; this release reads version {}", version,
           kHrVersion);
    }
  }

  void read_statement(Scanner& scanner, int line) {
    const std::string first = scanner.name();
    if (scanner.take('=')) {
      (is_in_function_ ? functions_.back().nodes : nodes_)
          .push_back(read_node(scanner, first, line));
    } else if (first == "producer" && !is_in_function_) {
      producer_ = parse_number<int>(scanner.word());
    } else if (first == "function" && !std::exchange(is_in_function_, true)) {
      functions_.push_back({scanner.name()});
      while (!scanner.take('{')) {
        const std::string key = scanner.name();
        scanner.expect('=');
        read_hr_attr(scanner, key, functions_.back().attrs);
      }
    } else {
      scanner.fail_expecting(fmt::format("'=' after '{}'", first));
    }
  }

  bool has_header_ = false;
  bool is_in_function_ = false;
  int producer_ = 0;
  std::vector<LooseNode> nodes_;
  std::vector<LooseFunction> functions_;
};

}  // namespace

Module read_hr(std::string_view text, const OpRegistry& ops) {
  Reader reader;
  for (int line = 1; !text.empty(); ++line) {
    const std::size_t length = std::min(text.find_first_of("\r\n"), text.size());
    try {
      reader.read_line(Scanner(text.substr(0, length)), line);
    } catch (...) {
      rethrow_in(fmt::format("line {}", line));
    }
    text.remove_prefix(length);
    text.remove_prefix(std::min<std::size_t>(text.starts_with("\r\n") ? 2 : 1, text.size()));
  }
  return std::move(reader).finish(ops);
}

}  // namespace headrace
