#include <headrace/rewriter.h>
#include <headrace/stages.h>

#include "core/fail.h"
#include "ops/data/dataset_attrs.h"
#include "ops/data/fused_filter.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

const char* function_attr(const Node& stage) {
  return stage.attrs.contains("predicate") ? "predicate" : "f";
}

std::vector<Type> declared_types(const Node& stage) {
  auto types = element_types(stage);
  if (!types) reject("it must have output_types and output_shapes");
  return *std::move(types);
}

StageCall required_call(const Node& stage) {
  auto call = stage_call(stage);
  if (!call) reject("it must have the function 'f'");
  return *std::move(call);
}

Value add_stage(Rewriter& rewriter, const std::string& op, Value input, const StageCall& call,
                std::span<const Type> types) {
  return rewriter.add(stage_spec(op, input, call, types)).output();
}

/// A function that returns its arguments from `begin` up to `end`.
StageCall picking(Rewriter& rewriter, std::span<const Type> types, std::size_t begin,
                  std::size_t end) {
  Function function{Graph(rewriter.graph().ops())};
  Graph& body = function.body;
  for (std::size_t i = 0; i < types.size(); ++i) {
    const Value argument =
        body.add({"_Arg", {}, {{"T", types[i].dtype}, {"index", i}}, body.unique_name("arg")})
            .output();
    if (i < begin || i >= end) continue;
    body.add({"_Retval",
              {body.add({"Identity", {argument}}).output()},
              {{"index", i - begin}},
              body.unique_name("result")});
  }
  return {rewriter.add_function("pick", std::move(function)), {}};
}

std::vector<Value> expand_map_filter(const Node& node, Rewriter& rewriter) {
  const std::vector<Type> types = declared_types(node);
  std::vector<Type> flagged = types;
  flagged.push_back({DType::kBool, Shape()});
  Value dataset = add_stage(rewriter, "MapDataset", node.inputs[0], required_call(node), flagged);
  dataset = add_stage(rewriter, "FilterDataset", dataset,
                      picking(rewriter, flagged, types.size(), flagged.size()), flagged);
  return {add_stage(rewriter, "MapDataset", dataset, picking(rewriter, flagged, 0, types.size()),
                    types)};
}

std::vector<Value> expand_map_batch(const Node& node, Rewriter& rewriter) {
  std::vector<Type> types = declared_types(node);
  for (Type& type : types) {
    if (type.shape.rank() > 0) type.shape.erase(0);
  }
  NodeSpec map = stage_spec("MapDataset", node.inputs[0], required_call(node), types);
  map.attrs.insert_or_assign(kPreserveCardinalityAttr, preserves_cardinality(node));
  const Value mapped = rewriter.add(std::move(map)).output();
  return {rewriter.add("BatchDatasetV2", {mapped, node.inputs.end()[-2], node.inputs.back()},
                       element_attrs(node))};
}

std::vector<Value> expand_vectorized(const Node& node, Rewriter& rewriter) {
  const StageCall call = required_call(node);
  const auto& op = node.attr<std::string>("stage");
  if (op != "FilterDataset")
    return {add_stage(rewriter, op, node.inputs[0], call, declared_types(node))};
  // Its predicate may have several results, as only a fused filter's may.
  Attrs attrs = element_attrs(node);
  attrs.insert({{"predicates", Attr::List{call.function}},
                {"capture_counts", Attr::List{call.captures.size()}}});
  return {rewriter.add(kFusedFilterOp, node.inputs, attrs)};
}

Shape with_rows_of(const Value& block, Shape row) {
  if (block.shape().is_scalar()) reject("a block cannot be a scalar");
  if (row.has_rank()) row.insert(0, block.shape().has_rank() ? block.shape()[0] : kUnknownDim);
  return row;
}

Shape reshaped_rows(const Node& node) {
  Shape row = node.inputs[0].shape();
  if (row.rank() > 0) row.erase(0);
  const std::int64_t rank = node.inputs[1].shape().num_elements();
  const auto dims = constant_dims(node, 1);
  if (dims) return with_rows_of(node.inputs[0], reshaped_shape(row, *dims));
  return with_rows_of(node.inputs[0], rank < 0 ? Shape::unknown() : Shape::of_rank(rank));
}

}  // namespace

std::optional<std::vector<Type>> element_types(const Node& dataset) {
  const char* name = dataset.attrs.contains("output_types") ? "output_types" : "Toutput_types";
  if (!dataset.attrs.contains(name) || !dataset.attrs.contains("output_shapes")) return {};
  const auto dtypes = dataset.list_attr<DType>(name);
  const auto shapes = dataset.list_attr<Shape>("output_shapes");
  if (dtypes.size() != shapes.size()) return {};
  std::vector<Type> types;
  types.reserve(dtypes.size());
  for (std::size_t i = 0; i < dtypes.size(); ++i) types.push_back({dtypes[i], shapes[i]});
  return types;
}

Attrs declaring(std::span<const Type> types) {
  Attr::List dtypes;
  Attr::List shapes;
  for (const Type& type : types) {
    dtypes.emplace_back(type.dtype);
    shapes.emplace_back(type.shape);
  }
  return {{"output_types", dtypes}, {"output_shapes", shapes}};
}

std::optional<StageCall> stage_call(const Node& node) {
  const std::vector<ArgDef>& inputs = node.def->inputs;
  if (inputs.size() < 2 || inputs[0].dtype != DType::kVariant ||
      inputs[1].type_attr != "Targuments" || !node.attrs.contains(function_attr(node))) {
    return std::nullopt;
  }
  const auto first = node.inputs.begin() + 1;
  return StageCall{node.attr<FunctionRef>(function_attr(node)),
                   {first, first + std::ssize(node.attr<Attr::List>("Targuments"))}};
}

NodeSpec stage_spec(const std::string& op, Value input, const StageCall& call,
                    std::span<const Type> element) {
  NodeSpec spec{op, call.captures, declaring(element)};
  spec.inputs.insert(spec.inputs.begin(), input);
  spec.attrs.emplace(op == "FilterDataset" ? "predicate" : "f", call.function);
  if (op == "MapDataset") spec.attrs.emplace(kPreserveCardinalityAttr, true);
  return spec;
}

NodeSpec with_call(const Node& stage, Value input, const StageCall& call) {
  NodeSpec spec{stage.op, {input}, stage.attrs};
  spec.inputs.insert(spec.inputs.end(), call.captures.begin(), call.captures.end());
  spec.inputs.insert(spec.inputs.end(),
                     stage.inputs.begin() + 1 + std::ssize(stage.attr<Attr::List>("Targuments")),
                     stage.inputs.end());
  spec.attrs.erase("Targuments");
  spec.attrs.at(function_attr(stage)) = call.function;
  return spec;
}

void add_fused_stage_ops(OpRegistry& ops) {
  const auto stage = [](const char* name, const std::string& more_inputs) {
    return OpDef(name, "input_dataset: variant, other_arguments: *Targuments" + more_inputs +
                           " -> handle: variant")
        .shape(scalar_shape);
  };
  ops.add(stage(kMapFilterOp, "").calls("f").exported_as(expand_map_filter));
  ops.add(stage(kMapBatchOp, ", batch_size: int64, drop_remainder: bool")
              .calls("f")
              .exported_as(expand_map_batch));
  ops.add(stage(kVectorizedOp, "").calls("block_f").calls("f").exported_as(expand_vectorized));

  // The first `block_count` arguments are blocks, and the rest are passed whole.
  ops.add(OpDef(kEachRowOp, "args: *Tin -> output: *output_types")
              .calls("f")
              .shapes(output_shapes_attr));
  ops.add(OpDef(kRepeatRowsOp, "value: T, block: Tblock -> output: T").shape([](const Node& node) {
    return with_rows_of(node.inputs[1], node.inputs[0].shape());
  }));
  ops.add(OpDef(kReshapeRowsOp, "block: T, shape: Tshape -> output: T")
              .shape(reshaped_rows)
              .cost(no_cost));
}

}  // namespace headrace
