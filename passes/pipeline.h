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
  std::string_view more_on_gpu = {};
};

/// What a preset has in `last(...)` runs at the end of the whole pipeline, so that in
/// `default,my_pass` the user's pass still sees TensorFlow's ops.
inline constexpr std::array<Preset, 3> kPresets = {{
    {"none", ""},
    {"default",
     "repeat(dead_code,inline,identity_elimination,einsum_lowering,transpose_folding,"
     "constant_folding,transpose_sinking,simplify,cse,reshape_sinking,branch_folding,"
     "shape_propagation,padding_folding,noop_elimination,slice_pushdown,shard_pushdown,"
     "invariant_hoisting,filter_fusion,map_fusion,map_filter_fusion),"
     "last(composite_expansion,crop_pushdown,resize_fusion,vectorize,map_batch_fusion,"
     "attention_fusion,reduction_fusion,epilogue_fusion,elementwise_fusion)",
     // A stage's function runs on the CPU, and what left it would get the GPU's rounding. cuDNN
     // may sum in another order for other padding.
     "-epilogue_fusion,-invariant_hoisting,-padding_folding,-transpose_folding"},
    {"fast",
     "last(composite_expansion,attention_fusion,gpu_attention_fusion,gpu_product_fusion,winograd,"
     "subnormal_flushing,fma_contraction),"
     "repeat(default,batch_norm_folding,constant_regrouping)",
     "last(tf32)"},
}};

struct Rule;
/// Throws with the nearest name.
const Rule& find_rule(const Pass& pass, std::string_view name);

bool is_name_character(char c);
bool is_reserved_name(std::string_view name);

/// A parsed pipeline string: `default,-cse,constant_folding:max_bytes=4096,repeat(a,b),last(c)`.
struct Pipeline {
  /// A pass or, where `pass` is null, a group that is repeated until it changes nothing.
  struct Item {
    const Pass* pass = nullptr;
    Attrs options = {};
    std::vector<Item> group = {};
    bool is_from_preset = false;
  };

  /// Throws, with the nearest name for a misspelt pass or option.
  static Pipeline parse(std::string_view text, const PassRegistry& registry,
                        bool is_for_gpu = false);

  std::vector<Item> items;
  bool is_for_gpu = false;
  std::size_t last_count = 0;   // how many of `items`, at their end, are the last phase
  bool has_preset = false;      // `default` or `fast`, which a dataset's own options may adjust
  std::set<std::string> named;  // the passes that it adds or removes, by name or by a preset
};

}  // namespace headrace
