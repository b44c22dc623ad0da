// The verifier against a plain loop on the host, which it must accept, and that loop gone wrong.
#include "tuner/gpu/verify/verifier.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <numbers>

#include "cache/choice/generic.hpp"
#include "tests/tuner/gpu/gpu_test.hpp"
#include "tuner/gpu/element.hpp"

namespace tilesmith::tuner {
namespace {

using jit::DType;

class HostCopy {
 public:
  HostCopy(const Matrix& shape, const void* data)
      : shape_(shape), bytes_(shape.span_bytes(), '\0') {
    if (!bytes_.empty())
      check_cuda(cudaMemcpy(bytes_.data(), data, bytes_.size(), cudaMemcpyDeviceToHost), "copying");
  }

  [[nodiscard]] double get(std::int64_t member, std::int64_t row, std::int64_t col) const {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &bytes_.at(offset(member, row, col)), shape_.element_bytes);
    return decode_element(bits, shape_.dtype);
  }
  void set(std::int64_t member, std::int64_t row, std::int64_t col, double value) {
    const std::uint64_t bits = encode_element(value, shape_.dtype);
    std::memcpy(&bytes_.at(offset(member, row, col)), &bits, shape_.element_bytes);
  }
  void upload(void* data, cudaStream_t stream) const {
    check_cuda(cudaMemcpyAsync(data, bytes_.data(), bytes_.size(), cudaMemcpyHostToDevice, stream),
               "copying");
    check_cuda(cudaStreamSynchronize(stream), "copying");
  }

 private:
  [[nodiscard]] std::size_t offset(std::int64_t member, std::int64_t row, std::int64_t col) const {
    return (member * shape_.stride + row * shape_.ld + col) * shape_.element_bytes;
  }

  Matrix shape_;
  std::string bytes_;
};

using Mistake = std::function<void(HostCopy& d, const jit::Operands&, cudaStream_t)>;

/// The one function that the loop knows.
constexpr const char* kNegation = "auto epilogue(auto x) { return -x; }";

using Conversion = std::function<double(double)>;

double unchanged(double x) { return x; }

/// To 10 bits after the point.
Conversion to_tf32(const Conversion& to_whole) {
  return [to_whole](double x) {
    int exponent = 0;
    const double fraction = std::frexp(x, &exponent);
    return std::ldexp(to_whole(fraction * 0x1p11), exponent - 11);
  };
}

Launcher host_loop(const jit::Problem& p, const Mistake& mistake = {},
                   const Conversion& of_a = unchanged, const Conversion& of_b = unchanged) {
  const auto launch = [=](const jit::Operands& given, cudaStream_t stream) {
    check_cuda(cudaStreamSynchronize(stream), "waiting");
    const Matrices shapes = matrices_of(p);
    const HostCopy a(shapes[Operand::a], given.pointers[Operand::a]),
        b(shapes[Operand::b], given.pointers[Operand::b]),
        c(shapes[Operand::c], given.pointers[Operand::c]),
        bias(shapes[Operand::bias], given.pointers[Operand::bias]),
        scale_a(shapes[Operand::scale_a], given.pointers[Operand::scale_a]),
        scale_b(shapes[Operand::scale_b], given.pointers[Operand::scale_b]);
    const auto factor = [](jit::Scale kind, const HostCopy& scale, std::int64_t line) {
      return kind == jit::Scale::none ? 1 : scale.get(0, 0, kind == jit::Scale::row ? line : 0);
    };
    HostCopy d(shapes[Operand::d], given.pointers[Operand::d]);
    const double alpha =
        p.device_scalars
            ? HostCopy(shapes[Operand::alpha], given.pointers[Operand::alpha]).get(0, 0, 0)
            : given.scalars[jit::kAlpha];
    const double beta =
        p.device_scalars
            ? HostCopy(shapes[Operand::beta], given.pointers[Operand::beta]).get(0, 0, 0)
            : given.scalars[jit::kBeta];
    for (std::int64_t at = 0; at < p.batch * p.m * p.n; ++at) {
      const std::int64_t member = at / (p.m * p.n), i = at / p.n % p.m, j = at % p.n;
      double sum = 0;
      for (std::int64_t l = p.k - 1; l >= 0; --l) {
        sum += of_a(p.transposed_a() ? a.get(member, l, i) : a.get(member, i, l)) *
               of_b(p.transposed_b() ? b.get(member, j, l) : b.get(member, l, j));
      }
      sum *= factor(p.scale_a, scale_a, i) * factor(p.scale_b, scale_b, j);
      double x = alpha * sum + (beta != 0 ? beta * c.get(member, i, j) : 0) +
                 (p.bias ? bias.get(0, 0, j) : 0);
      if (p.activation == jit::Activation::gelu) x *= std::erfc(-x / std::numbers::sqrt2) / 2;
      d.set(member, i, j, p.function != nullptr ? -x : x);
    }
    if (mistake) mistake(d, given, stream);
    d.upload(const_cast<void*>(given.pointers[Operand::d]), stream);
  };
  return {launch, 1000};
}

jit::Problem make_problem(std::int64_t m, std::int64_t n, std::int64_t k, DType dtype) {
  jit::Problem problem;
  problem.m = m;
  problem.n = n;
  problem.k = k;
  problem.dtype = dtype;
  problem.out_dtype = jit::default_out_dtype(dtype);
  return problem;
}

class VerifierTest : public GpuTest {
 protected:
  std::string verdict_on(const jit::Problem& given, const Mistake& mistake = {}) {
    const jit::Problem problem = jit::completed(given);
    Verifier verifier(gpu(), problem, memory_, 7, mistake ? Surroundings::strict : surroundings());
    std::string verdict = verifier.verify(host_loop(problem, mistake)).wrong.value_or("right");
    if (mistake) {
      EXPECT_EQ(verifier.verify(host_loop(problem)).wrong, std::nullopt) << "after " << verdict;
    }
    return verdict;
  }

  DeviceBuffer memory_;
};

TEST_F(VerifierTest, AcceptsALoopInEveryTypeLayoutAndEpilogue) {
  for (int i = 0; i < 36; ++i) {
    jit::Problem problem =
        make_problem(i % 2 == 0 ? 67 : 3, i % 2 == 0 ? 5 : 66, 35, static_cast<DType>(i % 9));
    problem.layout = static_cast<jit::Layout>(i % 4);
    problem.alpha = i % 5 == 0 ? 1 : -3;
    problem.beta = i % 3;
    problem.bias = i % 5 == 1;
    problem.device_scalars = i % 5 == 2;
    problem.batch = i % 5 == 3 ? 2 : 1;
    if (i % 5 == 4) {
      problem.a = problem.b = {.ld = 71, .pointer_align = jit::size_bytes(problem.dtype)};
      problem.c = problem.d = {.ld = 69, .pointer_align = jit::size_bytes(problem.out_dtype)};
    }
    if (i % 7 == 0 && !is_integer(problem.dtype)) problem.activation = jit::Activation::gelu;
    if (i % 4 == 1) problem.function = jit::function_from(kNegation);
    if (jit::accumulator_dtype(problem.dtype) == DType::f32) {
      problem.scale_a = static_cast<jit::Scale>(i / 2 % 3);
      problem.scale_b = static_cast<jit::Scale>(i / 7 % 3);
    }
    EXPECT_EQ(verdict_on(problem), "right") << jit::describe(jit::completed(problem));
  }
}

TEST_F(VerifierTest, AcceptsALoopAndTheGenericKernelForEachTypeOfB) {
  const jit::Kernel& generic = cache::generic_kernel();
  const auto module = jit::load_module(*generic.image);
  for (std::size_t i = 0; i < jit::kTypes.size(); ++i) {
    const auto b = static_cast<DType>(i);
    if (info_of(b).only_stored) continue;
    const DType other = is_integer(b)      ? DType::i8
                        : i % 2 == 0       ? DType::e4m3
                        : b == DType::e4m3 ? DType::f32
                                           : DType::bf16;
    for (const DType a : {b, stored_dtype(b) != b || b == DType::f64 ? b : other}) {
      jit::Problem problem = make_problem(67, 33, 35, a);
      problem.b_dtype = b;
      problem.layout = static_cast<jit::Layout>(i % 4);
      problem.batch = 2;
      if (!is_integer(b) && i % 3 == 0) problem.activation = jit::Activation::gelu;
      problem = jit::completed(problem);
      EXPECT_EQ(verdict_on(problem), "right") << jit::describe(problem);
      const Launcher launcher = launcher_of(generic, module, problem, gpu().device());
      EXPECT_EQ(Verifier(gpu(), problem, memory_, 7).verify(launcher).wrong, std::nullopt)
          << jit::describe(problem);
    }
  }
}

TEST_F(VerifierTest, AcceptsALoopOnEmptyAndLongProblems) {
  for (const auto& [m, n, k] :
       {std::array{0, 5, 5}, {5, 0, 5}, {5, 5, 0}, {1, 1, 1}, {3, 9, 3001}, {64, 64, 64}}) {
    EXPECT_EQ(verdict_on(make_problem(m, n, k, DType::bf16)), "right") << m << 'x' << n << 'x' << k;
    EXPECT_EQ(verdict_on(make_problem(m, n, k, DType::i32)), "right") << m << 'x' << n << 'x' << k;
  }
}

TEST_F(VerifierTest, Tf32InputsMayBeRoundedByEitherTieRuleButNotCut) {
  const Conversion even = to_tf32([](double x) { return std::nearbyint(x); });
  const Conversion away = to_tf32([](double x) { return std::round(x); });
  const Conversion cut = to_tf32([](double x) { return std::trunc(x); });
  ASSERT_EQ(even(1 + 0x1p-11 + 0x1p-12), 1 + 0x1p-10);
  ASSERT_EQ(cut(1 + 0x1p-11 + 0x1p-12), 1);
  // The first two have enough elements of A, and of B, for a few to be ties.
  for (const auto& [m, n, k] :
       {std::array{2048, 16, 8}, {16, 2048, 8}, {64, 64, 1}, {8, 8, 1024}}) {
    const jit::Problem problem = jit::completed(make_problem(m, n, k, DType::tf32));
    Verifier verifier(gpu(), problem, memory_, 7);
    const auto verdict = [&](const Conversion& of_a, const Conversion& of_b) {
      return verifier.verify(host_loop(problem, {}, of_a, of_b)).wrong.value_or("right");
    };
    EXPECT_EQ(verdict(even, away), "right") << k;
    EXPECT_THAT(verdict(cut, even), testing::StartsWith("A rounded to the nearest")) << k;
    EXPECT_THAT(verdict(away, cut), testing::StartsWith("B rounded to the nearest")) << k;
  }
}

TEST_F(VerifierTest, NamesEachMistakeAndRecoversFromIt) {
  jit::Problem problem = make_problem(5, 7, 9, DType::f32);
  problem.d.ld = 8;
  const auto expect_caught = [&](const std::string& cause, const Mistake& mistake) {
    const std::string verdict = verdict_on(problem, mistake);
    EXPECT_NE(verdict.find(cause), std::string::npos) << verdict;
  };
  const auto write_byte = [](const void* base, std::int64_t offset, cudaStream_t stream) {
    fill_bytes(static_cast<std::byte*>(const_cast<void*>(base)) + offset, 1, 0x11, stream);
  };

  expect_caught("exact integers: at D[3, 2]: expected",
                [](HostCopy& d, auto&, auto) { d.set(0, 3, 2, 1000); });
  expect_caught("padding at D[1, 7]: expected no write, got 4",
                [](HostCopy& d, auto&, auto) { d.set(0, 1, 7, 4); });
  expect_caught("1 element(s) before D", [&](auto&, auto& given, auto stream) {
    write_byte(given.pointers[Operand::d], -1, stream);
  });
  expect_caught("wrote to the input B", [&](auto&, auto& given, auto stream) {
    write_byte(given.pointers[Operand::b], 0, stream);
  });
  expect_caught("1 byte(s) past the workspace", [&](auto&, auto& given, auto stream) {
    write_byte(given.workspace, 1000, stream);
  });
  expect_caught("bound against f64: at D[0, 0]", [launches = 0](HostCopy& d, auto&, auto) mutable {
    if (++launches == 4) d.set(0, 0, 0, d.get(0, 0, 0) + 1e-4);
  });
  expect_caught("second launch", [launches = 0](HostCopy& d, auto&, auto) mutable {
    if (++launches == 5) d.set(0, 0, 0, std::nextafter(static_cast<float>(d.get(0, 0, 0)), 0.0F));
  });
}

}  // namespace
}  // namespace tilesmith::tuner
