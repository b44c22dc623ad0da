#include "tuner/workload/workload.hpp"

#include <gtest/gtest.h>
#include <zlib.h>

#include <algorithm>
#include <sstream>

#include "cache/runtime/misses.hpp"
#include "jit/base/error.hpp"
#include "jit/base/text_file.hpp"
#include "tests/cache/fixtures.hpp"
#include "tuner/workload/csv_workload.hpp"

namespace tilesmith::tuner {
namespace {

/// One "group: problem" for each row, or the error without the file's folder.
std::string read(const std::string& name, const std::string& text) {
  ScratchDirectory folder;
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
                                               {"beta", "-0,125"},
                                               {"lda", "40"},
                                               {"ldb", ""},
                                               {"batch", "3"},
                                               {"bias", "TRUE"},
                                               {"activation", "gelu"}})),
            "8x16x32 f16->f32 nt batch=3 alpha=0.5 beta=-0.125 bias gelu lda=40");
}

TEST(Fields, ColumnMajorBecomesRowMajor) {
  EXPECT_EQ(jit::describe(problem_from_fields(
                {{"shape", "2x3x4"}, {"order", "col"}, {"layout", "tn"}, {"lda", "8"}})),
            "3x2x4 f32 nt ldb=8");
}

TEST(Fields, TakeStridesAndScalesInEitherOrder) {
  Fields fields{{"shape", "2x3x4"}, {"batch", "5"},     {"stride-a", "0"},
                {"Stride_D", "7"},  {"scale_a", "Row"}, {"scale_b", "tensor"}};
  EXPECT_EQ(jit::describe(problem_from_fields(fields)),
            "2x3x4 f32 nn batch=5 scale_a=row scale_b=tensor stride_a=0 stride_d=7");
  fields["order"] = "col";
  EXPECT_EQ(jit::describe(problem_from_fields(fields)),
            "3x2x4 f32 nn batch=5 scale_a=tensor scale_b=row stride_b=0 stride_d=7");
  expect_errors("w.csv",
                {
                    {"shape,batch,stride_d\n2x3x4,2,5", ":2: stride_d is 5, so the outputs"},
                    {"shape,batch,stride_a,stride_b,stride_c,stride_d\n2x3x4,2,0,0,0,0",
                     ":2: stride_d is 0, so the outputs"},
                    {"shape,batch,stride_b\n2x3x4,2,-1", ":2: stride_b must not be negative"},
                    {"shape,dtype,scale_a\n2x3x4,i8,row", ":2: scales need a type"},
                });
}

constexpr const char* kTwice =
    "constexpr int Two = 2;\nfloat epilogue(float x) { return Two * x; }\n";

TEST(FunctionField, IsTheSameFromAFileBesideTheWorkloadAsInline) {
  ScratchDirectory folder;
  folder.write("Twice.cu",
               "\xEF\xBB\xBF"
               "constexpr int Two = 2;\r\nfloat epilogue(float x) { return Two * x; }\r\n");
  for (const auto& [name, text] : Fields{
           {"file.csv", "shape;Function\n1x2x3; Twice.cu\n"},
           {"source.csv", std::string("shape,function\n1x2x3,\"") + kTwice + "\"\n"},
           {"file.yaml", "- {shape: 1x2x3, function: [Twice.cu, None]}"},
           {"source.yaml",
            "- shape: 1x2x3\n  function: |\n    constexpr int Two = 2;\n"
            "    float epilogue(float x) { return Two * x; }\n"},
       }) {
    EXPECT_EQ(read_workload(folder.write(name, text))[0].problem.function,
              jit::function_from(kTwice))
        << name;
  }
}

TEST(FunctionField, MistakesAreBadInputThatNamesTheFile) {
  ScratchDirectory folder;
  folder.write("slip.cu", "float epilogue(float x) {\n  return y;\n}\n");
  folder.write("other.cu", "float f(float x) { return x; }");
  folder.write("two.cu", "float epilogue(float x, float y) { return x; }");
  folder.write("empty.cu", "");
  folder.write("latin.cu", "float epilogue(float x) { return x * x; }  // x\xB2");
  // A file in the working folder, which the kernels' own compiles would not find.
  folder.write("local.cu", "#include \"LICENSE\"\nfloat epilogue(float x) { return x; }");
  for (const auto& [file, cause] : Fields{{"slip.cu", "slip.cu(2): error: identifier \"y\""},
                                          {"other.cu", "other.cu: the function's source must"},
                                          {"two.cu", "two.cu does not compile; it must define"},
                                          {"empty.cu", "empty.cu: the file is empty"},
                                          {"latin.cu", "latin.cu: the source is not UTF-8"},
                                          {"local.cu", "cannot open source file \"LICENSE\""},
                                          {"x * x", "takes a file of CUDA source"}}) {
    const std::string path = (folder.path() / file).string();
    const std::string error = read("w.csv", "shape,function\n1x2x3," + path);
    EXPECT_TRUE(error.starts_with("w.csv:2: ") && error.find(cause) != std::string::npos) << error;
  }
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
  EXPECT_EQ(jit::describe(read_workload("emulated").at(3).problem),
            "4096x4096x4096 f32_emulated nn");
  const std::vector<WorkloadRow> fused = read_workload("fused");
  ASSERT_EQ(fused.size(), 8U);
  EXPECT_EQ(fused[3].problem.function,
            jit::function_from(jit::read_text_file("examples/functions/capped_square.cu", 999)));
  EXPECT_EQ(jit::describe(fused[7].problem), "4096x4096x4096 e4m3 nt scale_a=row scale_b=row");
  const std::vector<WorkloadRow> quantised = read_workload("quantised");
  ASSERT_EQ(quantised.size(), 40U);
  EXPECT_EQ(jit::describe(quantised[0].problem), "1x6144x4096 bf16 nt scale_b=group128 b_dtype=i4");
  const std::vector<WorkloadRow> experts = read_workload("experts");
  ASSERT_EQ(experts.size(), 58U);
  EXPECT_EQ(jit::describe(experts[56].problem),
            "32768x1536x2048 bf16 nt experts=128 a_rows=4096 gate=silu");
  EXPECT_THROW(read_workload("suit"), jit::InputError);
}

TEST(CsvWorkload, OrdinaryWordsAreNotTakenForMisspeltFields) {
  std::ostringstream warnings;
  const auto rows = parse_csv_workload(
      "shape,dtype,Num Experts,date,variant,expected\n8x8x8,f16,4,May,b,7\n", "w.csv", warnings);
  EXPECT_EQ(jit::describe(rows.at(0).problem), "8x8x8 f16 nn experts=4");
  EXPECT_NE(warnings.str().find("3 columns left out"), std::string::npos) << warnings.str();
  EXPECT_THROW(parse_csv_workload("shape,dtype,gated\n8x8x8,f16,yes\n", "w.csv", warnings),
               jit::InputError);
}

TEST(CsvWorkload, ReadsAsSpreadsheetsSaveIt) {
  for (const char* text : {
           "group,m,n,k,dtype,alpha\nq k,1,2,3,f16,0.5\n",
           "\xEF\xBB\xBFgroup,m,n,k,dtype,alpha\r\nq k,1,2,3,f16,0.5",
           "group,m,n,k,dtype,alpha\rq k,1,2,3,f16,0.5\r",
           "sep=;\nGroup;M;N;K;Data Type;Alpha\nq k;1;2,0;3;FP16;0,5\n",
           "alpha\tdtype\tk\tn\tm\tldd\tgroup\n0.5\thalf\t3\t2\t1\t\tq k\n",
           "Shapes, 5\" of them\n,,\n\n,group,shape,dtype,alpha,,\n  \n,q k,1x2x3,f16,.5,,\n,,,\n",
           "# ours\n#;group;shape;dtype;alpha\n#;;\n1;q k;1x2x3;f16;+0,500\n",
           "# ours\ngroup, m, n, k, dtype, alpha, notes\n\"q k\", 1, 2, 3, f16, 0.5,\"a,\n\nb\"\n",
       }) {
    EXPECT_EQ(read("w.csv", text), "q k: 1x2x3 f16 nn alpha=0.5\n") << text;
  }
}

TEST(CsvWorkload, ErrorsNameTheLineAndTheCause) {
  expect_errors("w.csv", {
                             {"", ":1: the file is empty"},
                             {"m,n,k\n#1,2,3\n#REF!,2,3\n", ":3: m is '#ref!'"},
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
                             {"m,n,k,dtype,notes\n1,2,3,f16,\"big\" one\n4,5,6,f16,\"x\"\n",
                              ":2: a quote is never closed"},
                             {"m,n,k,dtype,a_t,b_t\n", ":1: unknown column 'a_t'; use layout"},
                             {"B,M,N,K,dtype\n", ":1: unknown column 'b'; use batch"},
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
  expect_errors(
      "w.yaml",
      {
          {"[]", ": lists no problems"},
          {"problem: []", ":1: unknown key 'problem'; did you mean 'problems'?"},
          {"- shape: 1x1x1\n- shape: 1x1x1\n  dtyp: f16", ":3: unknown key 'dtyp'"},
          {"- shape: 1x1x1\n- {m: 1, n: 1}", ":2: k is missing"},
          {"- {m: 1, M: 2}", ":1: m is given twice"},
          {"- {m: [4,096], n: 1, k: 1}", ":1: m has '4,096'; write numbers in plain"},
          {"- {shape: 1x1x1, dtype: ''}", ":1: dtype is empty"},
          {"- {m: [], n: 1, k: 1}", ":1: m is empty"},
          {"- {m: {from: 0, to: 8, times: 2}}", ":1: 'times' must be 2 or more, and 'from'"},
          {"- {m: {from: 8, to: 1}}", ":1: this range needs 0 <= from <= to"},
          {"- {alpha: {from: -1, to: 1}}", ":1: this range needs 0 <= from <= to"},
          {"- {m: {from: 1, to: 9000000000000000000}}", ":1: more than 100000 problems"},
          {"- {m: &r {from: 1, to: 999}, n: *r, k: *r}", ":1: more than 100000 problems"},
          {"- shape: 1x1x1\n---\n- shape: 2x2x2", ":3: a second YAML document"},
          {std::string(100'000, '['), ":1: nested more than"},
      });
}

/// One "calls x problem" for each row, then what was left out, or the error. Without the folder.
std::string read_record(const std::string& text) {
  ScratchDirectory folder;
  std::ostringstream rows, left_out;
  try {
    for (const WorkloadRow& row : read_workload(folder.write("record", text), left_out)) {
      rows << row.calls << " x " << jit::describe(row.problem) << '\n';
    }
  } catch (const jit::InputError& error) {
    left_out << error.what();
  }
  std::string result = rows.str() + left_out.str();
  const std::string prefix = folder.path().string() + '/';
  for (auto at = result.find(prefix); at != std::string::npos; at = result.find(prefix)) {
    result.erase(at, prefix.size());
  }
  return result;
}

std::string sample(const std::string& name) {
  return jit::read_text_file("tests/cases/" + name, 1 << 20);
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

/// Column-major 8x16x32 in f32, with each `from` replaced.
std::string trace(const std::vector<std::pair<std::string, std::string>>& changes = {}) {
  std::string line =
      "[2026-01-01 00:00:00][cublasLt][1][Trace][cublasLtMatmul] "
      "A=0XA00 Adesc=[type=R_32F rows=8 cols=32 ld=8] B=0XB00 Bdesc=[type=R_32F rows=32 cols=16 "
      "ld=32] C=0XC00 Cdesc=[type=R_32F rows=8 cols=16 ld=8] D=0XD00 Ddesc=[type=R_32F rows=8 "
      "cols=16 ld=8] computeDesc=[computeType=COMPUTE_32F scaleType=R_32F] algo=[algoId=1] "
      "workSpace=0X0 workSpaceSizeInBytes=0 beta=0 outOfPlace=1 stream=0X0\n";
  for (const auto& [from, to] : changes) line = replaced(line, from, to);
  return line;
}

std::string trace_with(const std::string& attribute) {
  return trace({{"scaleType", attribute + " scaleType"}});
}

TEST(RecordedWorkload, TheSamplesGiveTheExpectedProblems) {
  const std::vector<WorkloadRow> expected = read_workload("tests/cases/captured.expected.csv");
  ASSERT_EQ(expected.size(), 5U);
  for (const char* file : {"tests/cases/cublaslt.log", "tests/cases/tunableop_untuned.csv"}) {
    EXPECT_TRUE(std::ranges::equal(read_workload(file), expected, {}, &WorkloadRow::problem,
                                   &WorkloadRow::problem))
        << file;
  }
}

TEST(RecordedWorkload, ReadsAsEditorsSaveItAndAmongOtherOutput) {
  for (const char* name : {"cublaslt.log", "tunableop_untuned.csv"}) {
    const std::string clean = sample(name);
    for (const std::string& text : {
             "\xEF\xBB\xBF" + replaced(clean, "\n", "\r\n"),
             replaced(clean, "\n", "\r"),
             replaced(clean, ",", ";"),
             "Validator,PT_VERSION,2.5\n\nm,n,k\n" + clean.substr(0, clean.size() - 1),
             std::string(17 << 10, '\0') + '\n' + clean + std::string(18 << 20, '.'),
         }) {
      EXPECT_EQ(read_record(text), read_record(sample("captured.expected.csv"))) << name;
    }
  }
}

TEST(RecordedWorkload, CountsRepeatsAcrossChunksOfAGzipFile) {
  constexpr int kCalls = 60'000;  // 21 MB.
  ScratchDirectory folder;
  const std::string name = folder.path() / "log.gz", line = "50%" + trace();
  gzFile file = gzopen(name.c_str(), "w1");
  for (int call = 0; call < kCalls; ++call) gzputs(file, line.c_str());
  gzclose(file);
  const std::vector<WorkloadRow> rows = read_workload(name);
  ASSERT_EQ(rows.size(), 1U);
  EXPECT_EQ(rows[0].calls, kCalls);
  EXPECT_EQ(read_record(folder.read("log.gz").substr(0, 999)), "record: unexpected end of file");
}

TEST(RecordedWorkload, ACublasLtTraceKeepsWhatChoosesTheKernel) {
  const std::vector<std::pair<std::string, std::string>> traces_and_problems{
      {trace({{"beta=0", "beta=0.5"}}), "16x8x32 f32 nn beta=0.5"},
      {trace({{"COMPUTE_32F", "COMPUTE_32F_FAST_TF32"}}), "16x8x32 tf32 nn"},
      {trace({{"COMPUTE_32F", "COMPUTE_32F_EMULATED_16BFX9"}}), "16x8x32 f32_emulated nn"},
      {trace({{"0XA00", "0XA04"}, {"ld=32", "ld=40"}}), "16x8x32 f32 nn lda=40 pointer_align_b=4"},
      {trace({{" ld=32", " ld=16 order=ORDER_ROW"}}), "16x8x32 f32 tn"},
      {trace({{" ld=8", " ld=32"}, {" ld=32", " ld=32 order=ORDER_ROW"}}),
       "8x16x32 f32 nn ldb=32 ldd=32"},
      {trace({{" ld=8", " ld=8 stridedBatchOffset=256"}, {" rows", " batchCount=2 rows"}}),
       "16x8x32 f32 nn batch=2 stride_a=0 stride_d=256"},
      {trace_with("epilogue=EPILOGUE_GELU_BIAS"), "16x8x32 f32 nn bias gelu_tanh"},
      {trace_with("epilogue=EPILOGUE_RELU"), "16x8x32 f32 nn relu"},
      {trace_with("aScalePointer=0x70"), "16x8x32 f32 nn scale_b=tensor"},
      {trace_with("aScalePointer=0x70 bScalePointer=0x80 bScaleMode=OUTER_VEC_32F"),
       "16x8x32 f32 nn scale_a=row scale_b=tensor"},
      {trace_with("pointerMode=MODE_DEVICE"), "16x8x32 f32 nn device_scalars"},
  };
  for (const auto& [line, problem] : traces_and_problems) {
    EXPECT_EQ(read_record(line), "1 x " + problem + '\n');
  }
}

TEST(RecordedWorkload, BlockScaledCallsAreRead) {
  const std::string line =
      "[2026-01-01 00:00:00][cublasLt][7][Trace][cublasLtMatmul] A=0X100 Adesc=[type=R_8F_E4M3 "
      "rows=512 cols=256 ld=512] B=0X200 Bdesc=[type=R_8F_E4M3 rows=512 cols=4 ld=512] C=0X300 "
      "Cdesc=[type=R_16BF rows=256 cols=4 ld=256] D=0X300 Ddesc=[type=R_16BF rows=256 cols=4 "
      "ld=256] "
      "computeDesc=[computeType=COMPUTE_32F scaleType=R_32F transa=OP_T aScalePointer=0x400 "
      "bScalePointer=0x500 aScaleMode=BLK128x128_32F bScaleMode=VEC128_32F] beta=0 outOfPlace=0\n";
  EXPECT_EQ(read_record(line), "1 x 4x256x512 e4m3 nt scale_a=group128 scale_b=block128\n");
}

TEST(RecordedWorkload, CallsThatCannotBeServedAreListed) {
  const std::string complex = trace({{"R_32F", "C_32F"}});
  EXPECT_EQ(read_record(complex + trace() + complex + trace_with("epilogue=EPILOGUE_DGELU") +
                        trace_with("aScaleMode=VEC32_UE8M0") +
                        trace({{"Bdesc=[type=R_32F", "Bdesc=[type=R_16F"}})),
            "1 x 16x8x32 f32 nn\n"
            "record:1: 2 calls left out: m=8 n=16 k=32: type=C_32F is not supported\n"
            "record:4: 1 call left out: m=8 n=16 k=32: epilogue=EPILOGUE_DGELU is not supported\n"
            "record:5: 1 call left out: m=8 n=16 k=32: aScaleMode=VEC32_UE8M0 is not supported\n"
            "record:6: 1 call left out: m=8 n=16 k=32: A is R_32F and B is R_16F\n");
  EXPECT_TRUE(read_record(complex).ends_with("record: none of its calls can be served"));
  EXPECT_EQ(read_record(trace({{"Trace", "Api"}})),
            "record: the log has no multiplications; record with CUBLASLT_LOG_LEVEL=2");
}

TEST(RecordedWorkload, ALineCutAnywhereIsNeverMisread) {
  const std::string whole = trace({{"beta=0", "beta=1"}});
  for (auto size = whole.find("Lt]") + 4; size < whole.size(); ++size) {
    const std::string result = read_record(whole + whole.substr(0, size));
    const bool listed = result.starts_with("1 x 16x8x32 f32 nn beta=1\nrecord:2: 1 call") &&
                        result.ends_with("cut short or damaged\n");
    EXPECT_TRUE(listed || result == "2 x 16x8x32 f32 nn beta=1\n") << result;
  }
}

TEST(RecordedWorkload, EntriesThatRunIntoEachOtherMakeNoNewProblem) {
  const std::string whole = trace();
  const std::string other = trace({{"cols=32", "cols=4"}, {"rows=32", "rows=4"}});
  const std::string start = other.substr(0, other.find("B=0X"));
  const std::string one_of_each =
      "1 x 16x8x32 f32 nn\nrecord:1: 1 call left out: the line is cut short or damaged\n";
  EXPECT_EQ(read_record(start + whole), one_of_each);
  EXPECT_EQ(read_record(start + whole.substr(whole.find("B=0X")) + whole), one_of_each);
  EXPECT_EQ(read_record(replaced(whole + other, "\n", "")),
            "1 x 16x8x32 f32 nn\n1 x 16x8x4 f32 nn lda=32\n");
}

TEST(RecordedWorkload, TunableOpResultsAndScaledProducts) {
  const std::string scaled =
      "ScaledGemmTunableOp_Float8_e4m3fn_Float8_e4m3fn_Half_TN,tn_16_8_32_ld_32_32_16_rw_";
  const std::string result =
      read_record("GemmTunableOp_double_NT,nt_1_2_3,Default,0.01\n" + scaled + "0_bias_Half\n" +
                  scaled + "1_bias_None\nGemmTunableOp_double_NT,nt_1_2_3_ld_1_2_1\n");
  EXPECT_EQ(result,
            "2 x 2x1x3 f64 tn\n1 x 8x16x32 e4m3->f16 nt scale_a=tensor scale_b=tensor bias\n"
            "1 x 8x16x32 e4m3->f16 nt scale_a=row scale_b=row\n");
  EXPECT_EQ(read_record("GemmTunableOp_float_NN,nn_1_1_1\n,nn_2_2_2\n"),
            "1 x 1x1x1 f32 nn\nrecord:2: 1 call left out: the line is cut short or damaged\n");
}

TEST(RecordedWorkload, ATableMayCountCallsAndHaveAnyLabels) {
  EXPECT_EQ(read_record("tunableop_results0.csv\ngroup,layout,shape,calls\n"
                        "GemmTunableOp_float_NT,nt,1x2x3,40\n,,4x5x6,\n"),
            "40 x 1x2x3 f32 nt\n1 x 4x5x6 f32 nn\n");
  EXPECT_EQ(read_record("shape,calls\n1x2x3,0\n"), "record:2: calls is 0; it must be 1 or more");
}

TEST(RecordedWorkload, TheLibrarysMissesComeBackWhole) {
  ScratchDirectory folder;
  jit::Problem odd = cache::testing::f32_problem(3, 5, 7);
  odd.a.pointer_align = 4;
  odd.device_scalars = true;
  setenv("TILESMITH_MISSES", (folder.path() / "misses").c_str(), 1);
  const auto first = cache::MissRecord::from_environment();
  const auto second = cache::MissRecord::from_environment();
  unsetenv("TILESMITH_MISSES");

  first.note(odd, cache::Match::nearest);
  second.note(odd, cache::Match::untuned);
  first.note(cache::testing::f32_problem(1, 1, 1), cache::Match::exact);
  first.note(cache::testing::f32_problem(0, 1, 1), cache::Match::untuned);
  cache::MissRecord::from_environment().note(odd, cache::Match::untuned);
  EXPECT_EQ(read_record(folder.read("misses") + R"({"tilesmith_miss":"default","pro)"),
            "2 x 3x5x7 f32 nn device_scalars pointer_align_a=4\n"
            "record:3: 1 call left out: the line is cut short or damaged\n");
}

TEST(RecordedWorkload, AMissKeepsTheLongestFunctionAndItsScales) {
  ScratchDirectory folder;
  jit::Problem problem = cache::testing::f32_problem(3, 5, 7);
  problem.scale_b = jit::Scale::row;
  problem.function = jit::function_from(kTwice + std::string(65'000, '\n'));
  setenv("TILESMITH_MISSES", (folder.path() / "misses").c_str(), 1);
  cache::MissRecord::from_environment().note(problem, cache::Match::untuned);
  unsetenv("TILESMITH_MISSES");
  // Without its line feed, it is what remains at the end of a chunk.
  const std::string line = folder.read("misses");
  EXPECT_EQ(read_record(line.substr(0, line.size() - 1)), "1 x " + jit::describe(problem) + '\n');
}

}  // namespace
}  // namespace tilesmith::tuner
