#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "files/bits.hpp"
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

constexpr const char* every_format[] = {"x.safetensors", "x.json", "x.npz", "x.npy"};

/// Under a limit on the size of files, with its signal ignored, a write fails part of the way as on a full disk.
TEST(FileSystem, AFullDiskLeavesTheOldFileAndNothingElse) {
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  const TensorDict large = ones(300);
  for (const char* name : every_format) {
    const Scratch scratch;
    const std::string path = scratch.path(name);
    write_tensors(path, large);
    const rlim_t needed = contents_of(path).size();
    write_tensors(path, ones(2));
    const std::string old = contents_of(path);
    for (rlim_t lacking = 1; lacking <= needed; lacking += 37) {
      const auto write_to_a_full_disk = [&] {
        const Limit room(RLIMIT_FSIZE, needed - lacking);
        write_tensors(path, large);
      };
      expect_error(write_to_a_full_disk, {"cannot write", name, "too large"});
      EXPECT_EQ(contents_of(path), old);
      EXPECT_EQ(scratch.names(), Names{name});
    }
  }
  EXPECT_NE(std::signal(SIGXFSZ, handler), SIG_ERR);
}

/// The same limit's signal marks the moment for the kill.
void be_killed_writing(const std::string& path, const TensorDict& dict, rlim_t after_bytes) {
  if (std::signal(SIGXFSZ, [](int /*signal*/) { kill(getpid(), SIGKILL); }) == SIG_ERR) return;
  const Limit room(RLIMIT_FSIZE, after_bytes);
  write_tensors(path, dict);
}

TEST(FileSystemDeathTest, AKillDuringAWriteLeavesTheOldFile) {
  const TensorDict large = ones(5000);
  for (const char* name : every_format) {
    const Scratch scratch;
    const std::string path = scratch.path(name);
    write_tensors(path, large);
    const rlim_t needed = contents_of(path).size();
    write_tensors(path, ones(2));
    for (const rlim_t after_bytes : {rlim_t{0}, needed / 2, needed - 1}) {
      EXPECT_EXIT(be_killed_writing(path, large, after_bytes), testing::KilledBySignal(SIGKILL), "");
      expect_values(read_tensor(path), {1, 1});
    }
    write_tensors(path, ones(3));
    expect_values(read_tensor(path), {1, 1, 1});
  }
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
  expect_error([&] { write_tensors(scratch.path("x.bin"), {}); }, {"x.bin", "one of .safetensors, .json, .npz, .npy"});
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
  const std::string zipped = "PK\3\4" + std::string(22, '\0') + little_endian(16, 4) + "archive/data.pkl";
  expect_advice(scratch.write("model.pt", "anything"), "/model.safetensors\")");
  expect_advice(scratch.write("zipped.bin", zipped), "/zipped.safetensors\")");
  expect_advice(scratch.write("old.safetensors", "\x80\x02\x8A\x0A"), "/old.safetensors.safetensors\")");
}

TEST(FileSystem, AnArrayNamedLikeAPickleIsNotTakenForOne) {
  const Scratch scratch;
  TensorDict dict;
  dict.set("archive/data.pkl", Tensor::ones({}));
  write_tensors(scratch.path("x.npz"), dict);
  expect_identical(read_tensors(scratch.path("x.npz")), dict);
}

TEST(FileSystem, AFileUnderTheWrongExtensionIsRecognised) {
  const Scratch scratch;
  for (const std::string right : every_format) {
    write_tensors(scratch.path(right), ones(1));
    for (const std::string wrong : every_format) {
      if (wrong == right) continue;
      const std::string path = scratch.write("misnamed" + wrong.substr(1), contents_of(scratch.path(right)));
      expect_error([&] { read_tensors(path); }, {"looks like a " + right.substr(1) + " file"});
    }
  }
}

TEST(FileSystem, AFailedDownloadIsRecognised) {
  const Scratch scratch;
  const std::string path = scratch.write("x.safetensors", "version https://git-lfs.github.com/spec/v1\n");
  expect_error([&] { read_tensors(path); }, {"git lfs pull"});
  expect_error([&] { read_tensors(scratch.write("x.npz", "<!DOCTYPE html>")); }, {"it is a web page"});
}

}  // namespace
}  // namespace kindling::test
