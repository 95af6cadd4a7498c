#include <fmt/ranges.h>

#include <headrace/ops.h>
#include <headrace/rule.h>

#include "cli/commands.h"
#include "cli/op_reference.h"
#include "cli/output.h"
#include "core/fail.h"
#include "passes/pipeline.h"
#include "session/accelerators.h"

// The commands that list what is registered.
namespace headrace::cli {
namespace {

Json option_json(const Attr& value) {
  if (const auto* number = value.get_if<std::int64_t>()) return *number;
  if (const auto* number = value.get_if<float>()) return *number;
  if (const auto* flag = value.get_if<bool>()) return *flag;
  return value.get_if<std::string>() ? Json(*value.get_if<std::string>()) : Json();
}

std::string rule_text(const Rule& rule) {
  const auto side = [](const std::vector<Term>& terms) {
    std::vector<std::string> texts;
    for (const Term& term : terms) texts.push_back(to_string(term));
    return fmt::format("{}", fmt::join(texts, ", "));
  };
  return fmt::format("{} -> {}", side(rule.before),
                     rule.after.size() == rule.before.size() ? side(rule.after) : "...");
}

std::vector<std::string> arg_names(const std::vector<ArgDef>& args) {
  std::vector<std::string> names;
  names.reserve(args.size());
  for (const ArgDef& arg : args) names.push_back(arg.name + (arg.is_variadic() ? "..." : ""));
  return names;
}

}  // namespace

int passes_command(const Options& options) {
  Json list = Json::array();
  for (const std::string& name : pass_registry().names()) {
    const Pass& pass = pass_registry().find(name);
    Json defaults = Json::object();
    for (const auto& [option, value] : pass.options) defaults[option] = option_json(value);
    Json rules = Json::object();
    for (const auto& rule : pass.rules ? pass.rules->rules() : RuleSet::Rules())
      rules[rule->name] = rule_text(*rule);
    list.push_back({{"name", name},
                    {"rules", rules},
                    {"summary", pass.summary},
                    {"exact", pass.is_exact},
                    {"options", defaults}});
    if (options.json) continue;
    fmt::print("{:<22}{}{}\n", name, pass.summary, pass.is_exact ? "" : " Not exact.");
    for (const auto& [option, value] : defaults.items())
      fmt::print("{:<22}  :{}={}\n", "", option, value.dump());
    for (const auto& [rule, text] : rules.items())
      fmt::print("{:<22}  .{:<19} {}\n", "", rule, text.get<std::string>());
  }
  if (options.json) {
    print_json(list);
    return 0;
  }
  fmt::print("\n");
  for (const auto& [name, passes, more] : kPresets) {
    fmt::print("{:<22}= {}{}{}\n", name, passes.empty() ? "no passes" : passes,
               more.empty() ? "" : "; on the GPU also ", more);
  }
  return 0;
}

int ops_command(const Options& options) {
  if (options.markdown) {
    fmt::print("{}", op_reference());
    return 0;
  }
  const Accelerator* cuda = nullptr;
  succeeds([&] { cuda = find_accelerator("cuda"); });
  Json list = Json::array();
  for (const std::string& name : op_registry().names()) {
    const OpDef& def = op_registry().find(name);
    // Inputs and outputs of the graph need no kernel, and a composite op runs as its formula.
    const bool runs =
        cpu_device().has_kernel(name) || (def.traits & kBoundary) != 0 || def.composite;
    std::vector<std::string> devices;
    if (runs) devices.push_back(cpu_device().name());
    if (cuda && cuda->has_kernel(name)) devices.emplace_back("cuda");
    if (!options.json) {
      fmt::print("{}({}) -> ({})  [{}]\n", name, fmt::join(arg_names(def.inputs), ", "),
                 fmt::join(arg_names(def.outputs), ", "),
                 runs ? fmt::format("{}", fmt::join(devices, ", ")) : "no kernel");
    }
    list.push_back({{"name", name},
                    {"devices", devices},
                    {"stateful", (def.traits & kStateful) != 0},
                    {"elementwise", (def.traits & kElementwise) != 0}});
  }
  if (options.json) print_json(list);
  return 0;
}

}  // namespace headrace::cli
