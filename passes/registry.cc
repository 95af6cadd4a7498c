#include <algorithm>

#include "core/fail.h"
#include "passes/builtin_passes.h"
#include "passes/pipeline.h"

namespace headrace {

void PassRegistry::add(Pass pass) { insert(std::move(pass), false); }
void PassRegistry::replace(Pass pass) { insert(std::move(pass), true); }

void PassRegistry::insert(Pass pass, bool may_replace) {
  const std::string name = pass.name;
  if (name.empty() || !std::ranges::all_of(name, is_name_character) || is_reserved_name(name)) {
    reject("'{}' cannot be the name of a pass", name);
  }
  const std::lock_guard lock(mutex_);
  if (!may_replace && passes_.contains(name)) reject("pass '{}' is already registered", name);
  passes_[name] = &all_.emplace_back(std::move(pass));
}

const Pass& PassRegistry::find(std::string_view name) const {
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = passes_.find(name); found != passes_.end()) return *found->second;
  }
  std::vector<std::string> candidates = names();
  for (const Preset& preset : kPresets) candidates.emplace_back(preset.name);
  fail(ErrorCode::kNotFound, "no pass is named '{}'{}", name, did_you_mean(name, candidates));
}

std::vector<std::string> PassRegistry::names() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> names;
  names.reserve(passes_.size());
  for (const auto& entry : passes_) names.push_back(entry.first);
  return names;
}

PassRegistry& pass_registry() {
  // Never destroyed: a pass may belong to an interpreter that has already shut down.
  static PassRegistry* const registry = [] {
    auto* passes = new PassRegistry;
    passes->add(attention_fusion_pass());
    passes->add(batch_norm_folding_pass());
    passes->add(branch_folding_pass());
    passes->add(composite_expansion_pass());
    passes->add(constant_folding_pass());
    passes->add(constant_regrouping_pass());
    passes->add(crop_pushdown_pass());
    passes->add(cse_pass());
    passes->add(dead_code_pass());
    passes->add(einsum_lowering_pass());
    passes->add(elementwise_fusion_pass());
    passes->add(epilogue_fusion_pass());
    passes->add(filter_fusion_pass());
    passes->add(fma_contraction_pass());
    passes->add(freeze_pass());
    passes->add(gpu_attention_fusion_pass());
    passes->add(gpu_product_fusion_pass());
    passes->add(identity_elimination_pass());
    passes->add(inline_pass());
    passes->add(invariant_hoisting_pass());
    passes->add(map_batch_fusion_pass());
    passes->add(map_filter_fusion_pass());
    passes->add(map_fusion_pass());
    passes->add(noop_elimination_pass());
    passes->add(padding_folding_pass());
    passes->add(quantize_weights_pass());
    passes->add(reduction_fusion_pass());
    passes->add(reshape_sinking_pass());
    passes->add(resize_fusion_pass());
    passes->add(shape_propagation_pass());
    passes->add(shard_pushdown_pass());
    passes->add(simplify_pass());
    passes->add(slice_pushdown_pass());
    passes->add(subnormal_flushing_pass());
    passes->add(tf32_pass());
    passes->add(transpose_folding_pass());
    passes->add(transpose_sinking_pass());
    passes->add(vectorize_pass());
    passes->add(winograd_pass());
    return passes;
  }();
  return *registry;
}

}  // namespace headrace
