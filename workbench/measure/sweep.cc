#include <future>
#include <set>

#include "core/process/cores.h"
#include "executor/thread_pool.h"
#include "formats/files/pending_files.h"
#include "workbench/check/behavior.h"
#include "workbench/inputs/seeded_inputs.h"
#include "workbench/measure/measure.h"
#include "workbench/measure/profile.h"
#include "workbench/measure/stepper.h"
#include "workbench/report/html_report.h"
#include "workbench/report/tables.h"

namespace headrace::workbench {
namespace {

// The settings take turns, so that a busy moment on the machine does not fall on one of them.
constexpr int kMostRoundsByDefault = 18;
constexpr double kGridSeconds = 3;  // these two for the fewest rounds
constexpr double kMostCellSeconds = 0.6;
constexpr int kMostClients = 1024;

struct Cell {
  SessionOptions options;
  int clients;
  std::vector<double> latencies = {};
  double waiting_seconds = 0;
  bool is_pipeline = false;
};

/// Starts the clients together. Each calls `work` with a stepper of the one shared instance.
void run_clients(const Subject& subject, Cell& cell, const Instruments& instruments,
                 const std::function<void()>& on_start,
                 const std::function<void(Stepper&, int client)>& work) {
  std::mutex mutex;  // instruments serve one plan at a time
  const auto make = [&] {
    const std::lock_guard lock(mutex);
    return std::make_shared<const Instance>(subject, cell.options, instruments);
  };
  const std::shared_ptr<const Instance> instance = make();
  std::vector<Stepper> steppers;
  for (int client = 0; client < cell.clients; ++client) steppers.emplace_back(instance, make);
  cell.is_pipeline = steppers[0].is_pipeline();
  steppers[0].warm_up(0);
  steppers[0].seconds_per_step(1);  // the first runs also correct the work estimates
  on_start();
  std::vector<std::future<void>> others;
  for (int client = 1; client < cell.clients; ++client) {
    others.push_back(std::async(std::launch::async, work, std::ref(steppers[client]), client));
  }
  work(steppers[0], 0);
  for (std::future<void>& other : others) other.get();
}

/// Returns the throughput of a fresh session.
double time_cell(const Subject& subject, Cell& cell, double seconds) {
  std::vector<std::vector<double>> latencies(cell.clients);
  std::vector<double> finished(cell.clients);
  Stopwatch stopwatch;
  const auto start = [&] {
    stopwatch = {};
    cell.waiting_seconds -= seconds_spent_waiting();
  };
  run_clients(subject, cell, {}, start, [&](Stepper& stepper, int client) {
    do {
      latencies[client].push_back(stepper.seconds_per_step(1));
    } while (stopwatch.seconds() < seconds);
    finished[client] = stopwatch.seconds();
  });
  cell.waiting_seconds += seconds_spent_waiting();
  const std::size_t earlier = cell.latencies.size();
  for (const std::vector<double>& seen : latencies)
    cell.latencies.insert(cell.latencies.end(), seen.begin(), seen.end());
  return static_cast<double>(cell.latencies.size() - earlier) / std::ranges::max(finished);
}

/// Estimates the throughput of each cell.
Sampling time_grid(const Subject& subject, std::vector<Cell>& grid, const StoppingRule& stopping,
                   const Progress& progress) {
  const double seconds =
      std::min(kMostCellSeconds, kGridSeconds / static_cast<double>(grid.size())) / kFewestSamples;
  const auto draw = [&](int /*round*/, double fraction) {
    std::vector<double> throughputs;
    for (Cell& cell : grid) {
      progress(fraction);
      throughputs.push_back(time_cell(subject, cell, seconds));
    }
    return throughputs;
  };
  const Stopwatch stopwatch;
  return Sampler{stopping.precision, stopping.budget_seconds(),
                 stopping.seconds ? std::nullopt : std::optional(kMostRoundsByDefault), draw,
                 [&] { return stopwatch.seconds(); }}
      .run();
}

/// From runs of their own, since tracing slows a run.
Json trace_cell(const Subject& subject, Cell& cell) {
  constexpr int kTracedRuns = 10;
  constexpr double kTracedSeconds = 0.12;
  const Instruments instruments{{}, std::make_shared<Trace>()};
  Events all;
  int most_threads = cell.clients;  // all that an iterator over a fetched dataset uses
  const auto collect = [&] {
    const Events events = instruments.trace->take_events();
    most_threads = std::max(most_threads, threads_used(events));
    all.insert(all.end(), events.begin(), events.end());
  };
  run_clients(
      subject, cell, instruments, [&] { instruments.trace->take_events(); },
      [&](Stepper& stepper, int /*client*/) {
        const Stopwatch stopwatch;
        for (int run = 0; run < kTracedRuns && stopwatch.seconds() < kTracedSeconds; ++run) {
          stepper.seconds_per_step(1);
          if (cell.clients == 1) collect();
        }
      });
  collect();
  const auto [work, critical_path] = work_and_span(*instruments.trace, all);
  const int usable = std::min(cell.options.inter_op_threads, core_count());
  return {{"threads_used", most_threads},
          {"work_seconds", work},
          {"critical_path_seconds", critical_path},
          {"bound_seconds", std::max(critical_path, work / usable)}};
}

void drop_repeats(std::vector<int>& counts) {
  std::set<int> seen;
  std::erase_if(counts, [&](int count) { return !seen.insert(count).second; });
}

/// Each setting once, since two rows of one setting would tie with each other.
void settle_axes(SweepOptions& options) {
  if (options.threads.empty()) {
    for (int threads = 1; threads <= 2 * core_count(); threads *= 2)
      options.threads.push_back(threads);
  }
  for (int& threads : options.threads) threads = resolve_thread_counts(threads, 0).first;
  for (auto* axis : {&options.threads, &options.intra_threads, &options.clients})
    drop_repeats(*axis);
}

std::vector<Cell> make_grid(const SweepOptions& options) {
  std::vector<Cell> grid;
  for (const int clients : options.clients) {
    if (clients < 1 || clients > kMostClients)
      reject("a client count must be from 1 to {}, not {}", kMostClients, clients);
    for (const int intra : options.intra_threads) {
      for (const int threads : options.threads) {
        const auto [inter_used, intra_used] = resolve_thread_counts(threads, intra);
        grid.push_back(
            {{options.session.passes, inter_used, intra_used, options.session.device}, clients});
      }
    }
  }
  if (grid.empty()) reject("the grid is empty");
  return grid;
}

/// {"best", "best_is_clear", "ties"}. Of the rows that cannot be told from the fastest, the best is
/// the one with the fewest threads, and the ties are the places of the others.
Json choose_setting(const Json& rows, const std::vector<Estimate>& throughputs) {
  std::vector<std::size_t> leaders = tied_for_highest(throughputs);
  const std::size_t best = std::ranges::min(leaders, {}, [&](std::size_t i) {
    return std::tuple(rows[i]["clients"], rows[i]["threads"], rows[i]["intra_threads"]);
  });
  std::erase(leaders, best);
  return {{"best", rows[best]}, {"best_is_clear", leaders.empty()}, {"ties", leaders}};
}

}  // namespace

Json sweep(Subject subject, SweepOptions options, const Progress& progress) {
  settle_axes(options);
  options.stopping.check();
  std::vector<Cell> grid = make_grid(options);
  subject.apply_defaults();
  subject.require_outputs();
  feed_placeholders(subject);
  const Behavior wanted = observe(subject, grid[0].options);
  wanted.throw_if_it_fails();

  const Sampling sampling = time_grid(subject, grid, options.stopping, progress);
  Json report = {{"ok", true},
                 {"unit", grid[0].is_pipeline ? "element" : "run"},
                 {"cores", core_count()},
                 {"inputs", describe_feeds(subject.feeds)},
                 {"rows", Json::array()}};
  for (Cell& cell : grid) {
    const Estimate& throughput = sampling.estimates[report["rows"].size()];
    const std::string difference = difference_in_bits(wanted, observe(subject, cell.options));
    if (!difference.empty()) report.update({{"ok", false}, {"difference", difference}});
    const auto steps = static_cast<double>(cell.latencies.size());
    Json row = {{"threads", cell.options.inter_op_threads},
                {"intra_threads", cell.options.intra_op_threads},
                {"clients", cell.clients},
                {"median_seconds", quantile(cell.latencies, 0.5)},
                {"p99_seconds", quantile(cell.latencies, 0.99)},
                {"throughput", throughput.value},
                {"interval", {throughput.low, throughput.high}},
                {"waiting_seconds", cell.waiting_seconds / steps},
                {"results_equal", difference.empty()}};
    row.update(trace_cell(subject, cell));
    report["rows"].push_back(row);
  }
  report.update(choose_setting(report["rows"], sampling.estimates));
  report.update({{"rounds", sampling.count},
                 {"precision", sampling.precision},
                 {"noisy", sampling.is_noisy},
                 {"advice", nullptr}});
  if (sampling.is_noisy) {
    report["advice"] =
        fmt::format("{}: after {} rounds, a throughput is known only to within {:.1f}%. {}",
                    report["best_is_clear"] ? "The best is clear, but not the figures"
                                            : "Noise prevented an answer",
                    sampling.count, 100 * sampling.precision,
                    noise_remedy(options.stopping.precision, sampling.seconds_needed));
  }
  if (!options.html.empty()) write_files({{options.html, sweep_page(report, options)}});
  return report;
}

}  // namespace headrace::workbench
