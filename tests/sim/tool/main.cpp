#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "tests/sim/model/cases.hpp"

namespace {

using namespace spindrift;
using namespace spindrift::sim;
using Case = Figures (*)(std::uint64_t);

std::map<std::string_view, Case> cases() {
  return {{"clean", [](std::uint64_t seed) { return download_case(seed, 0, 0); }},
          {"loss", [](std::uint64_t seed) { return download_case(seed, 0.01, 0); }},
          {"capped", [](std::uint64_t seed) { return download_case(seed, 0, 10e6); }},
          {"capped_loss", [](std::uint64_t seed) { return download_case(seed, 0.01, 10e6); }},
          {"deep_queue", [](std::uint64_t seed) { return narrow_link_case(seed, 5e6, 2s); }},
          {"shallow_queue", [](std::uint64_t seed) { return narrow_link_case(seed, 20e6, 10ms); }},
          {"fairness", [](std::uint64_t seed) { return fairness_case(seed, 100ms); }},
          {"fairness_deep_queue", [](std::uint64_t seed) { return fairness_case(seed, 2s); }},
          {"failure", failure_case},
          {"first_byte", first_byte_case},
          {"idle", [](std::uint64_t seed) { return idle_case(seed, 0); }},
          {"idle_loss", [](std::uint64_t seed) { return idle_case(seed, 0.01); }}};
}

int run(std::span<char*> arguments) {
  const auto known = cases();
  const auto chosen = arguments.size() > 2 ? known.find(arguments[1]) : known.end();
  const auto first = arguments.size() > 2 ? parse_number(arguments[2], 1'000'000) : std::nullopt;
  const auto last = parse_number(arguments.back(), 1'000'000);
  if (chosen == known.end() || !first || !last) {
    fmt::print(stderr, "Usage: spindrift-sim CASE FIRST_SEED [LAST_SEED]\nCases:");
    for (const auto& [name, each] : known) fmt::print(stderr, " {}", name);
    fmt::print(stderr, "\n");
    return 2;
  }
  std::map<std::string, std::vector<double>> columns;
  for (std::uint64_t seed = *first; seed <= *last; ++seed) {
    for (const auto& [name, value] : chosen->second(seed)) columns[name].push_back(value);
  }
  for (auto& [name, values] : columns) {
    std::string runs;
    for (const double value : values) runs += fmt::format(" {:.4g}", value);
    std::ranges::sort(values);
    fmt::print("{:22} median {:<7.4g} by seed:{}\n", name, values[values.size() / 2], runs);
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run({argv, static_cast<std::size_t>(argc)});
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
  }
}
