#include "workbench/prove/instances.h"

#include "core/fail.h"
#include "workbench/random/graph_grower.h"
#include "workbench/random/plausible.h"

namespace headrace::workbench {
namespace {

class InstanceWriter {
 public:
  /// With no size, it writes the vector instance.
  InstanceWriter(const Rule& rule, DType dtype, std::optional<int> size, std::mt19937& engine)
      : rule_(rule), dtype_(dtype), size_(size.value_or(0)), is_plain_(!size), engine_(engine) {
    const bool is_square = chance(30);
    for (int rank = size_ == 0 ? 0 : 1 + below(size_); rank > 0; --rank)
      usual_shape_.push_back(is_square && !usual_shape_.empty() ? usual_shape_[0] : any_size());
    if (is_plain_) usual_shape_ = {3};
    broadcasts_ = size_ > 0 && chance(50);
    open_percent_ = size_ > 0 && chance(30) ? 60 : 0;
    constant_percent_ = is_plain_ ? 0 : std::array{0, 0, 35, 65}[below(4)];
  }

  Subject write() && {
    for (const Term& term : rule_.before)
      subject_.fetches.push_back(build(term, dtype_, usual_shape_).name());
    return std::move(subject_);
  }

 private:
  int below(std::int64_t limit) { return static_cast<int>(engine_() % limit); }
  bool chance(int percent) { return !is_plain_ && below(100) < percent; }

  std::int64_t any_size() {
    const double example =
        rule_.examples.empty() ? 0 : rule_.examples[below(std::ssize(rule_.examples))];
    if (example > 3 && example <= 1024 && usual_shape_.num_elements() < 32 && chance(30))
      return static_cast<std::int64_t>(example);
    return chance(15) ? 1 : 2 + below(size_ < 3 ? 2 : 4);
  }

  Shape partner_shape(Shape shape) {
    if (!broadcasts_ || chance(40)) return shape;
    for (std::int64_t& dim : shape) dim = chance(40) ? 1 : dim;
    while (shape.rank() > 0 && chance(35)) shape.erase(0);
    if (chance(10)) shape.insert(0, 2);
    return shape;
  }

  Tensor constant_values(DType dtype, const Shape& shape) {
    if (!is_plain(dtype) || chance(30))
      return seeded_tensor(dtype, shape, Values::kOrdinary, engine_);
    std::vector<double> numbers = {0, -0.0, 1, -1, 2, 0.5, 3, -2, 0.1, 4, -0.25, 7, 100, 1e-3};
    if (!rule_.examples.empty() && chance(50)) numbers = rule_.examples;
    // The product of two of these overflows.
    if (size_of(dtype) >= 4 && contains(kInts, dtype) && chance(30))
      numbers = {65'537, 0x1p30 + 3, 0x1p31 - 2};
    const double number = numbers[below(std::ssize(numbers))] + (chance(80) ? 0 : 2 * below(2) - 1);
    return cast(Tensor::of(shape, std::vector(shape.num_elements(),
                                              number == 0 && chance(30) ? -0.0 : number)),
                dtype);
  }

  Expr new_variable(const std::string& name, DType dtype, const Shape& shape) {
    if (chance(constant_percent_))
      return builder_.constant(constant_values(dtype, shape)).named(name);
    Shape declared = is_plain_ ? Shape::of_rank(1) : shape;
    for (std::int64_t& dim : declared) dim = chance(open_percent_) ? kUnknownDim : dim;
    subject_.feeds[name] = seeded_tensor(dtype, shape, Values::kOrdinary, engine_);
    return builder_.placeholder(name, dtype,
                                chance(open_percent_ / 6) ? Shape::unknown() : declared);
  }

  /// The shape that a value has with the instance's own feeds.
  Shape shape_of(const Expr& expr) {
    if (expr.shape().is_fully_known()) return expr.shape();
    return Session(subject_.module, {"none", 1, 1}).run({expr.name()}, subject_.feeds)[0].shape();
  }

  Attrs attrs_of(const Term& term, const Shape& first, DType result) {
    const OpDef& def = def_of(term);
    Attrs drawn = plausible_attrs(def, first, engine_);
    if (drawn.contains("DstT") && !builder_.graph().nodes().empty() && chance(50))
      drawn.at("DstT") = result;
    Attrs attrs = term.attrs();
    for (const auto& [attr, variable] : term.attr_variables()) {
      const Attrs& source = drawn.contains(attr) ? drawn : def.defaults;
      if (!source.contains(attr)) reject("no value is known for the attribute '{}'", attr);
      const Attr value = chance(35) ? other_value(attr, source.at(attr), engine_) : source.at(attr);
      attrs.emplace(attr, attrs_.try_emplace(variable, value).first->second);
    }
    std::erase_if(drawn, [&](const auto& attr) { return def.defaults.contains(attr.first); });
    attrs.merge(drawn);
    return attrs;
  }

  /// `dtype` and `shape` are wishes, which only a variable that is new is sure to grant.
  Expr build(const Term& term, DType dtype, const Shape& shape) {
    if (term.kind() == Term::Kind::kVariable) {
      if (!variables_.contains(term.name()))
        variables_.emplace(term.name(), new_variable(term.name(), dtype, shape));
      return variables_.at(term.name());
    }
    if (!nodes_.contains(term.identity()))
      nodes_.emplace(term.identity(), build_op(term, dtype, shape));
    return nodes_.at(term.identity())[term.port()];
  }

  Expr build_op(const Term& term, DType result, const Shape& wish) {
    const OpDef& def = def_of(term);
    const std::vector<Term>& operands = term.operands();
    const std::size_t count = operands.size();
    std::size_t first = first_data_operand(def, count);
    while (first + 1 < count && operands[first].kind() == Term::Kind::kLiteral) ++first;
    const ArgDef& main = arg_at(def, count, first);
    const bool is_same_type = def.outputs[0].type_attr == main.type_attr;
    DType dtype = main.type_attr.empty() ? main.dtype : (is_same_type ? result : dtype_);
    if (term.name() == "Cast" && chance(70)) dtype = kGrownDTypes[below(chance(70) ? 6 : 13)];

    std::vector<std::optional<Expr>> inputs(count);
    const bool is_elementwise = (def.traits & kElementwise) != 0;
    inputs[first] =
        build(operands[first], dtype,
              is_elementwise ? partner_shape(wish) : plausible_first_shape(def, wish, engine_));
    dtype = inputs[first]->dtype();
    const Shape shape = shape_of(*inputs[first]);
    const Attrs attrs = attrs_of(term, shape, result);
    std::vector<DType> dtypes(count, DType::kUnknown);
    for (std::size_t i = 0; i < count; ++i) {
      const ArgDef& arg = arg_at(def, count, i);
      const Term& operand = operands[i];
      if (operand.kind() == Term::Kind::kLiteral) continue;
      if (i != first && is_index_arg(arg) && operand.kind() == Term::Kind::kVariable &&
          !variables_.contains(operand.name()))
        variables_.emplace(
            operand.name(),
            builder_.constant(plausible_indices(def, arg, shape, engine_)).named(operand.name()));
      const Shape own = is_elementwise
                            ? partner_shape(shape.rank() < wish.rank() ||
                                                    shape.num_elements() < wish.num_elements()
                                                ? wish
                                                : shape)
                            : plausible_shape(def, arg, shape, attrs, engine_);
      if (i != first) inputs[i] = build(operand, arg.type_attr.empty() ? arg.dtype : dtype, own);
      dtypes[i] = inputs[i].value().dtype();
    }
    std::vector<Expr> exprs;
    for (std::size_t i = 0; i < count; ++i)
      exprs.push_back(inputs[i] ? *inputs[i]
                                : builder_.constant(typed_literal(term, i, dtypes, dtype_)));
    if ((def.traits & kCommutative) != 0 && chance(30)) std::swap(exprs[0], exprs[1]);
    return builder_.op(term.name(), exprs, attrs);
  }

  const Rule& rule_;
  DType dtype_;
  int size_;
  bool is_plain_;
  std::mt19937& engine_;
  Shape usual_shape_;
  bool broadcasts_;
  int open_percent_;
  int constant_percent_;
  Subject subject_{Module(op_registry())};
  Builder builder_{subject_.module};
  std::map<std::string, Expr> variables_;
  std::map<const void*, Expr> nodes_;
  Attrs attrs_;
};

std::optional<Subject> instance_that_runs(const Rule& rule, DType dtype, std::optional<int> size,
                                          std::mt19937& engine) {
  std::optional<Subject> instance;
  succeeds([&] {
    Subject subject = InstanceWriter(rule, dtype, size, engine).write();
    Instance(subject, {"none", 1, 1}).run();
    instance = std::move(subject);
  });
  return instance;
}

}  // namespace

std::vector<DType> dtypes_to_prove(const Rule& rule) {
  std::vector<DType> dtypes(kGrownDTypes.begin(), kGrownDTypes.end());
  std::erase_if(dtypes, [&](DType dtype) {
    return !rule.dtypes.empty() && std::ranges::count(rule.dtypes, dtype) == 0;
  });
  if (dtypes.empty()) reject("rule '{}' is for no dtype that holds values", rule.name);
  return dtypes;
}

std::optional<Subject> random_instance(const Rule& rule, DType dtype, int size,
                                       std::mt19937& engine) {
  return instance_that_runs(rule, dtype, size, engine);
}

std::optional<Subject> vector_instance(const Rule& rule, DType dtype) {
  std::mt19937 engine(1);
  return instance_that_runs(rule, dtype, std::nullopt, engine);
}

}  // namespace headrace::workbench
