#include "workbench/inputs/trial_inputs.h"

#include "core/dispatch.h"
#include "workbench/check/behavior.h"

namespace headrace::workbench {
namespace {

Feeds with_defaults_fed(const Subject& subject) {
  Feeds feeds = subject.feeds;
  std::mt19937 engine(3);
  for (const Node* node : subject.module.graph.nodes()) {
    if (node->op != "PlaceholderWithDefault" || feeds.contains(node->name + ":0")) continue;
    const Type& type = node->inputs[0].type();
    if (type.shape.is_fully_known())
      feeds.try_emplace(node->name,
                        seeded_tensor(type.dtype, type.shape, Values::kOrdinary, engine));
  }
  return feeds;
}

Tensor filled_like(const Tensor& model, std::int64_t number) {
  return cast(Tensor::of(model.shape(), std::vector(model.size(), number)), model.dtype());
}

std::int64_t largest_of(DType dtype) {
  if (!contains(kInts, dtype)) return 10'000;
  return dispatch(kInts, dtype, []<class T>() {
    return static_cast<std::int64_t>(
        std::min<std::uint64_t>(std::numeric_limits<T>::max(), INT64_MAX));
  });
}

}  // namespace

TrialInputs::TrialInputs(const Subject& subject, Feeds given,
                         std::function<bool(const Feeds&)> runs)
    : own_(subject.feeds),
      given_(std::move(given)),
      runs_(std::move(runs)),
      landmarks_(subject.module) {
  plan(subject);
}

void TrialInputs::plan(const Subject& subject) {
  const char* first =
      own_.empty() ? "no inputs" : (given_.empty() ? "seeded inputs" : "the given feeds");
  plans_.emplace_back([=, this] { return Inputs{first, own_, true}; });
  if (const Feeds more = with_defaults_fed(subject); more.size() > own_.size())
    plans_.emplace_back([=] { return Inputs{"seeded values in place of defaults", more, true}; });
  const bool has_free_values =
      std::ranges::any_of(own_, [&](const auto& feed) { return !is_kept(feed.first); });

  // A few values cannot hold every special one, so small inputs get more rounds.
  std::int64_t largest = 1;
  for (const auto& feed : own_) largest = std::max(largest, feed.second.size());
  const std::vector<ShapeChoice> shapes = shapes_to_try(subject, landmarks_);
  const std::span kinds = float_kinds();
  const std::size_t turns = has_free_values ? kinds.size() * (1 + 8 / largest) : 0;
  for (std::size_t turn = 0; turn < std::max(turns, shapes.size()); ++turn) {
    if (turn < shapes.size())
      plans_.emplace_back([this, choice = shapes[turn]] { return of_shapes(choice); });
    if (turn >= turns) continue;
    plans_.emplace_back([this, kind = &kinds[(turn + 1) % kinds.size()]] { return of_kind(kind); });
    if (turn % 2 == 1 && own_.size() > 1) plans_.emplace_back([this] { return of_kind(nullptr); });
    const auto special = [&](const char* label, Values values) {
      plans_.emplace_back([=, this] { return of_special_values(label, values); });
    };
    if (turn % 8 == 0 || largest < 64) special("special values", Values::kSpecial);
    if (turn % 6 == 1) special("a few values that are not finite", Values::kSparse);
    if (turn % 6 == 2) special("values of any magnitude", Values::kWide);
  }
}

Inputs TrialInputs::make(std::size_t number) { return plans_[number](); }

/// The user's integers and strings are likely to be indices, sizes or keys.
bool TrialInputs::is_kept(const std::string& name) const {
  const DType dtype = own_.at(name).dtype();
  return is_handle(dtype) || (given_.contains(name) && !is_floating(dtype));
}

const Domain& TrialInputs::domain_of(const std::string& name) {
  const auto known = domains_.find(name);
  return known != domains_.end() ? known->second : domains_[name] = probe_domain(name);
}

/// Finds by trying what an input is for. Ids and labels reach their tables by any path, and Keras
/// passes them as floats.
Domain TrialInputs::probe_domain(const std::string& name) {
  const Tensor& model = own_.at(name);
  const auto takes = [&](std::int64_t number) {
    Feeds feeds = own_;
    feeds[name] = filled_like(model, number);
    return runs_(feeds);
  };
  const bool is_float = is_floating(model.dtype());
  const bool has_sign = !contains(kUnsignedInts, model.dtype());
  const bool may_be_sizes = landmarks_.takes_sizes && model.rank() <= 1 && model.size() <= 4;

  std::vector<std::int64_t> limits = landmarks_.sizes;
  limits.insert(limits.end(), {1, 2, 3, 5, 10});
  for (const auto& feed : own_)
    limits.insert(limits.end(), feed.second.shape().begin(), feed.second.shape().end());
  const std::int64_t largest = largest_of(model.dtype());
  std::erase_if(limits, [&](std::int64_t limit) {
    return limit < 1 || (!is_float && limit > (may_be_sizes ? 10 : largest));
  });
  std::ranges::sort(limits);
  limits.erase(std::unique(limits.begin(), limits.end()), limits.end());
  if (is_float ? may_be_sizes || takes(std::max(largest, limits.back()))
               : !landmarks_.takes_sizes && takes(largest))
    return {has_sign ? -limits.back() : 0, limits.back(), true};
  const auto refused =
      std::ranges::partition_point(limits, [&](std::int64_t limit) { return takes(limit - 1); });
  // Where not even 0 is taken, there is no table, and the trials find what is.
  if (refused == limits.begin()) return {has_sign ? -9 : 0, 9, is_float};
  const std::int64_t most = refused[-1] - 1;
  return {has_sign && takes(-1) ? (takes(-most - 1) ? -most - 1 : -1) : 0, most};
}

Tensor TrialInputs::finite_values(const std::string& name, const Shape& shape,
                                  const FloatKind& kind) {
  const Tensor& model = own_.at(name);
  const Type type{model.dtype(), shape};
  if (is_kept(name))
    return shape.rank() == model.rank() && shape != model.shape() ? resized(model, shape) : model;
  if (type.dtype == DType::kBool && engine_() % 4 == 0)
    return filled_like(Tensor(type.dtype, shape), turn_ % 2);
  if (!is_floating(type.dtype) && !contains(kInts, type.dtype))
    return seeded_tensor(type.dtype, shape, Values::kOrdinary, engine_);
  const Domain& domain = domain_of(name);
  if (is_floating(type.dtype) && (domain.is_unbounded || engine_() % 4 == 0))
    return floats_of_kind(kind, type, landmarks_, engine_);
  if (domain.is_unbounded && turn_ % 10 == 9)
    return seeded_tensor(type.dtype, shape, Values::kHuge, engine_);
  // At first all inputs take the same turn, and later any.
  const int turn = turn_ < 2 * kWholeNumberKinds ? turn_ : static_cast<int>(engine_() % 1000);
  return whole_numbers(turn, type, domain, landmarks_, engine_);
}

/// With no kind, each input gets its own.
Inputs TrialInputs::of_kind(const FloatKind* kind) {
  const std::span kinds = float_kinds();
  Inputs inputs{kind ? kind->label : "inputs of different kinds", {}, kind == kinds.data()};
  bool has_floats = false;
  for (const auto& [name, value] : own_) {
    inputs.feeds[name] =
        finite_values(name, value.shape(), kind ? *kind : kinds[engine_() % kinds.size()]);
    has_floats |= is_floating(value.dtype());
  }
  if (!has_floats) inputs.label = "indices, masks and other whole numbers";
  ++turn_;
  return inputs;
}

Inputs TrialInputs::of_shapes(const ShapeChoice& choice) {
  Inputs inputs{.label = choice.label, .is_ordinary = true, .has_other_shapes = true};
  for (const auto& [name, shape] : choice.shapes) {
    // What ran with the subject's own shapes is the likeliest to run with these.
    const Tensor& model = own_.at(name);
    const bool is_reused = !is_floating(model.dtype()) || !domain_of(name).is_unbounded;
    inputs.feeds[name] = is_reused && shape.rank() == model.rank() && model.size() > 0
                             ? resized(model, shape)
                             : finite_values(name, shape, float_kinds()[0]);
  }
  return inputs;
}

Inputs TrialInputs::of_special_values(const char* label, Values values) {
  Inputs inputs{.label = label, .is_for_exact_passes = true};
  for (const auto& [name, value] : own_) {
    const bool is_number = is_floating(value.dtype()) || contains(kInts, value.dtype());
    const Values own_values =
        values == Values::kWide && contains(kInts, value.dtype()) ? Values::kHuge : values;
    inputs.feeds[name] = is_number && !is_kept(name) && domain_of(name).is_unbounded
                             ? seeded_tensor(value.dtype(), value.shape(), own_values, engine_)
                             : finite_values(name, value.shape(), float_kinds()[0]);
  }
  return inputs;
}

}  // namespace headrace::workbench
