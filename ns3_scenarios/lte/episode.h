// One episode on one network, in the task's terms: L links, of which U have a UE, C cells and S blocks.
// The decision of slot t is on the air two TTIs later, where it meets the gains that came with it.
#pragma once

#include <ns3/lte-chunk-processor.h>

#include "network.h"

namespace v2xlab::lte {

// What a report holds for each link and block. An answer has one more plane after these, the gain that CQI stands for.
enum Plane { kSignalMw, kInterferenceMw, kSinr, kFromOthersMw, kPlanes };

// What became of one decision.
struct Result {
    std::vector<double> bits;            // (L)
    std::vector<double> planes;          // (kPlanes, L, S)
    std::vector<std::uint32_t> bitmaps;  // (UEs) the groups that it used
};

class Episode {
  public:
    // Attaches the UEs, and lets them report CQI on the channel of the TTIs before the first transmission.
    Episode(const Carrier& carrier, const Message& attach)
        : links(attach.Size("cell", 0)),
          m_carrier(carrier),
          m_cells(attach.Size("gains", 2)),
          m_powerMw(attach.Scalar<double>("block_mw")),
          m_network(carrier, m_cells, ListUes(attach.Array<const std::int64_t>("cell", {links}))),
          m_sinr(m_linkOf.size(), ns3::Values(carrier.resourceBlocks)),
          m_fromOthersMw(links * carrier.blocks, carrier.noiseMw) {
        ns3::RngSeedManager::SetRun(attach.Scalar<std::uint64_t>("error_key"));
        for (std::size_t ue = 0; ue < m_linkOf.size(); ++ue) {
            Downlink::Receiver& receiver = m_network.air->At(ue);
            receiver.phy->AssignStreams(ue);
            const auto meter = ns3::Create<ns3::LteChunkProcessor>();
            meter->AddCallback([this, ue](const ns3::SpectrumValue& sinr) { m_sinr[ue] = sinr.GetValues(); });
            receiver.phy->AddDataSinrChunkProcessor(meter);
        }
        const std::size_t ttis = attach.Size("gains", 0);
        const auto gains = attach.Array<const double>("gains", {ttis, m_linkOf.size(), m_cells, carrier.blocks});
        for (std::size_t tti = 0; tti < ttis; ++tti) {
            const std::size_t size = gains.size() / ttis;
            m_network.air->Expect(gains.subspan(tti * size, size));
        }
        m_network.SetPower(m_powerMw);
        m_network.air->GoLive(ttis);
        for (std::size_t tti = kAirDelay; tti < ttis; ++tti) {
            Network::RunTti();
        }
        m_network.SetPhase(Cell::Phase::kScheduling);
    }

    // Takes all that is needed of a slot's request.
    void Decide(const Message& slot) {
        const std::size_t blocks = m_carrier.blocks;
        const auto powerMw = slot.Array<const double>("power_mw", {links, blocks});
        const auto bits = slot.Array<const double>("bits", {links});
        const double blockMw = std::ranges::max(powerMw);
        if (!std::ranges::all_of(powerMw, [=](double mw) { return mw == 0 || (mw == blockMw && mw > 0); }) ||
            !std::isfinite(blockMw)) {
            throw ProtocolError("power_mw must hold zeros and one positive value: LTE stations send at one power");
        }
        if (!std::ranges::all_of(bits, [](double offered) { return offered >= 0; })) {
            throw ProtocolError("bits holds a negative value or NaN");
        }
        if (blockMw > 0 && blockMw != m_powerMw) {
            m_powerMw = blockMw;
            ns3::Simulator::Schedule(ns3::NanoSeconds(kAirDelay * kTtiNs), &Network::SetPower, &m_network, blockMw);
        }
        m_network.air->Expect(slot.Array<const double>("gains", {m_linkOf.size(), m_cells, blocks}));
        std::vector<std::uint32_t> taken(m_cells);  // a block asked for twice in a cell goes to the first link
        for (std::size_t ue = 0; ue < m_linkOf.size(); ++ue) {
            std::uint32_t wanted = 0;
            for (std::size_t block = 0; block < blocks; ++block) {
                wanted |= powerMw[m_linkOf[ue] * blocks + block] > 0 ? GroupsOf(block) : 0;
            }
            std::uint32_t& ofCell = taken[m_network.air->At(ue).cell];
            m_network.ues[ue].granted = wanted & ~ofCell;
            ofCell |= wanted;
            m_network.ues[ue].bearer.Offer(bits[m_linkOf[ue]]);
        }
    }

    // Runs the TTI in which the decision is made.
    void Play() {
        Run();
        Result& result = m_results.emplace_back();
        for (const Ue& ue : m_network.ues) {
            result.bitmaps.push_back(ue.scheduled);
        }
    }

    // Runs until the last decision has been on the air, and decides nothing more.
    void Finish() {
        m_network.SetPhase(Cell::Phase::kIdle);
        for (std::int64_t tti = 0; tti < kAirDelay; ++tti) {
            Run();
        }
    }

    std::size_t Finished() const { return m_finished; }

    // Hands over the oldest finished result, as `bits` (L) and `planes` (kPlanes, L, S).
    void Report(double* bits, double* planes) {
        const Result& result = m_results.front();
        std::ranges::copy(result.bits, bits);
        std::ranges::copy(result.planes, planes);
        std::copy_n(&result.planes[kFromOthersMw * m_fromOthersMw.size()], m_fromOthersMw.size(),
                    m_fromOthersMw.begin());
        for (std::size_t ue = 0; ue < m_linkOf.size(); ++ue) {
            m_network.ues[ue].bearer.Reported(result.bits[m_linkOf[ue]] / 8);
        }
        m_results.pop_front();
        --m_finished;
    }

    // (L, S) the gain that, against the interference last reported, gives the least SINR of the block's latest CQI.
    void EstimateGains(double* gains) const {
        const double gap = -std::log(5 * kTargetBitErrorRate) / 1.5;  // LteAmc's, between SINR and capacity
        static const auto sinrOf = [&] {
            std::array<double, 16> table;
            for (int cqi = 0; cqi < 16; ++cqi) {
                table[cqi] = gap * (std::exp2(m_network.amc->GetSpectralEfficiencyFromCqi(cqi)) - 1);
            }
            return table;
        }();
        std::fill_n(gains, m_fromOthersMw.size(), 0.0);
        for (std::size_t ue = 0; ue < m_linkOf.size(); ++ue) {
            const auto& cqi = m_network.ues[ue].groupCqi;
            for (std::size_t block = 0, at = m_linkOf[ue] * m_carrier.blocks; block < m_carrier.blocks; ++block, ++at) {
                gains[at] = sinrOf[cqi.at(block * m_carrier.groupsPerBlock)] * m_fromOthersMw[at] / m_powerMw;
            }
        }
    }

    // (L) the bits of the whole packets that each UE's RLC has handed upwards, in order.
    void CountReassembled(double* bits) const {
        std::fill_n(bits, links, 0.0);
        for (std::size_t ue = 0; ue < m_linkOf.size(); ++ue) {
            bits[m_linkOf[ue]] = 8 * m_network.ues[ue].bearer.ReassembledBytes();
        }
    }

    const std::size_t links;

  private:
    // Each UE's cell.
    std::vector<std::size_t> ListUes(std::span<const std::int64_t> cellOfLink) {
        std::vector<std::size_t> cells;
        for (std::size_t link = 0; link < links; ++link) {
            if (cellOfLink[link] >= std::int64_t(m_cells)) {
                throw ProtocolError("a link's cell does not exist");
            } else if (cellOfLink[link] >= 0) {
                m_linkOf.push_back(link);
                cells.push_back(cellOfLink[link]);
            }
        }
        return cells;
    }

    std::uint32_t GroupsOf(std::size_t block) const {
        return ((1u << m_carrier.groupsPerBlock) - 1) << block * m_carrier.groupsPerBlock;
    }

    void Run() {
        Network::RunTti();
        if (++m_ttis > kAirDelay) {
            Measure(m_results[m_finished++]);
        }
    }

    // Means over each block's groups, which ns-3's own schedulers may give to different links.
    void Measure(Result& result) {
        const std::size_t blocks = m_carrier.blocks;
        const std::size_t plane = links * blocks;
        const double share = 1.0 / m_carrier.groupsPerBlock;
        const double mwPerDensity = share / m_carrier.DensityPerMw();
        result.bits.assign(links, 0);
        result.planes.assign(kPlanes * plane, 0);
        std::fill_n(&result.planes[kInterferenceMw * plane], plane, m_carrier.noiseMw);
        std::fill_n(&result.planes[kFromOthersMw * plane], plane, m_carrier.noiseMw);
        for (std::size_t ue = 0; ue < m_linkOf.size(); ++ue) {
            result.bits[m_linkOf[ue]] = 8 * m_network.ues[ue].bearer.TakeDecodedBytes();
            const ns3::Values& own = m_network.air->At(ue).ownData->GetValues();
            const ns3::Values& others = m_network.air->At(ue).otherData->GetValues();
            for (std::size_t group = 0; group < blocks * m_carrier.groupsPerBlock; ++group) {
                double* values = &result.planes[m_linkOf[ue] * blocks + group / m_carrier.groupsPerBlock];
                const std::size_t rb = group * m_carrier.groupSize;  // a group's resource blocks are all alike
                const bool mine = result.bitmaps[ue] >> group & 1;
                values[(mine ? kSignalMw : kInterferenceMw) * plane] += own[rb] * mwPerDensity;
                values[kInterferenceMw * plane] += others[rb] * mwPerDensity;
                values[kFromOthersMw * plane] += others[rb] * mwPerDensity;
                values[kSinr * plane] += mine ? m_sinr[ue][rb] * share : 0;
            }
        }
    }

    const Carrier& m_carrier;
    const std::size_t m_cells;
    double m_powerMw;
    std::vector<std::size_t> m_linkOf;  // (UEs)
    Network m_network;
    std::vector<ns3::Values> m_sinr;     // (UEs, resource blocks) that each decoder last saw
    std::vector<double> m_fromOthersMw;  // (L, S) as last reported
    std::deque<Result> m_results;        // oldest first
    std::size_t m_finished = 0;          // of those
    std::int64_t m_ttis = 0;
};

}  // namespace v2xlab::lte
