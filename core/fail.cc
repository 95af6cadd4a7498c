#include "core/fail.h"

#include <algorithm>
#include <cctype>
#include <new>
#include <numeric>

namespace headrace {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  const auto lower = [](unsigned char c) { return std::tolower(c); };
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (lower(letter) == lower(b[j - 1]) ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

void throw_error(ErrorCode code, fmt::string_view format, fmt::format_args args) {
  throw Error(code, fmt::vformat(format, args));
}

void rethrow_in(std::string_view context) {
  try {
    throw;
  } catch (Error& error) {
    error.add_context(context);
    throw;
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::kResourceExhausted, "{}: out of memory", context);
  } catch (const std::exception& error) {
    fail(ErrorCode::kInternal, "{}: {}", context, error.what());
  }
}

std::string did_you_mean(std::string_view name, const std::vector<std::string>& candidates,
                         std::size_t most_edits) {
  constexpr std::size_t kLongestCompared = 256;  // the distance is quadratic in the length
  name = name.substr(0, kLongestCompared);
  const std::string* nearest = nullptr;
  std::size_t least = 1 + (most_edits > 0 ? most_edits : std::max<std::size_t>(2, name.size() / 2));
  for (const std::string& candidate : candidates) {
    const std::string_view whole = std::string_view(candidate).substr(0, kLongestCompared);
    // People often leave out a node's scope, which counts as one slip.
    const std::string_view unscoped = whole.substr(whole.rfind('/') + 1);
    const std::size_t distance =
        std::min(edit_distance(name, whole), edit_distance(name, unscoped) + 1);
    if (distance < least) {
      least = distance;
      nearest = &candidate;
    }
  }
  return nearest ? fmt::format("; did you mean '{}'?", *nearest) : "";
}

}  // namespace headrace
