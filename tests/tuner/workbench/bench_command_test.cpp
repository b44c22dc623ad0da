// `tilesmith bench` on a GPU, as an author runs it.
#include "tests/tuner/workbench/program.hpp"

namespace tilesmith {
namespace {

class BenchCommand : public Program {
 protected:
  void SetUp() override {
    const Ran probe =
        run_with_gpu("bench --space tests/cases/naive.yaml --no-tune --shape 1x1x1 --dtype f16");
    if (probe.status == 3) GTEST_SKIP() << probe.err;
  }
};

TEST_F(BenchCommand, TunesAndComparesTheTutorialsKernelsAndStoresNoWinner) {
  const Ran ran = run_with_gpu(
      "bench --space examples/tutorial/naive.yaml --space examples/tutorial/blocked.yaml "
      "--shape 1024x1024x1024 --evals 4 --json --benchmark_out=" +
      path("runs.json"));
  ASSERT_EQ(ran.status, 0) << ran.out << ran.err;
  const Json results = ran.json()["results"];
  ASSERT_EQ(results.size(), 2) << ran.out;
  const Json& blocked = results[1];
  EXPECT_EQ(blocked["match"], "exact") << ran.out;
  EXPECT_TRUE(blocked["config"]["TILE_K"].is_number()) << ran.out;
  EXPECT_LE(blocked["interval_us"][0], blocked["time_us"]);
  EXPECT_GE(blocked["interval_us"][1], blocked["time_us"]);
  ASSERT_EQ(blocked["versus"].size(), 2) << ran.out;
  EXPECT_EQ(blocked["versus"][0]["rival"], "naive");
  EXPECT_EQ(blocked["versus"][0]["verdict"], "faster") << ran.out;
  EXPECT_EQ(results[0]["versus"][1]["rival"], "cuBLASLt");
  EXPECT_EQ(results[0]["versus"][1]["verdict"], "slower") << ran.out;
  EXPECT_EQ(Json::parse(directory_.read("runs.json"))["benchmarks"].size(), 2);
  EXPECT_EQ(run_with_gpu("cache list --json").json()["entries"], Json::array());
}

TEST_F(BenchCommand, ExpertsAreTimedBesideALoopAndTheFloor) {
  const std::string command =
      "bench --space tests/tuner/gpu/cases/misrouted.yaml --config FLAW=no_flaw "
      "--shape 32x256x128 --dtype f16 --experts 8 --gate silu";
  const Ran ran = run_with_gpu(command + " --json");
  ASSERT_EQ(ran.status, 0) << ran.out << ran.err;
  const Json row = ran.json()["results"][0];
  EXPECT_EQ(row["yardstick"], "cuBLASLt in a loop over the experts without the gate");
  EXPECT_TRUE(row["speed"].is_number()) << ran.out;
  EXPECT_GT(row["floor_us"], 0) << ran.out;
  EXPECT_LT(row["floor_us"], row["time_us"]);
  EXPECT_TRUE(has(run_with_gpu(command + " --no-vendor").out, "floor us"));
}

TEST_F(BenchCommand, OnceLaunchesOnceAndShowsWhatTheKernelPrints) {
  directory_.write("talk.cu", R"(extern "C" __global__ void talk(float* a, float* b, float* d) {
    printf("hello from %d\n", X);
    *d = *a * *b + 0.f;
  })");
  const std::string file = directory_.write("talk.yaml", R"(name: talk
source: talk.cu
parameters: {X: [1, 2]}
launch: {kernel: talk, grid: [1], block: [1], args: [a, b, d]})");
  const Ran ran = run_with_gpu("bench --shape 1x1x1 --config X=2 --once --space " + file);
  EXPECT_EQ(ran.status, 0) << ran.out << ran.err;
  EXPECT_TRUE(has(ran.out, "hello from 2"));
  EXPECT_EQ(ran.out.find("hello"), ran.out.rfind("hello")) << ran.out;
}

TEST_F(BenchCommand, AHangingKernelEndsItWithAMessage) {
  const Ran ran = run_with_gpu(
      "bench --space tests/cases/faulty.yaml --config FAULT=3 --shape 64x64x64 --timeout 500ms");
  EXPECT_EQ(ran.status, 1) << ran.out;
  EXPECT_TRUE(has(ran.err, "faulty (FAULT=3) on 64x64x64"));
  EXPECT_TRUE(has(ran.err, "did not finish in 500ms"));
}

}  // namespace
}  // namespace tilesmith
