#include "tests/templates/random_cases.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <map>
#include <optional>
#include <random>

#include "jit/base/error.hpp"
#include "jit/compile/compiler.hpp"
#include "jit/compile/kernel.hpp"
#include "jit/problem/packing.hpp"
#include "jit/problem/routing.hpp"
#include "jit/strategy/definition.hpp"
#include "tuner/gpu/matrix.hpp"

namespace tilesmith::tuner {
namespace {

using jit::DType;
using jit::Problem;

enum class Size { medium, long_k, waves, tiny, skinny, count };

class Drawer {
 public:
  Drawer(jit::StrategyPtr strategy, jit::Device device, const CaseOptions& options)
      : strategy_(std::move(strategy)),
        device_(std::move(device)),
        options_(options),
        random_(options.seed) {}

  std::optional<RandomBinary> draw_binary() {
    if (options_.routed == true && !supports_routing()) return std::nullopt;
    const std::optional<RandomRun> first = draw_first_run();
    if (!first) return std::nullopt;
    RandomBinary runs = {*first};
    count_uses(first->config, true);
    const jit::Kernel kernel = unbuilt(*first);
    for (int i = 1; i < options_.runs; ++i) {
      const auto size = static_cast<Size>(i % static_cast<int>(Size::count));
      for (int attempt = 0; attempt < 400; ++attempt) {
        // A binary that splits k takes no tiny problem.
        const Size tried = attempt < 200 ? size : Size::long_k;
        RandomRun run{with_shape(first->problem, tried, attempt % 2 == 1), first->config};
        if (!serves(kernel, run)) continue;
        spread(run, false, [&](const RandomRun& other) { return serves(kernel, other); });
        count_uses(run.config, false);
        runs.push_back(run);
        break;
      }
    }
    return runs;
  }

 private:
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(random_() % static_cast<std::uint64_t>(high - low + 1));
  }
  bool one_in(int odds) { return between(1, odds) == 1; }
  template <typename List>
  const auto& any_of(const List& list) {
    return list[between(0, std::ssize(list) - 1)];
  }

  [[nodiscard]] bool supports(std::string_view feature) const {
    return std::ranges::count(strategy_->definition->supports, feature) > 0;
  }
  [[nodiscard]] bool supports_routing() const {
    return supports("experts") || supports("gather") || supports("scale_d") || supports("gate");
  }

  /// What a binary is compiled for: types, layout and epilogue.
  Problem draw_kind() {
    Problem problem = draw_unquantised_kind();
    const bool supported = supports("b_dtype") || supports("group_scales");
    if (options_.kinds == Kinds::quantised ||
        (options_.kinds == Kinds::all && supported && one_in(3)))
      problem = quantised(problem);
    if (!supports_routing() || !options_.routed.value_or(one_in(3))) return problem;
    // Redrawn if the types allow none of what was drawn.
    const Problem with_routing = routed(problem);
    return with_routing == problem ? draw_kind() : with_routing;
  }

  /// Drops what those features cannot be combined with. `with_shape` draws their counts.
  Problem routed(Problem problem) {
    const auto draws = [&](std::string_view feature) { return supports(feature) && one_in(2); };
    if (supports("experts") && !one_in(4)) problem.experts = problem.batch = 1;
    const bool quantised = problem.packed_b() || problem.block_scaled();
    if (problem.experts > 0 && !quantised && supports("grouped_k") && one_in(4)) {
      problem.grouped_k = true;
      problem.layout = jit::Layout::tn;
      problem.scale_a = problem.scale_b = jit::Scale::none;
      problem.bias = false;
      return problem;
    }
    if (draws("gather")) problem.a_rows = problem.batch = 1;
    if (problem.a_rows > 0 && problem.scale_a == jit::Scale::block128)
      problem.scale_a = jit::Scale::group128;
    if (problem.a_rows > 0 || (problem.experts > 0 && !one_in(4)))
      problem.layout = problem.transposed_b() ? jit::Layout::nt : jit::Layout::nn;
    if (jit::epilogue_dtype(problem) != DType::f32) return problem;
    problem.scale_d = draws("scale_d");
    return draws("gate") ? gated(problem) : problem;
  }

  Problem gated(Problem problem) {
    // A chain of products would overflow or vanish.
    problem.gate = options_.chainable ? jit::Gate::function : static_cast<jit::Gate>(between(1, 4));
    problem.interleaved = one_in(2);
    problem.beta = 0;
    problem.device_scalars = false;
    problem.activation = jit::Activation::none;
    if (problem.gate != jit::Gate::function) return problem;
    problem.function = jit::function_from(
        options_.chainable
            ? "__device__ float epilogue(float x, float y) { return 0.6F * x - 0.8F * y; }"
            : "__device__ float epilogue(float x, float y) { return fminf(x, 7) * (y + 1); }");
    return problem;
  }

  /// From one to the most, as far as their matrices stay small.
  std::int64_t draw_experts(const Problem& problem) {
    if (options_.chainable) return problem.grouped_k ? 2 : between(2, 8);
    const std::int64_t each = problem.n * (problem.grouped_k ? problem.m : problem.k);
    const std::int64_t drawn =
        any_of(std::array<std::int64_t, 10>{1, 2, 3, 5, 8, 8, 32, 33, 130, jit::kMostExperts});
    return std::min(drawn, std::max<std::int64_t>((1 << 23) / std::max<std::int64_t>(each, 1), 2));
  }

  /// Keeps what it can of the epilogue.
  Problem quantised(Problem problem) {
    using enum DType;
    using enum jit::Scale;
    if (one_in(3)) {
      problem.dtype = e4m3;
      problem.scale_a = one_in(4) ? block128 : group128;
      problem.scale_b = one_in(3) ? group128 : block128;
      if (!one_in(3)) problem.layout = jit::Layout::nt;
    } else {
      problem.dtype = one_in(2) ? f16 : bf16;
      problem.b_dtype = any_of(std::array{i4, i4, i4, e2m1, i8, e4m3});
      problem.layout = jit::Layout::nt;
      problem.scale_b =
          any_of(std::array{none, tensor, row, row, group32, group64, group128, group128});
      if (problem.b_dtype == e2m1) problem.scale_b = group32;
      problem.zero_b = problem.b_dtype == i4 && problem.scale_b >= row && one_in(2);
    }
    if (jit::epilogue_dtype(problem) != f32 || one_in(2))
      problem.out_dtype = jit::default_out_dtype(problem.dtype);
    if (options_.chainable) problem.out_dtype = problem.dtype;
    return problem;
  }

  Problem draw_unquantised_kind() {
    Problem problem;
    problem.dtype = static_cast<DType>(between(0, static_cast<int>(DType::i32)));
    if (problem.dtype == DType::f32 && one_in(2)) problem.dtype = DType::f32_emulated;
    problem.out_dtype = jit::default_out_dtype(problem.dtype);
    if (!options_.chainable && jit::accumulator_dtype(problem.dtype) == DType::f32 && one_in(2)) {
      using enum DType;
      problem.out_dtype = any_of(std::array{f16, bf16, f32, f32, e4m3, e5m2});
    }
    if (!options_.chainable && integers(problem) && one_in(4)) problem.out_dtype = DType::i8;
    if (!options_.chainable && problem.dtype == DType::i8 && one_in(3))
      problem.out_dtype = DType::f32;
    problem.layout = static_cast<jit::Layout>(between(0, 3));
    if (options_.chainable) return problem;
    problem.beta = one_in(3) ? 1 : 0;
    problem.device_scalars = one_in(6);
    problem.bias = one_in(4);
    problem.batch = one_in(3) ? 3 : 1;
    if (one_in(4))
      problem.activation = static_cast<jit::Activation>(between(1, integers(problem) ? 1 : 4));
    if (jit::epilogue_dtype(problem) == DType::f32 && one_in(4)) {
      problem.scale_a = static_cast<jit::Scale>(between(0, 2));
      problem.scale_b = static_cast<jit::Scale>(between(0, 2));
    }
    if (one_in(8)) {
      problem.function = jit::function_from(
          "template <class T> __device__ T epilogue(T x) { return x < 0 ? x : 3 * x; }");
    }
    return problem;
  }

  /// Packed `D = A B`, which is all that some strategies take, and too rare a draw.
  static Problem plain(const Problem& drawn) {
    Problem problem;
    problem.m = drawn.m;
    problem.n = drawn.n;
    problem.k = drawn.k;
    problem.dtype = drawn.dtype;
    problem.out_dtype = drawn.out_dtype;
    problem.layout = drawn.layout;
    if (drawn.packed_b() || drawn.block_scaled()) {
      problem.b_dtype = drawn.b_dtype;
      problem.scale_b = drawn.scale_b;
      if (drawn.block_scaled()) problem.scale_a = drawn.scale_a;
    }
    return jit::completed(problem);
  }

  static bool integers(const Problem& problem) {
    return jit::epilogue_dtype(problem) == DType::i32;
  }

  std::array<std::int64_t, 3> draw_sizes(Size size) {
    const std::int64_t largest = options_.largest;
    const auto tiny = [&] { return any_of(std::array{0, 1, 1, 1, 2, 3, 7, 8, 13, 17, 31, 61}); };
    const auto medium = [&] {
      const std::int64_t near_a_tile =
          any_of(std::array{63, 64, 65, 127, 128, 129, 191, 193, 251, 256, 257, 509});
      return one_in(2) && near_a_tile <= largest ? near_a_tile
                                                 : between(2, std::min<std::int64_t>(600, largest));
    };
    if (options_.chainable) {
      const std::int64_t side = between(64, size == Size::medium ? 512 : largest * 2 / 3);
      return {side, side, side};
    }
    if (size == Size::long_k) return {medium(), medium(), between(largest / 2, 3 * largest)};
    if (size == Size::waves)
      return {between(largest / 2, largest), between(largest / 2, largest), medium()};
    if (size == Size::tiny) return {tiny(), tiny(), tiny()};
    std::array<std::int64_t, 3> sizes = {medium(), medium(), medium()};
    if (size == Size::skinny) sizes.at(between(0, 2)) = tiny();
    return sizes;
  }

  /// With `alike`, an operand is 16-byte aligned exactly if it is in `model`.
  Problem with_shape(const Problem& model, Size size, bool alike) {
    Problem problem = model;
    auto sizes = draw_sizes(size);
    // Its splits of k are longer than the other types'.
    if (model.dtype == DType::f32_emulated && size == Size::long_k && !options_.chainable)
      sizes[2] *= 3;
    if (one_in(options_.chainable ? 2 : 4)) {
      for (std::int64_t& each : sizes) each = round_up(each, 8);
    }
    const int k_step =
        std::max(group_size(model.scale_b), model.packed_b() ? jit::kPackedDepth : 1);
    problem.k = round_up(sizes[2], k_step);
    problem.m = options_.chainable ? problem.k : sizes[0];
    problem.n = options_.chainable ? problem.k
                                   : round_up(sizes[1], model.packed_b() ? jit::kStripColumns : 1);
    if (model.gated()) problem.n = options_.chainable ? 2 * problem.n : round_up(problem.n, 2);
    if (model.experts > 0) problem.experts = draw_experts(problem);
    if (model.a_rows > 0)
      problem.a_rows = options_.chainable ? problem.m : between(1, 2 * problem.m + 1);
    problem.a = problem.b = problem.c = problem.d = {};
    if (options_.chainable) {
      // Keeps the values of a long chain near 1.
      problem.alpha = integers(problem) ? 1 : 1 / std::sqrt(static_cast<double>(problem.k));
      if (problem.grouped_k && !integers(problem)) problem.alpha *= std::sqrt(problem.experts);
      if (problem.packed_b() && problem.b_dtype != DType::e4m3)
        problem.alpha /= problem.b_dtype == DType::i8 ? 64 : 4;
      return jit::completed(problem);
    }

    problem.alpha = one_in(2) ? 1 : integers(problem) ? -3 : 0.37;
    if (model.beta != 0) problem.beta = one_in(2) ? 1 : integers(problem) ? 2 : -1.6;
    const bool all_aligned = one_in(3);
    for (const jit::Operand operand : jit::kOperands) {
      if (operand == jit::Operand::b && problem.packed_b()) continue;
      const int bytes = jit::size_bytes(jit::dtype_of(problem, operand));
      const std::int64_t cols =
          std::max<std::int64_t>(jit::stored_extent(problem, operand).cols, 1);
      jit::Placement& placement = problem.placement(operand);
      placement.ld = cols + (one_in(2) ? between(1, 40) : 0);
      if (alike ? jit::alignment(model, operand) == 16 : all_aligned || one_in(4)) {
        placement.ld = round_up(placement.ld, 16 / bytes);
      } else if (one_in(2)) {
        placement.pointer_align = std::max(bytes, 1 << between(0, 3));
      }
      if (problem.experts > 0 && one_in(3))  // A row between the experts' matrices.
        placement.stride = (jit::stored_extent(problem, operand).rows + 1) * placement.ld;
    }
    return model.batch > 1 ? with_batch(problem) : jit::completed(problem);
  }

  /// Matrices that are shared, packed or apart, and many of them if they are small.
  Problem with_batch(Problem problem) {
    problem.batch = problem.m * problem.n * problem.k < 200'000 ? between(2, 300) : between(2, 4);
    for (const jit::Operand operand : jit::kOperands) {
      jit::Placement& placement = problem.placement(operand);
      const std::int64_t rows = jit::stored_extent(problem, operand).rows + between(0, 1);
      placement.stride = operand != jit::Operand::d && one_in(4) ? 0 : rows * placement.ld;
    }
    if (problem.packed_b()) problem.b.stride = 0;
    return jit::completed(problem);
  }

  [[nodiscard]] jit::Kernel unbuilt(const RandomRun& run) const {
    return {strategy_, run.config,
            jit::specialization(*strategy_, run.config, run.problem, device_), nullptr};
  }
  [[nodiscard]] bool serves(jit::Kernel kernel, const RandomRun& run) const {
    kernel.config = run.config;
    return jit::can_serve(kernel, run.problem, device_);
  }
  [[nodiscard]] bool is_valid(const RandomRun& run) const {
    return jit::is_valid(*strategy_, run.config, run.problem, device_);
  }

  /// Holds the least used value and draws the rest until the strategy accepts them.
  std::optional<RandomRun> draw_first_run() {
    const auto [held_name, held_value] = least_used_value();
    bool applies = false;
    for (int kinds = 0; kinds < 4000; ++kinds) {
      // Many splits of k need a long one.
      const Size size = kinds >= 30 && kinds % 2 == 0 ? Size::long_k : Size::medium;
      RandomRun run{with_shape(draw_kind(), size, false), {}};
      // A chain is plain already, but for the alpha that it needs.
      if (kinds >= 2000 && kinds % 2 == 1 && !options_.chainable && options_.routed != true)
        run.problem = plain(run.problem);
      if (options_.chainable && stored_dtype(run.problem.dtype) != run.problem.out_dtype) continue;
      if (jit::why_not_applicable(*strategy_, run.problem, device_)) continue;
      applies = true;
      for (int attempt = 0; attempt < 500; ++attempt) {
        for (const jit::Parameter& parameter : strategy_->parameters)
          run.config[parameter.name] = any_of(parameter.values);
        if (kinds < 2000) run.config[held_name] = held_value;
        if (!is_valid(run)) continue;
        spread(run, true,
               [&, name = held_name, value = run.config[held_name]](const RandomRun& other) {
                 return other.config.at(name) == value && is_valid(other);
               });
        if (serves(unbuilt(run), run)) return run;
      }
    }
    if (applies) throw jit::Error(strategy_->name + " applies, but no configuration was drawn");
    return std::nullopt;
  }

  /// Walks to configurations whose values have been used no more.
  template <typename Accept>
  void spread(RandomRun& run, bool compiled_in_too, const Accept& accept) {
    for (int step = 0; step < 150; ++step) {
      RandomRun other = run;
      for (std::int64_t changes = between(1, 3); changes > 0; --changes) {
        const jit::Parameter& parameter = any_of(strategy_->parameters);
        if (compiled_in_too || !parameter.compiled_in)
          other.config[parameter.name] = any_of(parameter.values);
      }
      if (other.config != run.config && wear(other.config) <= wear(run.config) && accept(other))
        run = other;
    }
  }

  std::int64_t wear(const jit::Configuration& config) {
    std::int64_t sum = 0;
    for (const auto& [name, value] : config) {
      const int uses = uses_[name][value];
      sum += uses == 0 ? -100 : uses;
    }
    return sum;
  }

  void count_uses(const jit::Configuration& config, bool compiled_in_too) {
    for (const jit::Parameter& parameter : strategy_->parameters) {
      if (compiled_in_too || !parameter.compiled_in)
        ++uses_[parameter.name][config.at(parameter.name)];
    }
  }

  /// Being chosen counts too, so that a value that is never valid here does not stay the least
  /// used.
  std::pair<std::string, jit::Value> least_used_value() {
    std::pair<std::string, jit::Value> least;
    int fewest = std::numeric_limits<int>::max();
    for (const jit::Parameter& parameter : strategy_->parameters) {
      for (const jit::Value& value : parameter.values) {
        const int count = uses_[parameter.name][value] + times_held_[parameter.name][value];
        if (count < fewest) least = {parameter.name, value};
        fewest = std::min(fewest, count);
      }
    }
    ++times_held_[least.first][least.second];
    return least;
  }

  jit::StrategyPtr strategy_;
  jit::Device device_;
  CaseOptions options_;
  std::mt19937_64 random_;
  std::map<std::string, std::map<jit::Value, int>> uses_, times_held_;
};

}  // namespace

std::vector<RandomBinary> random_binaries(const jit::StrategyPtr& strategy,
                                          const jit::Device& device, const CaseOptions& options) {
  Drawer drawer(strategy, device, options);
  std::vector<RandomBinary> binaries;
  while (std::ssize(binaries) < options.binaries) {
    std::optional<RandomBinary> binary = drawer.draw_binary();
    if (!binary) break;
    binaries.push_back(std::move(*binary));
  }
  return binaries;
}

}  // namespace tilesmith::tuner
