// `include`, derived names in any order, and struct arguments.
#include <fmt/core.h>

#include <filesystem>
#include <tuple>

#include "jit/strategy/fragments.hpp"
#include "jit/strategy/launch.hpp"
#include "jit/strategy/space.hpp"
#include "tests/jit/fixture.hpp"

namespace tilesmith::jit {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;

class Fragments : public testing::Test {
 protected:
  /// The body starts on line 3 of "s.yaml".
  StrategyPtr load(const std::string& body) {
    directory_.write("s.cu", "");
    return load_strategy(
        directory_.write("s.yaml", "name: s\nsource: s.cu\n" + body + "\n" + kLaunch));
  }

  std::string refusal(const std::string& body, const std::string& fragment = "focus:") {
    directory_.write("x.yaml", fragment);
    return error_of([&] { load(body); });
  }

  StrategyPtr load_nested() {
    directory_.write("parts/x.yaml", R"(include: [y.yaml]
parameters: {X: [1, 2, 3]}
derived: {SUM: OWN + X + Y}
launch: {kernel: x, grid: SUM, block: 1, args: [pair]})");
    directory_.write("parts/y.yaml", R"(parameters: {Y: [10, 20]}
constraints: X != 2
structs: {pair: {first: X, second: Y}}
launch: [{kernel: y, grid: TWICE, block: 1, args: []}])");
    return load(R"(include: [parts/x.yaml, parts/../parts/y.yaml]
parameters: {OWN: 100}
derived: {TWICE: 2 * SUM}
constraints: [Y != 10])");
  }

  static void expect_nested(const StrategyPtr& strategy) {
    const auto named = [](const char* name) { return Field(&Parameter::name, name); };
    EXPECT_THAT(strategy->parameters, ElementsAre(named("OWN"), named("X"), named("Y")));
    const Space space = enumerate_space(strategy, gemm(8, 8, 8), h100());
    ASSERT_EQ(space.points.size(), 2);
    EXPECT_THAT(space.removals[0].place, HasSubstr("parts/y.yaml:2"));
    const Launch launch =
        resolve_launch(*strategy, config_at(*strategy, space.points[1]), gemm(8, 8, 8), h100());
    const auto runs = [](const char* kernel, unsigned blocks) {
      return AllOf(Field(&LaunchStep::kernel, kernel),
                   Field(&LaunchStep::grid, ElementsAre(blocks, 1, 1)));
    };
    EXPECT_THAT(launch.steps, ElementsAre(runs("f", 1), runs("x", 123), runs("y", 246)));
  }

  ScratchDirectory directory_;
};

void expect_same_tree(const YamlNode& x, const YamlNode& y) {
  EXPECT_EQ(std::tie(x.kind, x.place, x.key, x.text, x.quoted),
            std::tie(y.kind, y.place, y.key, y.text, y.quoted));
  if (!x.key.empty()) {
    EXPECT_EQ(x.key_place, y.key_place);
  }
  ASSERT_EQ(x.children.size(), y.children.size()) << x.place;
  for (std::size_t i = 0; i < x.children.size(); ++i)
    expect_same_tree(x.children[i], y.children[i]);
}

TEST(BuiltInFiles, TheTreesFromTheBuildAreTheParsers) {
  const auto edited = [](YamlFile file) {
    file.text += "# Now it is not known by its text.\n";
    return file;
  };
  const auto read_edited = [&](const YamlNode& name, const Location& from) {
    return edited(read_fragment(name, from));
  };
  for (const EmbeddedFile& builtin : list_builtin_files("search_spaces")) {
    const YamlFile file{{builtin.path, true}, std::string(builtin.text)};
    expect_same_tree(compose(file, read_fragment, YamlOf::strategy).root,
                     compose(edited(file), read_edited, YamlOf::strategy).root);
  }
}

TEST_F(Fragments, FollowTheirFileInOrderAndCountOnce) { expect_nested(load_nested()); }

TEST_F(Fragments, AreSavedWithTheStrategy) {
  const std::string saved = save_strategy(*load_nested());
  std::filesystem::remove_all(directory_.path() / "parts");
  const StrategyPtr restored = restore_strategy(saved);
  expect_nested(restored);
  EXPECT_EQ(save_strategy(*restored), saved);
  for (const char* damage : {"fragment 99999", "fragment x", "other "}) {
    std::string damaged = saved;
    EXPECT_THROW(restore_strategy(damaged.replace(saved.find("fragment "), 9, damage)), InputError);
  }
}

TEST_F(Fragments, AreInTheSourceHash) {
  const auto hash_with = [&](const char* fragment) {
    directory_.write("x.yaml", fragment);
    return load("include: x.yaml")->source_hash;
  };
  EXPECT_NE(hash_with("estimate: 1"), hash_with("estimate: 2"));
}

TEST_F(Fragments, AreFoundBesideTheFileBeforeTheBuiltInOnes) {
  const std::string body = "include: common/tiles.yaml\nderived: {TILE_M: 1, TILE_N: 1, GROUP: 1}";
  EXPECT_EQ(load(body)->parameters.size(), 0);
  directory_.write("common/tiles.yaml", "parameters: {MINE: 1}");
  EXPECT_EQ(load(body)->parameters.size(), 1);
  EXPECT_EQ(strategy_of(body)->parameters.size(), 0);
}

TEST_F(Fragments, MistakesNameTheirFileAndLine) {
  const std::string includes = "include: x.yaml\n";
  EXPECT_THAT(refusal("include: none.yaml"), HasSubstr("s.yaml:3: the fragment 'none.yaml'"));
  EXPECT_THAT(refusal(includes, "\nfocus: NONE"), HasSubstr("x.yaml:2: in 'NONE'"));
  EXPECT_THAT(refusal(includes, "\nfocal: 1"), HasSubstr("x.yaml:2: unknown key 'focal'"));
  EXPECT_THAT(refusal(includes, "- 1"), HasSubstr("x.yaml:1: expected"));
  EXPECT_THAT(refusal(includes, "include: s.yaml"), HasSubstr("s.yaml:1: a fragment has no"));
  EXPECT_THAT(refusal(includes, "include: ./x.yaml"), HasSubstr("x.yaml:1: './x.yaml' includes"));
  for (const char* twice : {"estimate: 1", "derived: {A: 1}"}) {
    EXPECT_THAT(refusal(includes + twice, twice),
                AllOf(HasSubstr("x.yaml:1: "), HasSubstr("also given at"), HasSubstr("s.yaml:4")));
  }
}

TEST_F(Fragments, HaveLimits) {
  for (int i = 0; i < 40; ++i) {
    directory_.write(fmt::format("{}.yaml", i), fmt::format("include: {}.yaml", i + 1));
  }
  EXPECT_THAT(refusal("include: 0.yaml"), HasSubstr("more than 32 includes"));
  const std::string comment = "\n#" + std::string(150'000, '-');
  EXPECT_THAT(refusal("include: x.yaml" + comment, "focus:" + comment), HasSubstr("256 KiB"));
}

TEST(Derived, NamesComeInAnyOrderButNotInACircle) {
  const auto refusal = [](const std::string& names) {
    return error_of([&] { strategy_of("derived:\n" + names); });
  };
  EXPECT_EQ(refusal("  A: B + 1\n  B: m"), "(no error)");
  EXPECT_EQ(refusal("  A: min(1, 2) if dtype == 'f32' else 0\n  min: A\n  f32: A"), "(no error)");
  EXPECT_THAT(refusal("  A: B\n  B: A"), HasSubstr("s.yaml:3: A depends on itself"));
  EXPECT_THAT(refusal("  m: m + 1"), HasSubstr("'m' is taken"));
  std::string chain;
  for (int i = 0; i < 3000; ++i) chain += fmt::format("  A{}: A{}\n", i, i + 1);
  EXPECT_THAT(refusal(chain), HasSubstr("too long a chain"));
}

LaunchStep step_of(const std::string& body, const std::string& args) {
  Problem problem = gemm(3, 5, 7);
  problem.bias = true;
  const auto strategy =
      strategy_of(body, "launch: {kernel: f, grid: 1, block: 1, args: [" + args + "]}");
  return resolve_launch(*strategy, {}, problem, h100()).steps.at(0);
}

void expect_same_arguments(const LaunchStep& step, const LaunchStep& expected) {
  EXPECT_EQ(step.argument_bytes, expected.argument_bytes);
  EXPECT_EQ(step.arguments.size(), expected.arguments.size());
  ASSERT_EQ(step.blanks.size(), expected.blanks.size());
  for (std::size_t i = 0; i < step.blanks.size(); ++i) {
    EXPECT_EQ(step.blanks[i].offset, expected.blanks[i].offset);
    EXPECT_EQ(step.blanks[i].address, expected.blanks[i].address);
  }
}

TEST(Structs, AreTheSameWithNamesAsWithout) {
  expect_same_arguments(
      step_of("structs: {outer: {z: inner, y: k}, inner: {rows: m, data: a}}", "outer, {ld: ldb}"),
      step_of("", "[[m, a], k], [ldb]"));
  expect_same_arguments(step_of("", "epilogue"),
                        step_of("",
                                "[c, d, ldc, ldd, m, n, alpha, beta, alpha_ptr, beta_ptr, bias, "
                                "scale_a_ptr, scale_b_ptr, stride_c, stride_d]"));
}

TEST(Structs, AStrategysOwnEpilogueComesFirst) {
  expect_same_arguments(step_of("derived: {epilogue: 4}", "epilogue"), step_of("", "4"));
  expect_same_arguments(step_of("structs: {epilogue: [d]}", "epilogue"), step_of("", "[d]"));
}

TEST(Structs, MistakesAreNamed) {
  const auto refusal = [](const std::string& structs) {
    return error_of([&] { strategy_of("structs:\n" + structs); });
  };
  EXPECT_THAT(refusal("  s: [m, s]"), HasSubstr("s.yaml:3: a struct contains itself"));
  EXPECT_THAT(refusal("  s: s"), HasSubstr("lists its members"));
  EXPECT_THAT(refusal("  s: {}"), HasSubstr("at least one member"));
  EXPECT_THAT(refusal("  m: [n]"), HasSubstr("'m' is taken"));
  EXPECT_THAT(refusal("  s: {x: NONE}"), HasSubstr("s.yaml:3: in 'NONE'"));
  std::string bomb = "  s0: [m]\n";
  for (int i = 0; i < 15; ++i) bomb += fmt::format("  s{0}: [s{1}, s{1}, s{1}, s{1}]\n", i + 1, i);
  EXPECT_THAT(refusal(bomb), HasSubstr("values in all 'args'"));
}

}  // namespace
}  // namespace tilesmith::jit
