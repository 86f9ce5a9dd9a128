// The spectrum channels between ns-3's eNodeBs and UEs. They deliver without a propagation delay, and give each UE
// the other cells as one summed signal, which spares ns-3 two events for every pair of a cell and a UE.
#pragma once

#include <ns3/lte-control-messages.h>
#include <ns3/lte-spectrum-phy.h>
#include <ns3/lte-spectrum-signal-parameters.h>
#include <ns3/simulator.h>

#include <deque>

#include "carrier.h"

namespace v2xlab::lte {

using ControlFrame = ns3::LteSpectrumSignalParametersDlCtrlFrame;
using DataFrame = ns3::LteSpectrumSignalParametersDataFrame;

// Its receivers are fixed when it is made.
struct FixedChannel : ns3::SpectrumChannel {
    void AddRx(ns3::Ptr<ns3::SpectrumPhy>) override {}
    void RemoveRx(ns3::Ptr<ns3::SpectrumPhy>) override {}
    std::size_t GetNDevices() const override { return 0; }
    ns3::Ptr<ns3::NetDevice> GetDevice(std::size_t) const override { return nullptr; }
};

// One cell's uplink. It carries only preambles, CQI and HARQ feedback, which ns-3 never corrupts.
class Uplink final : public FixedChannel {
  public:
    explicit Uplink(ns3::LteSpectrumPhy* station) : m_station(station) {}

    void StartTx(ns3::Ptr<ns3::SpectrumSignalParameters> signal) override {
        if (ns3::DynamicCast<DataFrame>(signal)) {  // sounding signals would serve an uplink scheduler
            m_station->StartRx(signal);
        }
    }

  private:
    ns3::LteSpectrumPhy* m_station;
};

// Axes: C cells, U UEs, S blocks.
class Downlink final : public FixedChannel {
  public:
    struct Receiver {
        ns3::LteSpectrumPhy* phy;
        std::size_t cell;
        const double* gains;  // (C, S) in this TTI
        // What last arrived from its own cell and from all others, in the control region and the data region.
        ns3::Ptr<ns3::SpectrumValue> ownControl, otherControl, ownData, otherData;
    };

    Downlink(const Carrier& carrier, std::size_t cells) : m_carrier(carrier), m_control(cells), m_data(cells) {}

    void Add(Receiver receiver) { m_receivers.push_back(std::move(receiver)); }
    Receiver& At(std::size_t ue) { return m_receivers[ue]; }

    // Ends the perfect channel over which UEs attach. For `loadedTtis` more, every cell is taken to send on all blocks,
    // so that the first CQI does not promise a silent network.
    void GoLive(std::int64_t loadedTtis) {
        m_live = true;
        m_loadedTtis = loadedTtis;
        for (Receiver& to : m_receivers) {
            for (auto* psd : {&to.ownControl, &to.otherControl, &to.ownData, &to.otherData}) {
                *psd = ns3::Create<ns3::SpectrumValue>(to.phy->GetRxSpectrumModel());
            }
        }
    }

    // Queues one more TTI's gains, (U, C, S).
    void Expect(std::span<const double> gains) {
        if (!std::ranges::all_of(gains, [](double gain) { return gain >= 0 && std::isfinite(gain); })) {
            throw ProtocolError("a gain is not a finite number: check the nodes' positions");
        }
        m_gains.emplace_back(gains.begin(), gains.end());
    }

    void StartTx(ns3::Ptr<ns3::SpectrumSignalParameters> signal) override {
        if (const auto data = ns3::DynamicCast<DataFrame>(signal)) {
            m_data[data->cellId - 1] = data;
            return;
        }
        const auto control = ns3::StaticCast<ControlFrame>(signal);
        control->pss = false;  // nobody searches for cells or hands over
        m_control[control->cellId - 1] = control;
        if (++m_controlFrames % m_control.size() == 0) {
            // Later in this instant, when every cell has also scheduled its data.
            ns3::Simulator::ScheduleNow(m_live ? &Downlink::DeliverControl : &Downlink::DeliverPerfectly, this);
        }
    }

  private:
    static constexpr double kPerfectDensity = 1;

    void DeliverPerfectly() {
        for (const Receiver& to : m_receivers) {
            ControlFrame& frame = *m_control[to.cell];
            frame.psd = ns3::Create<ns3::SpectrumValue>(to.phy->GetRxSpectrumModel());  // narrow until the first MIB
            *frame.psd = kPerfectDensity;
            to.phy->StartRx(&frame);
        }
    }

    void DeliverControl() {
        for (std::size_t ue = 0; ue < m_receivers.size(); ++ue) {
            m_receivers[ue].gains = &m_gains.at(0)[ue * m_control.size() * m_carrier.blocks];
        }
        m_sent.clear();
        for (const auto& frame : m_control) {
            m_sent.push_back(frame->psd);
        }
        const ns3::Time duration = m_control[0]->duration;
        for (Receiver& to : m_receivers) {
            Superpose(to, *to.ownControl, *to.otherControl);
            Deliver(to, *m_control[to.cell], to.ownControl, *m_foreignControl, to.otherControl, duration);
        }
        const ns3::Time start = duration + ns3::NanoSeconds(1);
        ns3::Simulator::Schedule(start, &Downlink::DeliverData, this, ns3::NanoSeconds(kTtiNs - 1) - start);
    }

    // A silent cell's UEs get an empty frame: ns-3 measures interference only during a frame from the UE's own cell,
    // and would otherwise report the CQI of an empty band.
    void DeliverData(ns3::Time duration) {
        for (std::size_t cell = 0; cell < m_data.size(); ++cell) {
            if (m_loadedTtis <= 0) {
                m_sent[cell] = m_data[cell] ? m_data[cell]->psd : nullptr;
            }
        }
        for (Receiver& to : m_receivers) {
            Superpose(to, *to.ownData, *to.otherData);
            DataFrame& frame = m_data[to.cell] ? *m_data[to.cell] : *m_empty;
            frame.cellId = to.cell + 1;
            Deliver(to, frame, to.ownData, *m_foreignData, to.otherData, duration);
        }
        std::ranges::fill(m_data, nullptr);
        m_gains.pop_front();
        --m_loadedTtis;
    }

    void Superpose(const Receiver& to, ns3::SpectrumValue& own, ns3::SpectrumValue& others) const {
        const std::size_t size = m_carrier.BlockSize();
        const std::size_t used = m_carrier.UsedResourceBlocks();
        double* const sums[] = {others.GetValues().data(), own.GetValues().data()};
        for (double* sum : sums) {
            std::fill_n(sum, used, 0.0);
        }
        for (std::size_t cell = 0; cell < m_sent.size(); ++cell) {
            if (m_sent[cell]) {
                const double* sent = m_sent[cell]->GetValues().data();
                double* sum = sums[cell == to.cell];
                for (std::size_t block = 0, rb = 0; block < m_carrier.blocks; ++block) {
                    const double gain = to.gains[cell * m_carrier.blocks + block];
                    for (const std::size_t end = rb + size; rb < end; ++rb) {
                        sum[rb] += sent[rb] * gain;
                    }
                }
            }
        }
        // Resource blocks that no block covers repeat the first ones, so that wideband figures are not biased.
        for (double* sum : sums) {
            for (std::size_t rb = used; rb < m_carrier.resourceBlocks; ++rb) {
                sum[rb] = sum[rb - used];
            }
        }
    }

    static void Deliver(const Receiver& to, ns3::SpectrumSignalParameters& own, ns3::Ptr<ns3::SpectrumValue> ownPsd,
                        ns3::SpectrumSignalParameters& others, ns3::Ptr<ns3::SpectrumValue> otherPsd,
                        const ns3::Time& duration) {
        own.psd = ownPsd;
        others.psd = otherPsd;
        own.duration = others.duration = duration;
        to.phy->StartRx(&own);
        to.phy->StartRx(&others);
    }

    template <typename Frame>
    static ns3::Ptr<Frame> OfNoCell() {
        const auto frame = ns3::Create<Frame>();
        frame->cellId = 0;
        if constexpr (std::is_same_v<Frame, ControlFrame>) {
            frame->pss = false;
        } else {
            frame->packetBurst = ns3::CreateObject<ns3::PacketBurst>();
        }
        return frame;
    }

    const Carrier& m_carrier;
    std::vector<Receiver> m_receivers;
    std::vector<ns3::Ptr<ControlFrame>> m_control;     // (C)
    std::vector<ns3::Ptr<DataFrame>> m_data;           // (C), null for a silent cell
    std::vector<ns3::Ptr<ns3::SpectrumValue>> m_sent;  // (C), likewise
    ns3::Ptr<ControlFrame> m_foreignControl = OfNoCell<ControlFrame>();
    ns3::Ptr<DataFrame> m_foreignData = OfNoCell<DataFrame>();
    ns3::Ptr<DataFrame> m_empty = OfNoCell<DataFrame>();
    std::size_t m_controlFrames = 0;
    bool m_live = false;
    std::int64_t m_loadedTtis = 0;
    std::deque<std::vector<double>> m_gains;  // from this TTI on
};

}  // namespace v2xlab::lte
