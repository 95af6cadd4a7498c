#include <numeric>

#include <headrace/ops.h>

#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/cuda/codegen/region.h"
#include "ops/cuda/runtime/launch.h"
#include "ops/fusion/fused_op.h"
#include "ops/runtime/function_runtime.h"
#include "ops/runtime/kernel_call.h"
#include "ops/shapes/nn_shapes.h"

// Whatever can be in a fused region runs as one, alone too, and so gives the same bits either way.
namespace headrace::cuda {
namespace {

using Inputs = RegionPlans::Inputs;

Kernel planned_kernel(RegionPlans::Make make, Kernel otherwise) {
  return [plans = std::make_shared<RegionPlans>(std::move(make)),
          otherwise = std::move(otherwise)](KernelContext& context) {
    std::vector<const Tensor*> inputs(context.input_count());
    for (int i = 0; i < context.input_count(); ++i) inputs[i] = &context.input(i);
    const RegionPlan* plan = plans->find(inputs);
    if (!plan) return otherwise(context);
    std::erase_if(inputs, [](const Tensor* input) { return !input->is_on_device(); });
    std::vector<Tensor> outputs(plan->output_count());
    plan->run(Gpu::current(), inputs, outputs);
    for (int port = 0; Tensor & output : outputs) context.set_output(port++, std::move(output));
  };
}

Kernel make_single_op(const GpuSetup& setup) {
  return planned_kernel([op = setup.node.op, attrs = setup.node.attrs](
                            Inputs inputs) { return RegionPlans::plan_op(op, attrs, inputs); },
                        on_the_host(setup));
}

/// Exporters often broadcast a tensor to the shape that it has.
Kernel make_broadcast(const GpuSetup& setup) {
  return [kernel = make_single_op(setup)](KernelContext& context) {
    const Tensor& input = context.input(0);
    const Tensor& shape = context.input(1);
    if (shape.rank() == 1 && to_dims(shape) == input.shape()) return context.set_output(0, input);
    kernel(context);
  };
}

Kernel make_select(const GpuSetup& setup) {
  const auto plan = [](Inputs inputs) {
    const Shape& shape = inputs[1]->shape();
    if (inputs[0]->rank() != 1 || shape.rank() < 2 || inputs[0]->size() != shape[0] ||
        shape != inputs[2]->shape()) {
      return RegionPlans::plan_op("Select", {}, inputs);
    }
    Shape one_per_row(Dims::filled(shape.rank(), 1));
    one_per_row[0] = shape[0];
    const Tensor rows = inputs[0]->reshaped(one_per_row);
    return RegionPlans::plan_op("SelectV2", {}, std::array{&rows, inputs[1], inputs[2]});
  };
  return planned_kernel(plan, on_the_host(setup));
}

Kernel make_bias_add_grad(const GpuSetup& setup) {
  const auto plan = [channels_first = is_channels_first(setup.node)](Inputs inputs) {
    const Shape& shape = inputs[0]->shape();
    const int channel = channel_axis(shape, channels_first);
    if (extent(shape, 0, channel) == 1) {
      // As rows, which one kernel both sums and rounds.
      const Tensor rows =
          inputs[0]->reshaped({shape[channel], extent(shape, channel + 1, shape.rank())});
      const Tensor across = Tensor::scalar(1);
      return RegionPlans::plan_op("Sum", {}, std::array{&rows, &across});
    }
    std::vector<std::int64_t> others(shape.rank());
    std::iota(others.begin(), others.end(), 0);
    std::erase(others, channel);
    const Tensor axes = Tensor::of(others);
    return RegionPlans::plan_op("Sum", {}, std::array{inputs[0], &axes});
  };
  return planned_kernel(plan, on_the_host(setup));
}

/// A file may misstate the results of a `_Fused` node, and passes have relied on them.
void check_stated_shape(const Type& stated, const Shape& actual) {
  if (!stated.shape.is_compatible_with(actual))
    reject("a result is {}, but the node expects {}", to_string(actual), to_string(stated.shape));
}

/// Runs the function of a `_Fused` node by the kernels of its own nodes.
class UnfusedBody {
 public:
  UnfusedBody(const GpuSetup& setup, const Graph& body)
      : slot_count_(static_cast<int>(setup.node.inputs.size())), stated_(setup.node.outputs) {
    std::vector<int> first_slot(body.id_limit());
    for (const Node* node : body.nodes()) {
      if (node->op == "_Arg")
        first_slot[node->id] = static_cast<int>(node->attr<std::int64_t>("index"));
      if (node->has(kBoundary)) continue;
      first_slot[node->id] =
          std::exchange(slot_count_, slot_count_ + static_cast<int>(node->outputs.size()));
      const GpuSetup inner{{*node, setup.resources, setup.functions}, setup.host, setup.table};
      Step step{node->op == "Const" ? setup.host.make_kernel(inner)
                                    : setup.table.find(node->op)->make(inner),
                node->describe(), first_slot[node->id]};
      for (int i = 0; i < std::ssize(node->inputs); ++i) {
        step.inputs.push_back(first_slot[node->inputs[i].node->id] + node->inputs[i].port);
        step.is_on_host.push_back(setup.table.reads_on_host(*node, i));
      }
      steps_.push_back(std::move(step));
    }
    for (const Node* result : body.results())
      results_.push_back(first_slot[result->inputs[0].node->id] + result->inputs[0].port);
  }

  void operator()(KernelContext& context) const {
    Gpu& gpu = Gpu::current();
    std::vector<Slot> slots(slot_count_);
    for (int i = 0; i < context.input_count(); ++i) slots[i].value = &context.input(i);
    for (const Step& step : steps_) {
      std::vector<Slot> inputs(step.inputs.size());
      std::vector<int> order(inputs.size());
      gpu.set_label(step.label);
      naming_errors(step.label, [&] {
        for (int i = 0; i < std::ssize(inputs); ++i) {
          const Tensor& value = *slots[step.inputs[i]].value;
          inputs[i].value =
              &(inputs[i].owned = step.is_on_host[i] ? gpu.to_host(value) : gpu.to_device(value));
          order[i] = i;
        }
        KernelContext inner =
            Contexts::inside(context, inputs.data(), order, &slots[step.first_output]);
        step.kernel(inner);
      });
    }
    for (int port = 0; const int slot : results_) {
      check_stated_shape(stated_[port], slots[slot].value->shape());
      context.set_output(port++, gpu.to_device(*slots[slot].value));
    }
  }

 private:
  struct Step {
    Kernel kernel;
    std::string label;
    int first_output;
    std::vector<int> inputs = {};
    std::vector<bool> is_on_host = {};
  };

  int slot_count_;
  std::vector<Type> stated_;
  std::vector<Step> steps_;
  std::vector<int> results_;
};

/// Those that may find a divisor of zero or a negative exponent as they run.
std::vector<const Node*> checking_nodes(const Graph& body) {
  std::vector<const Node*> nodes = body.nodes();
  std::erase_if(nodes, [](const Node* node) {
    const ElementwiseOp* op = find_elementwise_op(node->op);
    return !op || op->rule == IntegerRule::kAny || !contains(kInts, node->inputs[1].dtype()) ||
           !node->may_fail();
  });
  return nodes;
}

Kernel make_fused(const GpuSetup& setup) {
  const Graph& body = setup.functions.body(setup.node.attr<FunctionRef>("f"));
  check_fits_body(setup.node, body);
  // An error flag must tell which node failed.
  const std::vector<const Node*> checking = checking_nodes(body);
  std::optional<FusedProgram> lowered = FusedProgram::lower(body, true);
  if (checking.size() > (lowered && lowered->checks_indices() ? 0U : 1U))
    return UnfusedBody(setup, body);
  const auto plan = [program = std::move(lowered), stated = setup.node.outputs](Inputs inputs) {
    std::vector<Shape> shapes;
    shapes.reserve(inputs.size());
    for (const Tensor* input : inputs) shapes.push_back(input->shape());
    std::unique_ptr<RegionPlan> made = program ? RegionPlan::make(*program, shapes) : nullptr;
    for (std::size_t port = 0; made && port < stated.size(); ++port)
      check_stated_shape(stated[port], made->output_type(port).shape);
    return made;
  };
  Kernel kernel = planned_kernel(plan, UnfusedBody(setup, body));
  if (checking.empty()) return kernel;
  return [kernel = std::move(kernel), label = checking[0]->describe()](KernelContext& context) {
    Gpu::current().set_label(label);
    kernel(context);
  };
}

std::string fusion_obstacle(const Module& /*module*/, const Node& node) {
  if (node.op == "Cast" && node.attr<bool>("Truncate")) return "it truncates";
  return fusability(node).role == FusionRole::kNone ? kDTypeObstacle : "";
}

std::string resampling_obstacle(const Module& /*module*/, const Node& node) {
  return is_resampled_by_formula(node)
             ? ""
             : "its CUDA kernel does not crop, antialias or blend integers";
}

}  // namespace

void add_region_kernels(KernelTable& table) {
  for (const std::string& op : op_registry().names()) {
    if (find_elementwise_op(op)) table.add(op, {make_single_op, {}, fusion_obstacle});
    if (reduction_of(op)) table.add(op, {make_single_op, {1}});
  }
  for (const char* op : {"Cast", "BiasAdd", "AddN", "Softmax"})
    table.add(op, {make_single_op, {}, fusion_obstacle});
  table.add("Select", {make_select, {}, fusion_obstacle});
  table.add("BiasAddGrad", {make_bias_add_grad});
  table.add("Split", {make_single_op, {0}});
  table.add("Slice", {make_single_op, {1, 2}});
  table.add("StridedSlice", {make_single_op, {1, 2, 3}});
  table.add("BroadcastTo", {make_broadcast, {1}});
  table.add("_Resize", {make_single_op, {1, 2, 3}, resampling_obstacle});
  for (const auto& [name, op] : indexing_ops()) {
    // A lone Transpose has a kernel that works in tiles.
    if (name != "Transpose" && !table.find(name)) table.add(name, {make_single_op, op.parameters});
  }
  const auto body_obstacle = [&table](const Module& module, const Node& node) {
    for (const Node* inner : module.function(node.attr<FunctionRef>("f").name).body.nodes()) {
      if (inner->has(kBoundary) || inner->op == "Const") continue;
      if (inner->has(kStateful) || inner->op == kFusedOp)
        return fmt::format("its function holds {}", inner->describe());
      if (std::string obstacle = table.obstacle(module, *inner); !obstacle.empty()) return obstacle;
    }
    return std::string();
  };
  table.add(kFusedOp, {make_fused, {}, body_obstacle});
}

}  // namespace headrace::cuda
