// One world: its radios and the channel between them. Axes are those of bridge/contracts.py, and indices are valid.
#pragma once

#include <numeric>
#include <span>

#include "decoder.h"
#include "fading.h"
#include "shadowing.h"
#include "slot_channel.h"
#include "tr37885.h"

namespace v2xlab {

// One world's part of the arrays of a scene, each (N) but for the positions (N, 3).
struct SceneArrays {
    std::span<const std::int64_t> ids;
    std::span<const std::int64_t> kinds;
    std::span<const double> positionsM;
    std::span<const double> odometersM;
    std::span<const double> speedsMps;
    std::span<const double> headingsDeg;
};

// One world's part of the arrays of a slot.
struct SlotArrays {
    std::size_t receivers;              // R
    std::span<const std::int64_t> tx;   // (T)
    std::span<const std::int64_t> rx;   // (T, R)
    std::span<const double> powerMw;    // (T, S)
    std::span<const double> offered;    // (T)
    std::span<const std::int64_t> mcs;  // (T), or empty
    std::span<double> signalMw;         // (T, R, S), zero at first
    std::span<double> interferenceMw;   // (T, R, S), noise at first
    std::span<double> sinr;             // (T, R, S), zero at first
    std::span<double> bits;             // (T, R), zero at first
    std::span<std::int8_t> outcome;     // (T, R), lost at first
    std::span<double> sensedMw;         // (N, S), noise at first, or empty
};

class World {
  public:
    World(const Settings& settings, const Band& band, Decoder& decoder)
        : m_settings(settings),
          m_band(band),
          m_decoder(decoder),
          m_channel(ns3::CreateObject<SlotChannel>(settings, band, m_phys)),
          m_fading(ns3::CreateObject<KeyedFading>(settings, surroundings)),
          m_unitMw(settings.subchannels, 1.0) {
        m_channel->AddPropagationLossModel(ns3::CreateObject<KeyedShadowing>(settings, surroundings));
        if (settings.v2vLoss == V2vLoss::kTr37885) {
            m_channel->AddPropagationLossModel(ns3::CreateObject<Tr37885PathLoss>(settings, surroundings));
        } else {
            m_channel->AddPropagationLossModel(ns3::CreateObject<WinnerPathLoss>(settings, surroundings));
        }
        if (settings.fading) {
            m_channel->AddSpectrumPropagationLossModel(m_fading);
        }
        m_signal->psd = ns3::Create<ns3::SpectrumValue>(band.model);
    }

    void Place(const SceneArrays& scene) {
        m_phys.resize(scene.ids.size());
        for (std::size_t node = 0; node < m_phys.size(); ++node) {
            if (!m_phys[node]) {
                m_phys[node] = ns3::CreateObject<SidelinkPhy>(m_band, node);
            }
            Placement& placement = *m_phys[node]->Where();
            placement.id = scene.ids[node];
            placement.station = scene.kinds[node] == kStation;
            placement.odometerM = scene.odometersM[node];
            placement.speedMps = scene.speedsMps[node];
            placement.headingDeg = scene.headingsDeg[node];
            const double* positionM = &scene.positionsM[3 * node];
            placement.MoveTo({positionM[0], positionM[1], positionM[2]});
        }
        m_channel->NodesMoved();
    }

    // Sounds the channel between `pairs` (Q, 2) with a unit signal, for `mean` (Q) and `now` (Q, S).
    void Sound(std::int64_t slot, std::span<const std::int64_t> pairs, std::span<double> mean, std::span<double> now) {
        m_fading->SetSlot(slot);
        for (std::size_t pair = 0; pair < mean.size(); ++pair) {
            const std::int64_t from = pairs[2 * pair];
            const std::int64_t to = pairs[2 * pair + 1];
            const auto target = now.begin() + pair * m_unitMw.size();
            mean[pair] = from < 0 || to < 0 ? 0 : m_channel->MeanGain(*m_phys[from], *m_phys[to]);
            if (mean[pair] > 0) {
                std::ranges::copy(m_channel->Propagate(m_unitMw, mean[pair], *m_phys[from], *m_phys[to]), target);
            } else {
                std::fill_n(target, m_unitMw.size(), 0.0);
            }
        }
    }

    // Sends in the order of the rows, so that the sums round as the numpy radio's do.
    void BeginSlot(std::int64_t slot, const ns3::Time& duration, const SlotArrays& arrays) {
        m_sending.clear();
        for (std::size_t row = 0; row < arrays.tx.size(); ++row) {
            const std::int64_t node = arrays.tx[row];
            if (node >= 0 && m_phys[node]->Present() && std::ranges::max(At(arrays.powerMw, row)) > 0) {
                m_sending.push_back(row);
                m_phys[node]->deaf = m_settings.halfDuplex;
            }
        }
        AttachListeners(arrays);
        m_fading->SetSlot(slot);
        m_signal->duration = duration;
        for (const std::size_t row : m_sending) {
            if (m_settings.inBandEmission) {
                m_band.emission.Radiate(At(arrays.powerMw, row), m_signal->psd->GetValues());
            } else {
                std::ranges::copy(At(arrays.powerMw, row), m_signal->psd->GetValues().begin());
            }
            m_signal->txPhy = m_phys[arrays.tx[row]];
            m_signal->row = row;
            m_channel->StartTx(m_signal);
        }
    }

    void EndSlot(std::int64_t slot, const ns3::Time& start, const SlotArrays& arrays) {
        for (SidelinkPhy* phy : m_channel->Listeners()) {
            phy->EndRx(start);
            if (m_settings.sensing) {
                std::ranges::transform(phy->TotalMw(), At(arrays.sensedMw, phy->Index()).begin(),
                                       [this](double mw) { return mw + m_settings.noiseMw; });
            }
        }
        m_channel->RemoveAllRx();
        for (const std::size_t row : m_sending) {
            Deliver(slot, row, arrays);
        }
        for (const std::size_t row : m_sending) {
            m_phys[arrays.tx[row]]->deaf = false;
        }
    }

    Surroundings surroundings;

  private:
    static constexpr std::int64_t kStation = 1;
    enum Outcome : std::int8_t { kLost, kOk, kHeaderOnly, kTooWeak, kHalfDuplex };

    // The values of all subchannels at one place of an array.
    template <typename T>
    std::span<T> At(std::span<T> values, std::size_t place) const {
        return values.subspan(place * m_settings.subchannels, m_settings.subchannels);
    }

    bool Adapting(const SlotArrays& arrays) const { return m_settings.link == Link::kBlocks && arrays.mcs.empty(); }

    void AttachListeners(const SlotArrays& arrays) {
        const std::size_t means = Adapting(arrays) ? m_settings.subchannels : 0;
        const auto attach = [this, means](const ns3::Ptr<SidelinkPhy>& phy) {
            if (!phy->Listening() && !phy->deaf) {
                phy->Listen();
                phy->MeanMw().assign(means, 0.0);
                m_channel->AddRx(phy);
            }
        };
        if (m_settings.sensing) {
            std::ranges::for_each(m_phys, attach);
        }
        for (std::size_t row = 0, cell = 0; row < arrays.tx.size(); ++row) {
            for (std::size_t receiver = 0; receiver < arrays.receivers; ++receiver, ++cell) {
                if (const std::int64_t node = arrays.rx[cell]; node >= 0 && !m_phys[node]->deaf) {
                    const std::size_t at = cell * m_settings.subchannels;
                    attach(m_phys[node]);
                    m_phys[node]->Expect({row, &arrays.signalMw[at], &arrays.interferenceMw[at], &arrays.sinr[at]});
                }
            }
        }
    }

    void Deliver(std::int64_t slot, std::size_t row, const SlotArrays& arrays) {
        const SidelinkPhy& from = *m_phys[arrays.tx[row]];
        const double offered = arrays.offered[row];
        m_decoder.Begin(At(arrays.powerMw, row), offered,
                        arrays.mcs.empty() ? std::nullopt : std::optional<int>(arrays.mcs[row]));
        if (m_settings.inBandEmission) {
            DropOwnLeakage(row, arrays);
        }
        if (Adapting(arrays)) {
            Adapt(row, arrays);
        }
        const draws::Key rowKey = draws::Derive(surroundings.errorKey, slot << 16 | m_decoder.FirstSubchannel());
        for (std::size_t cell = row * arrays.receivers; cell < (row + 1) * arrays.receivers; ++cell) {
            const std::int64_t node = arrays.rx[cell];
            if (node < 0 || node == arrays.tx[row] || !m_phys[node]->Present()) {
                continue;
            }
            const double signalMw = SignalMw(cell, arrays);
            if (m_phys[node]->deaf) {
                arrays.outcome[cell] = kHalfDuplex;
            } else if (signalMw < m_settings.sensitivityMw) {
                arrays.outcome[cell] = kTooWeak;
            } else if (signalMw > 0 && offered > 0) {
                const draws::Key key = draws::Derive(rowKey, from.Where()->id << 32 | m_phys[node]->Where()->id);
                const auto [roomBits, control] =
                    m_decoder.Decode(signalMw, At(arrays.interferenceMw, cell), At(arrays.sinr, cell), key);
                arrays.bits[cell] = roomBits >= offered ? offered : m_decoder.Packet() ? 0 : roomBits;
                arrays.outcome[cell] = roomBits >= offered ? kOk : control ? kHeaderOnly : kLost;
            }
        }
    }

    double SignalMw(std::size_t cell, const SlotArrays& arrays) const {
        const auto signalMw = At(arrays.signalMw, cell);
        return std::accumulate(signalMw.begin(), signalMw.end(), 0.0);
    }

    // What a row leaks is interference to the others, and no signal to its own receivers.
    void DropOwnLeakage(std::size_t row, const SlotArrays& arrays) const {
        const auto powerMw = At(arrays.powerMw, row);
        for (std::size_t cell = row * arrays.receivers; cell < (row + 1) * arrays.receivers; ++cell) {
            for (std::size_t subchannel = 0; subchannel < powerMw.size(); ++subchannel) {
                if (!(powerMw[subchannel] > 0)) {
                    At(arrays.signalMw, cell)[subchannel] = At(arrays.sinr, cell)[subchannel] = 0;
                }
            }
        }
    }

    void Adapt(std::size_t row, const SlotArrays& arrays) {
        const auto powerMw = At(arrays.powerMw, row);
        for (std::size_t cell = row * arrays.receivers; cell < (row + 1) * arrays.receivers; ++cell) {
            if (SignalMw(cell, arrays) > 0) {
                SidelinkPhy& to = *m_phys[arrays.rx[cell]];
                const double gain = m_channel->MeanGain(*m_phys[arrays.tx[row]], to);
                m_decoder.Expect(At(arrays.signalMw, cell),
                                 [&](int at) { return to.MeanMw()[at] - powerMw[at] * gain; });
            }
        }
        m_decoder.Adapt();
    }

    const Settings& m_settings;
    const Band& m_band;
    Decoder& m_decoder;
    Phys m_phys;
    ns3::Ptr<SlotChannel> m_channel;
    ns3::Ptr<KeyedFading> m_fading;
    ns3::Ptr<SidelinkSignal> m_signal = ns3::Create<SidelinkSignal>();
    ns3::Values m_unitMw;
    std::vector<std::size_t> m_sending;  // the rows of this slot that carry power
};

}  // namespace v2xlab
