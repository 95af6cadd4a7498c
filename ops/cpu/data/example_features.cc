#include "ops/cpu/data/example_features.h"

#include "ops/cpu/data/example_lists.h"
#include "ops/data/number_text.h"

namespace headrace::cpu {
namespace {

FeatureSpec feature_spec(FeatureLayout layout, DType dtype, std::size_t port, std::size_t stride) {
  const auto* kind = std::ranges::find(kFeatureDTypes, dtype);
  if (kind == kFeatureDTypes.end())
    reject("a feature is float32, int64 or string, not {}", to_string(dtype));
  return {layout, dtype, wire::tag(1 + (kind - kFeatureDTypes.begin()), wire::kDelimited),
          static_cast<int>(port), static_cast<int>(stride)};
}

void set_dense_shape(FeatureSpec& spec, const Shape& shape, bool may_be_padded) {
  Shape step = spec.shape = shape;
  if (may_be_padded && shape.rank() > 0 && shape[0] == kUnknownDim) {
    spec.layout = FeatureLayout::kPadded;
    step.erase(0);
  }
  if (!step.is_fully_known()) {
    reject("{} may be unknown, unlike in {}",
           may_be_padded ? "only a feature's first dimension" : "no dimension of a step",
           to_string(shape));
  }
  spec.size = step.num_elements();
}

}  // namespace

std::vector<FeatureSpec> feature_specs(const FeatureGroup& group) {
  std::vector<FeatureSpec> specs;
  std::size_t port = group.first_port;
  for (const DType dtype : group.sparse)
    specs.push_back(feature_spec(FeatureLayout::kSparse, dtype, port++, group.sparse.size()));
  port += 2 * group.sparse.size();
  const std::size_t length_count = group.has_lengths ? group.dense.size() : 0;
  for (std::size_t i = 0; i < group.dense.size(); ++i) {
    specs.push_back(feature_spec(FeatureLayout::kFixed, group.dense[i], port++, length_count));
    set_dense_shape(specs.back(), group.dense_shapes[i], !group.are_lists);
  }
  port += length_count;
  for (std::size_t i = 0; i < group.ragged.size(); ++i) {
    specs.push_back(
        feature_spec(FeatureLayout::kRagged, group.ragged[i], port++, group.ragged.size()));
    specs.back().splits_dtype = group.ragged_splits[i];
  }
  return specs;
}

FeatureSet::FeatureSet(std::vector<FeatureSpec> specs, std::vector<std::string> keys)
    : specs(std::move(specs)), keys(std::move(keys)) {
  constexpr std::size_t kMostSearched = 16;  // fewer than this are not worth a table
  for (std::size_t i = 0; const std::string& key : this->keys) {
    if (this->keys.size() > kMostSearched) table_.emplace(key, i);
    if (find(key) != i++) reject("feature {} is asked for twice", excerpt(key));
  }
}

FeatureSource::FeatureSource(const Node& node, const FeatureGroup& group,
                             const std::string& prefix) {
  std::vector<std::string> keys;
  for (const auto& [name, count] : {std::pair(prefix + "sparse_keys", group.sparse.size()),
                                    std::pair(prefix + "dense_keys", group.dense.size())}) {
    const auto listed = node.list_attr<std::string>(name);
    if (listed.size() != count)
      reject("{} has {} keys for {} features", name, listed.size(), count);
    keys.insert(keys.end(), listed.begin(), listed.end());
  }
  fixed_ = std::make_shared<FeatureSet>(feature_specs(group), std::move(keys));
}

FeatureSource::FeatureSource(const Node& node, const FeatureGroup& group, int first,
                             bool are_vectors)
    : specs_(feature_specs(group)),
      first_(first),
      sizes_(are_vectors ? std::vector{group.sparse.size(), group.dense.size(), group.ragged.size()}
                         : std::vector<std::size_t>(specs_.size(), 1)) {
  const auto inputs = std::span(node.inputs).subspan(first, sizes_.size());
  if (!std::ranges::all_of(inputs, &Value::constant)) return;
  const auto constant = [&](int i) -> const Tensor& { return *node.inputs[i].constant(); };
  // An error belongs to the run, which then meets it again.
  succeeds([&] { fixed_ = std::make_shared<FeatureSet>(specs_, keys_in(constant)); });
}

std::vector<std::string> FeatureSource::keys_in(
    const std::function<const Tensor&(int)>& input) const {
  std::vector<std::string> keys;
  for (int i = first_; const std::size_t size : sizes_) {
    const auto listed = input(i++).values<std::string>();
    if (listed.size() != size) reject("there are {} keys for {} features", listed.size(), size);
    keys.insert(keys.end(), listed.begin(), listed.end());
  }
  return keys;
}

const FeatureSet& FeatureSource::get(const KernelContext& context,
                                     std::optional<FeatureSet>& storage) const {
  if (fixed_) return *fixed_;
  return storage.emplace(specs_, keys_in([&](int i) -> const Tensor& { return context.input(i); }));
}

}  // namespace headrace::cpu
