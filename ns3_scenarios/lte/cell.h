// What an eNodeB's MAC has as its scheduler. One of ns-3's own stands behind it, and answers random access; the
// downlink is then scheduled by that one, or from the groups that the agent has granted.
#pragma once

#include <ns3/ff-mac-sched-sap.h>
#include <ns3/lte-amc.h>
#include <ns3/lte-enb-mac.h>
#include <ns3/lte-harq-phy.h>

#include <bit>
#include <map>

#include "bearer.h"
#include "carrier.h"

namespace v2xlab::lte {

// What the eNodeB keeps about a UE.
struct Ue {
    Bearer bearer;
    ns3::Ptr<ns3::LteHarqPhy> softBits = ns3::Create<ns3::LteHarqPhy>();  // the UE's
    std::vector<std::uint8_t> groupCqi;
    std::uint32_t granted = 0;    // the agent's groups for the coming decision, as a bitmap
    std::uint32_t scheduled = 0;  // the groups that the last decision used
};

class Cell final : public ns3::FfMacSchedSapProvider, public ns3::FfMacSchedSapUser {
  public:
    enum class Phase { kAttaching, kIdle, kScheduling };

    Cell(const Carrier& carrier, ns3::LteAmc& amc, ns3::LteEnbMac& mac, ns3::FfMacScheduler& stock)
        : m_carrier(carrier), m_amc(amc), m_mac(mac.GetFfMacSchedSapUser()), m_stock(stock.GetFfMacSchedSapProvider()) {
        mac.SetFfMacSchedSapProvider(this);
        stock.SetFfMacSchedSapUser(this);
    }

    void Admit(Ue& ue) { m_ues[ue.bearer.Rnti()] = &ue; }

    Phase phase = Phase::kAttaching;

  private:
    static constexpr int kMaxTransmissions = 4;  // as in ns-3's schedulers

    void SchedDlTriggerReq(const SchedDlTriggerReqParameters& trigger) override {
        if (phase == Phase::kAttaching) {
            m_stock->SchedDlTriggerReq(trigger);
        } else if (phase == Phase::kScheduling) {
            ++m_tti;
            TakeFeedback(trigger.m_dlInfoList);
            m_carrier.scheduling == Scheduling::kAgent ? ScheduleGrants() : AskStock(trigger);
        }
    }

    void TakeFeedback(const std::vector<ns3::DlInfoListElement_s>& feedback) {
        for (const auto& one : feedback) {
            Bearer& bearer = m_ues.at(one.m_rnti)->bearer;
            Process& process = bearer.processes[one.m_harqProcessId];
            if (one.m_harqStatus.at(0) == ns3::DlInfoListElement_s::ACK) {
                process = {};
            } else if (process.transmissions == kMaxTransmissions) {
                bearer.GiveUp(process);
            } else {
                process.failed = true;
            }
        }
        for (const auto& [rnti, ue] : m_ues) {
            ue->scheduled = 0;
            for (Process& process : ue->bearer.processes) {  // a UE that missed the grant never answers
                if (process.transmissions && !process.failed && m_tti - process.sentTti >= ns3::HARQ_DL_TIMEOUT) {
                    ue->bearer.GiveUp(process);
                }
            }
        }
    }

    void AskStock(const SchedDlTriggerReqParameters& trigger) {
        for (const auto& [rnti, ue] : m_ues) {
            m_stock->SchedDlRlcBufferReq({.m_rnti = rnti,
                                          .m_logicalChannelIdentity = kDataChannel,
                                          .m_rlcTransmissionQueueSize = std::uint32_t(ue->bearer.QueuedBytes())});
        }
        m_stock->SchedDlTriggerReq(trigger);
    }

    void ScheduleGrants() {
        SchedDlConfigIndParameters decision{};
        for (const auto& [rnti, ue] : m_ues) {
            if (ue->granted) {
                Fill(*ue, decision.m_buildDataList);
            }
        }
        Send(decision);
    }

    // A UE gets one transport block a TTI: the oldest failed one that fits the grant, or else new data.
    void Fill(Ue& ue, std::vector<ns3::BuildDataListElement_s>& list) {
        Bearer& bearer = ue.bearer;
        const int groups = std::popcount(ue.granted);
        Process *free = nullptr, *fitting = nullptr, *tooWide = nullptr;
        for (Process& process : bearer.processes) {
            if (!process.transmissions) {
                free = free ? free : &process;
            } else if (process.failed) {
                Process*& oldest = process.groups <= groups ? fitting : tooWide;
                oldest = oldest && oldest->sentTti < process.sentTti ? oldest : &process;
            }
        }
        if (fitting) {
            std::uint32_t bitmap = ue.granted;
            while (std::popcount(bitmap) > fitting->groups) {
                bitmap ^= std::bit_floor(bitmap);
            }
            list.push_back(TransportBlock(bearer, *fitting, bitmap, fitting->mcs));
        } else if (free && bearer.QueuedBytes()) {
            list.push_back(TransportBlock(bearer, *free, ue.granted, m_amc.GetMcsFromCqi(GrantedCqi(ue))));
        } else if (tooWide) {  // or narrow grants would never finish the payload
            bearer.GiveUp(*tooWide);
        }
    }

    // The mean over the granted groups, rounded down as a UE does for its wideband report.
    static int GrantedCqi(const Ue& ue) {
        int sum = 0;
        for (std::size_t group = 0; group < ue.groupCqi.size(); ++group) {
            sum += (ue.granted >> group & 1) * ue.groupCqi[group];
        }
        return sum / std::popcount(ue.granted);
    }

    ns3::BuildDataListElement_s TransportBlock(const Bearer& bearer, const Process& process, std::uint32_t bitmap,
                                               std::uint8_t mcs) const {
        const std::uint16_t bytes = m_amc.GetDlTbSizeFromMcs(mcs, std::popcount(bitmap) * m_carrier.groupSize) / 8;
        ns3::BuildDataListElement_s block{};
        block.m_rnti = block.m_dci.m_rnti = bearer.Rnti();
        block.m_rlcPduList = {{{kDataChannel, bytes}}};
        block.m_dci.m_resAlloc = 0;  // by a bitmap of groups
        block.m_dci.m_rbBitmap = bitmap;
        block.m_dci.m_harqProcess = &process - bearer.processes.data();
        block.m_dci.m_tbsSize = {bytes};
        block.m_dci.m_mcs = {mcs};
        block.m_dci.m_ndi = {process.transmissions == 0};
        block.m_dci.m_rv = {static_cast<std::uint8_t>(process.transmissions)};
        block.m_dci.m_tpc = 1;  // no change of uplink power
        return block;
    }

    void SchedDlConfigInd(const SchedDlConfigIndParameters& fromStock) override {
        SchedDlConfigIndParameters decision = fromStock;
        Send(decision);
    }

    // Whoever decided.
    void Send(SchedDlConfigIndParameters& decision) {
        for (auto& block : decision.m_buildDataList) {
            Ue& ue = *m_ues.at(block.m_rnti);
            ns3::DlDciListElement_s& dci = block.m_dci;
            Process& process = ue.bearer.processes[dci.m_harqProcess];
            if (dci.m_ndi[0]) {
                ue.bearer.GiveUp(process);  // it is free, unless ns-3's scheduler has dropped what it held
                // ns-3 would combine the new block with what is left of one that was given up.
                ue.softBits->ResetDlHarqProcessStatus(dci.m_harqProcess);
            }
            ++process.transmissions;
            process.failed = false;
            process.sentTti = m_tti;
            process.groups = std::popcount(dci.m_rbBitmap);
            process.mcs = dci.m_mcs[0];
            ue.scheduled = dci.m_rbBitmap;
            dci.m_tbsSize[0] = std::min<int>(dci.m_tbsSize[0], LargestModelledBytes(process.mcs));
        }
        m_mac->SchedDlConfigInd(decision);
    }

    // ns-3's error model sums the code bits of a block's transmissions in 16 bits. Past that it would decode any
    // retransmission, whatever the SINR, so it is told of no larger a block than this. The data are not cut.
    int LargestModelledBytes(int mcs) const {
        constexpr int kLastQpskMcs = 9;
        return m_amc.GetDlTbSizeFromMcs(mcs, mcs <= kLastQpskMcs ? 36 : 18) / 8;
    }

    void SchedDlCqiInfoReq(const SchedDlCqiInfoReqParameters& reports) override {
        for (const auto& report : reports.m_cqiList) {
            const auto found = m_ues.find(report.m_rnti);
            if (found != m_ues.end() && report.m_cqiType == ns3::CqiListElement_s::A30) {
                found->second->groupCqi.clear();
                for (const auto& group : report.m_sbMeasResult.m_higherLayerSelected) {
                    found->second->groupCqi.push_back(group.m_sbCqi.at(0));
                }
            }
        }
        if (m_carrier.scheduling != Scheduling::kAgent) {
            m_stock->SchedDlCqiInfoReq(reports);
        }
    }

    void SchedDlRachInfoReq(const SchedDlRachInfoReqParameters& preambles) override {
        m_stock->SchedDlRachInfoReq(preambles);
    }

    // Signalling is ideal, and nothing is paged or sent upwards.
    void SchedDlRlcBufferReq(const SchedDlRlcBufferReqParameters&) override {}
    void SchedDlPagingBufferReq(const SchedDlPagingBufferReqParameters&) override {}
    void SchedDlMacBufferReq(const SchedDlMacBufferReqParameters&) override {}
    void SchedUlTriggerReq(const SchedUlTriggerReqParameters&) override {}
    void SchedUlNoiseInterferenceReq(const SchedUlNoiseInterferenceReqParameters&) override {}
    void SchedUlSrInfoReq(const SchedUlSrInfoReqParameters&) override {}
    void SchedUlMacCtrlInfoReq(const SchedUlMacCtrlInfoReqParameters&) override {}
    void SchedUlCqiInfoReq(const SchedUlCqiInfoReqParameters&) override {}
    void SchedUlConfigInd(const SchedUlConfigIndParameters&) override {}

    const Carrier& m_carrier;
    ns3::LteAmc& m_amc;
    ns3::FfMacSchedSapUser* m_mac;
    ns3::FfMacSchedSapProvider* m_stock;
    std::map<std::uint16_t, Ue*> m_ues;  // by RNTI
    std::int64_t m_tti = 0;
};

}  // namespace v2xlab::lte
