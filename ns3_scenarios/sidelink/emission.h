// In-band emission: 3GPP TS 36.101, 6.5.2A.3, with TR 36.885's offsets. docs/delivery.md gives the formula.
#pragma once

#include <cmath>

#include "settings.h"

namespace v2xlab {

class Emission {
  public:
    // Everything is per resource block and relative to one in use, and is then averaged over a subchannel.
    explicit Emission(const Settings& settings) {
        if (!settings.inBandEmission) {
            return;
        }
        const std::size_t blocks = settings.resourceBlocks;
        const std::size_t carrier = settings.subchannels * blocks;
        m_general.assign(settings.subchannels + 1, std::vector<double>(settings.subchannels));
        m_centre.resize(settings.subchannels);
        for (std::size_t block = 0; block < carrier; ++block) {
            for (std::size_t count = 1; count <= settings.subchannels; ++count) {
                const double used = count * blocks;
                const double generalDb =
                    std::max(-31 - 10 * std::log10(carrier / used), 20 * std::log10(kEvm) - 6 - 5 * block / used);
                m_general[count][block / blocks] += std::pow(10, generalDb / 10) / blocks;
            }
            if (block == (carrier - 1) / 2 || block == carrier / 2) {
                m_centre[block / blocks] += m_imageOrCarrier / blocks;
            }
        }
    }

    // A row's power, of which some is positive, with its leakage on the subchannels that it does not use.
    void Radiate(std::span<const double> powerMw, std::span<double> radiatedMw) const {
        const std::size_t size = powerMw.size();
        std::size_t count = 0;
        double totalMw = 0;
        for (const double mw : powerMw) {
            count += mw > 0;
            totalMw += mw;
        }
        for (std::size_t at = 0; at < size; ++at) {
            if (powerMw[at] > 0) {
                radiatedMw[at] = powerMw[at];
                continue;
            }
            std::size_t apart = 1;
            while (!(apart <= at && powerMw[at - apart] > 0) && !(at + apart < size && powerMw[at + apart] > 0)) {
                ++apart;
            }
            const double image = powerMw[size - 1 - at] > 0 ? m_imageOrCarrier : 0;
            radiatedMw[at] = (m_general[count][apart - 1] + image + m_centre[at]) * (totalMw / count);
        }
    }

  private:
    static constexpr double kEvm = 0.175;

    double m_imageOrCarrier = std::pow(10, -2.8);
    std::vector<std::vector<double>> m_general;  // by the subchannels in use, and those between this and the nearest
    std::vector<double> m_centre;
};

}  // namespace v2xlab
