#pragma once

#include <array>
#include <cstdint>
#include <iterator>
#include <string>
#include <vector>

#include <fmt/ranges.h>

#include <headrace/tensor.h>

// Graphs of any size, for the benchmark of scale and its test. They work on int32, whose sums and
// products wrap, so each has one right result.
namespace headrace::bench {

/// `.hr` text that computes its fetches from a placeholder `x`, and their sum for `feed()`.
class LargeGraph {
 public:
  using Lanes = std::array<std::uint32_t, 4>;
  static constexpr Lanes kFeed = {1, 2, 3, 4};

  std::string text = "headrace 1\nx = Placeholder() dtype=int32 shape=<4>\n";
  std::vector<std::string> fetches = {"y"};
  Lanes total = {};

  static Tensor feed() { return Tensor::of(std::vector<std::int32_t>(kFeed.begin(), kFeed.end())); }

  bool is_right(const std::vector<Tensor>& results) const {
    Lanes sum = {};
    for (const Tensor& result : results) {
      if (result.shape() != Shape{4}) return false;
      for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += result.values<std::int32_t>()[i];
    }
    return results.size() == fetches.size() && sum == total;
  }

  /// A chain of blocks.
  static LargeGraph deep(int nodes) {
    LargeGraph graph{.total = kFeed};
    std::string last = "x";
    for (int i = 0; i < nodes / kBlockSize; ++i) last = graph.add_block(i, last, graph.total);
    graph.line("y = Identity({})", last);
    return graph;
  }

  /// Blocks side by side, and one AddN of them all.
  static LargeGraph wide(int nodes) {
    LargeGraph graph = fetched(nodes);
    graph.line("y = AddN({})", fmt::join(graph.fetches, ", "));
    graph.fetches = {"y"};
    return graph;
  }

  /// Blocks side by side, each of them fetched.
  static LargeGraph fetched(int nodes) {
    LargeGraph graph;
    graph.fetches.clear();
    for (int i = 0; i < nodes / kBlockSize; ++i) {
      Lanes value = kFeed;
      graph.fetches.push_back(graph.add_block(i, "x", value));
      for (std::size_t lane = 0; lane < value.size(); ++lane) graph.total[lane] += value[lane];
    }
    return graph;
  }

  /// A chain in which every node reads the one constant.
  static LargeGraph shared(int nodes) {
    LargeGraph graph{.total = kFeed};
    graph.line("c = Const() value=int32<>[3]\nn0 = Identity(x)");
    for (int i = 0; i < nodes; ++i) {
      graph.line("n{} = {}(n{}, c)", i + 1, i % 2 == 0 ? "AddV2" : "Mul", i);
      for (std::uint32_t& lane : graph.total) lane = i % 2 == 0 ? lane + 3 : lane * 3;
    }
    graph.line("y = Identity(n{})", nodes);
    return graph;
  }

  /// A chain of Identities that each wait for a node of their own, and a NoOp that waits for those.
  static LargeGraph waiting(int nodes) {
    LargeGraph graph{.total = kFeed};
    graph.line("n0 = Identity(x)");
    std::vector<std::string> waits;
    for (int i = 0; i < nodes / 3; ++i) {
      graph.line("c{0} = Const() value=int32<>[{0}]\nw{0} = Sub(c{0}, x)", i);
      graph.line("n{} = Identity(n{}, ^w{})", i + 1, i, i);
      waits.push_back(fmt::format("^w{}", i));
    }
    graph.line("all = NoOp({})\ny = Identity(n{}, ^all)", fmt::join(waits, ", "), nodes / 3);
    return graph;
  }

  /// A chain of calls, each of a function of its own.
  static LargeGraph calls(int nodes) {
    LargeGraph graph{.total = kFeed};
    graph.line("call0 = Identity(x)");
    const int count = nodes / (kBlockSize + 3);
    for (int i = 0; i < count; ++i) {
      graph.line("call{} = PartitionedCall(call{}) f=@f{} Tout=[int32]", i + 1, i, i);
      graph.line("function f{} {{\nin = _Arg() T=int32 index=0", i);
      const std::string result = graph.add_block(i, "in", graph.total);
      graph.line("out = _Retval({}) index=0\n}}", result);
    }
    graph.line("y = Identity(call{})", count);
    return graph;
  }

  /// Variables that are each assigned, and one AddN that reads them all after that.
  static LargeGraph variables(int nodes) {
    LargeGraph graph;
    std::vector<std::string> inputs;
    std::vector<std::string> waits;
    for (int i = 0; i < nodes / 2; ++i) {
      graph.line("v{0} = VariableV2() dtype=int32 shape=<4>\nset{0} = Assign(v{0}, x)", i);
      inputs.push_back(fmt::format("v{}", i));
      waits.push_back(fmt::format("^set{}", i));
      for (std::size_t lane = 0; lane < kFeed.size(); ++lane) graph.total[lane] += kFeed[lane];
    }
    graph.line("y = AddN({}, {})", fmt::join(inputs, ", "), fmt::join(waits, ", "));
    return graph;
  }

  /// A loop of one round that captures many values, each with work to be hoisted.
  static LargeGraph captured(int nodes) {
    LargeGraph graph;
    const int count = nodes / 6;
    std::string inputs;
    std::string terms;
    std::string arguments = "sum = _Arg() T=int32 index=0\ngoes_on = _Arg() T=bool index=1\n";
    for (int i = 0; i < count; ++i) {
      graph.line("k{0} = Const() value=int32<>[{0}]\nc{0} = Sub(k{0}, x)", i);
      inputs += fmt::format(", c{}", i);
      terms += fmt::format(", n{}", i);
      arguments += fmt::format("a{} = _Arg() T=int32 index={}\n", i, i + 2);
      for (std::size_t lane = 0; lane < kFeed.size(); ++lane) graph.total[lane] += kFeed[lane] - i;
    }
    graph.line("zero = ZerosLike(x)\nyes = Const() value=bool<>[true]");
    graph.line("y = While(zero, yes{}) cond=@more body=@step", inputs);
    graph.line("function more {{\n{}result = _Retval(goes_on) index=0\n}}", arguments);
    graph.line("function step {{\n{}", arguments);
    for (int i = 0; i < count; ++i)
      graph.line("n{0} = Neg(a{0})\nr{0} = _Retval(a{0}) index={1}", i, i + 2);
    graph.line("next = AddN(sum{})\nno = LogicalNot(goes_on)", terms);
    graph.line("first = _Retval(next) index=0\nsecond = _Retval(no) index=1\n}}");
    return graph;
  }

 private:
  static constexpr int kBlockSize = 8;

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    fmt::format_to(std::back_inserter(text), format, std::forward<Args>(args)...);
    text += '\n';
  }

  /// Computes v - (v - c)^2 with work for folding, CSE, identity elimination, `simplify` and
  /// fusion.
  std::string add_block(int i, const std::string& input, Lanes& value) {
    const std::uint32_t c = i + 2;
    line(R"(b{0}/c = Const() value=int32<>[{2}]
b{0}/k = Neg(b{0}/c)
b{0}/a = AddV2({1}, b{0}/k)
b{0}/b = AddV2({1}, b{0}/k)
b{0}/i = Identity(b{0}/a)
b{0}/m = Mul(b{0}/i, b{0}/b)
b{0}/n = Neg(b{0}/m)
b{0}/y = AddV2({1}, b{0}/n))",
         i, input, c);
    for (std::uint32_t& lane : value) lane -= (lane - c) * (lane - c);
    return fmt::format("b{}/y", i);
  }
};

}  // namespace headrace::bench
