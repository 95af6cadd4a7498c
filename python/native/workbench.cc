#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/vector.h>

#include <headrace/datasets.h>
#include <headrace/ops.h>

#include "datasets/dataset.h"
#include "formats/files/overwrites.h"
#include "formats/files/pending_files.h"
#include "passes/pipeline.h"
#include "python/native/arrays.h"
#include "python/native/handles.h"
#include "workbench/check/check.h"
#include "workbench/generated.h"
#include "workbench/inputs/seeded_inputs.h"
#include "workbench/measure/measure.h"
#include "workbench/measure/profiler.h"
#include "workbench/prove/prove.h"
#include "workbench/report/pass_summary.h"
#include "workbench/report/progress_line.h"
#include "workbench/report/tables.h"

// Reports cross over as JSON text, so that Python gets just what the command line prints.
namespace headrace::python {
namespace {

using Strings = std::vector<std::string>;
using Text = const std::string&;
/// The precision, and the seconds.
using StoppingRule = std::pair<double, std::optional<double>>;
using workbench::Progress;
using workbench::Subject;

workbench::Feeds to_feeds(const Graph& graph, const nb::dict& values) {
  workbench::Feeds feeds;
  for (const auto [key, value] : values) {
    const auto name = nb::cast<std::string>(key);
    const Value fed = graph.value(name);
    const DType dtype = fed.port < std::ssize(fed.node->outputs) ? fed.dtype() : DType::kUnknown;
    feeds[name] = borrow_tensor(value, dtype, "the feed for '" + name + "'").tensor.owned();
  }
  return feeds;
}

/// On an executor's threads, whose lines would overwrite one another.
thread_local bool hides_progress = false;

/// Calls `command(subject, progress)`.
template <class Command>
std::string report_of(Subject subject, const Command& command) {
  std::string text;
  work_on_graphs([&, is_shown = !hides_progress](const std::function<bool()>& should_cancel) {
    const workbench::ProgressLine line;
    const Progress progress = [&](double fraction) {
      if (is_shown) line(fraction);
      if (should_cancel()) fail(ErrorCode::kCancelled, "interrupted");
    };
    subject.patience.is_interrupted = should_cancel;
    text = workbench::json_text(command(std::move(subject), progress));
  });
  return text;
}

/// What it takes to share out a command among processes.
void bind_parts_of_commands(nb::module_& module) {
  module.def("hide_progress", [](bool hides) { hides_progress = hides; });
  module.def("check_passes", [](Text passes, Text device) {
    Pipeline::parse(passes, pass_registry(), device != "cpu");
  });
  module.def("random_block_count",
             [](int count, Text passes, Text device, Text baseline, double tolerance, Text reduce) {
               return workbench::random_block_count(
                   count, {{.passes = passes, .device = device}, baseline, tolerance, reduce});
             });
  module.def("check_random_block", [](int count, int block, Text passes, Text device, Text baseline,
                                      double tolerance, Text reduce) {
    return report_of(
        {Module(op_registry())}, [&](const Subject& /*none*/, const Progress& progress) {
          return workbench::check_random_block(
              count, block, {{.passes = passes, .device = device}, baseline, tolerance, reduce},
              progress);
        });
  });
  module.def("join_random_blocks", [](const Strings& texts, Text passes, Text device) {
    std::vector<workbench::Json> parts;
    for (Text text : texts) parts.push_back(workbench::Json::parse(text));
    return workbench::json_text(
        workbench::join_random_blocks(parts, {.passes = passes, .device = device}));
  });
  module.def("rules_to_prove", [](Text passes, double seconds, Text reduce) {
    return workbench::rules_to_prove({passes, seconds, "", reduce});
  });
  module.def("join_proofs", [](Text reports) {
    return workbench::json_text(workbench::join_proofs(workbench::Json::parse(reports)));
  });
}

void read_for_profile(const std::vector<Tensor>& results, std::optional<std::int64_t> take,
                      const workbench::Patience& patience) {
  if (!workbench::is_dataset(results)) {
    if (take) reject("`take` needs a dataset as the only output");
    return;
  }
  if (take && *take < 0) reject("`take` cannot be {}", *take);
  if (!take && dataset_of(results[0])->facts().cardinality == DatasetFacts::kEndless)
    reject("this pipeline never ends, so say how many elements to take");
  DatasetIterator iterator(results[0]);
  workbench::Watchdog watchdog(patience);
  std::vector<Tensor> element;
  const auto next = [&](const std::function<bool()>& should_cancel) {
    if (patience.is_interrupted()) fail(ErrorCode::kCancelled, "interrupted");
    return iterator.next(element, should_cancel);
  };
  for (std::int64_t count = 0; count != take && watchdog.watch(next);) ++count;
}

void bind_inspection(nb::module_& module) {
  module.def("explain", [](const Subject& subject, Text passes, Text device, bool changes) {
    return report_of(subject, [&](const Subject& own, const Progress& /*progress*/) {
      return workbench::explain_passes(own, {.passes = passes, .device = device}, changes);
    });
  });
  module.def(
      "profile",
      [](const Subject& subject, Text passes, Text device, int inter, int intra,
         std::optional<std::int64_t> take) {
        return report_of(subject, [&](Subject own, const Progress& /*progress*/) {
          own.apply_defaults();
          workbench::feed_placeholders(own);
          workbench::Profiler profiler(own, {passes, inter, intra, device});
          read_for_profile(profiler.run(), take, own.patience);
          return profiler.profile();
        });
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("trace",
             [](const Subject& subject, Text passes, Text device, int inter, int intra, Text file) {
               return report_of(subject, [&](Subject own, const Progress& /*progress*/) {
                 own.apply_defaults();
                 workbench::feed_placeholders(own);
                 workbench::Profiler profiler(own, {passes, inter, intra, device});
                 profiler.run();
                 workbench::Json trace = profiler.chrome_trace();
                 if (!file.empty()) write_files({{file, workbench::json_text(trace)}});
                 return trace;
               });
             });
}

}  // namespace

void bind_workbench(nb::module_& module) {
  bind_parts_of_commands(module);
  bind_inspection(module);
  nb::class_<Subject>(module, "Subject")
      .def("__init__", [](Subject* self, const Scope& scope, const Strings& fetches,
                          const Strings& targets, const nb::dict& feeds, const Strings& inits,
                          const nb::dict& init_feeds, double timeout) {
        const Module& source = scope.whole_module();
        new (self) Subject{source,   fetches,
                           targets,  to_feeds(source.graph, feeds),
                           inits,    to_feeds(source.graph, init_feeds),
                           {timeout}};
      });
  module.def("check_spares_input", check_spares_input);
  module.def("check_output", [](const std::filesystem::path& output, const Subject& subject) {
    check_folder_exists(output);
    check_spares_data(output, subject.module);
  });
  module.def("generate",
             [](Text source) { return main_scope(workbench::load_or_generate(source)); });
  module.def("load_plugin", [](const std::filesystem::path& path) { load_plugin(path); });
  module.def("check", [](const Subject& subject, Text passes, Text device, Text baseline,
                         double tolerance, Text reduce) {
    return report_of(subject, [&](Subject own, const Progress& progress) {
      return workbench::check(std::move(own),
                              {{.passes = passes, .device = device}, baseline, tolerance, reduce},
                              progress);
    });
  });
  module.def("check_random", [](int count, Text passes, Text device, Text baseline,
                                double tolerance, Text reduce) {
    return report_of(
        {Module(op_registry())}, [&](const Subject& /*none*/, const Progress& progress) {
          return workbench::check_random(
              count, {{.passes = passes, .device = device}, baseline, tolerance, reduce}, progress);
        });
  });
  module.def("prove", [](Text passes, double seconds, Text solver, Text reduce) {
    return report_of({Module(op_registry())},
                     [&](const Subject& /*none*/, const Progress& progress) {
                       return workbench::prove({passes, seconds, solver, reduce}, progress);
                     });
  });
  module.def("compare",
             [](const Subject& subject, Text passes, Text device, Text baseline, double tolerance,
                int inter, int intra, bool ablate, Text html, const StoppingRule& stopping) {
               return report_of(subject, [&](Subject own, const Progress& progress) {
                 return workbench::compare(std::move(own),
                                           {{passes, inter, intra, device},
                                            baseline,
                                            tolerance,
                                            ablate,
                                            html,
                                            {stopping.first, stopping.second}},
                                           progress);
               });
             });
  module.def("sweep", [](const Subject& subject, Text passes, Text device,
                         const std::vector<int>& threads, const std::vector<int>& intra,
                         const std::vector<int>& clients, Text html, const StoppingRule& stopping) {
    return report_of(subject, [&](Subject own, const Progress& progress) {
      return workbench::sweep(std::move(own),
                              {{.passes = passes, .device = device},
                               threads,
                               intra,
                               clients,
                               html,
                               {stopping.first, stopping.second}},
                              progress);
    });
  });
}

}  // namespace headrace::python
