// Launches by name, seen through a fake driver.
#include <bit>

#include "cache/store/sqlite.hpp"
#include "tests/cache/fake_driver.hpp"
#include "tests/jit/fixture.hpp"
#include "tests/operations/fixtures.hpp"
#include "tilesmith/tilesmith.hpp"

namespace tilesmith {
namespace {

using cache::testing::FakeDriver;
using testing::HasSubstr;

cache::Entry gemm_entry() {
  return cache::testing::entry_of(
      jit::strategy_of("", "launch: {kernel: f, grid: 1, block: 1, args: [d]}"), {}, "gemm",
      jit::gemm(8, 8, 8), jit::h100());
}

class ByName : public testing::Test {
 protected:
  Handle handle_with(const std::vector<cache::Entry>& entries) {
    cache::store_entries(folder.path(), entries);
    return Handle(folder.path().string());
  }

  std::string run(const Handle& handle, const Operation& operation) const {
    try {
      handle.run(operation, {x.data(), y.data()});
      return FakeDriver::last_launch.image;
    } catch (const Error& error) {
      return error.what();
    }
  }

  ScratchDirectory folder;
  alignas(16) std::array<double, 4> x{};
  alignas(16) std::array<double, 4> y{};
};

TEST_F(ByName, TheCacheAloneServesExactAndNearestSizes) {
  const jit::StrategyPtr strategy = scale_strategy();
  const Handle handle = handle_with({scale_entry(strategy, {8, 4}, "small"),
                                     scale_entry(strategy, {800, 400}, "large"), gemm_entry()});
  EXPECT_EQ(run(handle, {"scale", {8, 4}}), "small");
  EXPECT_EQ(FakeDriver::last_launch.pointer, reinterpret_cast<std::uintptr_t>(y.data()));
  EXPECT_EQ(run(handle, {"scale", {9, 5}}), "small");
  EXPECT_EQ(run(handle, {"scale", {500, 500}}), "large");
  EXPECT_EQ(run(handle, {"scale", {0, 4}}), "large") << "nothing is launched";
  EXPECT_EQ(handle.plan({"scale", {8, 4}}, 2).info().match, "exact");
  EXPECT_EQ(handle.plan({"scale", {9, 4}}, 2).info().match, "nearest");
  EXPECT_THAT(run(handle, {"scale", {8, 4}, TILESMITH_F16}), HasSubstr("tune it"));
}

TEST_F(ByName, AWinnerThatFailedAnEdgeServesItsOwnSizesAlone) {
  cache::Entry entry = scale_entry(scale_strategy(), {8, 4}, "own");
  entry.general = false;
  const Handle handle = handle_with({entry});
  EXPECT_EQ(run(handle, {"scale", {8, 4}}), "own");
  EXPECT_THAT(run(handle, {"scale", {8, 5}}), HasSubstr("tune it"));
}

TEST_F(ByName, DamageCostsOnlyItsOwnEntryAndIsNamedWhenNoOtherServes) {
  const jit::StrategyPtr strategy = scale_strategy();
  cache::Entry sound = scale_entry(strategy, {9, 4}, "sound");
  sound.general = false;
  const Handle handle = handle_with({scale_entry(strategy, {8, 4}, "doomed"), sound});
  cache::Database(folder.path() / "sm_90.db", cache::Database::Mode::read_write)
      .execute("UPDATE entries SET record = 'changed' WHERE key LIKE '% m:8 %'");
  EXPECT_EQ(run(handle, {"scale", {9, 4}}), "sound");
  EXPECT_THAT(run(handle, {"scale", {8, 4}}), HasSubstr("sm_90.db is damaged"));
}

TEST_F(ByName, NamesakesNeverServeEachOther) {
  const jit::StrategyPtr first = scale_strategy();
  const jit::StrategyPtr second = scale_strategy("m * l2", "m + l2");
  const Handle handle =
      handle_with({scale_entry(first, {8, 4}, "first"), scale_entry(second, {800, 400}, "second")});
  EXPECT_THAT(run(handle, {"scale", {8, 4}}),
              testing::AllOf(HasSubstr(first->operation->full_name),
                             HasSubstr(second->operation->full_name)));
  EXPECT_EQ(run(handle, {first->operation->full_name, {800, 400}}), "first");
  EXPECT_EQ(run(handle, {second->operation->full_name, {8, 4}}), "second");
}

TEST_F(ByName, ScalarsReachTheKernelAsFloatsEvenBesideIntegers) {
  const jit::StrategyPtr strategy =
      scale_strategy("args: [y]}", "args: [[q, p]]}\nscalars: {p: 1, q: 2}");
  const Handle handle = handle_with({cache::testing::entry_of(
      strategy, {{"T", std::int64_t{32}}}, "image",
      jit::problem_of(*strategy->operation, {8, 4}, jit::DType::i32), jit::h100())});
  const auto passed = [] {
    return std::bit_cast<std::array<float, 2>>(FakeDriver::last_launch.pointer);
  };
  Operation call{"scale", {8, 4}, TILESMITH_I32};
  EXPECT_THAT(run(handle, call), HasSubstr("0 scalar(s), unlike"));
  call.scalars = {0.5, -3};
  const Plan plan = handle.plan(call, 2);
  call.scalars = {0, 1.25};
  EXPECT_EQ(run(handle, call), "image");
  EXPECT_THAT(passed(), testing::ElementsAre(1.25F, 0.0F));
  plan.run({x.data(), y.data()});
  EXPECT_THAT(passed(), testing::ElementsAre(-3.0F, 0.5F));
}

TEST_F(ByName, WrongCallsAreRefused) {
  const Handle handle = handle_with({scale_entry(scale_strategy(), {8, 4}, "image"), gemm_entry()});
  EXPECT_THAT(run(handle, {"scal", {8, 4}}), HasSubstr("'scale'"));
  EXPECT_THAT(run(handle, {"scale", {8}}), HasSubstr("(m, l2; x, y)"));
  EXPECT_THAT(run(handle, {"scale", {8, -4}}), HasSubstr("l2 is -4"));
  EXPECT_THAT(run(handle, {"scale", {8, 4}, TILESMITH_I4}), HasSubstr("dtype cannot be i4"));
  EXPECT_THAT(run(handle, {"scale", {8, 4}, static_cast<tilesmith_dtype>(15)}),
              HasSubstr("operation.dtype is 15"));
  const Plan plan = handle.plan({"scale", {8, 4}}, 2);
  EXPECT_THAT(jit::error_of<Error>([&] { plan.run({x.data()}); }), HasSubstr("needs 2 buffers"));
  EXPECT_THAT(jit::error_of<Error>([&] { plan.run({x.data(), nullptr}); }), HasSubstr("y is null"));
  EXPECT_THAT(jit::error_of<Error>([&] {
                plan.run({&x[1], y.data()});
              }),
              HasSubstr("aligned to 16"));
  EXPECT_THAT(jit::error_of<Error>([&] { plan.launch(Operands(&x, &x, &y)); }),
              HasSubstr("tilesmith_plan_run"));
  EXPECT_THAT(
      jit::error_of<Error>([&] { handle.plan(Problem(8, 8, 8, TILESMITH_F32)).run({x.data()}); }),
      HasSubstr("tilesmith_plan_launch"));
  const tilesmith_operation unnamed = tilesmith_operation_init(nullptr, nullptr, 2, 2);
  EXPECT_EQ(tilesmith_run(handle.get(), &unnamed, nullptr, nullptr), TILESMITH_BAD_ARGUMENT);
}

}  // namespace
}  // namespace tilesmith
