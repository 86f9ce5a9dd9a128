// The mean gains of a scene, each worked out by ns-3's chain of loss models when it is first needed.
#pragma once

#include <ns3/propagation-loss-model.h>

#include <utility>

#include "neighbours.h"
#include "phy.h"

namespace v2xlab {

using Phys = std::vector<ns3::Ptr<SidelinkPhy>>;

class MeanGains {
  public:
    MeanGains(const Settings& settings, const Phys& phys)
        : m_settings(settings), m_phys(phys), m_grid(settings.rangeM) {}

    // Forgets every gain; to be called when nodes have moved.
    void NodesMoved(const ns3::Ptr<ns3::PropagationLossModel>& loss) {
        m_loss = loss;
        m_gains.clear();
        m_rows.clear();
        m_runs.assign(m_phys.size(), {});
        if (m_settings.rangeM > 0) {
            m_returns.resize(m_phys.size());
            std::ranges::for_each(m_returns, [](auto& gains) { gains.clear(); });
            m_byRow.assign(m_phys.size(), kUnknown);
            m_grid.Clear();
            for (const auto& phy : m_phys) {
                if (phy->Present()) {
                    m_grid.Add(*phy->Where());
                }
            }
            m_grid.Sort(m_phys.size());
        }
    }

    // Antennas, noise figure and losses, linear. Zero from a node to itself, out of range, or if either is absent.
    double Between(const SidelinkPhy& from, const SidelinkPhy& to) {
        if (&from == &to || !from.Present() || !to.Present()) {
            return 0;
        }
        const std::size_t at = Find(RunOf(from), to);
        return at == kNone ? 0 : At(at, from, to);
    }

    // Under a limit on range, calls `reach` with each listening radio near `from`, and the gain to it.
    void ToNeighbours(const SidelinkPhy& from, auto reach) {
        const Run run = RunOf(from);
        for (std::size_t at = run.first; at < run.last; ++at) {
            if (SidelinkPhy& to = *m_phys[m_rows[at]]; to.Listening()) {
                reach(to, At(at, from, to));
            }
        }
    }

  private:
    static constexpr std::size_t kNone = SIZE_MAX;
    static constexpr double kUnknown = -1;

    // A sender's place in m_gains: one for every row, or under a limit on range for every neighbour in m_rows.
    struct Run {
        std::size_t first = kNone;
        std::size_t last = 0;
    };

    const Run& RunOf(const SidelinkPhy& from) {
        Run& run = m_runs[from.Index()];
        if (run.first == kNone) {
            run.first = m_gains.size();
            if (m_settings.rangeM > 0) {
                for (const auto& [row, gain] : m_returns[from.Index()]) {
                    m_byRow[row] = gain;
                }
                m_grid.Around(*from.Where(), [this](std::size_t row) {
                    m_rows.push_back(row);
                    m_gains.push_back(std::exchange(m_byRow[row], kUnknown));
                });
            } else {
                m_gains.resize(run.first + m_phys.size(), kUnknown);
            }
            run.last = m_gains.size();
        }
        return run;
    }

    std::size_t Find(const Run& run, const SidelinkPhy& to) const {
        if (!(m_settings.rangeM > 0)) {
            return run.first + to.Index();
        }
        const auto last = m_rows.begin() + run.last;
        const auto found = std::ranges::lower_bound(m_rows.begin() + run.first, last, m_grid.Rank(to.Index()), {},
                                                    [this](std::size_t row) { return m_grid.Rank(row); });
        return found != last && *found == to.Index() ? found - m_rows.begin() : kNone;
    }

    double At(std::size_t at, const SidelinkPhy& from, const SidelinkPhy& to) {
        if (m_gains[at] == kUnknown) {
            m_gains[at] = WorkOut(from, to);
            if (m_settings.rangeM > 0 && m_runs[to.Index()].first == kNone &&
                from.Where()->station == to.Where()->station) {
                m_returns[to.Index()].emplace_back(from.Index(), m_gains[at]);
            }
        }
        return m_gains[at];
    }

    double WorkOut(const SidelinkPhy& from, const SidelinkPhy& to) const {
        const double sendingDb = from.Where()->station ? m_settings.stationGainDbi : m_settings.vehicleGainDbi;
        const double receivingDb = to.Where()->station ? m_settings.stationGainDbi - m_settings.stationNoiseFigureDb
                                                       : m_settings.vehicleGainDbi - m_settings.vehicleNoiseFigureDb;
        return std::pow(10, m_loss->CalcRxPower(sendingDb + receivingDb, from.Where(), to.Where()) / 10);
    }

    const Settings& m_settings;
    const Phys& m_phys;
    ns3::Ptr<ns3::PropagationLossModel> m_loss;
    NeighbourGrid m_grid;
    std::vector<Run> m_runs;
    std::vector<std::uint32_t> m_rows;
    std::vector<double> m_gains;
    // Between nodes of one kind the gain is the same both ways, so it is left for the other end's run: row and gain.
    std::vector<std::vector<std::pair<std::uint32_t, double>>> m_returns;
    std::vector<double> m_byRow;  // unknown, except while a run is made
};

}  // namespace v2xlab
