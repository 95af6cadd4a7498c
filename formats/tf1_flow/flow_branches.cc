#include "formats/tf1_flow/flow_branches.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

// Forks are outlined from the inside out. The vertices of one fork are parted into clusters that
// the same consumers need, and each cluster becomes an If. So a run takes no more than it would in
// TensorFlow, nothing but plumbing is copied, and no cycle can arise. Where one cluster reads
// another, the branch that lacks the value returns a filler.
namespace headrace::flow {
namespace {

struct Cluster {
  int choice = kNone;
  std::vector<int> readers = {};  // the older clusters that need each member, sorted
  std::vector<int> members = {};
};

class BranchOutliner {
 public:
  BranchOutliner(FlowGraph& graph, const Guards& guards, std::vector<int> guard_of,
                 Library& library)
      : graph_(graph),
        guards_(guards),
        library_(library),
        guard_of_(std::move(guard_of)),
        states_(graph.size()),
        members_(guards.forks().size()) {}

  void run(const std::vector<Choice>& choices) {
    std::vector<std::vector<int>> choices_of(members_.size());
    for (const auto& [vertex, fork] : choices) {
      if (!graph_[vertex].is_gone) choices_of[fork].push_back(vertex);
    }
    for (int id = 0; id < graph_.size(); ++id) {
      if (graph_[id].is_gone) continue;
      note_uses(id);
      if (guard_of_[id] != Guards::kAlways) members_[Guards::fork_of(guard_of_[id])].push_back(id);
    }
    // A fork is made after its parent.
    for (fork_ = static_cast<int>(members_.size()) - 1; fork_ >= 0; --fork_) {
      form_clusters(choices_of[fork_]);
      for (int cluster = 0; cluster < std::ssize(clusters_); ++cluster) build(cluster);
      for (const int id : members_[fork_]) graph_[id].is_gone = true;
    }
  }

 private:
  struct Reader {
    int vertex;
    int input;
  };
  struct State {
    std::vector<Reader> uses;  // some are stale
    int cluster = kNone;
    int closes = kNone;      // the fork, for a choice
    int copy_depth = kNone;  // if every cluster that needs it gets a copy
    bool is_ordered = false;
  };

  bool is_member(int id) const { return Guards::fork_of(guard_of_[id]) == fork_; }

  void note_uses(int id) {
    for (int i = 0; i < std::ssize(graph_[id].inputs); ++i)
      states_[graph_[id].inputs[i].node].uses.push_back({id, i});
  }

  std::vector<Reader> uses_of(int id) const {
    std::vector<Reader> uses = states_[id].uses;
    std::erase_if(uses, [&](const Reader& use) {
      const Vertex& reader = graph_[use.vertex];
      return reader.is_gone || use.input >= std::ssize(reader.inputs) ||
             reader.inputs[use.input].node != id;
    });
    return uses;
  }

  bool is_inner(const Reader& use) const {
    return is_member(use.vertex) ||
           (states_[use.vertex].closes == fork_ && use.input < graph_[use.vertex].data_count());
  }

  /// Producers first.
  std::vector<int> ordered_members() {
    std::vector<int> order;
    order.reserve(members_[fork_].size());
    std::vector<std::pair<int, std::size_t>> path;
    const auto enter = [&](int id) {
      if (is_member(id) && !std::exchange(states_[id].is_ordered, true)) path.emplace_back(id, 0);
    };
    for (const int start : members_[fork_]) {
      enter(start);
      while (!path.empty()) {
        const auto [id, next] = path.back();
        ++path.back().second;
        if (next < graph_[id].inputs.size()) {
          enter(graph_[id].inputs[next].node);
        } else {
          order.push_back(id);
          path.pop_back();
        }
      }
    }
    return order;
  }

  /// The limits keep the copies in proportion to the graph.
  void mark_if_copied(int id) {
    constexpr int kMostDepth = 3;
    constexpr std::size_t kMostInputs = 4;
    const Vertex& vertex = graph_[id];
    const bool is_plumbing = vertex.is("Const") || vertex.is("Identity") || vertex.is("NoOp");
    if (!is_plumbing || vertex.inputs.size() > kMostInputs) return;
    if (!std::ranges::all_of(uses_of(id), [&](const Reader& use) { return is_inner(use); })) return;
    int depth = 0;
    for (const Edge& input : vertex.inputs) {
      if (!is_member(input.node)) continue;
      const State& producer = states_[input.node];
      if (producer.copy_depth == kNone) return;
      depth = std::max(depth, producer.copy_depth + 1);
    }
    if (depth <= kMostDepth) states_[id].copy_depth = depth;
  }

  int add_cluster(Cluster cluster) {
    clusters_.push_back(std::move(cluster));
    return static_cast<int>(clusters_.size()) - 1;
  }

  int cluster_for(int id, std::map<std::vector<int>, int>& by_readers) {
    std::set<int> distinct;
    for (const Reader& use : uses_of(id)) {
      if (!is_inner(use)) return add_cluster({});
      distinct.insert(states_[use.vertex].cluster);
    }
    if (distinct.empty()) return add_cluster({});
    const std::vector<int> readers(distinct.begin(), distinct.end());
    const std::vector<int>& known = clusters_[readers.back()].readers;
    const auto is_known = [&](int reader) { return std::ranges::binary_search(known, reader); };
    if (std::all_of(readers.begin(), readers.end() - 1, is_known)) return readers.back();
    const auto [entry, is_new] = by_readers.try_emplace(readers);
    if (is_new) entry->second = add_cluster({kNone, readers});
    return entry->second;
  }

  void form_clusters(const std::vector<int>& choices) {
    clusters_.clear();
    for (const int choice : choices) {
      states_[choice].closes = fork_;
      states_[choice].cluster = add_cluster({choice});
    }
    std::vector<int> order = ordered_members();
    for (const int id : order) mark_if_copied(id);
    std::ranges::reverse(order);
    std::map<std::vector<int>, int> by_readers;
    for (const int id : order) {
      if (states_[id].copy_depth != kNone) continue;
      states_[id].cluster = cluster_for(id, by_readers);
      clusters_[states_[id].cluster].members.push_back(id);
    }
  }

  /// The cluster's members on one side, with the copies that they need.
  std::vector<int> side_of(const Cluster& cluster, int side, std::vector<Edge> pending) const {
    std::set<int> found;
    const auto take = [&](int id) {
      if (found.insert(id).second)
        pending.insert(pending.end(), graph_[id].inputs.begin(), graph_[id].inputs.end());
    };
    for (const int id : cluster.members) {
      if (Guards::side_of(guard_of_[id]) == side) take(id);
    }
    while (!pending.empty()) {
      const int id = pending.back().node;
      pending.pop_back();
      if (is_member(id) && states_[id].copy_depth != kNone) take(id);
    }
    return {found.begin(), found.end()};
  }

  int add_if_vertex(const std::string& name) {
    const int guard = guards_.forks()[fork_].parent;
    const int id = graph_.add({{"If", {}, {}, name + "/If"}});
    guard_of_.push_back(guard);
    states_.emplace_back();
    if (guard != Guards::kAlways) members_[Guards::fork_of(guard)].push_back(id);
    return id;
  }

  /// Makes the readers outside the cluster read the If. Returns its values and what is waited for.
  Captures hand_over(int index, int id) {
    Captures given;
    for (const int member : clusters_[index].members) {
      for (const Reader& use : uses_of(member)) {
        if (is_member(use.vertex) && states_[use.vertex].cluster == index) continue;
        Edge& input = graph_[use.vertex].inputs[use.input];
        if (input.node != member) continue;  // the use was listed twice
        if (input.is_control()) given.waits.insert(member);
        input = input.is_control() ? after(id) : Edge{id, given.index_of(input)};
        states_[id].uses.push_back(use);
      }
    }
    return given;
  }

  void build(int index) {
    const Cluster& cluster = clusters_[index];
    const bool is_choice = cluster.choice != kNone;
    const std::string name = graph_[is_choice ? cluster.choice : cluster.members[0]].spec.name;
    const int id = is_choice ? cluster.choice : add_if_vertex(name);
    Vertex& vertex = graph_[id];
    const Captures given = is_choice ? Captures() : hand_over(index, id);
    if (!is_choice) vertex.dtypes = graph_.dtypes(given.values);

    Captures captures;
    for (const Edge& control : vertex.controls()) captures.waits.insert(control.node);
    const auto outline = [&](int side) {
      const std::ptrdiff_t half = vertex.data_count() / 2;
      const std::vector<Edge> chosen(vertex.inputs.begin() + (side * half),
                                     vertex.inputs.begin() + ((side + 1) * half));
      Outline branch(graph_, side_of(cluster, side, chosen), captures);
      for (const Edge& value : chosen) branch.add_result(value);
      for (const Edge& value : given.values) {
        if (Guards::side_of(guard_of_[value.node]) == side) {
          branch.add_result(value);
        } else {
          branch.add_filler_result(graph_.dtype(value));
        }
      }
      for (const int wait : given.waits) {
        if (Guards::side_of(guard_of_[wait]) == side) branch.add_target(wait);
      }
      return branch;
    };
    Outline on_true = outline(1);
    Outline on_false = outline(0);
    vertex.become("If",
                  {{"then_branch", library_.add(name + "_then", std::move(on_true).finish())},
                   {"else_branch", library_.add(name + "_else", std::move(on_false).finish())},
                   {"Tcond", DType::kBool},
                   {"Tin", graph_.dtypes(captures.values)},
                   {"Tout", vertex.dtypes}});
    vertex.is_stateful = true;
    vertex.inputs = {guards_.forks()[fork_].predicate};
    vertex.inputs.insert(vertex.inputs.end(), captures.values.begin(), captures.values.end());
    for (const int wait : captures.waits) vertex.inputs.push_back(after(wait));
    for (const int member : cluster.members) graph_[member].is_gone = true;
    note_uses(id);
  }

  FlowGraph& graph_;
  const Guards& guards_;
  Library& library_;
  std::vector<int> guard_of_;
  std::vector<State> states_;
  std::vector<std::vector<int>> members_;  // by fork
  int fork_ = kNone;                       // being outlined
  std::vector<Cluster> clusters_;          // of that fork; each reads only newer ones
};

}  // namespace

void outline_branches(FlowGraph& graph, const Guards& guards, std::vector<int> guard_of,
                      const std::vector<Choice>& choices, Library& library) {
  BranchOutliner(graph, guards, std::move(guard_of), library).run(choices);
}

}  // namespace headrace::flow
