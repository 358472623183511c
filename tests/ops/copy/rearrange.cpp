// tile, the moves between depth and space, and the rarer copies: results known by hand, and
// refusals.
#include <cstdint>

#include <weft/operators.hpp>

#include "../counting.hpp"
#include "kernels.hpp"

using weft::Context;
using Indices = weft::Tensor<Index>;

TEST_CASE("tile by hand", "[ops]") {
  for_each_kernel(weft::tile_operator(), [](Context& context) {
    Floats y({4, 2});
    weft::tile(context, counting({2, 1}), y, {{2, 2}});
    CHECK(values(y) == Values{0, 0, 1, 1, 0, 0, 1, 1});
    weft::tile(context, y, y, {{1, 1}});
    CHECK(values(y) == Values{0, 0, 1, 1, 0, 0, 1, 1});
    CHECK_REFUSED("one number for each axis of f32[4, 2]", weft::tile(context, y, y, {{1}}));
    CHECK_REFUSED("negative or overflows", weft::tile(context, y, y, {{-1, 1}}));
    CHECK_REFUSED("negative or overflows", weft::tile(context, y, y, {{INT64_MAX, 1}}));
  });
}

TEST_CASE("depth_to_space and space_to_depth by hand", "[ops]") {
  const Floats deep = counting({1, 8, 1, 1});
  Floats wide({1, 2, 2, 2});
  weft::depth_to_space(deep, wide);
  CHECK(values(wide) == Values{0, 2, 4, 6, 1, 3, 5, 7});
  Floats back({1, 8, 1, 1});
  weft::space_to_depth(wide, back);
  CHECK(values(back) == values(deep));
  weft::depth_to_space(deep, wide, {.order = weft::BlockOrder::crd});
  CHECK(values(wide) == values(deep));

  CHECK_REFUSED("do not fill blocks of 3 x 3", weft::depth_to_space(deep, wide, {3}));
  CHECK_REFUSED("do not fill blocks of 3 x 3", weft::space_to_depth(wide, back, {3}));
  CHECK_REFUSED("the block size is 0", weft::depth_to_space(deep, wide, {0}));
  CHECK_REFUSED("it can be 1 to 2^30", weft::depth_to_space(deep, wide, {Index{1} << 32}));
}

TEST_CASE("one_hot leaves a line cold for an index that names no class", "[ops]") {
  Floats y({5, 2});
  const Floats indices({5}, {1.9F, -2, 2, NAN, -1e30F});
  const Floats off_and_on({2}, {0, 7});
  weft::call(Context{}, "one_hot", {indices, off_and_on}, {y}, weft::OneHotAttributes{.depth = 2});
  CHECK(values(y) == Values{0, 7, 7, 0, 0, 0, 0, 0, 0, 0});
}

TEST_CASE("reverse_sequence says which length is too long", "[ops]") {
  const Floats x({3, 2});
  const Indices lengths({2}, {3, 4});
  Floats y({3, 2});
  CHECK_REFUSED("lengths[1] is 4, but x has 3 steps",
                weft::call(Context{}, "reverse_sequence", {x, lengths}, {y}));
}

TEST_CASE("pack and unpack by hand", "[ops]") {
  const Context context;
  const weft::Tensor<std::uint8_t> codes({4}, {4, 0, 3, 1});  // Groups of 7 bits: 79, and 1.
  const weft::PackAttributes packing{.radix = 5, .group_size = 3, .count = 4};
  weft::Tensor<std::uint8_t> words({2});
  weft::call(context, "pack", {codes}, {words}, packing);
  CHECK(values(words) == Values{79 + 128, 0});
  weft::Tensor<std::uint8_t> back({4});
  weft::call(context, "unpack", {words}, {back}, packing);
  CHECK(values(back) == values(codes));

  CHECK_REFUSED("a code is not below the radix",
                weft::call(context, "pack", {codes}, {words},
                           weft::PackAttributes{.radix = 3, .group_size = 3}));
  CHECK_REFUSED(
      "a group must have 1 to 63 bits",
      weft::call(context, "pack", {codes}, {words}, weft::PackAttributes{.group_size = 63}));
  CHECK_REFUSED("is not the words of 4 codes",
                weft::call(context, "unpack", {codes}, {back}, packing));
}
