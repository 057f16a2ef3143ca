#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "kindling/tensor_files.hpp"
#include "support/expect.hpp"
#include "support/files.hpp"

namespace kindling::test {
namespace {

using Names = std::vector<std::string>;

TensorDict ones(std::int64_t count) {
  TensorDict dict;
  dict.set("w", Tensor::ones({count}));
  return dict;
}

/// Lowers one of this process's limits for a scope.
class Limit {
 public:
  Limit(int resource, rlim_t most) : resource_(resource) {
    getrlimit(resource, &before_);
    const rlimit lowered{most, before_.rlim_max};
    setrlimit(resource, &lowered);
  }
  Limit(const Limit&) = delete;
  Limit& operator=(const Limit&) = delete;
  ~Limit() { setrlimit(resource_, &before_); }

 private:
  int resource_;
  rlimit before_ = {};
};

/// The system signals SIGXFSZ part of the way through, and if that is ignored the write fails as on a full disk.
void write_past_a_limit(const std::string& path, const TensorDict& dict) {
  const Limit no_core_dump(RLIMIT_CORE, 0);
  const Limit file_size(RLIMIT_FSIZE, 4096);
  write_tensors(path, dict);
}

TEST(FileSystem, AFailedWriteLeavesTheOldFileAndNothingElse) {
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  for (const char* name : {"x.safetensors", "x.json"}) {
    const Scratch scratch;
    write_tensors(scratch.path(name), ones(2));
    expect_error([&] { write_past_a_limit(scratch.path(name), ones(5000)); }, {"cannot write", name, "too large"});
    expect_values(read_tensors(scratch.path(name)).get("w"), {1, 1});
    EXPECT_EQ(scratch.names(), Names{name});
  }
  EXPECT_NE(std::signal(SIGXFSZ, handler), SIG_ERR);
}

TEST(FileSystemDeathTest, AKillDuringAWriteLeavesTheOldFile) {
  const Scratch scratch;
  const std::string path = scratch.path("x.safetensors");
  write_tensors(path, ones(2));
  const TensorDict large = ones(5000);
  const auto die_writing = [&] {
    if (std::signal(SIGXFSZ, SIG_DFL) != SIG_ERR) write_past_a_limit(path, large);
  };
  EXPECT_EXIT(die_writing(), testing::KilledBySignal(SIGXFSZ), "");
  expect_values(read_tensors(path).get("w"), {1, 1});
}

TEST(FileSystem, ReplacingKeepsLinksAndPermissions) {
  const Scratch scratch;
  const std::string target = scratch.write("epoch3.json", "old");
  ASSERT_EQ(chmod(target.c_str(), 0660), 0);
  ASSERT_EQ(symlink("epoch3.json", scratch.path("latest.json").c_str()), 0);
  write_tensors(scratch.path("latest.json"), ones(1));
  expect_values(read_tensors(target).get("w"), {1});
  struct stat status = {};
  ASSERT_EQ(stat(target.c_str(), &status), 0);
  EXPECT_EQ(status.st_mode & 0777, 0660);
}

TEST(FileSystem, NamesWhatIsWrongWithAPath) {
  const Scratch scratch;
  ASSERT_EQ(mkdir(scratch.path("folder.json").c_str(), 0700), 0);
  ASSERT_EQ(mkfifo(scratch.path("pipe.json").c_str(), 0600), 0);
  ASSERT_EQ(symlink("loop.json", scratch.path("loop.json").c_str()), 0);
  expect_error([&] { read_tensors(scratch.path("absent.json")); }, {"absent.json", "No such file"});
  expect_error([&] { read_tensors(scratch.path("folder.json")); }, {"is a directory"});
  expect_error([&] { read_tensors(scratch.path("pipe.json")); }, {"not a regular file"});
  expect_error([&] { read_tensors(scratch.write("empty.json", "")); }, {"it is empty"});
  expect_error([&] { write_tensors(scratch.path("no/x.json"), {}); }, {"no/x.json", "directory does not exist"});
  expect_error([&] { write_tensors(scratch.path("pipe.json"), {}); }, {"not a regular file"});
  expect_error([&] { write_tensors(scratch.path("loop.json"), {}); }, {"form a loop"});
  expect_error([&] { write_tensors(scratch.path("x.bin"), {}); }, {"x.bin", ".safetensors or .json"});
}

TEST(FileSystem, AnExtensionMayBeInCapitals) {
  const Scratch scratch;
  write_tensors(scratch.path("X.JSON"), ones(1));
  EXPECT_TRUE(contents_of(scratch.path("X.JSON")).starts_with('{'));
}

TEST(FileSystem, APickleIsRefusedWithThePythonThatConvertsIt) {
  const Scratch scratch;
  const auto expect_advice = [](const std::string& path, std::string_view converted) {
    expect_error([&] { read_tensors(path); },
                 {"PyTorch pickle", "torch.load(\"" + path + '"', "save_file(", converted});
  };
  expect_advice(scratch.write("model.pt", "anything"), "/model.safetensors\")");
  expect_advice(scratch.write("zipped.bin", "PK\x03\x04 archive/data.pkl"), "/zipped.safetensors\")");
  expect_advice(scratch.write("old.safetensors", "\x80\x02\x8A\x0A"), "/old.safetensors.safetensors\")");
}

TEST(FileSystem, AGitLfsPointerIsRecognised) {
  const Scratch scratch;
  const std::string path = scratch.write("x.safetensors", "version https://git-lfs.github.com/spec/v1\n");
  expect_error([&] { read_tensors(path); }, {"git lfs pull"});
}

}  // namespace
}  // namespace kindling::test
