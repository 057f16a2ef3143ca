#pragma once

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <memory>
#include <string>

#include "support/files.hpp"

namespace kindling::test {

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

/// What `print` writes to a stream that is no terminal.
inline std::string printed(const std::function<void(std::FILE*)>& print) {
  const Scratch scratch;
  print(File(std::fopen(scratch.path("output").c_str(), "w"), std::fclose).get());
  return contents_of(scratch.path("output"));
}

/// What `print` writes to a terminal of this width.
inline std::string shown(unsigned short columns, const std::function<void(std::FILE*)>& print) {
  setenv("TERM", "xterm", 1);
  const File screen(fdopen(posix_openpt(O_RDWR | O_NOCTTY), "r"), std::fclose);
  const int descriptor = fileno(screen.get());
  const winsize size{24, columns, 0, 0};
  EXPECT_EQ(unlockpt(descriptor), 0);
  EXPECT_EQ(ioctl(descriptor, TIOCSWINSZ, &size), 0);
  print(File(fdopen(open(ptsname(descriptor), O_WRONLY | O_NOCTTY), "w"), std::fclose).get());
  std::string text;
  for (char byte = 0; read(descriptor, &byte, 1) == 1;) text += byte == '\x1b' ? '^' : byte;
  return text;
}

}  // namespace kindling::test
