#include "test/support/graph_mutator.h"

#include <algorithm>
#include <map>
#include <optional>

#include <fmt/ranges.h>

#include <headrace/ops.h>

#include "core/dispatch.h"

namespace headrace {
namespace {

using Words = std::vector<std::string>;

/// Cuts only outside quotes and brackets, and leaves out empty parts.
Words split_outermost(const std::string& text, char separator) {
  Words parts(1);
  int depth = 0;
  bool is_quoted = false;
  bool is_escaped = false;
  for (const char letter : text) {
    if (letter == '"' && !is_escaped) is_quoted = !is_quoted;
    is_escaped = letter == '\\' && !is_escaped;
    if (!is_quoted && std::string_view("([{<").find(letter) != std::string_view::npos) ++depth;
    if (!is_quoted && std::string_view(")]}>").find(letter) != std::string_view::npos) --depth;
    if (letter == separator && depth == 0 && !is_quoted) {
      parts.emplace_back();
    } else if (letter != ' ' || !parts.back().empty()) {
      parts.back() += letter;
    }
  }
  std::erase(parts, "");
  return parts;
}

/// The items of "[a,b]" or "<a,b>".
Words bracketed_items(const std::string& text) {
  return split_outermost(text.substr(1, text.size() - 2), ',');
}

std::int64_t number_in(const std::string& word) { return std::strtoll(word.c_str(), nullptr, 10); }

struct TensorLiteral {
  static std::optional<TensorLiteral> in(const std::string& text) {
    const std::size_t open = text.find('<');
    const std::size_t close = text.find(">[");
    if (open >= close || close == std::string::npos) return std::nullopt;
    const std::optional<DType> dtype = parse_dtype(text.substr(0, open));
    if (!dtype) return std::nullopt;
    return TensorLiteral{*dtype, bracketed_items(text.substr(open, close - open + 1)),
                         bracketed_items(text.substr(close + 1))};
  }

  std::string text() const {
    return fmt::format("{}<{}>[{}]", to_string(dtype), fmt::join(dims, ","),
                       fmt::join(values, ","));
  }

  DType dtype;
  Words dims;
  Words values;
};

/// A node, or else any other line, which is all in `name`.
struct TextLine {
  explicit TextLine(const std::string& line) : name(line), is_indented(line.starts_with(' ')) {
    const Words words = split_outermost(line, ' ');
    const std::size_t open = words.size() < 3 ? std::string::npos : words[2].find('(');
    if (open == std::string::npos || open == 0 || words[1] != "=") return;
    name = words[0];
    op = words[2].substr(0, open);
    inputs = bracketed_items(words[2].substr(open));
    for (const std::string& word : std::span(words).subspan(3)) {
      const std::size_t equals = word.find('=');
      if (equals < word.size() - 1) attrs[word.substr(0, equals)] = word.substr(equals + 1);
    }
  }

  std::string text() const {
    if (op.empty()) return name;
    std::string line =
        fmt::format("{}{} = {}({})", is_indented ? "  " : "", name, op, fmt::join(inputs, ", "));
    for (const auto& [key, value] : attrs) line += fmt::format(" {}={}", key, value);
    return line;
  }

  std::string name;
  std::string op;
  Words inputs;
  std::map<std::string, std::string> attrs;
  bool is_indented;  // as in a function
};

std::vector<TextLine> text_lines(const std::string& text) {
  std::vector<TextLine> lines;
  for (std::size_t begin = 0; begin < text.size();) {
    const std::size_t end = std::min(text.find('\n', begin), text.size());
    lines.emplace_back(text.substr(begin, end - begin));
    begin = end + 1;
  }
  return lines;
}

class GraphMutator {
 public:
  GraphMutator(const std::string& text, std::mt19937& engine)
      : lines_(text_lines(text)), engine_(engine) {}

  std::string text() const {
    std::string whole;
    for (const TextLine& line : lines_) whole += line.text() + '\n';
    return whole;
  }

  void change_values() {
    TextLine* node = any_node();
    if (!node) return;
    const std::size_t choice = below(16);
    if (choice < 3) return change_size_everywhere();
    if (choice == 3) return change_dtype_everywhere();
    if (node->op != "Const" && choice < 6) return change_op(*node);
    if (node->op != "Const" && (choice < 11 || node->attrs.empty())) return add_attr(*node);
    if (node->op == "Const") node->attrs.erase("dtype");
    if (!node->attrs.empty()) change_attr(one_of(node->attrs).second);
  }

  void change_edges(const std::string& donor) {
    TextLine* node = any_node();
    if (!node) return;
    const auto place = lines_.begin() + (node - lines_.data());
    const std::size_t choice = below(10);
    if (choice == 0) {
      lines_.erase(place);
    } else if (choice == 1) {
      TextLine twin = *node;
      twin.name = fresh_name();
      lines_.insert(place, std::move(twin));
    } else if (choice == 2) {
      hide_constant(*node);
    } else if (choice == 3) {
      node->inputs.push_back((below(2) == 0 ? "^" : "") + neighbour_of(*node));
    } else if (choice < 7 && !node->inputs.empty()) {
      one_of(node->inputs) = neighbour_of(*node) + (below(8) == 0 ? ":1" : "");
    } else {
      graft(place, donor);
    }
  }

  void feed_constants() {
    for (TextLine& line : lines_) {
      if (below(8) > 0) hide_constant(line);
    }
  }

 private:
  std::size_t below(std::size_t limit) { return engine_() % limit; }

  template <class Range>
  std::ranges::range_reference_t<Range> one_of(Range& range) {
    return *std::next(range.begin(), static_cast<std::ptrdiff_t>(below(range.size())));
  }

  std::string any_word(const char* words) {
    const Words all = split_outermost(words, ' ');
    return one_of(all);
  }

  std::string fresh_name() { return fmt::format("n{}", below(10'000)); }

  TextLine* any_node() {
    std::vector<TextLine*> nodes;
    for (TextLine& line : lines_) {
      if (!line.op.empty()) nodes.push_back(&line);
    }
    return nodes.empty() ? nullptr : one_of(nodes);
  }

  /// The name of an earlier node of the same function, if there is one.
  std::string neighbour_of(const TextLine& node) {
    const TextLine* first = &node;
    while (first != lines_.data() && !first[-1].op.empty()) --first;
    return first == &node ? node.name : first[below(static_cast<std::size_t>(&node - first))].name;
  }

  std::string any_integer(std::size_t bytes) {
    if (bytes < 4 || below(2) == 0) return any_word("-3 -2 -1 0 0 1 1 2 3 4 5 7 17 63 64 65 127");
    if (bytes < 8 || below(2) == 0)
      return any_word("256 4097 65536 1048576 1073741824 2147483646 2147483647 -2147483648");
    return any_word(
        "2147483648 4294967296 4294967297 -4294967295 1099511627776 4611686018427387904 "
        "9223372036854775807 -9223372036854775807 -9223372036854775808");
  }

  std::string any_real() {
    return any_word("0.0 -0.0 0.5 1.0 -1.0 2.5 1e-40 6e4 3e38 inf -inf nan");
  }

  std::string any_element(DType dtype) {
    if (dtype == DType::kBool) return any_word("true false");
    if (dtype == DType::kString) return any_word(R"x("" "a" "1" "a,b" "(" "\\1" "\xff" ".*")x");
    if (contains(kComplexes, dtype)) return fmt::format("({},{})", any_real(), any_real());
    if (!contains(kInts, dtype)) return any_real();
    const std::string number = any_integer(size_of(dtype));
    return contains(kUnsignedInts, dtype) && number[0] == '-' ? number.substr(1) : number;
  }

  std::string any_dtype() {
    return any_word(
        "float32 float64 float16 bfloat16 int32 int32 int64 int64 int8 uint8 int16 uint32 uint64 "
        "bool string complex64 complex128 resource variant dtype0");
  }

  std::string any_size() { return any_word("0 0 0 1 1 1 2 3 4 5 9 17 33 65 300 1100"); }

  /// Gives the tensor as many values as its shape needs. An empty one may grow huge otherwise.
  void refill(TensorLiteral& tensor) {
    constexpr double kMostListed = 400;
    constexpr double kMostFilled = 20'000;
    double count = 1;
    for (std::string& dim : tensor.dims) {
      if (count * static_cast<double>(number_in(dim)) > kMostFilled) dim = "1";
      count *= static_cast<double>(number_in(dim));
    }
    for (std::string& dim : tensor.dims) {
      if (count == 0 && dim != "0" && below(4) == 0)
        dim = any_word("65536 2147483647 4294967296 1099511627776 4611686018427387904");
    }
    Words values(count > kMostListed ? 1 : static_cast<std::size_t>(std::max(count, 0.0)));
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = tensor.values.empty() ? any_element(tensor.dtype)
                                        : tensor.values[i % tensor.values.size()];
    }
    tensor.values = std::move(values);
  }

  void convert(TensorLiteral& tensor, DType dtype) {
    const bool keeps = contains(kInts, tensor.dtype) && contains(kReals | kHalves, dtype);
    for (std::string& value : tensor.values) value = keeps ? value : any_element(dtype);
    tensor.dtype = dtype;
  }

  /// Replaces, adds, drops or swaps an item.
  template <class Make>
  void change_list(Words& items, const Make& make) {
    const std::size_t choice = items.empty() ? 0 : below(8);
    const auto at = static_cast<std::ptrdiff_t>(below(items.size() + (choice == 0 ? 1 : 0)));
    if (choice == 0) {
      items.insert(items.begin() + at, make());
    } else if (choice == 1) {
      items.erase(items.begin() + at);
    } else if (choice == 2) {
      std::swap(items[at], one_of(items));
    } else {
      items[at] = make();
    }
  }

  void change_tensor(TensorLiteral& tensor) {
    const std::size_t choice = below(12);
    const std::size_t of_values = contains(kInts, tensor.dtype) ? 8 : 3;
    if (choice == 0) return convert(tensor, parse_dtype(any_dtype()).value_or(DType::kInt64));
    if (choice < of_values && !tensor.values.empty()) {
      one_of(tensor.values) = any_element(tensor.dtype);
      return;
    }
    change_list(tensor.dims, [&] { return any_size(); });
    refill(tensor);
  }

  void change_attr(std::string& value) {
    if (auto tensor = TensorLiteral::in(value)) {
      change_tensor(*tensor);
      value = tensor->text();
    } else if (value[0] == '[') {
      Words items = bracketed_items(value);
      change_list(items, [&] {
        std::string item = items.empty() ? any_word("1 0 <> float32") : one_of(items);
        change_attr(item);
        return item;
      });
      value = fmt::format("[{}]", fmt::join(items, ","));
    } else if (value[0] == '<') {
      Words dims = value == "<*>" ? Words() : bracketed_items(value);
      change_list(dims,
                  [&] { return below(2) == 0 ? any_word("? 9223372036854775807") : any_size(); });
      value = below(8) == 0 ? "<*>" : fmt::format("<{}>", fmt::join(dims, ","));
    } else if (value[0] == '"') {
      change_string(value);
    } else if (value[0] == '@') {
      const TextLine& line = one_of(lines_);
      const Words words = split_outermost(line.name, ' ');
      if (words.size() > 1 && words[0] == "function") value = "@" + words[1];
    } else if (value == "true" || value == "false") {
      value = value == "true" ? "false" : "true";
    } else if (parse_dtype(value)) {
      value = any_dtype();
    } else {
      value =
          value.find_first_not_of("-0123456789") == std::string::npos ? any_integer(8) : any_real();
    }
  }

  void change_string(std::string& quoted) {
    if (quoted.find("->") != std::string::npos) {  // an Einsum's equation
      quoted.replace(1 + below(quoted.size() - 2), below(2), any_word("a b c i j k ... ,"));
    } else {
      quoted =
          any_word(R"("" "SAME" "VALID" "EXPLICIT" "NHWC" "NCHW" "NCDHW" "IGNORE" "UTF8_CHAR")");
    }
  }

  /// Gives another value to an attribute that has a default.
  void add_attr(TextLine& node) {
    const Attrs& defaults = op_registry().find(node.op).defaults;
    if (defaults.empty() || below(16) == 0) {
      node.attrs["T"] = any_dtype();
      return;
    }
    const auto& [name, attr] = one_of(defaults);
    const bool* flag = attr.get_if<bool>();
    const char* like = flag                          ? (*flag ? "true" : "false")
                       : attr.get_if<float>()        ? "1.0"
                       : attr.get_if<std::string>()  ? "\"\""
                       : attr.get_if<DType>()        ? "float32"
                       : attr.get_if<Shape>()        ? "<*>"
                       : attr.get_if<std::int64_t>() ? "1"
                                                     : "[1,1,1,1]";
    change_attr(node.attrs.try_emplace(name, like).first->second);
  }

  void change_op(TextLine& node) {
    static const Words kOps = op_registry().names();
    const std::size_t arity = op_registry().find(node.op).inputs.size();
    for (int attempt = 0; attempt < 8; ++attempt) {
      node.op = one_of(kOps);
      if (op_registry().find(node.op).inputs.size() == arity) return;
    }
  }

  /// Shapes that fitted together mostly still do, so that the run gets further.
  void change_size_everywhere() {
    std::string from;
    const std::string to = any_size();
    for (TextLine& line : lines_) {
      for (auto& [name, value] : line.attrs) {
        auto tensor = TensorLiteral::in(value);
        if (!tensor || tensor->dims.empty()) continue;
        if (from.empty()) from = one_of(tensor->dims);
        if (std::ranges::count(tensor->dims, from) == 0) continue;
        std::ranges::replace(tensor->dims, from, to);
        refill(*tensor);
        value = tensor->text();
      }
    }
  }

  void change_dtype_everywhere() {
    const DType to = parse_dtype(any_dtype()).value_or(DType::kInt64);
    const DType from = below(2) == 0 ? DType::kFloat32 : DType::kInt32;
    for (TextLine& line : lines_) {
      for (auto& [name, value] : line.attrs) {
        if (value == to_string(from)) value = to_string(to);
        auto tensor = TensorLiteral::in(value);
        if (!tensor || tensor->dtype != from) continue;
        convert(*tensor, to);
        value = tensor->text();
      }
    }
  }

  void hide_constant(TextLine& node) {
    if (node.op != "Const" || node.is_indented || !node.attrs.contains("value")) return;
    const auto tensor = TensorLiteral::in(node.attrs["value"]);
    if (!tensor) return;
    node.op = "Placeholder";
    node.attrs = {{"dtype", to_string(tensor->dtype)}, {"_sample", tensor->text()}};
    if (below(2) == 0) return;
    Words dims = tensor->dims;
    for (std::string& dim : dims) dim = below(2) == 0 ? dim : "?";
    node.attrs["shape"] = fmt::format("<{}>", fmt::join(dims, ","));
  }

  /// Adds the donor's last node, with all before it, so that it reads the node at `place` or is
  /// read by it.
  void graft(std::vector<TextLine>::iterator place, const std::string& donor) {
    std::vector<TextLine> added = text_lines(donor);
    std::erase_if(added, [](const TextLine& line) { return line.op.empty() || line.is_indented; });
    if (added.empty()) return;
    const std::string prefix = fresh_name();
    for (TextLine& line : added) {
      line.name.insert(0, prefix);
      line.is_indented = place->is_indented;
      for (std::string& input : line.inputs) input.insert(input[0] == '^' ? 1 : 0, prefix);
    }
    if (below(2) == 0 && !place->inputs.empty()) {
      one_of(place->inputs) = added.back().name;
    } else if (!added.back().inputs.empty()) {
      one_of(added.back().inputs) = place->name;
      ++place;
    }
    lines_.insert(place, added.begin(), added.end());
  }

  std::vector<TextLine> lines_;
  std::mt19937& engine_;
};

}  // namespace

std::string with_mutated_values(const std::string& text, std::mt19937& engine) {
  GraphMutator mutator(text, engine);
  mutator.change_values();
  return mutator.text();
}

std::string with_mutated_edges(const std::string& text, const std::string& donor,
                               std::mt19937& engine) {
  GraphMutator mutator(text, engine);
  mutator.change_edges(donor);
  return mutator.text();
}

std::string with_fed_constants(const std::string& text, std::mt19937& engine) {
  GraphMutator mutator(text, engine);
  mutator.feed_constants();
  return mutator.text();
}

}  // namespace headrace
