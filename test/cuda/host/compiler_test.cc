#include "ops/cuda/codegen/compiler.h"

#include "formats/files/files.h"
#include "ops/cuda/codegen/architecture.h"
#include "test/cuda/host/scoped_variable.h"
#include "test/support/helpers.h"

namespace headrace::cuda {
namespace {

namespace fs = std::filesystem;

constexpr const char* kTinyKernel = "extern \"C\" __global__ void set(int* to) { *to = 1; }";

class CubinCache : public testing::Test {
 protected:
  const ScratchFolder folder_;
  const ScopedVariable chosen_{"HEADRACE_CACHE_DIR", folder_ / ""};
};

TEST_F(CubinCache, KeepsOneFileForEachSourceAndArchitecture) {
  const std::string cubin = compile_to_cubin(kTinyKernel, 90);
  EXPECT_THAT(cubin, testing::StartsWith("\177ELF"));
  ASSERT_EQ(folder_.names().size(), 1);
  const fs::path file = folder_ / folder_.names()[0];
  EXPECT_THAT(read_file(file),
              testing::ContainsRegex("^NVRTC [1-9][0-9.]+ .*sm_90 .*--fmad=false"));
  const auto long_ago = last_write_time(file) - std::chrono::hours(1);
  last_write_time(file, long_ago);
  EXPECT_EQ(compile_to_cubin(kTinyKernel, 90), cubin);
  EXPECT_TRUE(last_write_time(file) == long_ago);

  EXPECT_NE(compile_to_cubin(kTinyKernel, 80), cubin);
  compile_to_cubin(kTinyKernel + std::string("\n"), 90);
  EXPECT_EQ(folder_.names().size(), 3);
}

TEST_F(CubinCache, GivesPtxForACardThatIsNewerThanTheCompiler) {
  const std::string code = compile_to_cubin(kTinyKernel, 990);
  EXPECT_THAT(code, AllOf(HasSubstr(".target sm_"), HasSubstr(".entry set")));
  EXPECT_EQ(code.back(), '\0');  // the driver finds its end by that
  EXPECT_EQ(compile_to_cubin(kTinyKernel, 990), code);
}

TEST(Architecture, IsTheCardsOwnOrTheNearestOlderOne) {
  constexpr std::array kKnown = {75, 80, 90, 120};
  EXPECT_EQ(Architecture::for_card(80, kKnown).name(), "sm_80");
  EXPECT_EQ(Architecture::for_card(103, kKnown).name(), "compute_90");
  EXPECT_EQ(Architecture::for_card(130, kKnown).name(), "compute_120");
  EXPECT_THAT(error_of([&] { Architecture::for_card(61, kKnown); }),
              HasSubstr("capability 6.1, but the installed CUDA compiles only for 7.5 and later"));
}

TEST_F(CubinCache, ReplacesADamagedFile) {
  const std::string cubin = compile_to_cubin(kTinyKernel, 90);
  const std::string name = folder_.names().at(0);
  const std::string whole = read_file(folder_ / name);
  for (const std::string& damaged :
       {std::string(), whole.substr(0, whole.size() - 1), "M" + whole.substr(1), whole + "x"}) {
    folder_.write(name, damaged);
    EXPECT_EQ(compile_to_cubin(kTinyKernel, 90), cubin);
    EXPECT_EQ(read_file(folder_ / name), whole);
  }
}

TEST_F(CubinCache, DropsItsOldestFilesWhenFullAndNoOthers) {
  const std::array names = {"00000000000000aa.cubin", "00000000000000bb.cubin", "mine.cubin",
                            "00000000000000cc.cubin"};
  for (int hours = 0; const char* name : names) {
    const fs::path file = folder_.write(name, "");
    resize_file(file, 150 << 20);  // sparse
    last_write_time(file, last_write_time(file) - std::chrono::hours(++hours));
  }
  for (std::size_t i = 0; i < 200 && fs::exists(folder_ / names[1]); ++i)
    compile_to_cubin(kTinyKernel + std::string(i, ' '), 90);
  EXPECT_THAT(folder_.names(),
              AllOf(testing::IsSupersetOf({names[0], names[2]}), Not(testing::Contains(names[1])),
                    Not(testing::Contains(names[3]))));
}

TEST_F(CubinCache, IsNotNeeded) {
  const ScopedVariable unusable("HEADRACE_CACHE_DIR", folder_.write("file", "") + "/folder");
  EXPECT_THAT(compile_to_cubin(kTinyKernel, 90), testing::StartsWith("\177ELF"));
}

TEST_F(CubinCache, KeepsNothingOfAFailureWhichShowsTheLog) {
  EXPECT_THAT(error_of([] { compile_to_cubin("no_such_type x;", 90); }), HasSubstr("no_such_type"));
  EXPECT_THAT(folder_.names(), ElementsAre());
}

}  // namespace
}  // namespace headrace::cuda
