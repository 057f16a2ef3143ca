#include "cuda/jit/kernel_cache.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <thread>

#include "support/files.hpp"

namespace kindling::detail::cuda {
namespace {

using test::Scratch;

TEST(KernelCache, FindsWhatWasStoredUnderTheSameKey) {
  const Scratch folder;
  const std::string code("co\0de", 5);
  KernelCache(folder.path("made/here")).store("key", code);
  const KernelCache cache(folder.path("made/here"));
  EXPECT_EQ(cache.find("key"), code);
  EXPECT_EQ(cache.find("ke"), std::nullopt);
}

TEST(KernelCache, LetsOtherUsersReadAnEntryButNotWriteIt) {
  const Scratch folder;
  KernelCache(folder.path("")).store("key", "code");
  EXPECT_EQ(std::filesystem::status(folder.path(folder.names().at(0))).permissions(), std::filesystem::perms{0644});
}

TEST(KernelCache, PassesOverAnotherUsersEntry) {
  const Scratch folder;
  const KernelCache cache(folder.path(""));
  cache.store("key", "code");
  ASSERT_EQ(cache.find("key"), "code");
  if (chown(folder.path(folder.names().at(0)).c_str(), geteuid() + 1, getegid()) != 0)
    GTEST_SKIP() << "only root can give a file away";
  EXPECT_EQ(cache.find("key"), std::nullopt);
}

TEST(KernelCache, PassesOverADamagedEntryAndReplacesIt) {
  const Scratch folder;
  const KernelCache cache(folder.path(""));
  cache.store("key", "code");
  const std::string name = folder.names().at(0);
  const std::string whole = test::contents_of(folder.path(name));
  for (std::size_t i = 0; i < whole.size(); ++i) {
    std::string flipped = whole;
    flipped[i] ^= 1;
    for (const std::string& damaged : {flipped, whole.substr(0, i)}) {
      folder.write(name, damaged);
      EXPECT_EQ(cache.find("key"), std::nullopt) << damaged;
    }
  }
  cache.store("key", "code");
  EXPECT_EQ(cache.find("key"), "code");

  cache.store("other", "other code");
  for (const std::string& other : folder.names()) folder.write(other, whole);
  EXPECT_EQ(cache.find("other"), std::nullopt);
}

TEST(KernelCache, KeepsNothingWhereItCannotWrite) {
  const Scratch folder;
  for (const std::string& directory : {folder.write("file", "text") + "/below", std::string()}) {
    const KernelCache cache(directory);
    cache.store("key", "code");
    EXPECT_EQ(cache.find("key"), std::nullopt);
  }

  const Scratch blocked;
  const KernelCache cache(blocked.path(""));
  cache.store("key", "code");
  const std::vector<std::string> names = blocked.names();
  std::filesystem::remove(blocked.path(names.at(0)));
  std::filesystem::create_directory(blocked.path(names[0]));
  cache.store("key", "code");
  EXPECT_EQ(cache.find("key"), std::nullopt);
  EXPECT_EQ(blocked.names(), names);
}

TEST(KernelCache, ShowsWritersThatRaceOnlyWholeEntries) {
  const Scratch folder;
  const std::string code(100'000, 'x');
  const auto race = [&] {
    const KernelCache cache(folder.path(""));
    for (int i = 0; i < 20; ++i) {
      cache.store("key", code);
      EXPECT_TRUE(cache.find("key") == code);
    }
  };
  std::jthread other(race);
  race();
  other.join();
  EXPECT_EQ(folder.names().size(), 1);
}

TEST(KernelCache, StaysWithinItsBoundAndRemovesOnlyItsOwnFiles) {
  const Scratch folder;
  const std::string notes = folder.write("notes", "mine");
  const KernelCache cache(folder.path(""), 4);
  for (int i = 0; i < 20; ++i) cache.store(std::to_string(i), "code");
  EXPECT_GT(folder.names().size(), 1);
  EXPECT_LE(folder.names().size(), 5);
  EXPECT_EQ(test::contents_of(notes), "mine");
}

}  // namespace
}  // namespace kindling::detail::cuda
