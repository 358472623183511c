// Scores rows with a forest that layout.hpp has flattened.
//
// One walk down a tree is a chain of dependent loads, which leaves the processor waiting. So eight
// walks are interleaved: eight rows down one tree or, for the rows left over, one row down eight
// trees. The walks are independent and have no branch, so the processor overlaps their loads.
//
// A lane here is one of those walks, in scalar code. Vectors would not help, since a gather costs
// as many loads. So this one kernel serves every instruction set.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include <weft/backends/cpu/forest/layout.hpp>
#include <weft/registry/kernel.hpp>

namespace weft::detail {

/// Scores one block of rows at a time, in one thread's share of the workspace. Key has 32 bits for
/// features that a float holds exactly, and otherwise 64.
template <class Key>
class ForestWalker {
 public:
  ForestWalker(const Call& call, std::byte* workspace, Index block_rows)
      : call_{call},
        trees_{*call.attributes<TreeAttributes>().forest.trees},
        layout_{*call.attributes<TreeAttributes>().forest.layout},
        keys_per_group_{(std::ssize(layout_.columns) + 1) * tree_lanes},
        sums_{reinterpret_cast<double*>(workspace)},
        keys_{reinterpret_cast<Key*>(sums_ + block_rows * trees_.scores)} {}

  void run(Range rows) const {
    read_keys(rows);
    std::fill_n(sums_, rows.size * trees_.scores, trees_.no_votes());
    if (layout_.has_one_vote) {
      add_votes<true>(rows.size);
    } else {
      add_votes<false>(rows.size);
    }
    for (Index row = 0; row < rows.size; ++row) {
      write_row(call_, rows.begin + row, sums_ + row * trees_.scores);
    }
  }

 private:
  using Real = std::conditional_t<sizeof(Key) == 4, float, double>;
  using Node = ForestLayout::Node;
  static constexpr Index nodes_per_cache_line = 64 / sizeof(Node);
  using Positions = std::size_t[tree_lanes];

  [[nodiscard]] Key* keys_of(Index row) const {
    return keys_ + row / tree_lanes * keys_per_group_ + row % tree_lanes;
  }

  void read_keys(Range rows) const {
    const Operand& x = call_.inputs[0];
    if (x.desc.dtype() == dtype_of<Real>) {
      read_keys(rows, [data = static_cast<const Real*>(x.data)](Index i) { return data[i]; });
    } else {
      read_keys(rows,
                [&](Index i) { return static_cast<Real>(value_at(x.desc.dtype(), x.data, i)); });
    }
  }

  template <class Read>
  WEFT_NOINLINE void read_keys(Range rows, const Read read) const {
    const Matrix x = last_two_axes(call_.input(0));
    Index row = 0;
    for (; row + tree_lanes <= rows.size; row += tree_lanes) {
      read_lanes<tree_lanes>(x, rows.begin + row, read, keys_of(row));
    }
    for (; row < rows.size; ++row) {
      read_lanes<1>(x, rows.begin + row, read, keys_of(row));
    }
  }

  /// Converts `count` rows to keys. It chooses with masks, so that the compiler can vectorise it.
  template <int count, class Read>
  WEFT_INLINE void read_lanes(const Matrix& x, Index row, const Read& read, Key* keys) const {
    std::fill_n(keys, count, 0);  // Column 0, which the leaves read.
    for (const auto [feature, missing_is_high] : layout_.columns) {
      Real values[count];
      WEFT_UNROLL
      for (int lane = 0; lane < count; ++lane) {
        values[lane] = read(x.offset(row + lane, feature));
      }
      keys += tree_lanes;
      const Key missing_key = Key{0} - (missing_is_high ? 1 : 0);
      for (int lane = 0; lane < count; ++lane) {
        const Key is_missing = Key{0} - (std::isnan(values[lane]) ? 1 : 0);
        keys[lane] = (key_of<Key>(values[lane]) & ~is_missing) | (missing_key & is_missing);
      }
    }
  }

  /// Takes each lane from `at` to its leaf. KeyStride is 1 if each lane has a row of its own, and 0
  /// if they share one.
  template <int KeyStride>
  WEFT_INLINE void walk(Positions& at, const Key* keys, Index unchecked_depth,
                        Index most_depth) const {
    const Node* nodes = layout_.nodes.data();
    const std::uint64_t* wide_bounds = layout_.wide_bounds.data();
    const auto descend = [&]() WEFT_INLINE_LAMBDA {
      std::size_t total = 0;
      WEFT_UNROLL
      for (std::size_t lane = 0; lane < tree_lanes; ++lane) {
        const Node& node = nodes[at[lane]];
        const auto bound =
            static_cast<Key>(sizeof(Key) == 4 ? node.payload[0] : wide_bounds[at[lane]]);
        at[lane] =
            std::size_t{node.child} + (bound < (keys + lane * KeyStride)[node.column] ? 1 : 0);
        total += at[lane];
      }
      return total;
    };
    for (Index depth = 0; depth < unchecked_depth; ++depth) {
      descend();
    }
    // A step from a branch always leads to a later node. So the sum of the positions stops changing
    // exactly when every lane is at a leaf.
    for (std::size_t before = 0; most_depth > unchecked_depth; --most_depth) {
      const std::size_t total = descend();
      if (total == before) {
        break;
      }
      before = total;
    }
  }

  template <bool has_one_vote>
  WEFT_INLINE void add_leaf(std::size_t at, Index target, double* sums) const {
    const auto& payload = layout_.nodes[at].payload;
    if constexpr (has_one_vote) {
      sums[target] += std::bit_cast<double>(payload);
    } else {
      for (std::size_t i = payload[0]; i < payload[1]; ++i) {
        const Trees::Vote& vote = layout_.votes[i];
        sums[vote.target] = with_vote(trees_.aggregate, sums[vote.target], vote.weight);
      }
    }
  }

  template <bool has_one_vote>
  void add_votes(Index rows) const {
    const Index grouped = rows / tree_lanes * tree_lanes;
    for (std::size_t tree = 0; grouped > 0 && tree < layout_.trees.size(); ++tree) {
      walk_rows_down_tree<has_one_vote>(tree, grouped);
    }
    for (Index row = grouped; row < rows; ++row) {
      walk_row_down_trees<has_one_vote>(row);
    }
  }

  template <bool has_one_vote>
  WEFT_NOINLINE void walk_rows_down_tree(std::size_t root, Index rows) const {
    const ForestLayout::Tree tree = layout_.trees[root];
    const Index scores = trees_.scores;
    const Key* keys = keys_;
    // Each group of rows prefetches a part of the next tree. A few groups get only as far as its
    // top.
    const Range next = layout_.nodes_below(root + 1);
    const Node* ahead = layout_.nodes.data() + next.begin;
    const Index prefetch_count =
        smaller(next.size / (rows / tree_lanes), tree_lanes * tree.most_depth);
    for (double *sums = sums_, *end = sums + rows * scores; sums != end; keys += keys_per_group_) {
      for (Index i = 0; i < prefetch_count; i += nodes_per_cache_line) {
        __builtin_prefetch(ahead + i, 0, 2);
      }
      ahead += prefetch_count;
      Positions at;
      WEFT_UNROLL
      for (std::size_t& position : at) {
        position = root;
      }
      walk<1>(at, keys, tree.unchecked_depth, tree.most_depth);
      WEFT_UNROLL
      for (const std::size_t position : at) {
        add_leaf<has_one_vote>(position, tree.target, sums);
        sums += scores;
      }
    }
  }

  template <bool has_one_vote>
  WEFT_NOINLINE void walk_row_down_trees(Index row) const {
    const std::size_t count = layout_.trees.size();
    const ForestLayout::Tree* trees = layout_.trees.data();
    const Key* keys = keys_of(row);
    double* sums = sums_ + row * trees_.scores;
    for (std::size_t first = 0; first < count; first += tree_lanes) {
      Positions at;
      Index most_depth = 0;
      WEFT_UNROLL
      for (std::size_t lane = 0; lane < tree_lanes; ++lane) {
        // Lanes past the last tree repeat the first lane's walk, and are ignored.
        at[lane] = first + lane < count ? first + lane : first;
        most_depth = larger(most_depth, trees[at[lane]].most_depth);
      }
      walk<0>(at, keys, trees[first].unchecked_depth, most_depth);
      WEFT_UNROLL
      for (std::size_t lane = 0; lane < tree_lanes; ++lane) {
        if (first + lane < count) {
          add_leaf<has_one_vote>(at[lane], trees[first + lane].target, sums);
        }
      }
    }
  }

  const Call& call_;
  const CheckedTrees& trees_;
  const ForestLayout& layout_;
  Index keys_per_group_;
  double* sums_;
  Key* keys_;
};

struct ForestPlan {
  /// A block's keys and sums take about a quarter of L2. Each tree is fetched once for a block.
  static constexpr Index cache_share = 4;

  bool is_wide;  ///< Whether a float cannot hold every feature.
  Index block_rows;
  Index part_bytes;
  int parts;

  ForestPlan(const Problem& problem, const KernelPlan& plan) {
    const auto& [trees, layout] = problem.attributes<TreeAttributes>().forest;
    const DType type = problem.input(0).dtype();
    const Index rows = problem.input(0).size(-2);
    const Index columns = std::ssize(layout->columns) + 1;
    is_wide = type != DType::f32 && size_of(type) >= 4;
    const Index row_bytes = columns * (is_wide ? 8 : 4) + trees->scores * Index{sizeof(double)};
    block_rows =
        round_up(smaller(rows, 1 + plan.cache_bytes / cache_share / row_bytes), tree_lanes);
    part_bytes = round_up(block_rows * row_bytes, 64);
    parts = parts_for(
        plan.threads, rows,
        2 * static_cast<double>(rows) * (layout->mean_steps + static_cast<double>(columns)));
  }
};

inline RunStatus run_forest(const Call& call) noexcept {
  const auto& plan = call.plan.state<ForestPlan>();
  parallel_for(call.executor, plan.parts, call.input(0).size(-2),
               [&](Index begin, Index end, int part) {
                 std::byte* workspace = call.workspace + part * plan.part_bytes;
                 for (Index first = begin; first < end; first += plan.block_rows) {
                   const Range rows{first, smaller(plan.block_rows, end - first)};
                   if (plan.is_wide) {
                     ForestWalker<std::uint64_t>{call, workspace, plan.block_rows}.run(rows);
                   } else {
                     ForestWalker<std::uint32_t>{call, workspace, plan.block_rows}.run(rows);
                   }
                 }
               });
  return {};
}

inline void plan_forest(const Problem& problem, KernelPlan& plan) {
  const auto& state = plan.emplace<ForestPlan>(problem, plan);
  plan.workspace_bytes = state.parts * state.part_bytes;
}

constexpr Kernel forest_kernel(const char* name) {
  return {.name = name,
          .backend = "cpu",
          .plan = plan_forest,
          .run = run_forest,
          .unless_reproducible = always_reproducible};
}

}  // namespace weft::detail
