// What the API asks of the driver, seen through a fake one. api_gpu_test.cpp checks the answers.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>
#include <thread>

#include "cache/runtime/arguments.hpp"
#include "cache/runtime/misses.hpp"
#include "cache/runtime/plan_index.hpp"
#include "cache/store/sqlite.hpp"
#include "jit/base/error.hpp"
#include "jit/launch/driver.hpp"
#include "tests/cache/fake_driver.hpp"
#include "tests/cache/fixtures.hpp"
#include "tilesmith/gemm_ex.h"
#include "tilesmith/tilesmith.hpp"

namespace tilesmith::cache::testing {
namespace {

using ::testing::HasSubstr;

void* address(std::uintptr_t number) {
  return reinterpret_cast<void*>(number);  // NOLINT(performance-no-int-to-ptr)
}

class FakeApi : public ::testing::Test {
 protected:
  void SetUp() override { FakeDriver::current = nullptr; }

  /// An entry whose kernel takes this one argument.
  static Entry entry_for(const Problem& problem, const std::string& image,
                         const std::string& argument = "a") {
    const auto strategy = jit::strategy_from_text(R"(
name: fake
operation: gemm
supports: [alpha_beta, strides, scales, function, b_dtype, group_scales, zero_b, experts]
workspace: {scratch: {when: k == 128, bytes: m * 1024}}
tensor_maps: {map: {of: a, dims: [k, m], box: [32, 8]}}
launch: {kernel: multiply, grid: [1], block: [32], args: [)" +
                                                      argument + "]}",
                                                  "fake.yaml");
    return entry_of(strategy, {}, image, row_major_problem(problem), jit::typical_device(90));
  }

  Handle handle_with(const std::vector<Entry>& entries) {
    store_entries(folder.path(), entries);
    return Handle(folder.path().string());
  }

  FakeLaunch run(const Handle& handle, const Problem& problem, CUstream stream = nullptr) const {
    handle.gemm(problem, operands, stream);
    return FakeDriver::last_launch;
  }

  ScratchDirectory folder;
  const Problem square{64, 64, 64, TILESMITH_F32};
  const Problem with_workspace{64, 64, 128, TILESMITH_F32};
  Operands operands{address(0x1000), address(0x2000), address(0x3000'0000)};
};

TEST_F(FakeApi, AQueryGivesTheTimesOfAnExactMatchAlone) {
  Entry entry = entry_for(square, "tuned");
  entry.vendor_us = 8;
  const Handle handle = handle_with({entry});
  EXPECT_EQ(handle.query(square).time_us, 10);
  EXPECT_EQ(handle.plan(square).info().vendor_us, 8);
  EXPECT_TRUE(handle.query(square).vendor_was_faster());
  const Info other = handle.query(Problem(65, 64, 64, TILESMITH_F32));
  EXPECT_EQ(other.match, "nearest");
  EXPECT_EQ(other.time_us + other.vendor_us, 0);
}

TEST_F(FakeApi, ExpertsNeedTheirOffsetsAndNoExpertMayOverlapD) {
  Problem problem = square;
  problem.experts = 4;
  const Handle handle = handle_with({entry_for(problem, "tuned", "offsets_ptr")});
  const auto refusal = [&]() -> std::string {
    return tilesmith_gemm(handle.get(), &problem, &operands, nullptr) == TILESMITH_OK
               ? ""
               : tilesmith_last_error();
  };
  EXPECT_EQ(refusal(), "the pointer offsets_ptr is null");
  operands.offsets = static_cast<const std::int32_t*>(operands.d);
  EXPECT_THAT(refusal(), HasSubstr("overlaps the offsets"));
  operands.offsets = static_cast<const std::int32_t*>(address(0x804));
  EXPECT_EQ(refusal(), "");
  operands.d = address(0x2000 + 4 * 64 * 64 * 4 - 16);
  EXPECT_THAT(refusal(), HasSubstr("overlaps B"));
  problem.alpha = 0;
  operands.a = operands.b = nullptr;
  EXPECT_EQ(refusal(), "");
}

TEST_F(FakeApi, ALookUpForetellsThePlanAndCompilesNothing) {
  setenv("TILESMITH_MISSES", (folder.path() / "misses").c_str(), 1);
  const Handle handle = handle_with({entry_for(with_workspace, "tuned")});
  unsetenv("TILESMITH_MISSES");
  const auto look_up = [&](const Problem& problem) {
    tilesmith_info info = tilesmith_info_init();
    EXPECT_EQ(tilesmith_look_up(handle.get(), &problem, &info), TILESMITH_OK);
    return info;
  };
  EXPECT_EQ(look_up(with_workspace).time_us, 10);
  EXPECT_EQ(look_up(with_workspace).workspace_bytes, handle.query(with_workspace).workspace_bytes);

  const auto files = [&] {
    return std::distance(std::filesystem::recursive_directory_iterator(folder.path()), {});
  };
  const auto files_before = files();
  const Problem near{65, 64, 128, TILESMITH_F32};
  EXPECT_EQ(look_up(near).match, TILESMITH_MATCH_NEAREST);
  EXPECT_EQ(handle.query(near).match, "nearest");
  EXPECT_THAT(look_up(Problem(77, 72, 64, TILESMITH_F16)).strategy,
              ::testing::AnyOf(HasSubstr("mma"), ::testing::StrEq("lean")));
  EXPECT_EQ(files(), files_before) << "a compile is kept in the folder";
  EXPECT_EQ(std::ranges::count(folder.read("misses"), '\n'), 2);
}

TEST_F(FakeApi, TheFirstHeadersStructsAreNeitherReadNorWrittenPastTheirEnds) {
  const Handle handle = handle_with({entry_for(square, "tuned")});
  Problem problem = square;
  problem.struct_size = 168;
  problem.scale_a = 99;
  problem.function = "beyond the end";
  operands.struct_size = 80;
  operands.scale_a = static_cast<const float*>(address(4));
  EXPECT_EQ(run(handle, problem).image, "tuned");

  tilesmith_info info = tilesmith_info_init();
  info.struct_size = 48;
  info.time_us = -1;
  ASSERT_EQ(tilesmith_query(handle.get(), &problem, &info), TILESMITH_OK);
  EXPECT_STREQ(info.strategy, "fake");
  EXPECT_EQ(info.struct_size, 48U);
  EXPECT_EQ(info.time_us, -1);
}

TEST_F(FakeApi, AKnownProblemWithAWrongScalarIsStillRefused) {
  const Handle handle = handle_with({entry_for(square, "tuned")});
  Problem problem = square;
  problem.alpha = 3;
  EXPECT_EQ(run(handle, problem).image, "tuned");
  problem.alpha = NAN;
  EXPECT_EQ(tilesmith_gemm(handle.get(), &problem, &operands, nullptr), TILESMITH_BAD_ARGUMENT);
}

TEST_F(FakeApi, AnOutputMayLieBesideAnInputButNotOnIt) {
  Problem problem = square;
  problem.lda = problem.ldd = 128;
  const Handle handle = handle_with({entry_for(problem, "tuned")});
  const Plan plan = handle.plan(problem);
  operands.b = address(0x10'0000);
  for (const std::uintptr_t d : {0x1000, 0x1000 + 60 * 4, 0x1000 + 68 * 4, 0x10'0000 + 16}) {
    operands.d = address(d);
    FakeDriver::last_launch = {};
    EXPECT_EQ(tilesmith_gemm(handle.get(), &problem, &operands, nullptr), TILESMITH_BAD_ARGUMENT);
    EXPECT_EQ(tilesmith_plan_launch(plan.get(), &operands, nullptr), TILESMITH_BAD_ARGUMENT);
    EXPECT_THAT(tilesmith_last_error(), HasSubstr(d < 0x10'0000 ? "overlaps A" : "overlaps B"));
    EXPECT_EQ(FakeDriver::last_launch.image, "");
  }
  operands.d = address(0x1000 + 64 * 4);
  EXPECT_EQ(run(handle, problem).image, "tuned");
}

TEST_F(FakeApi, PackedWeightsHaveTheirPointersCheckedAndNoVendorsTime) {
  Problem problem(4, 64, 256, TILESMITH_BF16);
  problem.b_dtype = TILESMITH_I4;
  problem.layout = TILESMITH_NT;
  problem.scale_b = TILESMITH_SCALE_GROUP128;
  problem.zero_b = 1;
  Entry entry = entry_for(problem, "tuned", "zero_b_ptr");
  entry.vendor_us = 8;
  const Handle handle = handle_with({entry});
  EXPECT_EQ(handle.query(problem).time_us, 10);
  EXPECT_FALSE(handle.query(problem).vendor_was_faster());

  operands.scale_b = static_cast<const float*>(address(0x5000));
  operands.zero_b = address(0x6000);
  operands.d = address(0x2000 + 64 * 256 / 2);  // Where B ends.
  EXPECT_EQ(run(handle, problem).pointer, 0x6000);
  const auto refusal = [&]<typename T>(T tilesmith_operands::*pointer, std::uintptr_t at) {
    Operands changed = operands;
    changed.*pointer = static_cast<T>(address(at));
    EXPECT_EQ(tilesmith_gemm(handle.get(), &problem, &changed, nullptr), TILESMITH_BAD_ARGUMENT);
    return std::string(tilesmith_last_error());
  };
  EXPECT_THAT(refusal(&Operands::zero_b, 0), HasSubstr("zero_b_ptr is null"));
  EXPECT_THAT(refusal(&Operands::zero_b, 0x6008), HasSubstr("aligned to 16"));
  EXPECT_THAT(refusal(&Operands::scale_b, 0x5008), HasSubstr("aligned to 16"));
  EXPECT_THAT(refusal(&Operands::b, 0x1FF8), HasSubstr("packed weights need 16"));
  EXPECT_THAT(refusal(&Operands::b, 0x2010), HasSubstr("overlaps B"));
  EXPECT_THAT(refusal(&Operands::scale_b, 0x4000 - 16), HasSubstr("overlaps scale_b"));
  EXPECT_THAT(refusal(&Operands::zero_b, 0x4000), HasSubstr("overlaps zero_b"));
}

TEST_F(FakeApi, WithAnAlphaOfZeroAAndBAreNotRead) {
  const Handle handle = handle_with(
      {entry_for(square, "tuned"), entry_for(Problem(64, 64, 0, TILESMITH_F32), "no terms", "d")});
  Problem problem = square;
  problem.alpha = 3;
  EXPECT_EQ(run(handle, problem).image, "tuned");
  problem.alpha = 0;
  operands.a = nullptr;
  operands.b = operands.d;
  EXPECT_EQ(run(handle, problem).image, "no terms");
}

TEST_F(FakeApi, AKernelWhoseWorkspaceCannotBeHadGivesWayToOneThatNeedsLess) {
  Entry frugal = entry_for(with_workspace, "frugal");
  frugal.problem = row_major_problem(Problem(64, 64, 96, TILESMITH_F32));
  frugal.kernel.strategy = jit::strategy_from_text(
      "{name: frugal, operation: gemm, supports: [alpha_beta], launch: {kernel: f, grid: 1, block: "
      "1, args: [a]}}",
      "frugal.yaml");
  const Handle handle = handle_with({entry_for(with_workspace, "greedy", "scratch"), frugal});
  FakeStream capturing{2, true};
  FakeDriver::free_bytes = 1000;
  EXPECT_EQ(run(handle, with_workspace).image, "frugal");
  EXPECT_EQ(run(handle, with_workspace, capturing.get()).image, "frugal");
  EXPECT_THAT([&] { handle.plan(with_workspace).launch(operands); },
              ::testing::ThrowsMessage<Error>(HasSubstr("max_workspace_bytes")));
  FakeDriver::free_bytes = SIZE_MAX;
  EXPECT_EQ(run(handle, with_workspace).image, "greedy");

  Problem capped = with_workspace;
  capped.max_workspace_bytes = 64 << 10;
  EXPECT_EQ(run(handle, capped).image, "greedy");
  --capped.max_workspace_bytes;
  EXPECT_EQ(run(handle, capped).image, "frugal");
  EXPECT_EQ(handle.plan(capped).workspace_bytes(), 0U);
  EXPECT_THAT(handle.query(capped).warning, HasSubstr("needs 65536 bytes of workspace"));
}

TEST_F(FakeApi, AnInvariantProblemFailsRatherThanTakeAnotherKernel) {
  Problem problem(64, 64, 67, TILESMITH_F16);  // Its rows must be repacked in workspace.
  problem.layout = TILESMITH_NT;
  problem.max_workspace_bytes = 1;
  const Handle handle = handle_with({});
  problem.invariant = 1;
  FakeDriver::last_launch = {};
  EXPECT_THAT([&] { run(handle, problem); },
              ::testing::ThrowsMessage<Error>(HasSubstr("bytes of workspace")));
  problem.a_rows = 8;  // Only portable strategies gather such rows.
  EXPECT_THAT([&] { static_cast<void>(handle.plan(problem)); },
              ::testing::ThrowsMessage<Error>(HasSubstr("only wgmma's order of sums can serve")));
  EXPECT_EQ(FakeDriver::last_launch.image, "");
}

TEST_F(FakeApi, GemmExGivesCublassStatusesAfterItsHeader) {
  store_entries(folder.path(), {entry_for(square, "tuned")});
  setenv("TILESMITH_CACHE", folder.path().c_str(), 1);
  const auto call_with = [&](int lda) -> cublasStatus_t {
    const float one = 1, zero = 0;
    return tilesmith_gemm_ex(nullptr, CUBLAS_OP_N, CUBLAS_OP_N, 64, 64, 64, &one, operands.a,
                             CUDA_R_32F, lda, operands.b, CUDA_R_32F, 64, &zero, operands.d,
                             CUDA_R_32F, 64, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
  };
  EXPECT_EQ(call_with(64), CUBLAS_STATUS_SUCCESS);
  EXPECT_EQ(call_with(63), CUBLAS_STATUS_INVALID_VALUE);
  unsetenv("TILESMITH_CACHE");
}

TEST_F(FakeApi, ARefusedBinaryNamesTheDriversVersionAndTheCure) {
  const Handle handle = handle_with(
      {entry_for(square, "CUDA 99"), entry_for(Problem(80, 64, 64, TILESMITH_F32), "older")});
  FakeDriver::version = 12080;
  EXPECT_EQ(run(handle, square).image, "older");
  FakeDriver::version = CUDA_VERSION;
  EXPECT_THAT(handle.query(square).warning,
              ::testing::AllOf(HasSubstr("runs CUDA up to 12.8"), HasSubstr("Update the driver")));
}

TEST_F(FakeApi, AGpuThatReportsNoMemorySpeedGetsItsTypicalCards) {
  FakeDriver::reports_memory_speed = false;
  jit::Device device = jit::detect_device(1);
  FakeDriver::reports_memory_speed = true;
  EXPECT_EQ(device.memory_bandwidth_gbs, jit::typical_device(90).memory_bandwidth_gbs);
  device.arch = 990;
  device.sm_count = 20;
  device.memory_bandwidth_gbs = 0;
  EXPECT_EQ(jit::with_unreported_traits(device).memory_bandwidth_gbs, 273);
}

TEST_F(FakeApi, AFunctionIsKnownByItsTextNotItsAddress) {
  std::string source = "__device__ float epilogue(float x) { return x + 1; }";
  char& digit = source.at(source.find('1'));
  Problem problem = square;
  problem.function = source.c_str();
  const Entry first = entry_for(problem, "1");
  digit = '2';
  const Handle handle = handle_with({first, entry_for(problem, "2"), entry_for(square, "none")});
  for (const char next : {'1', '2', '1', '2'}) {
    digit = next;
    EXPECT_EQ(run(handle, problem).image, std::string(1, next));
    EXPECT_EQ(run(handle, square).image, "none");
  }
}

TEST_F(FakeApi, AFunctionThatDoesNotCompileGivesTheCompilersMessageAndNoLaunch) {
  const Handle handle = handle_with({entry_for(square, "without the function")});
  Problem problem = square;
  problem.function = "__device__ float epilogue(float x) { return x + undeclared_name; }";
  FakeDriver::last_launch = {};
  EXPECT_EQ(tilesmith_gemm(handle.get(), &problem, &operands, nullptr), TILESMITH_BAD_ARGUMENT);
  EXPECT_THAT(tilesmith_last_error(), HasSubstr("undeclared_name"));
  EXPECT_EQ(FakeDriver::last_launch.image, "");
}

TEST_F(FakeApi, EachDeviceGetsItsOwnEntryAndAPlanStaysInItsContext) {
  FakeContext first{0, 10}, second{1, 11};
  Entry faster = entry_for(square, "second");
  faster.device = jit::detect_device(1);
  const Handle handle = handle_with({entry_for(square, "first"), faster});
  for (int round = 0; round < 2; ++round) {
    FakeDriver::current = &first;
    EXPECT_EQ(run(handle, square).image, "first");
    FakeDriver::current = &second;
    EXPECT_EQ(run(handle, square).image, "second");
  }
  const Plan plan = handle.plan(square);
  FakeDriver::current = &first;
  EXPECT_THROW(plan.launch(operands), Error);
}

TEST_F(FakeApi, ThreadsMakeAndFindPlansAtOnce) {
  constexpr int kProblems = 200;
  std::vector<Entry> entries(kProblems, entry_for(square, ""));
  for (int i = 0; i < kProblems; ++i) {
    entries[i].problem.m = i + 1;
    entries[i].kernel.image = std::make_shared<const std::string>(std::to_string(i + 1));
  }
  const Handle handle = handle_with(entries);
  std::vector<std::jthread> threads(8);
  for (int i = 0; i < 8; ++i) {
    threads[i] = std::jthread([&, i] {
      for (int call = 0; call < 10 * kProblems; ++call) {
        const int m = (call * 7 + i * 25) % kProblems + 1;
        ASSERT_EQ(run(handle, Problem(m, 64, 64, TILESMITH_F32)).image, std::to_string(m));
      }
    });
  }
}

TEST_F(FakeApi, ProblemsPastTheIndexsLimitAreServedToo) {
  const Handle handle = handle_with({entry_for(square, "tuned")});
  Problem problem = square;
  // C is not read, so these are one problem in many spellings.
  for (problem.ldc = 0; problem.ldc < std::int64_t{PlanIndex::kMostPlans} + 10; ++problem.ldc) {
    ASSERT_EQ(run(handle, problem).image, "tuned");
  }
}

TEST_F(FakeApi, ATensorMapIsEncodedAgainOnlyForAnotherPointerOrProblem) {
  const Handle handle = handle_with({entry_for(square, "takes a map", "map")});
  const int before = FakeDriver::encodings;
  for (int call = 0; call < 3; ++call) EXPECT_EQ(run(handle, square).pointer, 0x1000U);
  EXPECT_EQ(FakeDriver::encodings, before + 1);
  run(handle, Problem(65, 64, 64, TILESMITH_F32));
  EXPECT_EQ(FakeDriver::encodings, before + 2);
  for (std::uintptr_t a = 16; a < 0x10000; a += 16) {
    operands.a = address(a);
    ASSERT_EQ(run(handle, square).pointer, a);
  }
}

TEST_F(FakeApi, AStreamKeepsItsWorkspaceAndSharesItWithNoOtherStreamOrGraph) {
  {
    const Handle handle = handle_with({entry_for(with_workspace, "tuned", "scratch")});
    FakeStream stream;
    const std::uintptr_t kept = run(handle, with_workspace, stream.get()).pointer;
    EXPECT_EQ(run(handle, Problem(63, 64, 128, TILESMITH_F32), stream.get()).pointer, kept);

    std::set<std::uintptr_t> seen{kept};
    const auto gets_new_memory = [&](const Problem& problem, FakeStream other) {
      return seen.insert(run(handle, problem, other.get()).pointer).second;
    };
    EXPECT_TRUE(gets_new_memory(Problem(65, 64, 128, TILESMITH_F32), stream)) << "it must grow";
    for (int call = 0; call < 2; ++call) {
      EXPECT_TRUE(gets_new_memory(with_workspace, {stream.id, true})) << "under capture";
    }
    for (unsigned id = 2; id < 2 * WorkspacePool::kMostKeptStreams; ++id) {
      EXPECT_TRUE(gets_new_memory(with_workspace, {id})) << "stream " << id;
    }
  }
  EXPECT_EQ(FakeDriver::allocations, FakeDriver::frees);
}

TEST_F(FakeApi, OneStreamHandleThatNamesTwoStreamsGetsTwoWorkspaces) {
  const Handle handle = handle_with({entry_for(with_workspace, "tuned", "scratch")});
  const auto workspace_on = [&](CUstream stream) {
    return run(handle, with_workspace, stream).pointer;
  };
  std::uintptr_t other_threads = 0;
  std::jthread([&] { other_threads = workspace_on(CU_STREAM_PER_THREAD); }).join();
  EXPECT_NE(workspace_on(CU_STREAM_PER_THREAD), other_threads);

  FakeStream stream{1};
  const std::uintptr_t destroyed_streams = workspace_on(stream.get());
  stream.id = 2;
  EXPECT_NE(workspace_on(stream.get()), destroyed_streams);
}

TEST_F(FakeApi, AHandleKeepsTheFileThatItFirstSaw) {
  const Problem other(128, 64, 64, TILESMITH_F32);
  const Handle early = handle_with({entry_for(square, "old"), entry_for(other, "old too")});
  EXPECT_EQ(run(early, square).image, "old");
  Entry faster = entry_for(other, "new");
  faster.time_us = 1;
  EXPECT_EQ(run(handle_with({faster}), other).image, "new");
  EXPECT_EQ(run(early, other).image, "old too");
}

TEST_F(FakeApi, ADamagedBinaryCostsOnlyItsOwnEntry) {
  const Problem other(128, 64, 64, TILESMITH_F32);
  const Handle handle = handle_with({entry_for(square, "sound"), entry_for(other, "doomed")});
  Database(folder.path() / "sm_90.db", Database::Mode::read_write)
      .run("UPDATE blobs SET bytes = 'changed' WHERE bytes = ?", Blob{"doomed"});
  EXPECT_EQ(handle.query(square).warning, "");
  EXPECT_EQ(run(handle, other).image, "sound");
  EXPECT_THAT(handle.query(other).warning, HasSubstr("checksum"));
}

TEST_F(FakeApi, ADamagedRecordOrStrategyCostsNoOtherNeighbour) {
  const Handle handle =
      handle_with({entry_for(Problem(100, 64, 64, TILESMITH_F32), "first of its family"),
                   entry_for(square, "its strategy is damaged", "b"),
                   entry_for(Problem(80, 64, 64, TILESMITH_F32), "sound")});
  Database(folder.path() / "sm_90.db", Database::Mode::read_write).execute(R"(
      UPDATE entries SET record = 'changed' WHERE key LIKE 'gemm m=100 %';
      DELETE FROM blobs WHERE hash IN (SELECT strategy FROM entries WHERE key LIKE 'gemm m=64 %'))");
  for (const std::int64_t m : {64, 65, 100}) {
    const Problem problem(m, 64, 64, TILESMITH_F32);
    EXPECT_EQ(run(handle, problem).image, "sound");
    EXPECT_THAT(handle.query(problem).warning, HasSubstr("checksum"));
  }
}

TEST_F(FakeApi, AMissWhoseFunctionIsNotUtf8IsLeftOut) {
  Problem problem = square;
  problem.function = "__device__ float epilogue(float x) { return x; }  // caf\xe9";
  setenv("TILESMITH_MISSES", (folder.path() / "misses").c_str(), 1);
  const MissRecord record = MissRecord::from_environment();
  unsetenv("TILESMITH_MISSES");
  // The planner turns this kind of error into the plan's warning.
  EXPECT_THAT([&] { record.note(row_major_problem(problem), Match::nearest); },
              ::testing::ThrowsMessage<jit::InputError>(HasSubstr("UTF-8")));
}

}  // namespace
}  // namespace tilesmith::cache::testing
