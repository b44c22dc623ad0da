// The problems on which an invariant kernel's rows are followed.
#include <gtest/gtest.h>

#include "jit/strategy/space.hpp"
#include "jit/strategy/sum_order.hpp"
#include "tuner/gpu/verify/invariance.hpp"
#include "tuner/workload/fields.hpp"

namespace tilesmith::tuner {
namespace {

TEST(InvariancePlanning, OneBinaryServesOtherNumbersOfRowsAndNoMatricesOverlap) {
  const jit::Device device = jit::typical_device(90);
  for (Fields fields : {Fields{{"layout", "nt"}},
                        {{"layout", "tn"}, {"shape", "37x301x1031"}, {"batch", "3"}, {"beta", "2"}},
                        {{"batch", "5"}, {"stride_a", "8"}, {"stride_b", "0"}},
                        {{"layout", "nt"}, {"b_dtype", "i4"}, {"scale_b", "group128"}},
                        {{"layout", "nt"}, {"experts", "5"}, {"a_rows", "40"}, {"gate", "silu"}}}) {
    fields.insert({{"shape", "72x528x2304"}, {"dtype", "bf16"}, {"invariant", "true"}});
    const jit::Problem tuned = problem_from_fields(fields);
    const jit::StrategyPtr strategy = jit::canonical_strategy(tuned, device);
    const jit::Configuration config = jit::default_config(strategy, tuned, device).value();
    const jit::Kernel kernel = jit::unbuilt_kernel(strategy, config, tuned, device).value();
    for (const std::int64_t m : {tuned.m, std::int64_t{1}, std::int64_t{261}}) {
      const jit::Problem other = with_rows(tuned, m);
      SCOPED_TRACE(jit::describe(other));
      EXPECT_EQ(other.m, m);
      EXPECT_TRUE(jit::can_serve(kernel, other, device));
      for (const Operand operand : jit::kOperands) {
        EXPECT_EQ(jit::alignment(other, operand), jit::alignment(tuned, operand));
        EXPECT_FALSE(jit::may_overlap(other, operand));
      }
    }
  }
}

}  // namespace
}  // namespace tilesmith::tuner
