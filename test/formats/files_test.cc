#include "formats/files/files.h"

#include <csignal>

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/files/pending_files.h"
#include "test/support/helpers.h"

namespace headrace {
namespace {

/// While one exists, no file can grow past `bytes`, as on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &old_);
    const rlimit limit{bytes, old_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  FileSizeLimit(const FileSizeLimit&) = delete;
  FileSizeLimit& operator=(const FileSizeLimit&) = delete;
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &old_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit old_{};
};

TEST(OutputFiles, LeaveTheOldFilesAndNothingElseOnAFullDisk) {
  const ScratchFolder folder;
  const std::string old = folder.write("old.npy", "old");
  const std::vector<std::function<void()>> writers = {
      [&] { save_npy(Tensor::zeros(DType::kInt8, {100}), old); },  // which fails only on closing
      [&] { save_npy(Tensor::zeros(DType::kInt8, {100'000}), old); },
      [&] { save_module(parse("a_long_name = Const() value=int32<>[1]"), folder / "new.pbtxt"); },
      [&] { write_files({{old, "fits"}, {folder / "second", std::string(100, 'x')}}); }};
  for (const auto& write : writers) {
    const auto write_within_limit = [&] {
      const FileSizeLimit limit(20);
      write();
    };
    EXPECT_THAT(error_of(write_within_limit, ErrorCode::kIo),
                AllOf(HasSubstr(folder / ""), HasSubstr("cannot write it: File too large")));
    EXPECT_THAT(folder.names(), ElementsAre("old.npy"));
    EXPECT_EQ(read_file(old), "old");
  }
}

TEST(OutputFiles, AppearOnlyWhenPublished) {
  const ScratchFolder folder;
  PendingFiles().add(folder / "dropped", "x");
  PendingFiles files;
  files.add(folder / "a", "1");
  EXPECT_THAT(error_of([&] { files.add(folder / "absent/b", "2"); }, ErrorCode::kNotFound),
              HasSubstr("absent/b: cannot write it"));
  EXPECT_THAT(error_of([&] { files.add(folder / ".", "3"); }), HasSubstr("Is a directory"));
  EXPECT_FALSE(std::filesystem::exists(folder / "a"));
  files.publish();
  EXPECT_THAT(folder.names(), ElementsAre("a"));
  EXPECT_EQ(read_file(folder / "a"), "1");
}

TEST(OutputFiles, FollowLinksAndKeepPermissions) {
  namespace fs = std::filesystem;
  const ScratchFolder folder;
  fs::create_symlink("target", folder / "link");
  write_file(folder / "link", "first");
  fs::permissions(folder / "target", fs::perms::owner_all);
  write_file(folder / "link", "second");
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(read_file(folder / "target"), "second");
  EXPECT_EQ(fs::status(folder / "target").permissions(), fs::perms::owner_all);
  fs::create_symlink("loop", folder / "loop");
  EXPECT_THAT(error_of([&] { write_file(folder / "loop", ""); }), HasSubstr("symbolic links"));
}

TEST(OutputFiles, GoIntoAPipeAndDoNotReplaceIt) {
  const ScratchFolder folder;
  const std::string pipe = folder / "pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), S_IRWXU), 0);
  const int reader = open(pipe.c_str(), O_RDONLY | O_NONBLOCK);
  write_file(pipe, "abc");
  std::string bytes(3, '\0');
  EXPECT_EQ(read(reader, bytes.data(), bytes.size()), 3);
  close(reader);
  EXPECT_EQ(bytes, "abc");
  EXPECT_TRUE(std::filesystem::is_fifo(pipe));
}

TEST(InputFiles, AreReadWholeOrFail) {
  const ScratchFolder folder;
  for (const std::size_t size : {0, 1, 64 << 10, 200'000})
    EXPECT_TRUE(read_file(folder.write("a", std::string(size, 'x'))) == std::string(size, 'x'));
  EXPECT_THAT(error_of([&] { read_file(folder / "."); }, ErrorCode::kIo),
              HasSubstr("cannot read it: Is a directory"));
}

}  // namespace
}  // namespace headrace
