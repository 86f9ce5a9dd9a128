// Fading as a function of the two ids, the slot and the subchannel: the models of bridge/radio/fading.py.
#pragma once

#include <ns3/spectrum-propagation-loss-model.h>
#include <ns3/spectrum-signal-parameters.h>

#include <array>

#include "placement.h"
#include "settings.h"

namespace v2xlab {

class KeyedFading final : public ns3::SpectrumPropagationLossModel {
  public:
    KeyedFading(const Settings& settings, const Surroundings& surroundings)
        : m_settings(settings), m_surroundings(surroundings), m_timeKeys(settings.subchannels) {}

    void SetSlot(std::int64_t slot) {
        const std::int64_t draw = slot / m_settings.fadingHoldSlots;
        const bool jakes = m_settings.fadingModel == FadingModel::kJakes;
        m_heldSlot = draw * m_settings.fadingHoldSlots;
        for (std::size_t subchannel = 0; subchannel < m_timeKeys.size(); ++subchannel) {
            m_timeKeys[subchannel] = draws::Mix((jakes ? 0 : draw << 16) | subchannel);
        }
    }

  private:
    static constexpr double kAmplitude = 1000;    // of each of Jakes' sixteen waves
    using Phases = std::array<std::uint64_t, 2>;  // a byte for each

    // Fades the signal in place, where ns-3's own models allocate a copy: SlotChannel gives each receiver its own.
    ns3::Ptr<ns3::SpectrumValue> DoCalcRxPowerSpectralDensity(ns3::Ptr<const ns3::SpectrumSignalParameters> signal,
                                                              ns3::Ptr<const ns3::MobilityModel> a,
                                                              ns3::Ptr<const ns3::MobilityModel> b) const override {
        const Placement& from = Placement::Of(*a);
        const Placement& to = Placement::Of(*b);
        const draws::Key link = draws::Derive(m_surroundings.fadingKey, from.id << 32 | to.id);
        const auto fade = [&powerMw = signal->psd->GetValues(), this](auto gainAt) {
            for (std::size_t subchannel = 0; subchannel < powerMw.size(); ++subchannel) {
                if (powerMw[subchannel] > 0) {
                    powerMw[subchannel] *= gainAt(m_timeKeys[subchannel]);
                }
            }
        };
        if (m_settings.fadingModel == FadingModel::kRayleigh) {
            fade([link](draws::Key time) { return draws::Exponential(draws::Derive(link, time)); });
        } else if (m_settings.fadingModel == FadingModel::kJakes) {
            const Phases sending = Turns(from, 0);
            const Phases receiving = Turns(to, 1);
            fade([&](draws::Key time) { return Waves(link ^ time, sending, receiving); });
        } else {
            const double gainDb = m_settings.fadingDb * draws::Normal(draws::Derive(link, m_timeKeys[0]));
            fade([gain = std::exp(gainDb * (std::numbers::ln10 / 10))](draws::Key) { return gain; });
        }
        return signal->psd;
    }

    // How far the node's travel has turned each wave, as a sender (0) or as a receiver (1).
    Phases Turns(const Placement& node, int role) const {
        static const auto cosines = Tabulate([](int byte) {
            return static_cast<std::uint32_t>(std::llrint(std::cos((byte + 0.5) * (std::numbers::pi / 256)) * 0x1p24));
        });
        const double travelM = node.odometerM + node.speedMps * ((m_heldSlot - m_surroundings.SceneSlot()) * 1e-3);
        const auto steps = static_cast<std::uint32_t>(
            std::llrint(std::floor(travelM * (256e9 * m_settings.carrierGhz / 299'792'458.0))));
        const draws::Key key = draws::Derive(m_surroundings.fadingKey, node.id << 32 | node.id);
        Phases turns{};
        for (int half = 0; half < 2; ++half) {
            const draws::Key angles = draws::Derive(key, 2 * role + half);
            for (int shift = 0; shift < 64; shift += 8) {
                turns[half] |= std::uint64_t{cosines[angles >> shift & 255] * steps >> 24} << shift;
            }
        }
        return turns;
    }

    static double Waves(draws::Key seed, const Phases& sending, const Phases& receiving) {
        // The real part is in the low 16 bits, and both parts are shifted to be positive.
        static const auto waves = Tabulate([](int byte) {
            const auto part = [](double unit) { return std::lrint(kAmplitude * unit) + std::lrint(kAmplitude); };
            const double angle = byte * (std::numbers::pi / 128);
            return static_cast<std::uint32_t>(part(std::cos(angle)) | part(std::sin(angle)) << 16);
        });
        std::uint32_t sum = 0;
        for (int half = 0; half < 2; ++half) {
            const std::uint64_t phases = draws::Derive(seed, half) + sending[half] + receiving[half];
            for (int shift = 0; shift < 64; shift += 8) {
                sum += waves[phases >> shift & 255];
            }
        }
        const double real = (sum & 0xFFFF) - (16 * kAmplitude - 0.5);
        const double imaginary = (sum >> 16) - (16 * kAmplitude - 0.5);
        return (real * real + imaginary * imaginary) / (16 * kAmplitude * kAmplitude);
    }

    static std::array<std::uint32_t, 256> Tabulate(std::uint32_t (*of)(int)) {
        std::array<std::uint32_t, 256> values;
        for (int byte = 0; byte < 256; ++byte) {
            values[byte] = of(byte);
        }
        return values;
    }

    std::int64_t DoAssignStreams(std::int64_t) override { return 0; }

    const Settings& m_settings;
    const Surroundings& m_surroundings;
    std::int64_t m_heldSlot = 0;
    std::vector<draws::Key> m_timeKeys;
};

}  // namespace v2xlab
