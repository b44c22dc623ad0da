#include "tuner/workload/workload.hpp"

#include <gtest/gtest.h>

#include "jit/error.hpp"
#include "tests/cache/fixtures.hpp"

namespace tilesmith::tuner {
namespace {

/// One "group: problem" for each row, or the error without the file's folder.
std::string read(const std::string& name, const std::string& text) {
  cache::testing::ScratchFolder folder;
  try {
    std::string rows;
    for (const WorkloadRow& row : read_workload(folder.write(name, text))) {
      rows += row.group + ": " + jit::describe(row.problem) + '\n';
    }
    return rows;
  } catch (const jit::InputError& error) {
    return std::string(error.what()).substr(folder.path().string().size() + 1);
  }
}

void expect_errors(const std::string& name,
                   const std::vector<std::pair<std::string, std::string>>& texts_and_starts) {
  for (const auto& [text, start] : texts_and_starts) {
    EXPECT_EQ(read(name, text).substr(0, name.size() + start.size()), name + start);
  }
}

TEST(Fields, TakeEveryFlag) {
  EXPECT_EQ(jit::describe(problem_from_fields({{"shape", "8X16 x 32"},
                                               {"DType", "half"},
                                               {"out-dtype", "fp32"},
                                               {"layout", "NT"},
                                               {"alpha", "0.5"},
                                               {"beta", "-1"},
                                               {"lda", "40"},
                                               {"ldb", ""},
                                               {"batch", "3"},
                                               {"bias", "TRUE"},
                                               {"activation", "gelu"}})),
            "8x16x32 f16->f32 nt batch=3 alpha=0.5 beta=-1 bias gelu lda=40");
}

TEST(Fields, ColumnMajorBecomesRowMajor) {
  EXPECT_EQ(jit::describe(problem_from_fields(
                {{"shape", "2x3x4"}, {"order", "col"}, {"layout", "tn"}, {"lda", "8"}})),
            "3x2x4 f32 nt ldb=8");
}

TEST(Fields, BadValuesAreRefused) {
  for (const auto& [name, text] : Fields{{"m", "4"},
                                         {"shape", "4x4"},
                                         {"lda", "3"},
                                         {"ldb", "4.000"},
                                         {"batch", "99999999999999999999"},
                                         {"alpha", "1,500"},
                                         {"beta", "nan"},
                                         {"bias", "maybe"},
                                         {"order", "diagonal"},
                                         {"dtyp", "f16"}}) {
    Fields fields{{"shape", "4x4x4"}};
    fields[name] = text;
    EXPECT_THROW(problem_from_fields(fields), jit::InputError) << name;
  }
}

TEST(Workload, BuiltInNames) {
  const std::vector<WorkloadRow> suite = read_workload("suite");
  ASSERT_EQ(suite.size(), 43U);
  EXPECT_EQ(suite.back().group, "other");
  EXPECT_EQ(jit::describe(suite.back().problem), "4096x4096x4096 i8 nt");
  EXPECT_EQ(read_workload("common").size(), 12U);
  EXPECT_THROW(read_workload("suit"), jit::InputError);
}

TEST(CsvWorkload, ReadsAsSpreadsheetsSaveIt) {
  for (const char* text : {
           "group,m,n,k,dtype,alpha\nq k,1,2,3,f16,0.5\n",
           "\xEF\xBB\xBFgroup,m,n,k,dtype,alpha\r\nq k,1,2,3,f16,0.5",
           "group,m,n,k,dtype,alpha\rq k,1,2,3,f16,0.5\r",
           "sep=;\nGroup;M;N;K;Data Type;Alpha\nq k;1;2,0;3;FP16;0,5\n",
           "alpha\tdtype\tk\tn\tm\tldd\tgroup\n0.5\thalf\t3\t2\t1\t\tq k\n",
           "Shapes, 5\" of them\n,,\n\n,group,shape,dtype,alpha,,\n  \n,q k,1x2x3,f16,.5,,\n,,,\n",
           "# ours\ngroup, m, n, k, dtype, alpha, notes\n\"q k\", 1, 2, 3, f16, 0.5,\"a,\n\nb\"\n",
       }) {
    EXPECT_EQ(read("w.csv", text), "q k: 1x2x3 f16 nn alpha=0.5\n") << text;
  }
}

TEST(CsvWorkload, ErrorsNameTheLineAndTheCause) {
  expect_errors("w.csv", {
                             {"", ":1: no header"},
                             {"1,2,3\n", ":1: no header"},
                             {"m,n,k\n", ": lists no problems"},
                             {"m,n,k\r\n\r\n1,2,3\r\n1,x,3\r\n", ":4: n is 'x'"},
                             {"m,n,k\n1,2\n", ":2: k is missing"},
                             {"m,n,k\n1,4,096,3\n", ":2: the row has 4 cells"},
                             {"m,n,k,dtype\n1,2,3,\n", ":2: dtype is empty"},
                             {"m,n,k,dtype\n1,2,3,f17\n", ":2: unknown type 'f17'"},
                             {"title\nm,n,k,M\n", ":2: there are two columns named m"},
                             {"m,n,k,dtype,layot\n", ":1: unknown column 'layot'"},
                             {"m,n,k,precision\n", ":1: there is an unknown column"},
                             {"m,n,k\n1,2,\"3\n4,5,6\n", ":2: a quote is never closed"},
                             {"group,m,n,k\ncaf\xE9,1,2,3\n", ":2: the group's name is not UTF-8"},
                             {std::string("m\0,\0", 4), ":1: UTF-16"},
                             {std::string(17 << 20, '\n'), ": larger than the limit"},
                         });
}

TEST(YamlWorkload, ListsAndRangesGiveEveryCombination) {
  EXPECT_EQ(read("w.yaml", R"(
defaults: {dtype: bf16, layout: nt, group: linear}
problems:
  - {m: {from: 1, to: 5, times: 4}, n: [8, 16], k: 32}
  - {m: [7, {from: 10, to: 25, step: 15}], n: 8, k: 8, dtype: f32, group: odd}
)"),
            "linear: 1x8x32 bf16 nt\nlinear: 1x16x32 bf16 nt\nlinear: 4x8x32 bf16 nt\n"
            "linear: 4x16x32 bf16 nt\nodd: 7x8x8 f32 nt\nodd: 10x8x8 f32 nt\nodd: 25x8x8 f32 nt\n");
  EXPECT_EQ(read("w.YML", "\xEF\xBB\xBF---\r\n- Shape: 1x2x3\r\n"), ": 1x2x3 f32 nn\n");
}

TEST(YamlWorkload, ErrorsNameTheLineAndTheCause) {
  expect_errors("w.yaml",
                {
                    {"[]", ": lists no problems"},
                    {"problem: []", ":1: unknown key 'problem'; did you mean 'problems'?"},
                    {"- shape: 1x1x1\n- shape: 1x1x1\n  dtyp: f16", ":3: unknown key 'dtyp'"},
                    {"- shape: 1x1x1\n- {m: 1, n: 1}", ":2: k is missing"},
                    {"- {m: 1, M: 2}", ":1: m is given twice"},
                    {"- {m: [], n: 1, k: 1}", ":1: m is empty"},
                    {"- {m: {from: 0, to: 8, times: 2}}", ":1: this range needs 1 <= from"},
                    {"- {m: {from: 1, to: 9000000000000000000}}", ":1: more than 100000 problems"},
                    {"- {m: &r {from: 1, to: 999}, n: *r, k: *r}", ":1: more than 100000 problems"},
                    {"- shape: 1x1x1\n---\n- shape: 2x2x2", ":3: a second YAML document"},
                    {std::string(100'000, '['), ":1: nested more than"},
                });
}

}  // namespace
}  // namespace tilesmith::tuner
