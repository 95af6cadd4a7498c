#include "passes/pipeline.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include <headrace/rule.h>

#include "core/fail.h"

namespace headrace {
namespace {

using Items = std::vector<Pipeline::Item>;

constexpr int kMaxNesting = 8;
constexpr std::size_t kMaxLength = 16384;  // each removal goes through all that came before it

template <class Number>
Attr parse_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) {
    reject("'{}' is not {}", text, Attr(number).kind());
  }
  return number;
}

Attr parse_like(const Attr& example, std::string_view text) {
  if (example.get_if<std::int64_t>()) return parse_number<std::int64_t>(text);
  if (example.get_if<float>()) return parse_number<float>(text);
  if (!example.get_if<bool>()) return std::string(text);
  if (text != "true" && text != "false") reject("'{}' is not true or false", text);
  return text == "true";
}

void remove_pass(Items& items, const Pass* pass) {
  for (Pipeline::Item& item : items) remove_pass(item.group, pass);
  std::erase_if(items, [&](const Pipeline::Item& item) {
    return item.pass ? item.pass == pass : item.group.empty();
  });
}

void turn_off_rule(Items& items, const Pass& pass, const std::string& rule) {
  for (Pipeline::Item& item : items) {
    turn_off_rule(item.group, pass, rule);
    if (item.pass == &pass) item.options.insert_or_assign(kRuleOffPrefix + rule, true);
  }
}

class Parser {
 public:
  Parser(std::string_view text, const PassRegistry& registry, Pipeline& pipeline, Items& last,
         bool is_preset)
      : rest_(text), registry_(registry), pipeline_(pipeline), last_(last), is_preset_(is_preset) {}

  void parse_all(Items& items) {
    parse_list(items, 0);
    if (!rest_.empty()) reject("expected ',' at '{}'", rest_);
  }

 private:
  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of(" \t\r\n")));
  }

  bool take(char c) {
    skip_spaces();
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  /// Up to the next separator, so that a name with a wrong character still gets a suggestion.
  std::string_view word() {
    skip_spaces();
    const std::string_view found = rest_.substr(0, rest_.find_first_of(",:=() \t\r\n"));
    if (found.empty()) reject("expected a name or a value at '{}'", rest_);
    rest_.remove_prefix(found.size());
    return found;
  }

  void parse_list(Items& items, int depth) {
    if (depth > kMaxNesting) reject("parentheses are nested over {} deep", kMaxNesting);
    do {
      parse_item(items, depth);
    } while (take(','));
  }

  void parse_item(Items& items, int depth) {
    const bool is_removal = take('-');
    const std::string_view name = word();
    const auto* preset = std::ranges::find(kPresets, name, &Preset::name);
    if (const std::size_t dot = name.find('.'); is_removal && dot != std::string_view::npos) {
      const Pass& pass = registry_.find(name.substr(0, dot));
      const std::string& rule = find_rule(pass, name.substr(dot + 1)).name;
      turn_off_rule(items, pass, rule);
      turn_off_rule(last_, pass, rule);
    } else if (dot != std::string_view::npos && !is_reserved_name(name.substr(0, dot))) {
      const Pass& pass = find(name.substr(0, dot));
      const std::string& rule = find_rule(pass, name.substr(dot + 1)).name;
      items.push_back({&pass, parse_options(pass), {}, is_preset_});
      items.back().options.insert_or_assign(kOnlyRuleOption, rule);
    } else if (is_removal) {
      if (is_reserved_name(name)) reject("'{}' is not a pass, so it cannot be removed", name);
      const Pass& pass = find(name);
      remove_pass(items, &pass);
      remove_pass(last_, &pass);
    } else if (name == "last") {
      parse_last_phase(depth);
    } else if (name == "repeat") {
      if (!take('(')) reject("expected '(' after 'repeat'");
      parse_list(items.emplace_back().group, depth + 1);
      if (!take(')')) reject("expected ')' at '{}'", rest_);
    } else if (preset == kPresets.end()) {
      const Pass& pass = find(name);
      items.push_back({&pass, parse_options(pass), {}, is_preset_});
    } else if (!preset->passes.empty()) {
      pipeline_.has_preset = true;
      Parser(preset->passes, registry_, pipeline_, last_, true).parse_all(items);
      if (pipeline_.is_for_gpu)
        Parser(preset->more_on_gpu, registry_, pipeline_, last_, true).parse_all(items);
    }
  }

  /// A pass that is there already keeps its place, and takes the options that the user gives it.
  void parse_last_phase(int depth) {
    if (!take('(')) reject("expected '(' after 'last'");
    if (take(')')) return;
    Items items;
    parse_list(items, depth + 1);
    if (!take(')')) reject("expected ')' at '{}'", rest_);
    for (Pipeline::Item& item : items) {
      const auto known = std::ranges::find(last_, item.pass, &Pipeline::Item::pass);
      if (!item.pass || known == last_.end()) {
        last_.push_back(std::move(item));
      } else if (!item.is_from_preset) {
        *known = std::move(item);
      }
    }
  }

  const Pass& find(std::string_view name) {
    const Pass& pass = registry_.find(name);
    pipeline_.named.insert(pass.name);
    return pass;
  }

  Attrs parse_options(const Pass& pass) {
    Attrs options = pass.options;
    while (take(':')) {
      const std::string_view name = word();
      const auto option = options.find(name);
      if (option == options.end()) {
        std::vector<std::string> names;
        for (const auto& entry : options) names.push_back(entry.first);
        fail(ErrorCode::kNotFound, "pass '{}' has no option '{}'{}", pass.name, name,
             did_you_mean(name, names));
      }
      if (!take('=')) reject("expected '=' after option '{}'", name);
      option->second = parse_like(option->second, word());
    }
    return options;
  }

  std::string_view rest_;
  const PassRegistry& registry_;
  Pipeline& pipeline_;
  Items& last_;
  bool is_preset_;
};

}  // namespace

const Rule& find_rule(const Pass& pass, std::string_view name) {
  std::vector<std::string> names;
  for (const auto& rule : pass.rules ? pass.rules->rules() : RuleSet::Rules()) {
    if (rule->name == name) return *rule;
    names.push_back(rule->name);
  }
  fail(ErrorCode::kNotFound, "pass '{}' has no rule '{}'{}", pass.name, name,
       did_you_mean(name, names));
}

bool is_name_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

bool is_reserved_name(std::string_view name) {
  return name == "repeat" || name == "last" ||
         std::ranges::count(kPresets, name, &Preset::name) > 0;
}

Pipeline Pipeline::parse(std::string_view text, const PassRegistry& registry, bool is_for_gpu) {
  if (text.size() > kMaxLength)
    fail(ErrorCode::kResourceExhausted, "the passes take over {} characters", kMaxLength);
  Pipeline pipeline;
  pipeline.is_for_gpu = is_for_gpu;
  try {
    if (text.starts_with('-')) reject("there is nothing to remove from: write 'default,{}'", text);
    Items last;
    Parser(text, registry, pipeline, last, false).parse_all(pipeline.items);
    pipeline.last_count = last.size();
    std::ranges::move(last, std::back_inserter(pipeline.items));
  } catch (...) {
    rethrow_in(fmt::format("passes '{}'", text));
  }
  return pipeline;
}

}  // namespace headrace
