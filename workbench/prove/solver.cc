#include <charconv>
#include <cmath>
#include <cstdio>

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/fail.h"
#include "workbench/prove/proofs.h"
#include "workbench/prove/smt_writer.h"

namespace headrace::workbench {
namespace {

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

File temporary_file() {
  File file(std::tmpfile(), std::fclose);
  if (!file) fail(ErrorCode::kIo, "no temporary file can be made for the solver");
  return file;
}

/// What the program prints for this input. Nothing if there is no such program.
std::string output_of(std::vector<std::string> command, const std::string& input) {
  const File in = temporary_file();
  const File out = temporary_file();
  fmt::print(in.get(), "{}", input);
  if (std::fseek(in.get(), 0, SEEK_SET) != 0) return "";
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, fileno(in.get()), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, fileno(out.get()), STDOUT_FILENO);
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return "";
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  std::string text(4096, '\0');
  text.resize(std::max<ssize_t>(0, pread(fileno(out.get()), text.data(), text.size(), 0)));
  return text;
}

/// From "((bits0 #x3f800000) (bits1 #x00000000))".
std::optional<Feeds> feeds_in_model(std::string_view model, Feeds feeds) {
  for (auto& [name, value] : feeds) {
    const std::size_t start = model.find("#x");
    if (start == std::string_view::npos) return std::nullopt;
    model.remove_prefix(start + 2);
    std::uint64_t bits = 0;
    std::from_chars(model.begin(), model.end(), bits, 16);
    if (value.dtype() == DType::kBool) bits = bits != 0 ? 1 : 0;
    value = Tensor::view(value.dtype(), {1}, &bits).owned();
  }
  return feeds;
}

}  // namespace

Attempt ask_solver(const Subject& instance, const std::string& passes, const std::string& solver,
                   double seconds) {
  std::string script;
  if (solver.empty() || !succeeds([&] {
        script =
            difference_script(instance, optimize(instance.module, instance.signature(), passes));
      }))
    return {};
  const std::string answer =
      output_of({solver, "-in", fmt::format("-t:{}", std::lround(seconds * 1000) + 1),
                 fmt::format("-T:{}", std::lround(seconds) + 2)},
                script);
  if (answer.starts_with("sat")) return {false, feeds_in_model(answer, instance.feeds)};
  return {answer.starts_with("unsat")};
}

}  // namespace headrace::workbench
