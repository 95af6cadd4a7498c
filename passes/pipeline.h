#pragma once

#include <array>
#include <set>
#include <string_view>
#include <vector>

#include <headrace/pass.h>

namespace headrace {

struct Preset {
  std::string_view name;
  std::string_view passes;
};

inline constexpr std::array<Preset, 3> kPresets = {{
    {"none", ""},
    {"default", "repeat(dead_code,identity_elimination,constant_folding,cse,filter_fusion)"},
    {"fast", "default"},  // and the passes that may round differently, once there are any
}};

bool is_name_character(char c);
bool is_reserved_name(std::string_view name);

/// A parsed pipeline string: `default,-cse,constant_folding:max_bytes=4096,repeat(a,b)`.
struct Pipeline {
  /// A pass or, where `pass` is null, a group that is repeated until it changes nothing.
  struct Item {
    const Pass* pass = nullptr;
    Attrs options = {};
    std::vector<Item> group = {};
    bool is_from_preset = false;
  };

  /// Throws, with the nearest name for a misspelt pass or option.
  static Pipeline parse(std::string_view text, const PassRegistry& registry);

  std::vector<Item> items;
  bool has_preset = false;      // `default` or `fast`, which a dataset's own options may adjust
  std::set<std::string> named;  // the passes that it adds or removes, by name or by a preset
};

}  // namespace headrace
