// From one row's SINR at a receiver to the bits that get through, under each link model. See docs/delivery.md.
#pragma once

#include <array>
#include <limits>
#include <optional>

#include "blocks.h"
#include "phy.h"

namespace v2xlab {

struct Decoded {
    double roomBits;  // that would get through
    bool control;     // of a packet
};

// Serves one row at a time: Begin, then Expect for each receiver and Adapt if the row adapts, then Decode for each.
class Decoder {
  public:
    Decoder(const Settings& settings, const Band& band)
        : m_settings(settings),
          m_bitsPerNat(settings.subchannelHz * 1e-3 / std::numbers::ln2),
          m_controlGain(std::pow(10, settings.controlGainDb / 10)),
          m_sinr(band.model),
          m_worstSinr{m_sinr, m_sinr, m_sinr} {}

    // A row that sends. With `mcs` it is a packet, and a negative one leaves the scheme to the radio.
    void Begin(std::span<const double> powerMw, double offered, std::optional<int> mcs) {
        m_offered = offered;
        m_packet = mcs.has_value() || m_settings.link == Link::kTable;
        if (m_settings.link == Link::kShannon) {
            return;
        }
        m_used.clear();
        for (std::size_t subchannel = 0; subchannel < powerMw.size(); ++subchannel) {
            if (powerMw[subchannel] > 0) {
                m_used.push_back(subchannel);
            }
        }
        m_control[0] = m_used.front();
        if (m_settings.link == Link::kBlocks) {
            m_blocks = static_cast<int>(m_used.size() * m_settings.resourceBlocks) - (m_packet ? kControlBlocks : 0);
            m_mcs = mcs.value_or(-1);
            if (m_mcs < 0) {
                for (m_mcs = 0; m_mcs < kSchemes - 1 && BlockBits(m_mcs, m_blocks) < offered; ++m_mcs) {
                }
            }
            m_worstInformation.fill(2);
        }
    }

    bool Packet() const { return m_packet; }
    int FirstSubchannel() const { return m_control[0]; }

    // What the sender knows of a receiver that it reaches: the signal, and the other rows' mean power by subchannel.
    void Expect(std::span<const double> signalMw, auto othersMw) {
        const double margin = m_settings.fading ? std::numbers::ln10 : 1;
        for (const int subchannel : m_used) {
            m_sinr[subchannel] = signalMw[subchannel] / (m_settings.noiseMw + margin * othersMw(subchannel));
        }
        for (std::size_t modulation = 0; modulation < kLastSchemes.size(); ++modulation) {
            const double information = ns3::LteMiErrorModel::Mib(m_sinr, m_used, kLastSchemes[modulation]);
            if (information < m_worstInformation[modulation]) {
                m_worstInformation[modulation] = information;
                m_worstSinr[modulation].GetValues() = m_sinr.GetValues();
            }
        }
    }

    // Goes down to the highest scheme that loses at most one block in ten at the worst receiver.
    void Adapt() {
        for (; m_mcs > 0; --m_mcs) {
            const auto& sinr = m_worstSinr[std::ranges::lower_bound(kLastSchemes, m_mcs) - kLastSchemes.begin()];
            if (BlockStats(sinr, m_used, m_mcs, BlockBits(m_mcs, m_blocks)).tbler <= 0.1) {
                break;
            }
        }
    }

    // `key` is that of this row's errors at this receiver.
    Decoded Decode(double signalMw, std::span<const double> interferenceMw, std::span<const double> sinr,
                   draws::Key key) {
        if (m_settings.link == Link::kShannon) {
            const double bits = CapacityBits(sinr, 1);
            return {bits, m_packet && (bits >= m_offered || CapacityBits(sinr, m_controlGain) >= m_offered)};
        }
        if (m_settings.link == Link::kTable) {
            double disturbanceMw = 0;
            for (const int subchannel : m_used) {
                disturbanceMw += interferenceMw[subchannel];
            }
            const double sinrDb = 10 * std::log10(signalMw / disturbanceMw);
            const double chance = draws::Uniform(key);
            const bool control = chance >= TableRate(sinrDb + m_settings.controlGainDb);
            return {control && chance >= TableRate(sinrDb) ? std::numeric_limits<double>::infinity() : 0, control};
        }
        // The numpy radio works with the normal draw itself, as it has no error function.
        const double chance = std::erfc(-draws::Normal(key) / std::numbers::sqrt2) / 2;
        std::ranges::copy(sinr, m_sinr.GetValues().begin());
        if (m_packet && BlockStats(m_sinr, m_control, 0, BlockBits(0, kControlBlocks)).tbler > chance) {
            return {0, false};
        }
        const int bits = BlockBits(m_mcs, m_blocks);
        return {bits > 0 && BlockStats(m_sinr, m_used, m_mcs, bits).tbler <= chance ? bits : 0.0, m_packet};
    }

  private:
    static constexpr int kControlBlocks = 2;
    static constexpr std::array<int, 3> kLastSchemes{ns3::MI_QPSK_MAX_ID, ns3::MI_16QAM_MAX_ID, ns3::MI_64QAM_MAX_ID};

    double CapacityBits(std::span<const double> sinr, double gain) const {
        double capacity = 0;
        for (const double ratio : sinr) {
            capacity += ratio > 0 ? std::log1p(ratio * gain) * m_bitsPerNat : 0;
        }
        return capacity;
    }

    double TableRate(double sinrDb) const {
        const std::vector<double>& points = m_settings.tableSinrDb;
        const std::vector<double>& rates = m_settings.tableRates;
        const std::size_t next = std::ranges::lower_bound(points, sinrDb) - points.begin();
        if (next == 0 || next == points.size()) {
            return rates[next];
        }
        return std::lerp(rates[next - 1], rates[next], (sinrDb - points[next - 1]) / (points[next] - points[next - 1]));
    }

    const Settings& m_settings;
    double m_bitsPerNat;
    double m_controlGain;
    ns3::SpectrumValue m_sinr;
    std::array<ns3::SpectrumValue, 3> m_worstSinr;  // for each modulation
    std::array<double, 3> m_worstInformation{};
    std::vector<int> m_used;
    std::vector<int> m_control{0};
    double m_offered = 0;
    bool m_packet = false;
    int m_blocks = 0;
    int m_mcs = 0;
};

}  // namespace v2xlab
