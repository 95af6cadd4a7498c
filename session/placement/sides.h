#pragma once

#include <map>
#include <memory>
#include <set>

#include "ops/runtime/accelerator.h"

namespace headrace {

/// On which side each node of a graph is to run, before any copies are inserted.
class Sides {
 public:
  enum class Side : std::uint8_t {
    kHost,
    kShapeArithmetic,  // on the host, and known there without waiting for the device
    kAnywhere,         // it only hands on a tensor that may be on either side
    kUndecided,        // it only hands on its input, and is as cheap on either side
    kDevice,
  };

  /// A branch, a loop or a call, with a copy of each function that it runs.
  struct Call {
    struct Body {
      std::string name;
      std::unique_ptr<Sides> sides;
      bool is_condition;
    };

    std::vector<Body> bodies;
    Attrs functions;  // that name the copies
    int first_argument;
    /// By argument: whether it is shape arithmetic, in every iteration.
    std::vector<bool> is_counted;
  };

  Sides(Module& module, Graph& graph, const Accelerator& accelerator);

  Graph& graph() const { return graph_; }
  Side of(const Node& node) const { return sides_[node.id]; }
  bool is_on_device(const Node& node) const { return of(node) == Side::kDevice; }
  /// Null unless the node runs functions that have nodes on the device.
  const Call* call_of(const Node& node) const;
  /// Why the node runs on the host, if that is worth saying.
  std::string_view reason(const Node& node) const;

  /// Where the node needs that input: kHost, kDevice, or kAnywhere.
  Side wanted(const Node& node, int input) const;
  /// Where its outputs are, likewise.
  Side given(const Node& node) const;

  /// For the next node that is added to the graph.
  void add(Side side) { sides_.push_back(side); }

 private:
  /// What the Sides of one module share.
  struct Copying {
    std::set<std::string> open;
    std::int64_t nodes = 0;
  };

  Sides(const Sides& caller, Graph& body);

  void choose(const std::vector<bool>& counted_arguments);
  Side choose(const Node& node);
  bool is_shape_arithmetic(const Node& node) const;
  bool choose_inside(const Node& node);
  Call* copy_functions(const Node& node);
  void decide_forwarders();
  bool is_read_on_device(const Node& node) const;

  Module& module_;
  Graph& graph_;
  const Accelerator& accelerator_;
  std::shared_ptr<Copying> copying_;
  std::vector<Side> sides_;  // by node id
  std::vector<const Node*> arguments_;
  std::map<int, Call> calls_;
  std::map<int, std::string> reasons_;
};

}  // namespace headrace
