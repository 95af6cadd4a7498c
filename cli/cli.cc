#include "cli/cli.h"

#include <cstdio>
#include <sstream>

#include <CLI/CLI.hpp>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/output_paths.h"
#include "core/fail.h"

namespace headrace::cli {
namespace {

constexpr int kFailure = 2;

constexpr const char* kExamples = R"(Examples:
  headrace info model.pb
  headrace run model.pb --feed x=x.npy --fetch y --out results
  headrace run dataset.pb --take 5
  headrace opt model.pb --fetch y --passes default,-cse -o model.hr
  headrace check model.pb --plugin my_pass.so --passes default,my_pass
  headrace compare model.pb --ablate --html report.html
  headrace sweep model.pb --threads 1,2,50

Exit status: 0 when done; 1 if results differ; 2 for bad usage, bad input or a failed run;
3 if a pass was left untested.)";

class Program {
 public:
  Program() {
    app_.set_version_flag("--version", "headrace " HEADRACE_VERSION);
    app_.footer(kExamples);
    app_.allow_extras();  // to be reported below, with the nearest name
    app_.require_subcommand(0, 1);
    add_run();
    add_opt();
    add_graph(add("info",
                  "Show a graph's signatures, inputs, likely outputs and ops, and the ops that "
                  "Headrace lacks",
                  "  headrace info model.pb", info_command))
        .required();
    add_compare();
    add_check();
    add_prove();
    add_sweep();
    add("passes", "List the passes, their options and the presets", "  headrace passes",
        passes_command);
    add("ops", "List the ops", "  headrace ops --json", ops_command)
        .add_flag("--markdown", options_.markdown, "Print docs/reference/ops.md")
        ->excludes("--json")
        ->group("");  // for `make op-docs`, so not in the help
  }

  int run(const std::vector<std::string>& arguments,
          const std::function<void(const std::string&)>& load_python_plugin) {
    // Mostly a shell variable that was not set. It would pass for a flag that was not given.
    if (const auto empty = std::ranges::find(arguments, ""); empty != arguments.end())
      reject("argument {} is empty", empty - arguments.begin() + 1);
    try {
      app_.parse(std::vector(arguments.rbegin(), arguments.rend()));
    } catch (const CLI::Success& request) {
      std::ostringstream text;
      app_.exit(request, text);
      fmt::print("{}", text.str());
      return 0;
    } catch (const CLI::ParseError& error) {
      reject_extras();
      reject("{}; see --help", error.what());
    }
    reject_extras();
    if (app_.get_subcommands().empty()) reject("a command is needed\n\n{}", app_.help());
    check_output_paths(app_.get_subcommands()[0]->get_name(), options_);
    for (const std::string& plugin : options_.plugins) {
      const bool is_python = plugin.ends_with(".py");
      if (is_python && !load_python_plugin)
        reject("plugin {}: for a .py plugin, run `python -m headrace`", plugin);
      is_python ? load_python_plugin(plugin) : load_plugin(plugin);
    }
    return actions_.at(app_.get_subcommands()[0])(options_);
  }

 private:
  using Action = int (*)(const Options&);

  CLI::App& add(const std::string& name, const std::string& summary, const std::string& examples,
                Action action) {
    CLI::App& command = *app_.add_subcommand(name, summary);
    command.footer("Examples:\n" + examples);
    command.add_flag("--json", options_.json, "Print JSON");
    add_list(command, "--plugin", options_.plugins, "FILE",
             "A C++ or Python file of passes and ops");
    actions_[&command] = action;
    return command;
  }

  static void add_list(CLI::App& command, const std::string& flag, std::vector<std::string>& values,
                       const std::string& form, const std::string& help) {
    command.add_option(flag, values, help + " (may repeat)")
        ->allow_extra_args(false)
        ->option_text(form);
  }

  CLI::Option& add_graph(CLI::App& command) {
    command
        .add_option("--tags", options_.tags,
                    "A SavedModel's meta graph; by default, serve or the only one")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->option_text("TAG,TAG");
    return *command.add_option("GRAPH", options_.graph,
                               "An ONNX model, a GraphDef (.pb, .pbtxt), a SavedModel, a "
                               "serialized dataset, an .hr file, or "
                               "generated:wide, :deep, :variables or :filters");
  }

  void add_signature(CLI::App& command, bool needs_graph = true) {
    add_graph(command).required(needs_graph);
    command
        .add_option("--signature", options_.signature,
                    "A SavedModel's names to feed and fetch by; by default, serving_default")
        ->option_text("NAME");
    add_list(command, "--fetch", options_.fetches, "NAME",
             "A tensor to compute; by default, the signature's outputs or the graph's sinks");
    add_list(command, "--target", options_.targets, "NODE", "A node to run for its effect");
    add_list(command, "--feed", options_.feeds, "NAME=FILE.npy", "A value for any tensor");
    add_list(command, "--shape", options_.shapes, "NAME=3,?,768",
             "The only shape that an input takes");
    add_list(command, "--init", options_.inits, "NODE", "A node to run first, in a run of its own");
    add_list(command, "--init-feed", options_.init_feeds, "NAME=FILE.npy",
             "A value for the --init runs");
    SessionOptions& session = options_.session;
    command
        .add_option("--passes", session.passes,
                    "none, default, fast, or a list such as default,-cse")
        ->option_text("LIST");
    command.add_option("--device", session.device, "Where kernels run")->option_text("cpu|cuda");
    if (command.get_name() == "sweep") return;
    command
        .add_option("--threads", session.inter_op_threads,
                    "The most nodes in flight; by default, the cores")
        ->option_text("N");
    command
        .add_option("--intra-threads", session.intra_op_threads, "The most threads on one kernel")
        ->option_text("N");
  }

  void add_baseline(CLI::App& command) {
    command
        .add_option("--baseline", options_.baseline,
                    "The passes to hold these against; by default, none")
        ->option_text("LIST");
    command
        .add_option("--tolerance", options_.tolerance,
                    "For inexact passes: a larger or a smaller error to allow, as a share of a "
                    "tensor's largest value")
        ->option_text("1e-4");
  }

  void add_timeout(CLI::App& command) {
    command
        .add_option(
            "--timeout", options_.timeout,
            "How long to wait for one run of a loop or a queue, or for one element; by default, 10")
        ->option_text("SECONDS");
  }

  void add_stopping_rule(CLI::App& command) {
    command
        .add_option("--precision", options_.stopping.precision,
                    "Sample until each 99% interval is within this share of its estimate")
        ->option_text("0.05");
    command
        .add_option("--seconds", options_.stopping.seconds,
                    "How long to sample at most; by default 30, and less for a small graph")
        ->option_text("SECONDS");
  }

  void add_html(CLI::App& command) {
    command.add_option("--html", options_.html, "Also write a self-contained page")
        ->option_text("FILE");
  }

  void add_compare() {
    CLI::App& command =
        add("compare", "Check the results, then time the passes against a baseline",
            "  headrace compare model.pb --ablate --html report.html\n"
            "  headrace compare model.pb --plugin mine.so --baseline default --passes default,mine",
            compare_command);
    add_signature(command);
    add_baseline(command);
    add_timeout(command);
    command.add_flag("--ablate", options_.ablate, "Also time each pass's own share");
    add_stopping_rule(command);
    add_html(command);
  }

  void add_prove() {
    CLI::App& command =
        add("prove", "Tell, with no graph, whether rules are exact, round differently or are wrong",
            "  headrace prove --plugin rules.py --passes factor --reduce counterexample.hr\n"
            "  headrace prove --passes simplify.mul_one",
            prove_command);
    command
        .add_option("--passes", options_.session.passes,
                    "Passes of rules, or single rules as PASS.RULE")
        ->required()
        ->option_text("LIST");
    command
        .add_option("--timeout", options_.seconds,
                    "About how long each rule may take; by default, 60")
        ->option_text("SECONDS");
    command
        .add_option("--solver", options_.solver,
                    "Z3's program; by default z3, if it is on the PATH")
        ->option_text("FILE");
    command.add_option("--reduce", options_.output, "Write the first counterexample")
        ->option_text("FILE.hr");
  }

  void add_check() {
    CLI::App& command = add(
        "check", "Test that the passes leave the results alone, and find the rewrite that does not",
        "  headrace check model.pb --plugin mine.so --passes default,mine --reduce small.hr\n"
        "  headrace check --random 200 --plugin mine.so --passes mine",
        check_command);
    add_signature(command, false);
    add_baseline(command);
    add_timeout(command);
    CLI::Option* random = command
                              .add_option("--random", options_.random,
                                          "Use this many generated graphs in place of GRAPH")
                              ->check(CLI::Range(1, std::numeric_limits<int>::max()))
                              ->option_text("N");
    for (const char* flag : {"--tags", "--signature", "--fetch", "--target", "--feed", "--shape",
                             "--init", "--init-feed"})
      random->excludes(flag);
    command
        .add_option("--reduce", options_.output, "Write the smallest graph that shows a difference")
        ->option_text("FILE.hr");
  }

  void add_sweep() {
    CLI::App& command =
        add("sweep", "Time a grid of thread and client counts; by default on generated:wide",
            "  headrace sweep model.pb --threads 1,2,50 --clients 1,8\n"
            "  headrace sweep generated:variables --threads 1,50 --html sweep.html",
            sweep_command);
    add_signature(command, false);
    const auto add_counts = [&](const std::string& flag, std::vector<int>& counts,
                                const std::string& help) {
      command.add_option(flag, counts, help)
          ->delimiter(',')
          ->allow_extra_args(false)
          ->option_text("N,N");
    };
    add_counts("--threads", options_.thread_counts, "Inter-op thread counts");
    add_counts("--intra-threads", options_.intra_counts, "Intra-op thread counts");
    add_counts("--clients", options_.client_counts, "How many threads run the session at once");
    add_stopping_rule(command);
    add_timeout(command);
    add_html(command);
  }

  void add_run() {
    CLI::App& command =
        add("run", "Run a graph and print its outputs, or print a dataset's elements",
            "  headrace run model.pb --feed x=x.npy --fetch y --out results\n"
            "  headrace run saved_model_dir --signature predict --feed image=x.npy\n"
            "  headrace run train.pbtxt --init init --target step --threads 50\n"
            "  headrace run dataset.pb --take 5",
            run_command);
    add_signature(command);
    command.add_option("--trace", options_.trace, "Write a Chrome or Perfetto trace of a warm run")
        ->option_text("FILE.json");
    command.add_flag("--profile", options_.profile,
                     "Print the time of a warm run by op, layer and source node");
    command
        .add_option("--out", options_.output,
                    "Write out0.npy, out1.npy ... here, in the order of --fetch")
        ->option_text("DIR");
    command.add_option("--take", options_.take, "Stop after this many elements of a dataset")
        ->check(CLI::Range(std::int64_t{0}, std::numeric_limits<std::int64_t>::max()))
        ->option_text("N");
  }

  void add_opt() {
    CLI::App& command =
        add("opt", "Run passes on a graph and write the result",
            "  headrace opt model.pb --fetch y -o small.pb\n"
            "  headrace opt model.pb --passes none -o model.hr\n"
            "  headrace opt saved_model -o optimized\n"
            "  headrace opt model.hr --passes constant_folding:max_bytes=4096,dead_code",
            opt_command);
    add_signature(command);
    command.add_flag("--print-changes", options_.print_changes,
                     "Print a diff for each pass that changed something");
    command.add_flag("--explain", options_.explain,
                     "Say which rewrites fired, and why near misses did not");
    command
        .add_option("-o,--output", options_.output,
                    ".hr, .onnx, .pb, .pbtxt, .dot, or a folder for a SavedModel; by default, "
                    "print .hr text")
        ->option_text("FILE|FOLDER");
  }

  void reject_extras() {
    std::vector<std::string> extras = app_.remaining(true);
    if (extras.empty()) return;
    // After a wrong flag, its value is taken for the graph, and the graph is left over too.
    std::ranges::stable_partition(extras,
                                  [](const std::string& extra) { return extra.starts_with('-'); });
    const std::string extra = extras[0].substr(0, extras[0].find('='));
    std::vector<std::string> names;
    if (app_.get_subcommands().empty()) {
      for (const auto& entry : actions_) names.push_back(entry.first->get_name());
      reject("unknown command '{}'{}", app_.remaining()[0],
             did_you_mean(app_.remaining()[0], names));
    }
    if (!extra.starts_with('-')) reject("unexpected argument '{}'; see --help", extras[0]);
    for (const CLI::Option* option : app_.get_subcommands()[0]->get_options()) {
      for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
    }
    reject("unknown flag '{}'{}", extra, did_you_mean(extra, names));
  }

  CLI::App app_{"Runs and optimizes ONNX models, TensorFlow graphs and tf.data pipelines.",
                "headrace"};
  Options options_;
  std::map<const CLI::App*, Action> actions_;
};

}  // namespace

int run_program(const std::vector<std::string>& arguments,
                const std::function<void(const std::string&)>& load_python_plugin) {
  std::string cause = "cannot write to standard output";
  try {
    const int status = Program().run(arguments, load_python_plugin);
    if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
  } catch (const std::exception& error) {
    if (std::ferror(stdout) == 0) cause = error.what();
    std::fflush(stdout);
  }
  print_diagnostic(fmt::format("headrace: {}\n", cause));
  return kFailure;
}

}  // namespace headrace::cli
