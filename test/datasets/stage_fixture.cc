#include "test/datasets/stage_fixture.h"

#include <random>

#include <fmt/ranges.h>

namespace headrace {
namespace {

std::string element_as_text(const Components& element) {
  std::vector<std::string> parts;
  for (const Tensor& part : element) {
    const std::string text =
        part.dtype() == DType::kString
            ? fmt::format("{}", fmt::join(part.values<std::string>(), ","))
            : fmt::format("{}", fmt::join(cast(part, DType::kInt64).values<std::int64_t>(), ","));
    parts.push_back(part.rank() == 0 ? text : "[" + text + "]");
  }
  return parts.size() == 1 ? parts[0] : fmt::format("({})", fmt::join(parts, ","));
}

/// `block_size` gives the size of each call, or 0 for an element.
std::string read_as_text(Iterator& iterator, int most, const std::function<int()>& block_size) {
  std::atomic<bool> flag = false;
  Cancellation cancellation(flag);
  std::vector<std::string> seen;
  BlockCursor rows;
  for (Components element; std::ssize(seen) < most;) {
    try {
      if (const std::int64_t size = std::min<std::int64_t>(block_size(), most - std::ssize(seen))) {
        rows.start(iterator.next_block(rows.block(), size, cancellation));
        if (rows.rows_left() == 0) break;
        EXPECT_LE(rows.rows_left(), size);
        EXPECT_EQ(rows.block()[0].shape()[0], rows.rows_left());
        while (rows.rows_left() > 0) {
          rows.take_element(element);
          seen.push_back(element_as_text(element));
        }
      } else {
        if (!iterator.next(element, cancellation)) break;
        seen.push_back(element_as_text(element));
      }
    } catch (const Error&) {
      seen.emplace_back("E");
    }
  }
  return fmt::format("{}", fmt::join(seen, " "));
}

}  // namespace

Expr StageFixture::node(Builder& in, const std::string& op, const Arguments& arguments,
                        Attrs attrs) {
  std::vector<Expr> inputs;
  for (const Argument& argument : arguments) {
    const auto as_expr = [&]<class T>(const T& value) {
      if constexpr (std::is_same_v<T, Expr>) {
        return value;
      } else if constexpr (std::is_same_v<T, int>) {
        return in.constant(std::int64_t{value});
      } else {
        return in.constant(value);
      }
    };
    inputs.push_back(std::visit(as_expr, argument));
  }
  return in.op(op, inputs, std::move(attrs));
}

Expr StageFixture::stage(const std::string& op, Expr input, Arguments arguments, Attrs attrs) {
  arguments.insert(arguments.begin(), input);
  std::string name = op;
  name.insert(std::isdigit(op.back()) ? op.size() - 2 : op.size(), "Dataset");
  return node(input.builder(), name, arguments, std::move(attrs));
}

Expr StageFixture::calling(const std::string& op, Expr input, const Body& body,
                           const Arguments& later) {
  const auto closure = input.builder().function(
      "f", {{DType::kInt64}},
      [&](Builder& /*in*/, const std::vector<Expr>& x) { return std::vector{body(x[0])}; });
  Arguments arguments(closure.captures.begin(), closure.captures.end());
  arguments.insert(arguments.end(), later.begin(), later.end());
  const bool tests = op == "Filter" || op.ends_with("TakeWhile");
  return stage(op, input, arguments, {{tests ? "predicate" : "f", closure.function}});
}

Expr StageFixture::failing_at(Expr input, int bad) {
  return calling("Map", input, [&](Expr x) { return x * (x - bad) / (x - bad); });
}

Expr StageFixture::never_yields() {
  return calling("Filter", stage("Repeat", range(1), {-1}), [](Expr x) { return x > 0; });
}

std::shared_ptr<const Dataset> StageFixture::dataset(Expr handle, const char* passes) {
  return dataset_of(Session(module, {passes, 1}).run({handle.name()})[0]);
}

std::string StageFixture::read(Iterator& iterator, int most) {
  return read_as_text(iterator, most, [] { return 0; });
}

std::string StageFixture::read_mixed(Iterator& iterator, unsigned seed, int most) {
  constexpr std::array kSizes = {0, 0, 1, 2, 3, 7, 100, 5000};
  std::mt19937 random(seed);
  return read_as_text(iterator, most, [&] { return kSizes[random() % kSizes.size()]; });
}

std::string StageFixture::values(Expr handle, int most) {
  const Session session(module, {"none", 1});
  const auto fresh = [&] { return dataset_of(session.run({handle.name()})[0]); };
  const std::string plain = read(*fresh()->iterate(), most);
  EXPECT_EQ(read(*dataset(handle, "default")->iterate(), most), plain) << "with passes";
  for (unsigned seed = 0; seed < 6; ++seed) {
    const int stop = std::min(most, static_cast<int>(seed));
    const auto twice = fresh();
    read(*twice->iterate(), stop);
    const std::string second = read(*twice->iterate(), most);

    EXPECT_EQ(read_mixed(*fresh()->iterate(), seed, most), plain) << "with seed " << seed;
    const std::unique_ptr<Iterator> iterator = fresh()->iterate();
    read_mixed(*iterator, seed, stop);
    iterator->rewind();
    EXPECT_EQ(read_mixed(*iterator, seed, most), second) << "rewound after " << stop;
  }
  return plain;
}

std::string StageFixture::first_error(Expr handle, std::optional<ErrorCode> code) {
  std::atomic<bool> flag = false;
  Cancellation cancellation(flag);
  return error_of(
      [&] {
        const std::unique_ptr<Iterator> iterator = dataset(handle)->iterate();
        for (Components element; iterator->next(element, cancellation);) continue;
      },
      code);
}

}  // namespace headrace
