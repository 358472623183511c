// How softmax, the norms and the reductions divide their work. A line is the elements that are
// reduced together, and a team is the work-items that share one line: from a single item to a whole
// group.
//
// Neighbouring items should read neighbouring elements, so teams lie in a group in one of two ways.
// With four teams a to d, the items are:
//
//   a a a a b b b b c c c c d d d d     where a line's elements are closest in memory
//   a b c d a b c d a b c d a b c d     side by side, where the lines are closest
#pragma once

#include <bit>
#include <string>

#include <weft/backends/gpu/recipe.hpp>

namespace weft::detail::gpu {

inline constexpr std::string_view team_code = R"(
typedef struct {
  int size, member;
  int first, gap;  // Member m is item first + m * gap of the group.
  Index line;
  bool is_spare;  // Past the last line. It repeats that one, to reach the barriers, and writes nothing.
} Team;

INLINE Team team_for(Index lines, int size, bool side_by_side) {
  const int teams = GROUP_SIZE / size, item = ITEM_IN_GROUP;
  const int team = side_by_side ? item % teams : item / size;
  const Index line = GROUP * teams + team;
  const Team found = {size, side_by_side ? item / teams : item % size,
                      side_by_side ? team : team * size, side_by_side ? teams : 1,
                      min(line, lines - 1), line >= lines};
  return found;
}

#define PLUS(a, b) ((a) + (b))

// Defines an all-reduce: `name` combines the members' own values, and gives each member the result.
// First 16 members each combine every 16th value, and then all combine those 16. `shared` has room
// for 512 values, 256 for each round.
#define ACROSS_TEAM(name, Partial, combine) \
  INLINE Partial name(OPERANDS, Team team, __local Partial* shared, Partial own) { \
    __local Partial* first = shared + team.first; \
    first[team.member * team.gap] = own; \
    BARRIER; \
    if (team.member < 16) { \
      for (int other = team.member + 16; other < team.size; other += 16) { \
        own = combine(own, first[other * team.gap]); \
      } \
      first[256 + team.member * team.gap] = own; \
    } \
    BARRIER; \
    own = first[256]; \
    for (int other = 1; other < min(team.size, 16); ++other) { \
      own = combine(own, first[256 + other * team.gap]); \
    } \
    return own; \
  }
)";

/// How many elements of a line a member keeps in registers. Teams are sized to leave it no more.
inline constexpr Index kept_elements = 16;

/// This many neighbouring items read whole cache lines.
inline constexpr Index least_neighbours = 32;

struct Teams {
  Index lines;
  Index size = 1;
  bool side_by_side;

  /// `along` and `across` are the input's strides within a line and from one to the next.
  Teams(Index group_size, Index count, Index length, Index along, Index across, bool is_sequential)
      : lines{count}, side_by_side{count > 1 && magnitude(across) < magnitude(along)} {
    if (is_sequential) {
      return;
    }
    const auto power_of_two_from = [](Index items) {
      return static_cast<Index>(std::bit_ceil(static_cast<std::size_t>(larger(items, 1))));
    };
    const Index wanted = power_of_two_from(divide_up(length, kept_elements));
    if (side_by_side) {
      const Index fewest_teams = smaller(power_of_two_from(count), least_neighbours);
      size = smaller(wanted, larger(group_size / fewest_teams, 1));
    } else {
      const Index fewest_members = smaller(power_of_two_from(length), least_neighbours);
      size = smaller(larger(wanted, fewest_members), group_size);
    }
  }

  /// Gives the code `name`, its own team, and launches `kernel` for them all.
  void add(ProgramBuilder& program, const std::string& name, const std::string& kernel) const {
    program.number(name + "_LINES", lines);
    program.number(name + "_SIZE", size);
    program.number(name + "_SIDE_BY_SIDE", side_by_side);
    program.define(name, {"team_for(", name, "_LINES, ", name, "_SIZE, ", name, "_SIDE_BY_SIDE)"});
    program.launch(kernel, checked_product(lines, size), program.group_size());
  }
};

}  // namespace weft::detail::gpu
