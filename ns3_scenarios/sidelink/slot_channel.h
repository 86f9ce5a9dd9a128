// A spectrum channel that delivers within the sender's event. ns-3's own channels copy the signal and schedule an event
// for every receiver, to model a delay of microseconds that changes nothing in a slotted system.
#pragma once

#include "mean_gains.h"

namespace v2xlab {

class SlotChannel final : public ns3::SpectrumChannel {
  public:
    SlotChannel(const Settings& settings, const Band& band, const Phys& phys)
        : m_limited(settings.rangeM > 0), m_gains(settings, phys) {
        m_arriving->psd = ns3::Create<ns3::SpectrumValue>(band.model);
    }

    // Only radios that listen in this slot are attached, so nothing is computed for the others.
    void AddRx(ns3::Ptr<ns3::SpectrumPhy> phy) override { m_listeners.push_back(&static_cast<SidelinkPhy&>(*phy)); }
    void RemoveRx(ns3::Ptr<ns3::SpectrumPhy> phy) override { std::erase(m_listeners, ns3::PeekPointer(phy)); }
    void RemoveAllRx() { m_listeners.clear(); }
    const std::vector<SidelinkPhy*>& Listeners() const { return m_listeners; }

    void StartTx(ns3::Ptr<ns3::SpectrumSignalParameters> signal) override {
        const auto& from = static_cast<const SidelinkPhy&>(*signal->txPhy);
        const ns3::Values& sentMw = signal->psd->GetValues();
        m_arriving->row = static_cast<const SidelinkSignal&>(*signal).row;
        m_arriving->duration = signal->duration;
        const auto reach = [&](SidelinkPhy& to, double gain) {
            if (gain > 0) {
                for (std::size_t subchannel = 0; subchannel < to.MeanMw().size(); ++subchannel) {
                    to.MeanMw()[subchannel] += sentMw[subchannel] * gain;
                }
                Propagate(sentMw, gain, from, to);
                to.StartRx(m_arriving);
            }
        };
        if (m_limited) {
            m_gains.ToNeighbours(from, reach);
        } else {
            for (SidelinkPhy* to : m_listeners) {
                reach(*to, MeanGain(from, *to));
            }
        }
    }

    void NodesMoved() { m_gains.NodesMoved(m_propagationLoss); }
    double MeanGain(const SidelinkPhy& from, const SidelinkPhy& to) { return m_gains.Between(from, to); }

    // What arrives of `sentMw` over a link of the mean gain `gain`, valid until the next call.
    const ns3::Values& Propagate(const ns3::Values& sentMw, double gain, const SidelinkPhy& from,
                                 const SidelinkPhy& to) {
        std::ranges::transform(sentMw, m_arriving->psd->GetValues().begin(), [gain](double mw) { return mw * gain; });
        if (m_spectrumPropagationLoss) {
            m_arriving->psd =
                m_spectrumPropagationLoss->CalcRxPowerSpectralDensity(m_arriving, from.Where(), to.Where());
        }
        return m_arriving->psd->GetValues();
    }

    std::size_t GetNDevices() const override { return 0; }
    ns3::Ptr<ns3::NetDevice> GetDevice(std::size_t) const override { return nullptr; }

  private:
    bool m_limited;
    MeanGains m_gains;
    ns3::Ptr<SidelinkSignal> m_arriving = ns3::Create<SidelinkSignal>();
    std::vector<SidelinkPhy*> m_listeners;
};

}  // namespace v2xlab
