#include "cache/runtime/catalogue.hpp"

#include <gtest/gtest.h>

#include <random>

#include "cache/choice/choice.hpp"
#include "jit/base/error.hpp"
#include "tests/cache/fixtures.hpp"

namespace tilesmith::cache::testing {
namespace {

const jit::Device kDevice = jit::typical_device(90);

TEST(Catalogue, ItsFewEntriesGiveTheSameChoiceAsAllOfThem) {
  std::mt19937 random(1);
  const auto size = [&] { return static_cast<std::int64_t>(random() % 2000) + 1; };
  const auto random_problem = [&] {
    jit::Problem problem;
    problem.m = size();
    problem.n = size();
    problem.k = size() * 32;
    problem.layout = random() % 2 == 0 ? jit::Layout::nn : jit::Layout::nt;
    problem.beta = static_cast<double>(random() % 2);
    return jit::completed(problem);
  };
  const auto strategy = made_up_strategy("made_up", "estimate: round_up(m, 16 * TILE) * n");
  std::vector<Entry> entries;
  for (int i = 0; i < 400; ++i) {
    Entry& entry = entries.emplace_back(entry_of(strategy, {{"TILE", std::int64_t{8} << i % 3}},
                                                 "image", random_problem(), kDevice));
    entry.time_us = static_cast<double>(entry.problem.m * entry.problem.n + size());
    entry.general = i % 5 != 0;
    if (i % 7 == 0) entry.device.sm_count = 114;
  }
  const ScratchDirectory folder;
  store_entries(folder.path(), entries);

  Catalogue catalogue(folder.path(), 90);
  const std::vector<ShippedWinner> no_winners;
  const auto none = [&](int) -> const std::vector<ShippedWinner>& { return no_winners; };
  for (int i = 0; i < 50; ++i) {
    const jit::Problem problem = i % 5 == 0 ? entries[i].problem : random_problem();
    const std::vector<Entry> near = catalogue.near(problem, kDevice);
    EXPECT_EQ(near.size(), kMostRivals);
    EXPECT_EQ(choose({near, none}, problem, kDevice).tuned_for,
              choose({entries, none}, problem, kDevice).tuned_for)
        << jit::describe(problem);
  }
}

TEST(Catalogue, ALengthBetweenTwoWinnersReadsOnlyItsWeight) {
  const auto layer = [](std::int64_t m, std::int64_t n) {
    jit::Problem problem;
    problem.m = m;
    problem.n = problem.k = n;
    return jit::completed(problem);
  };
  std::vector<Entry> entries;
  for (const int m : {64, 128, 256}) {
    for (const int n : {512, 640}) entries.push_back(made_up_entry(layer(m, n), 8));
  }
  for (Entry& entry : entries) entry.general = true;
  const ScratchDirectory folder;
  store_entries(folder.path(), entries);

  Catalogue catalogue(folder.path(), 90);
  EXPECT_EQ(catalogue.near(layer(100, 512), entries[0].device).size(), 3);
  EXPECT_EQ(catalogue.near(layer(300, 512), entries[0].device).size(), 6);
}

class CatalogueOfTwo : public ::testing::Test {
 protected:
  void SetUp() override {
    store_entries(folder.path(), {made_up_entry(first, 8), made_up_entry(second, 16)});
  }
  void edit(const std::string& sql) {
    Database(folder.path() / "sm_90.db", Database::Mode::read_write).execute(sql);
  }

  ScratchDirectory folder;
  const jit::Problem first = f32_problem(64, 64, 64), second = f32_problem(128, 64, 64);
};

TEST_F(CatalogueOfTwo, AnExactMatchReadsNoOtherEntry) {
  edit("UPDATE entries SET record = 'changed' WHERE key LIKE 'gemm m=128 %'");
  Catalogue catalogue(folder.path(), 90);
  EXPECT_EQ(*catalogue.image_of(catalogue.exact(first, kDevice).value_or(Entry{})),
            "image of tile 8");
  EXPECT_THROW(catalogue.exact(second, kDevice), jit::Error);
}

TEST_F(CatalogueOfTwo, AChangedKeyIsDamage) {
  edit("UPDATE entries SET key = replace(key, 'm=128', 'm=129')");
  EXPECT_THROW(Catalogue(folder.path(), 90).exact(f32_problem(129, 64, 64), kDevice), jit::Error);
}

TEST_F(CatalogueOfTwo, AnOpenFileThatIsLostIsFollowedToItsSuccessor) {
  Catalogue catalogue(folder.path(), 90);
  const std::string sound = folder.read("sm_90.db");
  std::filesystem::resize_file(folder.path() / "sm_90.db", 0);
  std::filesystem::rename(folder.write("successor", sound), folder.path() / "sm_90.db");
  EXPECT_TRUE(catalogue.exact(second, kDevice));
}

}  // namespace
}  // namespace tilesmith::cache::testing
