// Which kernel serves a problem with experts, and how few entries are read to find it.
#include <gtest/gtest.h>

#include "cache/choice/choice.hpp"
#include "cache/choice/generic.hpp"
#include "cache/runtime/catalogue.hpp"
#include "jit/strategy/launch.hpp"
#include "tests/cache/fixtures.hpp"

namespace tilesmith::cache::testing {
namespace {

const jit::Device kDevice = jit::typical_device(90);

jit::Problem grouped(std::int64_t m, std::int64_t experts, std::int64_t a_rows = 0,
                     std::int64_t n = 64) {
  jit::Problem problem;
  problem.m = m;
  problem.n = problem.k = n;
  problem.experts = experts;
  problem.a_rows = a_rows;
  return jit::completed(problem);
}

std::vector<Entry> entries_for(const std::vector<jit::Problem>& problems) {
  static const jit::StrategyPtr strategy = jit::strategy_from_text(
      "name: routed\nsupports: [experts, gather]\nestimate: m * n\n"
      "launch: {kernel: multiply, grid: [1], block: [32], args: [a, b, d, offsets_ptr]}",
      "routed.yaml");
  std::vector<Entry> entries;
  for (const jit::Problem& problem : problems) {
    entries.push_back(entry_of(strategy, {}, "image", problem, kDevice));
    entries.back().time_us = static_cast<double>(problem.m * problem.n);
  }
  return entries;
}

std::optional<jit::Problem> chosen(const std::vector<Entry>& entries, const jit::Problem& problem) {
  const std::vector<ShippedWinner> none;
  return choose({entries, [&](int) -> const auto& { return none;
}
}  // namespace
, problem, kDevice).tuned_for;
}  // namespace tilesmith::cache::testing

TEST(Experts, WinnersWithAsManyRowsForEachComeFirstAndDenseOnesLast) {
  std::vector<Entry> entries =
      entries_for({grouped(16, 0), grouped(512, 8), grouped(32, 8), grouped(2048, 128)});
  for (const jit::Problem& next :
       {grouped(2048, 128), grouped(32, 8), grouped(512, 8), grouped(16, 0)}) {
    EXPECT_EQ(chosen(entries, grouped(768, 64)), next);
    std::erase_if(entries, [&](const Entry& entry) { return entry.problem == next; });
  }
  EXPECT_EQ(distance(grouped(64, 8), grouped(128, 16)), 1);
  EXPECT_EQ(distance(grouped(64, 8), grouped(64, 16)), 2);
}

TEST(Experts, AGatheredLengthBetweenTwoWinnersReadsOnlyItsWeight) {
  std::vector<jit::Problem> problems;
  for (const int tokens : {8, 16, 32}) {
    for (const int n : {64, 96}) problems.push_back(grouped(8 * tokens, 32, tokens, n));
  }
  problems.push_back(grouped(96, 32));
  const std::vector<Entry> entries = entries_for(problems);
  const ScratchDirectory folder;
  store_entries(folder.path(), entries);

  Catalogue catalogue(folder.path(), 90);
  EXPECT_EQ(catalogue.exact(problems[2], kDevice).value_or(Entry{}).problem, problems[2]);
  EXPECT_EQ(catalogue.near(grouped(96, 32, 12), kDevice).size(), 3);
  const std::vector<Entry> near = catalogue.near(grouped(800, 64, 100), kDevice);
  ASSERT_EQ(near.size(), 6);
  EXPECT_EQ(near.front().problem, problems[4]);
}

TEST(Experts, AnExportedWinnerIsReadBackWhole) {
  jit::Problem problem = grouped(96, 32, 12);
  problem.b.stride += 64;
  problem.gate = jit::Gate::gelu_tanh;
  problem.interleaved = problem.scale_d = true;
  Entry entry = entries_for({grouped(96, 32)}).front();
  entry.problem = problem;
  EXPECT_EQ(parse_shipped(shipped_line(entry), "export.jsonl").at(0).problem, problem);
}

TEST(Experts, TheGenericKernelTakesEachKindWithArgumentsOfTheRightSizes) {
  std::vector<jit::Problem> problems;
  for (const auto& [dtype, out] : {std::pair{jit::DType::bf16, jit::DType::bf16},
                                   {jit::DType::f64, jit::DType::f64},
                                   {jit::DType::i8, jit::DType::i32},
                                   {jit::DType::i8, jit::DType::f32}}) {
    jit::Problem& gradient = problems.emplace_back(grouped(64, 4));
    gradient.dtype = dtype;
    gradient.out_dtype = out;
    gradient.layout = jit::Layout::tn;
    gradient.grouped_k = true;
  }
  jit::Problem& all = problems.emplace_back(grouped(64, 4, 8));
  all.dtype = jit::DType::f16;
  all.b_dtype = jit::DType::i4;
  all.layout = jit::Layout::nt;
  all.gate = jit::Gate::gelu;
  all.interleaved = all.scale_d = true;
  for (const jit::Problem& given : problems) {
    const jit::Problem problem = jit::completed(given);
    const jit::Strategy& generic = *generic_kernel().strategy;
    EXPECT_EQ(jit::why_not_applicable(generic, problem, kDevice), std::nullopt);
    const jit::Launch launch = jit::resolve_launch(generic, {}, problem, kDevice);
    ASSERT_EQ(launch.steps.size(), 1);
    // The PTX declares a struct as `.b8 kernel_param_0[bytes]`.
    const jit::LaunchStep& step = launch.steps[0];
    for (std::size_t i = 0; i < step.arguments.size(); ++i) {
      const std::string declared = step.kernel + "_param_" + std::to_string(i) + "[" +
                                   std::to_string(step.arguments[i].bytes) + "]";
      EXPECT_NE(generic_kernel().image->find(declared), std::string::npos) << declared;
    }
  }
}

}  // namespace
}  // namespace tilesmith::cache::testing
