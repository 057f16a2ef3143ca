// Runs the `kindling` tool as a user does.

#include <gmock/gmock.h>
#include <sys/wait.h>

#include <cmath>
#include <cstdlib>

#include "files/bits.hpp"
#include "kindling/ops.hpp"
#include "support/files.hpp"

namespace kindling::test {
namespace {

using testing::HasSubstr;

struct Outcome {
  int code;
  std::string out;
  std::string err;
};

class Tool : public testing::Test {
 public:
  /// Runs in the scratch folder, so that files go by their bare names.
  Outcome run(const std::string& arguments) const {
    const std::string command = "cd '" + scratch.path("") + "' && '" KINDLING_TOOL "' >out 2>err " + arguments;
    const int status = std::system(command.c_str());
    return {WEXITSTATUS(status), contents_of(scratch.path("out")), contents_of(scratch.path("err"))};
  }

  void expect_output(const std::string& arguments, int code, const std::string& out) const {
    SCOPED_TRACE(arguments);
    const Outcome outcome = run(arguments);
    EXPECT_EQ(outcome.code, code);
    EXPECT_EQ(outcome.out, out);
    EXPECT_EQ(outcome.err, "");
  }

  void expect_trouble(const std::string& arguments, const std::string& message) const {
    SCOPED_TRACE(arguments);
    const Outcome outcome = run(arguments);
    EXPECT_EQ(outcome.code, 2);
    EXPECT_EQ(outcome.out, "");
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }

  void write(const char* name, const TensorDict& dict) const { write_tensors(scratch.path(name), dict); }
  TensorDict read(const char* name) const { return read_tensors(scratch.path(name)); }

  Scratch scratch;
};

TensorDict sample() {
  TensorDict dict;
  dict.set("w", Tensor::from({1, NAN, 3, -INFINITY, 1, 3}, {2, 3}));
  dict.set("id", IntTensor::full({}, ~std::uint64_t{0}, {.dtype = DType::u64}));
  dict.set("mask", BoolTensor::from({true, false}));
  dict.set("é\x1B", Tensor::zeros({0, 2}));
  dict.metadata["note"] = "two\nlines";
  return dict;
}

TEST_F(Tool, InspectListsEveryTensorWithItsStatistics) {
  write("x.npz", sample());
  expect_output("inspect x.npz", 0,
                R"(name     dtype  shape                    min                   max         mean  std  NaN  inf
w        f32    [2, 3]                     1                     3            2    1    1    1
id       u64    []      18446744073709551615  18446744073709551615  1.84467e+19    0    0    0
mask     bool   [2]                    false                  true          0.5  0.5    0    0
é\u001b  f32    [0, 2]                     -                     -            -    -    0    0

4 tensors, 9 elements, 34 bytes
metadata note: two\nlines
)");
}

TEST_F(Tool, InspectKeepsTheSpreadOfALongTensorWithALargeMean) {
  write_tensor(scratch.path("x.npy"), IntTensor::arange(100'000) + 1'000'000'000'000'000);
  EXPECT_THAT(run("inspect x.npy").out, HasSubstr("1000000000000000  1000000000099999  1e+15  28867.5"));
}

TEST_F(Tool, ConvertKeepsEveryBitThroughEveryFormat) {
  write("a.safetensors", sample());
  expect_output("convert a.safetensors b.json", 0, "");
  expect_output("convert b.json c.npz", 0, "");
  expect_output("convert c.npz d.safetensors", 0, "");
  EXPECT_EQ(contents_of(scratch.path("d.safetensors")), contents_of(scratch.path("a.safetensors")));
  expect_output("diff a.safetensors b.json", 0, "");
}

TEST_F(Tool, ConvertPicksAndCasts) {
  TensorDict dict = sample();
  dict.set("half", Tensor::from({0.5, -2}, {.dtype = DType::bf16}));
  write("a.json", dict);
  expect_trouble("convert a.json b.npz", "kindling: cannot write b.npz: half is bf16");
  expect_output("convert a.json b.npz --floats f32", 0, "");
  dict.set("half", Tensor::from({0.5, -2}));
  expect_identical(read("b.npz"), dict);

  TensorDict large;
  large.set("w", Tensor::from({1e5}));
  write("large.json", large);
  expect_trouble("convert large.json c.json --floats f16", "w holds a number that is too large for f16");

  expect_trouble("convert b.npz c.npy", "holds one tensor, not 5");
  expect_trouble("convert b.npz c.npy --only v", "b.npz has no tensor named v");
  expect_output("convert --only=mask b.npz c.npy", 0, "");
  expect_values(read_tensor<BoolTensor>(scratch.path("c.npy")), {true, false});
}

TEST_F(Tool, DiffListsEveryDifference) {
  TensorDict dict = sample();
  dict.metadata["old"] = "";
  write("a.json", dict);
  dict.set("w", Tensor::from({1, NAN, 3.5, -INFINITY, 1, 1}, {2, 3}, {.dtype = DType::f64}));
  dict.set("id", IntTensor::full({}, ~std::uint64_t{1}, {.dtype = DType::u64}));
  dict.set("mask", BoolTensor::from({true}));
  dict.erase("é\x1B");
  dict.set("extra", Tensor::ones({}));
  dict.metadata = {{"note", "one"}, {"new", ""}};
  write("b.npz", dict);
  expect_output("diff a.json b.npz", 1, R"(w: dtypes f32 and f64
w: differs in 2 of 6 elements, by up to 2; first at [0, 2]: 3 and 3.5
id: differs in 1 of 1 element, by up to 1; first at []: 18446744073709551615 and 18446744073709551614
mask: shapes [2] and [1]
é\u001b: only in a.json
extra: only in b.npz
metadata note: "two\nlines" and "one"
metadata old: only in a.json
metadata new: only in b.npz
)");
}

TEST_F(Tool, DiffIsExactUnlessGivenATolerance) {
  const auto code = [&](double a, double b, const std::string& options) {
    write_tensor(scratch.path("a.npy"), Tensor::full({20'000}, a));
    write_tensor(scratch.path("b.npy"), Tensor::full({20'000}, b));
    return run("diff a.npy b.npy " + options).code;
  };
  EXPECT_EQ(code(0.0, -0.0, ""), 1);
  EXPECT_EQ(code(0.0, -0.0, "--atol 0"), 0);
  EXPECT_EQ(code(100, 101, "--atol 0.5"), 1);
  EXPECT_EQ(code(100, 101, "--atol 0.5 --rtol=5e-3"), 0);
  EXPECT_EQ(code(NAN, -NAN, ""), 0);
  EXPECT_EQ(code(NAN, 1, "--atol 9"), 1);
  EXPECT_EQ(code(1, INFINITY, "--rtol 1"), 1);
  EXPECT_EQ(code(INFINITY, INFINITY, "--rtol 1"), 0);
}

TEST_F(Tool, ReportsAFileThatItCannotRead) {
  expect_trouble("inspect absent.json", "kindling: cannot read absent.json: No such file");
  write("a.safetensors", sample());
  expect_trouble("diff a.safetensors absent.json", "absent.json");

  std::string damaged = contents_of(scratch.path("a.safetensors"));
  damaged.back() ^= 1;
  scratch.write("b.safetensors", damaged);
  expect_trouble("inspect b.safetensors", "on purpose, pass --no-verify");
  expect_output("diff --no-verify a.safetensors b.safetensors", 1,
                "mask: differs in 1 of 2 elements, by up to 1; first at [1]: false and true\n");
  expect_trouble("inspect a.safetensors >&-", "cannot write the output");
}

TEST_F(Tool, ExplainsItself) {
  const std::string usage = run("--help").out;
  EXPECT_THAT(usage, testing::StartsWith("Usage: kindling inspect FILE"));
  expect_output("convert -h", 0, usage);
  expect_trouble("", usage);
  expect_trouble("show x.json", "there is no command 'show'; see kindling --help");
  expect_trouble("inspect", "inspect needs 1 file, and got 0");
  expect_trouble("diff a b c", "diff needs 2 files, and got 3");
  expect_trouble("inspect x.json --atol 1", "inspect has no option '--atol'");
  expect_trouble("diff a b --rtol", "--rtol needs a value");
  expect_trouble("diff a b --rtol 1,5", "--rtol needs a number that is not negative, and got '1,5'");
  expect_trouble("convert a b --floats i8", "--floats needs f16, bf16, f32 or f64");
}

}  // namespace
}  // namespace kindling::test
