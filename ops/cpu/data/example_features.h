#pragma once

#include <memory>
#include <optional>
#include <unordered_map>

#include <headrace/kernel.h>

#include "ops/data/feature_groups.h"

// Which features a node is to parse.
namespace headrace::cpu {

enum class FeatureLayout : std::uint8_t {
  kFixed,
  kPadded,  // its first axis is as long as the longest in the batch
  kSparse,
  kRagged,
};

struct FeatureSpec {
  bool is_dense() const {
    return layout == FeatureLayout::kFixed || layout == FeatureLayout::kPadded;
  }
  /// Of its further outputs, such as the values of a sparse feature or the splits of a ragged one.
  int port_of_part(int part) const { return port + part * port_stride; }

  FeatureLayout layout;
  DType dtype;
  std::uint64_t tag;  // of its list in a Feature
  int port;
  int port_stride;  // 0 if it has one output
  Shape shape = {};
  std::int64_t size = 0;  // of the whole or, if it is padded, of one step along the first axis
  DType splits_dtype = DType::kUnknown;
};

/// The sparse features of a group, then the dense and the ragged ones.
std::vector<FeatureSpec> feature_specs(const FeatureGroup& group);

/// Features with their keys.
class FeatureSet {
 public:
  FeatureSet(std::vector<FeatureSpec> specs, std::vector<std::string> keys);
  FeatureSet(const FeatureSet&) = delete;
  FeatureSet& operator=(const FeatureSet&) = delete;

  /// The number of features if there is none with that key.
  std::size_t find(std::string_view key) const {
    if (table_.empty()) return std::ranges::find(keys, key) - keys.begin();
    const auto found = table_.find(key);
    return found == table_.end() ? keys.size() : found->second;
  }

  const std::vector<FeatureSpec> specs;
  const std::vector<std::string> keys;

 private:
  std::unordered_map<std::string_view, std::size_t> table_;
};

/// Gives each call its FeatureSet, which is made only once unless the keys are computed.
class FeatureSource {
 public:
  /// The keys are in attributes, whose names start with `prefix`.
  FeatureSource(const Node& node, const FeatureGroup& group, const std::string& prefix);
  /// The keys are the inputs from `first` on: a vector for each kind, or a scalar for each feature.
  FeatureSource(const Node& node, const FeatureGroup& group, int first, bool are_vectors);

  const FeatureSet& get(const KernelContext& context, std::optional<FeatureSet>& storage) const;

 private:
  std::vector<std::string> keys_in(const std::function<const Tensor&(int)>& input) const;

  std::vector<FeatureSpec> specs_;
  int first_ = 0;
  std::vector<std::size_t> sizes_;  // of the inputs with keys
  std::shared_ptr<const FeatureSet> fixed_;
};

}  // namespace headrace::cpu
