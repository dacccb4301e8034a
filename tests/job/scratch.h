// A directory of files for one test.

#ifndef TESTS_JOB_SCRATCH_H_
#define TESTS_JOB_SCRATCH_H_

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>

#include "gtest/gtest.h"

namespace limiter::job {

class Scratch {
 public:
  Scratch() { EXPECT_NE(mkdtemp(directory_.data()), nullptr); }
  Scratch(const Scratch&) = delete;
  ~Scratch() { std::filesystem::remove_all(directory_); }

  std::string Path(const std::string& name) const {
    return directory_ + "/" + name;
  }

  // Returns the file's path.
  std::string Write(const std::string& name, std::string_view bytes) const {
    std::ofstream(Path(name), std::ios::binary) << bytes;
    return Path(name);
  }

  std::string Read(const std::string& name) const {
    std::ostringstream bytes;
    bytes << std::ifstream(Path(name), std::ios::binary).rdbuf();
    return bytes.str();
  }

 private:
  std::string directory_ = testing::TempDir() + "limiter-job-XXXXXX";
};

}  // namespace limiter::job

#endif  // TESTS_JOB_SCRATCH_H_
