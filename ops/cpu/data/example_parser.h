#pragma once

#include "ops/cpu/data/example_features.h"

namespace headrace::cpu {

/// Sets the outputs of these features, from the records in the first input. The defaults of the
/// dense ones are the inputs from `first_default` on.
void parse_examples(KernelContext& context, const FeatureSet& wanted, int first_default,
                    std::span<const std::string> names);

/// The same for the feature lists of SequenceExamples. `may_be_missing` has a flag for each dense
/// one.
void parse_feature_lists(KernelContext& context, const FeatureSet& wanted,
                         std::span<const bool> may_be_missing, std::span<const std::string> names);

/// For messages.
std::string example_label(std::int64_t row, std::span<const std::string> names);

}  // namespace headrace::cpu
