// One node's sidelink radio. ns-3 has no sidelink, so this PHY is the project's own.
#pragma once

#include <ns3/net-device.h>
#include <ns3/spectrum-channel.h>
#include <ns3/spectrum-phy.h>
#include <ns3/spectrum-signal-parameters.h>

#include "emission.h"
#include "interference.h"
#include "placement.h"

namespace v2xlab {

struct SidelinkSignal final : ns3::SpectrumSignalParameters {
    std::size_t row = 0;  // among the slot's transmissions
};

// One receiver of one transmission: where the report keeps its values, one for each subchannel.
struct Reception {
    std::size_t row;
    double* signalMw;
    double* interferenceMw;
    double* sinr;
};

// What all radios share. They finish their receptions one after another, so one set serves them all.
struct Band {
    explicit Band(const Settings& settings) : emission(settings) {
        ns3::Bands bands(settings.subchannels);
        for (std::size_t index = 0; index < bands.size(); ++index) {
            const double lowHz = settings.carrierGhz * 1e9 + (index - bands.size() / 2.0) * settings.subchannelHz;
            bands[index] = {lowHz, lowHz + settings.subchannelHz / 2, lowHz + settings.subchannelHz};
        }
        model = ns3::Create<ns3::SpectrumModel>(bands);
        wantedMw = ns3::Create<ns3::SpectrumValue>(model);
        noiseMw = ns3::Create<ns3::SpectrumValue>(model);
        *noiseMw = settings.noiseMw;
    }

    Emission emission;
    ns3::Ptr<const ns3::SpectrumModel> model;
    ns3::Ptr<ns3::SpectrumValue> noiseMw;
    ns3::Ptr<ns3::SpectrumValue> wantedMw;
    ns3::Ptr<ChunkWriter> sinr = ns3::Create<ChunkWriter>();
    ns3::Ptr<ChunkWriter> interference = ns3::Create<ChunkWriter>();
};

class SidelinkPhy final : public ns3::SpectrumPhy {
  public:
    SidelinkPhy(const Band& band, std::size_t index) : m_band(band) {
        m_placement->row = index;
        m_interference->SetNoisePowerSpectralDensity(band.noiseMw);
        m_interference->AddSinrChunkProcessor(band.sinr);
        m_interference->AddInterferenceChunkProcessor(band.interference);
    }

    std::size_t Index() const { return m_placement->row; }
    const ns3::Ptr<Placement>& Where() const { return m_placement; }
    bool Present() const { return m_placement->id >= 0; }
    bool Listening() const { return m_listening; }
    const ns3::Values& TotalMw() const { return m_interference->TotalMw(); }

    void Listen() {
        m_listening = true;
        m_interference->Clear();
    }

    // What arrives on average, without the fading: kept only while senders choose their schemes by it.
    std::vector<double>& MeanMw() { return m_meanMw; }

    // Receptions are announced, and signals then sent, in the order of their rows.
    void Expect(const Reception& reception) { m_receptions.push_back(reception); }

    void StartRx(ns3::Ptr<ns3::SpectrumSignalParameters> signal) override {
        m_interference->AddSignal(signal->psd, signal->duration);
        const std::size_t row = static_cast<const SidelinkSignal&>(*signal).row;
        for (; m_next < m_receptions.size() && m_receptions[m_next].row <= row; ++m_next) {
            if (m_receptions[m_next].row == row) {
                std::ranges::copy(signal->psd->GetValues(), m_receptions[m_next].signalMw);
            }
        }
    }

    // Called when the slot that began at `start` is over.
    void EndRx(const ns3::Time& start) {
        ns3::Values& wantedMw = m_band.wantedMw->GetValues();
        for (const Reception& reception : m_receptions) {
            std::copy_n(reception.signalMw, wantedMw.size(), wantedMw.begin());
            m_band.sinr->Aim(reception.sinr);
            m_band.interference->Aim(reception.interferenceMw);
            m_interference->Receive(m_band.wantedMw, start);
        }
        m_receptions.clear();
        m_next = 0;
        m_listening = false;
    }

    bool deaf = false;  // it sends in this slot, under half duplex

    ns3::Ptr<ns3::MobilityModel> GetMobility() const override { return m_placement; }
    void SetMobility(ns3::Ptr<ns3::MobilityModel> model) override { m_placement = ns3::DynamicCast<Placement>(model); }
    ns3::Ptr<const ns3::SpectrumModel> GetRxSpectrumModel() const override { return m_band.model; }

    // There is no protocol stack above, antennas are plain gains, and the world hands signals to the channel.
    ns3::Ptr<ns3::NetDevice> GetDevice() const override { return nullptr; }
    void SetDevice(ns3::Ptr<ns3::NetDevice>) override {}
    ns3::Ptr<ns3::Object> GetAntenna() const override { return nullptr; }
    void SetChannel(ns3::Ptr<ns3::SpectrumChannel>) override {}

  private:
    const Band& m_band;
    ns3::Ptr<Placement> m_placement = ns3::CreateObject<Placement>();
    ns3::Ptr<SlotInterference> m_interference = ns3::CreateObject<SlotInterference>();
    std::vector<Reception> m_receptions;
    std::vector<double> m_meanMw;
    std::size_t m_next = 0;
    bool m_listening = false;
};

}  // namespace v2xlab
