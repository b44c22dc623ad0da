// Launches that overlap, by dependent launch or on two streams, must give what lone ones give.
#include <cmath>

#include "tests/tuner/gpu/gpu_test.hpp"
#include "tuner/gpu/element.hpp"
#include "tuner/gpu/routing_data.hpp"

namespace tilesmith::tuner {
namespace {

constexpr int kSteps = 12;
constexpr std::array kTables{Operand::scale_a, Operand::scale_b,   Operand::zero_b,
                             Operand::offsets, Operand::a_indices, Operand::scale_d};

/// Two matrices that are in turn a factor and the product, so that each launch reads what the last
/// wrote and overwrites what the last read.
class Chain {
 public:
  Chain(Gpu& gpu, const jit::Problem& problem, Launcher launcher)
      : gpu_(gpu),
        launcher_(std::move(launcher)),
        alpha_(problem.alpha),
        matrices_(matrices_of(problem)),
        shape_(matrices_[Operand::d]),
        weights_(matrices_[Operand::b]) {
    // Any bytes are packed weights, except that some are NaNs in e4m3.
    if (problem.packed_b() && problem.b_dtype != jit::DType::e4m3) {
      weights_ = Matrix({.dtype = shape_.dtype,
                         .count = 1,
                         .cols = weights_.span_bytes() / shape_.element_bytes});
    }
    product_may_be_b_ =
        weights_.dtype == shape_.dtype && weights_.span_bytes() <= shape_.span_bytes();
    for (DeviceBuffer& buffer : buffers_)
      buffer.reserve(std::max(shape_.span_bytes(), weights_.span_bytes()));
    for (const Operand operand : kTables) {
      Matrix& table = matrices_[operand];
      if (table.count == 0) continue;
      table.data = tables_.emplace_back().reserve(table.span_bytes());
      // Scales lie around 1.
      const Pattern pattern = operand == Operand::zero_b
                                  ? Pattern{.kind = Pattern::Kind::zero_points, .least_zero = 7}
                                  : Pattern{.kind = Pattern::Kind::octave, .value = 0.7};
      fill_matrix(table, pattern, 1, stream());
    }
    write_routing(problem, routing_values(problem), matrices_, stream());
    workspace_.reserve(launcher_.workspace_bytes);
  }

  [[nodiscard]] cudaStream_t stream() const { return stream_.get(); }

  /// Then holds the stream, so that the launches find their predecessors still running.
  void restart() {
    for (std::size_t i = 0; i < buffers_.size(); ++i) {
      Matrix matrix = i == 2 && !product_may_be_b_ ? weights_ : shape_;
      matrix.data = buffers_[i].data();
      fill_matrix(matrix, {}, i, stream());
    }
    fill_bytes(workspace_.data(), workspace_.bytes(), 0xFF, stream());
    announce_turn(&gpu_.mailbox().running, kNoSuspect, 1'000'000, stream());
  }

  /// The last product is A in two steps, then B in two.
  void step(int index, bool early_start = false) {
    jit::Operands operands;
    operands.early_start = early_start;
    operands.pointers[Operand::a] = buffers_.at(index % 2).data();
    operands.pointers[Operand::b] = buffers_[2].data();
    if (index % 4 >= 2 && product_may_be_b_)
      std::swap(operands.pointers[Operand::a], operands.pointers[Operand::b]);
    operands.pointers[Operand::d] = buffers_.at(1 - index % 2).data();
    for (const Operand operand : kTables) operands.pointers[operand] = matrices_[operand].data;
    operands.scalars[jit::kAlpha] = alpha_;
    operands.workspace = workspace_.data();
    launcher_.launch(operands, stream());
  }

  void wait() const { check_cuda(cudaStreamSynchronize(stream()), "running a chain"); }

  [[nodiscard]] std::string result() const {
    wait();
    std::string bytes(shape_.span_bytes(), '\0');
    check_cuda(
        cudaMemcpy(bytes.data(), buffers_[kSteps % 2].data(), bytes.size(), cudaMemcpyDeviceToHost),
        "reading a result");
    return bytes;
  }

 private:
  Gpu& gpu_;
  Launcher launcher_;
  double alpha_;
  Matrices matrices_;
  Matrix shape_, weights_;
  bool product_may_be_b_ = false;
  Stream stream_ = make_stream();
  std::array<DeviceBuffer, 3> buffers_;
  std::vector<DeviceBuffer> tables_;
  DeviceBuffer workspace_;
};

/// Zeros or NaNs would come out the same in any order.
bool is_informative(const std::string& result, jit::DType dtype) {
  const std::size_t bytes = jit::size_bytes(dtype);
  for (std::size_t at = 0; at < 16 * bytes; at += bytes) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &result[at], bytes);
    const double value = decode_element(bits, dtype);
    if (value != 0 && std::isfinite(value)) return true;
  }
  return false;
}

std::optional<std::string> compare_chains(Gpu& gpu, const jit::Problem& problem,
                                          const Launcher& launcher) {
  Chain chain(gpu, problem, launcher);
  chain.restart();
  for (int i = 0; i < kSteps; ++i) {
    chain.step(i);
    chain.wait();
  }
  const std::string expected = chain.result();
  if (!is_informative(expected, problem.out_dtype))
    return "the synchronised chain gave only zeros or NaNs";

  const auto all_steps = [&](bool early_start) {
    for (int i = 0; i < kSteps; ++i) chain.step(i, early_start);
  };
  chain.restart();
  all_steps(false);
  if (chain.result() != expected) return "other bits from a chain without synchronisation";

  for (const bool early_start : {false, true}) {
    const Graph graph = capture_graph(chain.stream(), [&] { all_steps(early_start); });
    for (int replay = 0; replay < 2; ++replay) {
      chain.restart();
      check_cuda(cudaGraphLaunch(graph.get(), chain.stream()), "running a chain");
      if (chain.result() == expected) continue;
      return early_start ? "other bits from early starts" : "other bits from a chain in a graph";
    }
  }

  Chain beside(gpu, problem, launcher);
  chain.restart();
  beside.restart();
  for (int i = 0; i < kSteps; ++i) {
    chain.step(i);
    beside.step(i);
  }
  if (chain.result() != expected || beside.result() != expected)
    return "other bits from two streams at once";
  return std::nullopt;
}

TEST_P(StrategyTest, OverlappingLaunchesGiveTheSameBits) {
  CaseOptions options = case_options();
  options.binaries = (options.binaries + 2) / 3;
  options.runs = 3;
  options.chainable = true;
  try_runs(jit::load_strategy(GetParam()), options,
           [](const jit::Problem& problem, const Launcher& launcher) {
             return compare_chains(gpu(), problem, launcher);
           });
}

}  // namespace
}  // namespace tilesmith::tuner
