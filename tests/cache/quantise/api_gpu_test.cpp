// quantise.h on a GPU gives the bytes that it gives on the host, and they multiply as they should.
#include <gmock/gmock.h>

#include <deque>

#include "tests/cache/quantise/weights.hpp"
#include "tests/cache/runtime/api_fixture.hpp"

namespace tilesmith::cache::testing {
namespace {

constexpr std::int64_t kM = 11, kN = 144, kK = 384;

class DeviceArrays {
 public:
  explicit DeviceArrays(const HostArrays& arrays) {
    for (const Bytes& bytes : arrays) {
      if (!bytes.empty()) memory_.emplace_back(bytes);
      arrays_.push_back(bytes.empty() ? nullptr : &memory_.back());
    }
  }

  [[nodiscard]] WeightArrays pointers() const {
    const auto data = [&](int i) -> void* { return arrays_[i] ? arrays_[i]->data() : nullptr; };
    return {data(0), data(1), data(2), static_cast<std::int32_t*>(data(3))};
  }

  void expect_equal(const HostArrays& expected) const {
    for (std::size_t i = 0; i < arrays_.size(); ++i) {
      EXPECT_TRUE(arrays_[i] == nullptr || arrays_[i]->download() == expected[i]) << "array " << i;
    }
  }

 private:
  std::deque<DeviceVector<std::uint8_t>> memory_;
  std::vector<const DeviceVector<std::uint8_t>*> arrays_;
};

template <typename Work>
void capture_and_replay(const Stream& stream, const Work& work) {
  cudaGraph_t graph = nullptr;
  check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal));
  EXPECT_NO_THROW(work());
  check(cudaStreamEndCapture(stream.get(), &graph));
  cudaGraphExec_t replay = nullptr;
  check(cudaGraphInstantiate(&replay, graph, 0));
  check(cudaGraphLaunch(replay, stream.get()));
  check(cudaStreamSynchronize(stream.get()));
  check(cudaGraphExecDestroy(replay));
  check(cudaGraphDestroy(graph));
}

class PackedOnGpu : public Api, public ::testing::WithParamInterface<WeightCase> {
 protected:
  Checkpoint checkpoint{GetParam(), kN, kK};
  HostArrays blank{checkpoint.weight.packed_bytes()};
};

TEST_P(PackedOnGpu, HasTheHostsBytesAndUnpacks) {
  const DeviceArrays stored(checkpoint.arrays), packed(blank);
  const DeviceArrays unpacked{HostArrays(checkpoint.weight.checkpoint_bytes())};
  const Stream stream;
  pack(checkpoint.weight, stored.pointers(), packed.pointers(), stream.get())
      .unpack(unpacked.pointers(), stream.get());
  pack(checkpoint.weight, checkpoint.arrays.pointers(), blank.pointers(), kOnHost);
  packed.expect_equal(blank);
  unpacked.expect_equal(checkpoint.arrays);
}

TEST_P(PackedOnGpu, MultipliesExactly) {
  const bool block_scaled = checkpoint.weight.dtype == TILESMITH_E4M3;
  std::mt19937 random(1);
  std::vector<__half> values(kM * kK);
  // 448 is the largest e4m3, so that quantising loses nothing.
  for (__half& x : values)
    x = (static_cast<float>(random() % 3) - 1) * (block_scaled ? 448.F : 1.F);
  const DeviceVector<__half> a(values), prepared(std::vector<__half>(kM * kK));
  const DeviceVector<float> d(std::vector<float>(kM * kN));
  const DeviceVector<float> scale_a(std::vector<float>(kM * kK / 128));
  const DeviceArrays stored(checkpoint.arrays), packed(blank);

  const PackedWeight weight = pack(checkpoint.weight, stored.pointers(), packed.pointers());
  Problem problem = weight.problem(kM);
  problem.out_dtype = TILESMITH_F32;
  Operands operands = weight.operands(a.data(), d.data());
  if (weight.weight.permuted != 0) {
    weight.gather(kM, a.data(), 0, prepared.data());
    operands.a = prepared.data();
  } else if (block_scaled) {
    quantise_activations(kM, kK, TILESMITH_F16, a.data(), 0, prepared.data(), scale_a.data());
    operands.a = prepared.data();
    operands.scale_a = scale_a.data();
  }
  handle.gemm(problem, operands);

  const std::vector<float> result = d.download();
  for (std::int64_t at = 0; at < kM * kN; ++at) {
    double sum = 0;
    for (std::int64_t i = 0; i < kK; ++i)
      sum += __half2float(values[at / kN * kK + i]) * checkpoint.value(at % kN, i);
    // The tensor cores keep fewer bits of an fp8 sum.
    ASSERT_NEAR(result[at], sum, block_scaled ? 448 / 16 : 0)
        << "element " << at << " from " << handle.query(problem).strategy;
  }
}

INSTANTIATE_TEST_SUITE_P(Quantise, PackedOnGpu, ::testing::ValuesIn(weight_cases()),
                         ::testing::PrintToStringParamName());

using Quantise = Api;

TEST_F(Quantise, PackingCanBeCapturedUnlessItHasGIdx) {
  WeightCase test = weight_cases().front();
  const Stream stream;
  for (const bool g_idx : {false, true}) {
    test.g_idx = g_idx;
    Checkpoint checkpoint(test, kN, kK);
    HostArrays expected(checkpoint.weight.packed_bytes());
    const DeviceArrays stored(checkpoint.arrays), packed(expected);
    const auto packing = [&] {
      pack(checkpoint.weight, stored.pointers(), packed.pointers(), stream.get());
    };
    capture_and_replay(stream, [&] {
      if (!g_idx) return packing();
      EXPECT_THAT(packing, ::testing::ThrowsMessage<Error>(::testing::HasSubstr("capture")));
    });
    if (!g_idx) pack(checkpoint.weight, checkpoint.arrays.pointers(), expected.pointers(), kOnHost);
    packed.expect_equal(expected);
  }
}

TEST_F(Quantise, ActivationsGetTheHostsBytesInAGraph) {
  const Stream stream;
  for (const tilesmith_dtype dtype : {TILESMITH_F16, TILESMITH_BF16}) {
    // The last has more groups than a grid is high.
    for (const auto& sizes : {std::pair{1, 128}, {259, 384}, {9, 7168}, {1, (1 << 25) + 128}}) {
      const std::int64_t m = sizes.first, k = sizes.second, lda = k + 8;
      SCOPED_TRACE(::testing::Message() << "type " << dtype << ", " << m << " x " << k);
      const std::vector<std::uint16_t> values = every_activation(dtype, m * lda);
      // The entries past their ends must stay as they are.
      Bytes codes(m * k + 512, 0xA5);
      std::vector<float> scales(m * k / 128 + 8, -1);
      const DeviceVector<std::uint16_t> a(values);
      const DeviceVector<std::uint8_t> device_codes(codes);
      const DeviceVector<float> device_scales(scales);
      capture_and_replay(stream, [&] {
        quantise_activations(m, k, dtype, a.data(), lda, device_codes.data(), device_scales.data(),
                             stream.get());
      });
      quantise_activations(m, k, dtype, values.data(), lda, codes.data(), scales.data(), kOnHost);
      EXPECT_TRUE(device_codes.download() == codes);
      EXPECT_TRUE(device_scales.download() == scales);
    }
  }
}

}  // namespace
}  // namespace tilesmith::cache::testing
