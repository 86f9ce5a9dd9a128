// Finds the nodes within range of one, at a cost that grows with their number: a grid of cells as wide as the range.
#pragma once

#include "placement.h"

namespace v2xlab {

class NeighbourGrid {
  public:
    // A little wider, so that rounding cannot put two nodes in range two cells apart.
    explicit NeighbourGrid(double rangeM) : m_rangeM(rangeM), m_cellM(std::max(rangeM, 1.0) * 1.001) {}

    void Clear() { m_entries.clear(); }
    void Add(const Placement& node) { m_entries.push_back({CellOf(node), node.atM.x, node.atM.y, node.row}); }

    // To be called when all of `rows` that hold a node are added.
    void Sort(std::size_t rows) {
        std::ranges::stable_sort(m_entries, {}, &Entry::cell);
        m_ranks.resize(rows);
        for (std::size_t rank = 0; rank < m_entries.size(); ++rank) {
            m_ranks[m_entries[rank].row] = rank;
        }
    }

    // Calls `found` with the row of every other node within range on the ground.
    void Around(const Placement& node, auto found) const {
        const auto [column, line] = CellOf(node);
        for (std::int64_t near = column - 1; near <= column + 1; ++near) {
            auto entry = std::ranges::lower_bound(m_entries, Cell{near, line - 1}, {}, &Entry::cell);
            for (; entry != m_entries.end() && entry->cell <= Cell{near, line + 1}; ++entry) {
                const double dxM = entry->xM - node.atM.x;
                const double dyM = entry->yM - node.atM.y;
                if (dxM * dxM + dyM * dyM <= m_rangeM * m_rangeM && entry->row != node.row) {
                    found(entry->row);
                }
            }
        }
    }

    // `Around` finds nodes in the order of their ranks.
    std::size_t Rank(std::size_t row) const { return m_ranks[row]; }

  private:
    using Cell = std::pair<std::int64_t, std::int64_t>;

    struct Entry {
        Cell cell;
        double xM;
        double yM;
        std::size_t row;
    };

    Cell CellOf(const Placement& node) const {
        return {std::llrint(std::floor(node.atM.x / m_cellM)), std::llrint(std::floor(node.atM.y / m_cellM))};
    }

    double m_rangeM;
    double m_cellM;
    std::vector<Entry> m_entries;
    std::vector<std::size_t> m_ranks;
};

}  // namespace v2xlab
