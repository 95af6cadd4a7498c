#include "workbench/random/graph_grower.h"

#include <headrace/datasets.h>

#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/shapes/array_shapes.h"

namespace headrace::workbench {
namespace {

// Broadcasting may not grow a value past this, or a few steps would take all the time.
constexpr std::int64_t kMostBroadcastElements = 20'000;

/// Rows lie on both sides of a vector, of a block of vectors and of a tile.
Shape usual_shape(GraphGrower& grower) {
  const bool is_tame = grower.taste().is_tame;
  if (grower.percent(4) && !is_tame) {  // enough work for two threads
    return grower.one_of<Shape>({{301, 260}, {70'001}, {9, 8200}, {20'011, 4}, {5, 130, 100}});
  }
  if (grower.percent(8) && !is_tame)
    return grower.one_of<Shape>({{4097}, {2, 4100}, {1, 9001}, {4099, 2}});
  Shape shape;
  const int rank = grower.one_of<int>({0, 1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5});
  if (rank > 0) {
    shape.push_back(grower.one_of<int>(
        {1, 2, 3, 4, 5, 7, 8, 12, 15, 16, 17, 24, 33, 63, 64, 65, 100, 128, 129, 250, 1000}));
  }
  if (rank > 0 && is_tame)
    shape[0] = std::min<std::int64_t>(shape[0], grower.one_of<int>({4, 6, 8, 70}));
  while (shape.rank() < rank) {
    const int dim = grower.one_of<int>({1, 2, 2, 3, 3, 4, 5, 7, 16, 19, 70});
    shape.insert(0, shape.num_elements() * dim <= (is_tame ? 400 : 4000) ? dim : 1);
  }
  if (rank > 0 && grower.percent(5) && !is_tame) shape[grower.below(rank)] = 0;
  return shape;
}

bool is_mostly_nan(const Tensor& tensor) {
  if (!contains(kFloats | kHalves | kComplexes, tensor.dtype())) return false;
  const Tensor wide = cast(tensor, DType::kFloat64);
  const auto sample = wide.values<double>().first(std::min<std::int64_t>(wide.size(), 64));
  return 4 * std::ranges::count_if(sample, [](double x) { return std::isnan(x); }) >
         3 * std::ssize(sample);
}

/// As `broadcast_shape` on known shapes, but cheap where they do not fit.
bool broadcasts_modestly(const Shape& a, const Shape& b) {
  for (int back = 1; back <= std::min(a.rank(), b.rank()); ++back) {
    const std::int64_t x = a[a.rank() - back];
    const std::int64_t y = b[b.rank() - back];
    if (x != y && x != 1 && y != 1) return false;
  }
  return broadcast_shape(a, b).num_elements() <=
         std::max({a.num_elements(), b.num_elements(), kMostBroadcastElements});
}

}  // namespace

GraphGrower::GraphGrower(std::uint32_t seed, GraphTaste taste)
    : taste_(std::move(taste)),
      engine_(seed),
      dtype_(percent(taste_.is_tame ? 65 : 40) ? DType::kFloat32 : any_dtype()),
      shape_(usual_shape(*this)),
      values_(one_of<Values>({Values::kOrdinary, Values::kOrdinary, Values::kOrdinary,
                              Values::kSpecial, Values::kSparse, Values::kHuge})),
      unknown_percent_(one_of<int>({0, 0, 30, 100})),
      final_seed_(engine_()) {
  const std::int64_t dim = shape_.rank() > 0 ? shape_[percent(70) ? 0 : below(shape_.rank())] : 1;
  resized_ = {dim, one_of<std::int64_t>({dim, dim + 1, dim / 2, 1})};
  case_.runs.resize(2);
}

DType GraphGrower::any_dtype() {
  if (taste_.is_tame)
    return one_of<DType>({DType::kFloat32, DType::kFloat64, DType::kInt32, DType::kFloat16});
  constexpr int kCommon = 5;  // the floats and int32
  return kGrownDTypes[below(percent(40) ? kCommon : std::ssize(kGrownDTypes))];
}

std::optional<Grown> GraphGrower::find(const std::function<bool(const Grown&)>& fits) {
  std::vector<const Grown*> fitting;
  for (const Grown& value : pool_) {
    if (fits(value)) fitting.push_back(&value);
  }
  if (fitting.empty()) return std::nullopt;
  const std::int64_t reach =
      std::min<std::int64_t>(one_of<int>({1, 2, 4, 100}), std::ssize(fitting));
  return *fitting[fitting.size() - 1 - below(reach)];
}

Grown GraphGrower::pick() {
  if (pool_.empty() || percent(5)) {
    return pool_.emplace_back(input(pool_.empty() || percent(60) ? dtype_ : any_dtype(), shape_));
  }
  // Left to itself, a graph would soon hold only what comparisons and reductions make.
  const bool wants_usual = percent(50);
  const auto usual = find([&](const Grown& value) {
    return !wants_usual ||
           (value.dtype() == dtype_ && value.example.size() >= shape_.num_elements());
  });
  return usual.value_or(pool_.back());
}

Grown GraphGrower::pick(DType dtype) {
  const auto old = find([&](const Grown& value) { return value.dtype() == dtype; });
  if (old && percent(80)) return *old;
  Grown other = pick();
  if (other.dtype() == dtype) return other;
  if (!is_plain(other.dtype()) || !is_plain(dtype) || percent(40))
    return input(dtype, other.shape());
  return apply("Cast", {other}, {{"DstT", dtype}});
}

Grown GraphGrower::like(DType dtype, const Shape& shape) {
  const auto old =
      find([&](const Grown& value) { return Type::of(value.example) == Type{dtype, shape}; });
  return old && percent(70) ? *old : input(dtype, shape);
}

Grown GraphGrower::partner(const Grown& other, DType dtype) {
  const auto old = find([&](const Grown& value) {
    return value.dtype() == dtype && broadcasts_modestly(value.shape(), other.shape()) &&
           value.expr.value() != other.expr.value();
  });
  if (old && percent(50)) return *old;
  if (other.dtype() == dtype && percent(8)) return other;
  Shape shape = percent(20) ? Shape() : other.shape();
  if (percent(50)) {
    for (std::int64_t& dim : shape) {
      if (percent(40)) dim = dim == 1 ? 3 : 1;
    }
    while (shape.rank() > 0 && percent(40)) shape.erase(0);
  } else if (percent(12)) {
    shape.insert(0, 1 + below(2));
  }
  if (!broadcasts_modestly(shape, other.shape())) shape = other.shape();
  if (is_plain(dtype) && percent(30)) {
    // What a rewrite may take for neutral, absorbing or exactly invertible.
    return filled(
        dtype, percent(60) ? Shape() : shape,
        one_of<double>({0, 0, -0.0, 1, 1, 1, -1, 2, 0.5, 3, 41, taste_.is_tame ? 1e-3 : INFINITY}));
  }
  return input(dtype, shape);
}

Tensor GraphGrower::values(DType dtype, const Shape& shape) {
  Values kind = percent(50) ? values_ : Values::kOrdinary;
  // Ordinary integers are all positive.
  if (contains(kInts, dtype) && percent(40)) kind = percent(50) ? Values::kWide : Values::kHuge;
  if (taste_.is_tame) kind = Values::kOrdinary;
  // Drawing every value of a large tensor would take most of the time. A prime period fits no
  // stride.
  constexpr std::int64_t kPeriod = 4999;
  if (shape.num_elements() <= kPeriod) return seeded_tensor(dtype, shape, kind, engine_);
  const Tensor period = seeded_tensor(dtype, {kPeriod}, kind, engine_);
  Tensor tensor(dtype, shape);
  for (std::int64_t done = 0; done < tensor.size(); done += kPeriod) {
    copy_elements(dtype, period.data(), element_at(tensor.mutable_data(), dtype, done),
                  std::min(kPeriod, tensor.size() - done));
  }
  return tensor;
}

Grown GraphGrower::placeholder(const Tensor& first, const Tensor& second, const Shape& declared) {
  const std::string name = "in" + std::to_string(case_.runs[0].size());
  case_.runs[0][name] = first;
  case_.runs[1][name] = second;
  return {builder_.placeholder(name, first.dtype(), declared), first};
}

Grown GraphGrower::input(DType dtype, const Shape& shape) {
  const Tensor first = values(dtype, shape);
  if (shape.num_elements() <= 300 && percent(pool_.empty() ? 5 : 30)) return constant(first);
  Shape declared = shape;
  Shape second = shape;
  if (percent(unknown_percent_)) {
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] == resized_.first) second[axis] = resized_.second;
      if (shape[axis] == resized_.first || percent(30)) declared[axis] = kUnknownDim;
    }
    if (percent(25) && !taste_.is_tame) declared = Shape::unknown();
  }
  return placeholder(first, values(dtype, second), declared);
}

Grown GraphGrower::constant(const Tensor& value) { return {builder_.constant(value), value}; }

Grown GraphGrower::filled(DType dtype, const Shape& shape, double value) {
  Tensor tensor(DType::kFloat64, shape.num_elements() <= 5000 ? shape : Shape());
  std::ranges::fill(tensor.mutable_values<double>(), value);
  return constant(cast(tensor, dtype));
}

Grown GraphGrower::indices(const Dims& values, bool is_scalar) {
  Tensor tensor = cast(Tensor::of(std::vector(values.begin(), values.end())), DType::kInt32);
  if (is_scalar) tensor = tensor.reshaped({});
  return percent(5) && !taste_.is_tame ? placeholder(tensor, tensor, tensor.shape())
                                       : constant(tensor);
}

Grown GraphGrower::spoiled(const Tensor& good, const Tensor& bad) {
  const bool fails_first = percent(50);
  return {placeholder(fails_first ? bad : good, bad, Shape::unknown()).expr, good};
}

Grown GraphGrower::apply(const std::string& op, const std::vector<Grown>& inputs,
                         const Attrs& attrs, const std::vector<Expr>& after) {
  return apply_for_all(op, inputs, attrs, after)[0];
}

std::vector<Grown> GraphGrower::apply_for_all(const std::string& op,
                                              const std::vector<Grown>& inputs, const Attrs& attrs,
                                              const std::vector<Expr>& after) {
  Module trial(op_registry());
  Builder trial_builder(trial);
  std::vector<Expr> constants;
  std::vector<Expr> operands;
  for (const Grown& input : inputs) {
    constants.push_back(trial_builder.constant(input.example));
    operands.push_back(input.expr);
  }
  const Node& tried = trial_builder.op(op, constants, attrs).node();
  std::vector<std::string> ports(tried.outputs.size());
  for (int port = 0; port < std::ssize(ports); ++port) ports[port] = tried.output(port).name();
  const std::vector<Tensor> examples = evaluator_.with_module(std::move(trial)).run(ports);
  if (is_mostly_nan(examples[0]) && percent(90)) reject("the result would show little");

  std::vector<Expr> controls = after;
  if (!pool_.empty() && percent(4)) controls.push_back(one_of(pool_).expr);
  const Expr node = builder_.op(op, operands, attrs, controls);
  std::vector<Grown> results;
  results.reserve(examples.size());
  for (int port = 0; port < std::ssize(examples); ++port)
    results.push_back(pool_.emplace_back(Grown{node[port], examples[port]}));
  if (examples.size() == 1 && controls.empty()) case_.cuts[node.name()] = examples[0];
  return results;
}

void GraphGrower::enclose(const Grown& value) {
  const Value outer = value.expr.value();
  const auto is_copied = [](const Node& node) {
    const auto is_ref = [](const Value& input) { return input.type().is_ref; };
    return !node.has(kStateful) && !node.has(kBoundary) &&
           std::ranges::none_of(node.inputs, is_ref);
  };
  if (!is_copied(*outer.node)) reject("there is nothing to enclose");
  const std::function<Expr(Builder&, const Value&, int)> again = [&](Builder& body,
                                                                     const Value& step, int depth) {
    if (!is_copied(*step.node) || (depth == 0 && !step.constant())) return Expr(builder_, step);
    std::vector<Expr> inputs;
    for (const Value& input : step.node->inputs) inputs.push_back(again(body, input, depth - 1));
    return body.op(step.node->op, inputs, step.node->attrs)[step.port];
  };
  const int depth = 1 + below(3);
  const auto compute = [&](Builder& body, const std::vector<Expr>& /*none*/) {
    return std::vector{again(body, outer, depth)};
  };
  const Builder::Closure inner = builder_.function("enclosed", {}, compute);
  const Attrs call = {{"f", inner.function}, {"Tout", std::vector{outer.dtype()}}};
  const auto call_in = [&](Builder& body, const std::vector<Expr>& captures) {
    return body.op("PartitionedCall", captures, call);
  };
  const auto branch = [&](Builder& body, const std::vector<Expr>& captures) {
    return std::vector{call_in(body, captures)};
  };

  std::vector<Expr> operands = inner.captures;
  if (percent(35)) {
    pool_.push_back({call_in(builder_, operands), value.example});
  } else if (percent(50)) {
    pool_.push_back(
        {cond(input(DType::kBool, {}).expr, operands, branch, branch)[0], value.example});
  } else {
    operands.insert(operands.begin(), {builder_.constant(0), value.expr});
    std::vector<Type> types;
    for (const Expr& operand : operands) types.push_back(operand.value().type());
    const auto is_early = [](Builder& /*body*/, const std::vector<Expr>& in) {
      return std::vector{in[0] < 2};
    };
    const auto round = [&](Builder& body, std::vector<Expr> in) {
      in[0] = in[0] + 1;
      in[1] = call_in(body, {in.begin() + 2, in.end()});
      return in;
    };
    const Attrs loop = {{"cond", builder_.function("is_early", types, is_early).function},
                        {"body", builder_.function("round", types, round).function}};
    pool_.push_back({builder_.op("While", operands, loop)[1], value.example});
  }
}

GraphGrower::GrownVariable GraphGrower::new_variable(const Grown& model) {
  const bool is_ref = percent(40);
  const Expr handle = builder_.op(is_ref ? "VariableV2" : "VarHandleOp", {},
                                  {{"dtype", model.dtype()},
                                   {"shape", model.shape()},
                                   {"shared_name", "v" + std::to_string(variables_.size())}});
  const Grown first = constant(values(model.dtype(), model.shape()));
  case_.inits.push_back(
      builder_.op(is_ref ? "Assign" : "AssignVariableOp", {handle, first.expr}).node().name);
  return {{handle, first.example}, builder_.op("NoOp")};
}

/// The order often passes through a pure node, which a pass may want to remove or to fuse.
Expr GraphGrower::link_after(Expr access) {
  if (percent(40)) return access;
  if (percent(25)) return builder_.op("NoOp", {}, {}, {access});
  const Grown x = pick();
  const bool is_real = contains(kFloats | kHalves | kSignedInts, x.dtype());
  if (!is_real || percent(30)) return apply("Identity", {x}, {}, {access}).expr;
  const Grown first = apply("Neg", {x}, {}, {access});
  if (percent(40)) return first.expr;
  return apply(one_of<std::string>({"Neg", "Abs"}), {first}).expr;
}

void GraphGrower::read(GrownVariable& variable, const Expr& after) {
  const Grown& handle = variable.handle;
  if (handle.expr.value().type().is_ref) {
    // Any op reads a ref, when it runs.
    const bool adds = handle.dtype() != DType::kBool && percent(60);
    const Grown result =
        adds ? apply("AddV2", {handle, partner(handle, handle.dtype())}, {}, {after})
             : apply("Snapshot", {handle}, {}, {after});
    variable.last_access = result.expr;
    return;
  }
  variable.last_access =
      builder_.op("ReadVariableOp", {handle.expr}, {{"dtype", handle.dtype()}}, {after});
  pool_.push_back({variable.last_access, handle.example});
}

void GraphGrower::write(GrownVariable& variable, const Expr& after) {
  Grown& handle = variable.handle;
  const Grown value = like(handle.dtype(), handle.shape());
  const bool is_number = contains(kNumbers | kHalves, handle.dtype());
  const std::string op =
      is_number ? one_of<std::string>({"Assign", "AssignAdd", "AssignSub"}) : "Assign";
  const Tensor example =
      op == "Assign"
          ? value.example
          : apply(op == "AssignAdd" ? "AddV2" : "Sub", {constant(handle.example), value}).example;
  variable.last_access = builder_.op(handle.expr.value().type().is_ref ? op : op + "VariableOp",
                                     {handle.expr, value.expr}, {}, {after});
  handle.example = example;
}

void GraphGrower::access_variable() {
  if (variables_.empty() || percent(15)) {
    const Grown model = pick();
    if (model.example.size() > kMostBroadcastElements) reject("too large for a constant");
    variables_.push_back(new_variable(model));
  }
  GrownVariable& variable = variables_[below(std::ssize(variables_))];
  for (int count = 1 + below(3); count > 0; --count) {
    const Expr after = link_after(variable.last_access);
    if (percent(50)) {
      read(variable, after);
    } else {
      write(variable, after);
    }
  }
}

GraphCase GraphGrower::finish() {
  reseed(final_seed_);
  if (pool_.empty()) pick();
  const Graph& graph = module_->graph;
  for (const Grown& value : pool_) {
    const bool is_sink = graph.use_count(value.expr.node()) == 0;
    if (&value == &pool_.back() || percent(is_sink ? 85 : 8)) {
      case_.fetches.push_back(value.expr.name());
    } else if (percent(is_sink ? 60 : 2)) {
      case_.targets.push_back(value.expr.node().name);
    }
  }
  for (const GrownVariable& variable : variables_)
    case_.targets.push_back(variable.last_access.node().name);
  // A value that something waits for must still be computed.
  std::erase_if(case_.cuts, [&](const auto& cut) {
    return std::ranges::any_of(graph.uses(graph.node(cut.first)),
                               [](const Use& use) { return use.port == kControlPort; });
  });
  for (const auto& [name, example] : case_.cuts) {
    if (contains(kInts, example.dtype()) || !percent(1) || taste_.is_tame)
      continue;  // an integer may be a size
    const Tensor other = values(example.dtype(), example.shape());
    for (GraphCase::Feeds& feeds : case_.runs) feeds[name] = other;
  }
  case_.module = module_;
  return case_;
}

}  // namespace headrace::workbench
