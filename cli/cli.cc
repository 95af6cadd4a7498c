#include "cli/cli.h"

#include <cstdio>

#include <CLI/CLI.hpp>

#include "cli/commands.h"
#include "core/fail.h"

namespace headrace::cli {
namespace {

constexpr int kFailure = 2;

constexpr const char* kExamples = R"(Examples:
  headrace info model.pb
  headrace run model.pb --feed x=x.npy --fetch y --out results
  headrace run dataset.pb --take 5
  headrace opt model.pb --fetch y --passes default,-cse -o model.hr

Exit status: 0 when done; 2 for bad usage, bad input or a failed run.)";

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
                  "Show a graph's inputs, likely outputs and ops, and the ops that Headrace lacks",
                  "  headrace info model.pb", info_command));
    add("passes", "List the passes, their options and the presets", "  headrace passes",
        passes_command);
    add("ops", "List the ops", "  headrace ops --json", ops_command);
  }

  int run(const std::vector<std::string>& arguments) {
    try {
      app_.parse(std::vector(arguments.rbegin(), arguments.rend()));
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ParseError& error) {
      reject_extras();
      reject("{}; see --help", error.what());
    }
    reject_extras();
    if (app_.get_subcommands().empty()) reject("a command is needed\n\n{}", app_.help());
    actions_.at(app_.get_subcommands()[0])(options_);
    if (std::fflush(stdout) != 0) fail(ErrorCode::kIo, "cannot write to standard output");
    return 0;
  }

 private:
  using Action = void (*)(const Options&);

  CLI::App& add(const std::string& name, const std::string& summary, const std::string& examples,
                Action action) {
    CLI::App& command = *app_.add_subcommand(name, summary);
    command.footer("Examples:\n" + examples);
    command.add_flag("--json", options_.json, "Print JSON");
    actions_[&command] = action;
    return command;
  }

  static void add_list(CLI::App& command, const std::string& flag, std::vector<std::string>& values,
                       const std::string& form, const std::string& help) {
    command.add_option(flag, values, help + " (may repeat)")
        ->allow_extra_args(false)
        ->option_text(form);
  }

  void add_graph(CLI::App& command) {
    command
        .add_option("GRAPH", options_.graph,
                    "A GraphDef (.pb, .pbtxt), a serialized dataset or an .hr file")
        ->required();
  }

  void add_signature(CLI::App& command) {
    add_graph(command);
    add_list(command, "--fetch", options_.fetches, "NAME",
             "A tensor to compute; by default, the graph's sinks");
    add_list(command, "--target", options_.targets, "NODE", "A node to run for its effect");
    add_list(command, "--feed", options_.feeds, "NAME=FILE.npy", "A value for any tensor");
    add_list(command, "--init", options_.inits, "NODE", "A node to run first, in a run of its own");
    add_list(command, "--init-feed", options_.init_feeds, "NAME=FILE.npy",
             "A value for the --init runs");
    SessionOptions& session = options_.session;
    command
        .add_option("--passes", session.passes,
                    "none, default, fast, or a list such as default,-cse")
        ->option_text("LIST");
    command
        .add_option("--threads", session.inter_op_threads,
                    "The most nodes in flight; by default, the cores")
        ->option_text("N");
    command
        .add_option("--intra-threads", session.intra_op_threads, "The most threads on one kernel")
        ->option_text("N");
    command.add_option("--device", session.device, "Where kernels run")->option_text("cpu");
  }

  void add_run() {
    CLI::App& command =
        add("run", "Run a graph and print its outputs, or print a dataset's elements",
            "  headrace run model.pb --feed x=x.npy --fetch y --out results\n"
            "  headrace run train.pbtxt --init init --target step --threads 50\n"
            "  headrace run dataset.pb --take 5",
            run_command);
    add_signature(command);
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
            "  headrace opt model.hr --passes constant_folding:max_bytes=4096,dead_code",
            opt_command);
    add_signature(command);
    command
        .add_option("-o,--output", options_.output,
                    ".hr, .pb, .pbtxt or .dot; by default, print .hr text")
        ->option_text("FILE");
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

  CLI::App app_{"Runs and optimizes TensorFlow graphs and tf.data pipelines.", "headrace"};
  Options options_;
  std::map<const CLI::App*, Action> actions_;
};

}  // namespace

int run_program(const std::vector<std::string>& arguments) {
  try {
    return Program().run(arguments);
  } catch (const std::exception& error) {
    std::fflush(stdout);
    fmt::print(stderr, "headrace: {}\n", error.what());
    return kFailure;
  }
}

}  // namespace headrace::cli
