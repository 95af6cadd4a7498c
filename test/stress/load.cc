#include "test/stress/load.h"

#include <cstdlib>
#include <latch>
#include <thread>

#include <fmt/format.h>

namespace headrace {

int rounds(int usual) {
  const char* factor = std::getenv("HEADRACE_STRESS");
  return usual * (factor ? std::stoi(factor) : 1);
}

SessionOptions random_options(Dice& dice) {
  const auto threads = [&] { return dice.among({1, 2, 3, 4, 8, 17, 64}); };
  return {dice.among({"none", "default"}), threads(), threads()};
}

std::string to_string(const SessionOptions& options) {
  return fmt::format("passes {}, {} inter-op and {} intra-op threads", options.passes,
                     options.inter_op_threads, options.intra_op_threads);
}

void on_clients(int count, const std::function<void(int)>& client) {
  std::latch start(count);
  std::vector<std::jthread> threads;
  for (int number = 0; number < count; ++number) {
    threads.emplace_back([&, number] {
      start.arrive_and_wait();
      try {
        client(number);
      } catch (const std::exception& error) {
        ADD_FAILURE() << "client " << number << ": " << error.what();
      }
    });
  }
}

testing::AssertionResult are_exactly(const std::vector<Tensor>& got,
                                     const std::vector<Tensor>& wanted) {
  if (got.size() != wanted.size()) return testing::AssertionFailure() << got.size() << " results";
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (got[i] == wanted[i]) continue;
    if (auto same = is_exactly(got[i], wanted[i]); !same) return same << " in result " << i;
  }
  return testing::AssertionSuccess();
}

}  // namespace headrace
