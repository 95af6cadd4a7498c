#include "ops/cuda/runtime/idle_blocks.h"

#include "test/support/helpers.h"

namespace headrace::cuda {
namespace {

class IdleBlocksTest : public testing::Test {
 protected:
  std::array<char, 100> memory_{};
  std::vector<void*> freed_;
  IdleBlocks idle_{100, [this](const IdleBlocks::Block& block) { freed_.push_back(block.data); }};
};

TEST_F(IdleBlocksTest, ServeOnlyTheSameSizeOnTheSameStreamAndOnlyOnce) {
  idle_.put({&memory_[1], 60, 1});
  EXPECT_EQ(idle_.take(60, 0), nullptr);
  EXPECT_EQ(idle_.take(59, 1), nullptr);
  EXPECT_EQ(idle_.take(60, 1), &memory_[1]);
  EXPECT_EQ(idle_.take(60, 1), nullptr);
  idle_.put({&memory_[2], 100, 1});
  EXPECT_THAT(freed_, ElementsAre());
}

TEST_F(IdleBlocksTest, FreeTheOldestToStayWithinTheirBytes) {
  for (const int i : {1, 2, 3}) idle_.put({&memory_[i], 40, 0});
  idle_.put({&memory_[4], 101, 0});
  EXPECT_THAT(freed_, ElementsAre(&memory_[1], &memory_[4]));
  idle_.clear();
  EXPECT_THAT(freed_, ElementsAre(&memory_[1], &memory_[4], &memory_[2], &memory_[3]));
  EXPECT_EQ(idle_.take(40, 0), nullptr);
}

TEST_F(IdleBlocksTest, AreFewEnoughToSearch) {
  for (std::size_t i = 0; i <= IdleBlocks::kMostBlocks; ++i) idle_.put({&memory_[i + 1], 1, 0});
  EXPECT_THAT(freed_, ElementsAre(&memory_[1]));
}

}  // namespace
}  // namespace headrace::cuda
