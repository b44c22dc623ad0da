// What follows from the tables of fields and types, shown on B's type, an appended field.
#include "jit/problem/fields.hpp"

#include <nlohmann/json.hpp>

#include "jit/compile/compiler.hpp"
#include "jit/compile/kernel.hpp"
#include "jit/strategy/json.hpp"
#include "tests/jit/fixture.hpp"

namespace tilesmith::jit {
namespace {

using testing::HasSubstr;

Problem mixed(DType a, DType b) {
  Problem problem = gemm(8, 8, 8, a);
  problem.b_dtype = b;
  return completed(problem);
}

TEST(Types, EachRowIsAtItsEnumeratorAndIsFoundByAllItsNames) {
  using enum DType;
  int index = 0;
  for (const auto& [dtype, name] : {std::pair{f16, "f16"},
                                    {bf16, "bf16"},
                                    {f32, "f32"},
                                    {tf32, "tf32"},
                                    {f64, "f64"},
                                    {e4m3, "e4m3"},
                                    {e5m2, "e5m2"},
                                    {i8, "i8"},
                                    {i32, "i32"},
                                    {i4, "i4"},
                                    {e2m1, "e2m1"},
                                    {u8, "u8"},
                                    {e8m0, "e8m0"}}) {
    EXPECT_EQ(name_of(dtype), name);
  }
  for (const TypeInfo& type : kTypes) {
    const auto dtype = static_cast<DType>(index++);
    for (const std::string_view name :
         {type.name, type.array_name, type.aliases[0], type.aliases[1], type.aliases[2]}) {
      EXPECT_TRUE(name.empty() || parse_dtype(name) == dtype) << name;
    }
    EXPECT_EQ(bytes_of(dtype, 8), type.bits);
  }
  EXPECT_THAT(error_of([] { parse_dtype(""); }), HasSubstr("unknown type"));
}

TEST(Fields, BHasItsOwnTypeOnlyWhereThatDiffers) {
  EXPECT_EQ(mixed(DType::f16, DType::f16), gemm(8, 8, 8, DType::f16));
  const Problem problem = mixed(DType::f16, DType::e5m2);
  EXPECT_EQ(describe(problem), "8x8x8 f16 nn b_dtype=e5m2");
  EXPECT_EQ(nlohmann::json(problem)["b_dtype"], "e5m2");
  EXPECT_EQ(nlohmann::json(problem).get<Problem>(), problem);
  EXPECT_EQ(alignment(problem, Operand::b), 8);
  EXPECT_EQ(describe(from_column_major(problem)), "8x8x8 e5m2->f16 nn b_dtype=f16");
  EXPECT_THAT(error_of([] { mixed(DType::f16, DType::f64); }), HasSubstr("summed in one type"));
  EXPECT_THAT(error_of([] { mixed(DType::f32, DType::tf32); }), HasSubstr("tf32 both or neither"));
  EXPECT_THAT(error_of([] { mixed(DType::f32_emulated, DType::f32); }), HasSubstr("f32_emulated"));
}

TEST(Fields, OnlyAStrategyThatListsAFieldServesIt) {
  const Problem problem = mixed(DType::f16, DType::e5m2);
  EXPECT_EQ(why_not_applicable(*strategy_of(""), problem, h100()),
            "its 'supports' does not list b_dtype");

  const ScratchDirectory folder;
  folder.write(
      "s.cu",
      "extern \"C\" __global__ void f() { static_assert(sizeof(TILESMITH_INPUT_B) * 8 == BITS); }");
  const StrategyPtr strategy =
      load_strategy(folder.write("s.yaml",
                                 "name: s\nsource: s.cu\nsupports: [b_dtype]\nderived: {BITS: "
                                 "b_bits}\napplies: [b_dtype != 'bf16', scale_b == 'none']\n" +
                                     kLaunch));
  const Kernel kernel = build_kernel(strategy, {}, problem, h100());
  EXPECT_TRUE(can_serve(kernel, problem, h100()));
  EXPECT_FALSE(can_serve(kernel, mixed(DType::f16, DType::f32), h100()));
  EXPECT_TRUE(why_not_applicable(*strategy, gemm(8, 8, 8, DType::bf16), h100()));
}

TEST(Fields, NewerNamesYieldToAStrategysOwn) {
  const StrategyPtr strategy = strategy_of(
      "derived: {b_bits: 3, b_dtype: b_bits + 1}\nworkspace: {scale_a: {bytes: 4}}\napplies: "
      "[b_dtype == 4]");
  EXPECT_EQ(why_not_applicable(*strategy, gemm(8, 8, 8), h100()), std::nullopt);
  EXPECT_THAT(error_of([] { strategy_of("derived: {lda: 3}"); }), HasSubstr("is taken"));
}

}  // namespace
}  // namespace tilesmith::jit
