// ns-3's eNodeBs and UEs, built and attached. ns-3 makes UEs only at time zero, so a network lasts one episode, and
// takes the simulator with it. That is also what makes an episode independent of all before it.
#pragma once

#include <ns3/boolean.h>
#include <ns3/component-carrier-enb.h>
#include <ns3/config.h>
#include <ns3/constant-position-mobility-model.h>
#include <ns3/double.h>
#include <ns3/enum.h>
#include <ns3/ff-mac-csched-sap.h>
#include <ns3/lte-enb-component-carrier-manager.h>
#include <ns3/lte-enb-net-device.h>
#include <ns3/lte-enb-phy.h>
#include <ns3/lte-enb-rrc.h>
#include <ns3/lte-helper.h>
#include <ns3/lte-radio-bearer-info.h>
#include <ns3/lte-ue-mac.h>
#include <ns3/lte-ue-net-device.h>
#include <ns3/lte-ue-phy.h>
#include <ns3/lte-ue-rrc.h>
#include <ns3/object-map.h>
#include <ns3/rng-seed-manager.h>
#include <ns3/uinteger.h>

#include <deque>

#include "air.h"
#include "cell.h"

namespace v2xlab::lte {

inline constexpr double kTargetBitErrorRate = 5e-5;  // of link adaptation; ns-3's default

// All that differs from ns-3's defaults. docs/lte.md gives the reasons.
inline void SetDefaults(const Carrier& carrier) {
    using namespace ns3;
    constexpr double kThermalDbmPerHz = -174;
    const double noiseDbmPerHz = 10 * std::log10(carrier.noiseMw * carrier.DensityPerMw()) + 30;
    Config::SetDefault("ns3::LteUePhy::NoiseFigure", DoubleValue(noiseDbmPerHz - kThermalDbmPerHz));
    Config::SetDefault("ns3::LteEnbNetDevice::DlBandwidth", UintegerValue(carrier.resourceBlocks));
    Config::SetDefault("ns3::LteAmc::AmcModel", EnumValue(LteAmc::PiroEW2010));
    Config::SetDefault("ns3::LteAmc::Ber", DoubleValue(kTargetBitErrorRate));
    Config::SetDefault("ns3::LteEnbRrc::EpsBearerToRlcMapping", EnumValue(LteEnbRrc::RLC_UM_ALWAYS));
    Config::SetDefault("ns3::LteRlcUm::MaxTxBufferSize", UintegerValue(1 << 20));
    Config::SetDefault("ns3::LteEnbRrc::SrsPeriodicity", UintegerValue(320));  // also the most UEs of a cell
    Config::SetDefault("ns3::LteHelper::AnrEnabled", BooleanValue(false));
    Config::SetDefault("ns3::LteUePhy::EnableRlfDetection", BooleanValue(false));
    Config::SetDefault("ns3::LteUePhy::EnableUplinkPowerControl", BooleanValue(false));
    Config::SetDefault("ns3::LteUePhy::RsrpSinrSamplePeriod", UintegerValue(UINT16_MAX));
}

class Network {
  public:
    // UE u joins the cell `cellOf[u]`.
    Network(const Carrier& carrier, std::size_t cellCount, std::span<const std::size_t> cellOf)
        : ues(cellOf.size()), air(ns3::CreateObject<Downlink>(carrier, cellCount)), m_carrier(carrier) {
        ns3::RngSeedManager::SetRun(0);
        m_helper->SetSpectrumChannelType("ns3::SingleModelSpectrumChannel");  // made, and left unused
        m_helper->SetSchedulerType(carrier.scheduling == Scheduling::kProportionalFair ? "ns3::PfFfMacScheduler"
                                                                                       : "ns3::RrFfMacScheduler");
        m_helper->SetSchedulerAttribute("UlGrantMcs", ns3::UintegerValue(15));  // more UEs are admitted in a TTI
        while (cells.size() < cellCount) {
            AddStation();
        }
        for (const std::size_t cell : cellOf) {
            AddVehicle(cell);
        }
        Attach();
    }

    Network(const Network&) = delete;
    ~Network() { ns3::Simulator::Destroy(); }

    // Stops before anything of the next TTI happens.
    static void RunTti() {
        ns3::Simulator::Stop(ns3::NanoSeconds(kTtiNs));
        ns3::Simulator::Run();
    }

    void SetPhase(Cell::Phase phase) {
        for (Cell& cell : cells) {
            cell.phase = phase;
        }
    }

    void SetPower(double blockMw) {
        for (const auto& station : m_stations) {
            station->GetPhy()->SetTxPower(10 * std::log10(blockMw * m_carrier.resourceBlocks / m_carrier.BlockSize()));
        }
    }

    std::deque<Cell> cells;
    std::deque<Ue> ues;
    const ns3::Ptr<Downlink> air;
    const ns3::Ptr<ns3::LteAmc> amc = ns3::CreateObject<ns3::LteAmc>();

  private:
    static constexpr int kMaxAttachTtis = 1000;

    // The channel has the gains, so a node's position means nothing here.
    static ns3::NodeContainer NewNode() {
        const auto node = ns3::CreateObject<ns3::Node>();
        node->AggregateObject(ns3::CreateObject<ns3::ConstantPositionMobilityModel>());
        return node;
    }

    static ns3::LteRlc& FirstRlc(const ns3::Object& rrc) {
        ns3::ObjectMapValue bearers;
        rrc.GetAttribute("DataRadioBearerMap", bearers);
        if (bearers.GetN() != 1) {
            throw std::runtime_error("a bearer was not set up");
        }
        return *bearers.Begin()->second->GetObject<ns3::LteDataRadioBearerInfo>()->m_rlc;
    }

    void AddStation() {
        const auto station = ns3::DynamicCast<ns3::LteEnbNetDevice>(m_helper->InstallEnbDevice(NewNode()).Get(0));
        const auto stock = ns3::DynamicCast<ns3::ComponentCarrierEnb>(station->GetCcMap().at(0))->GetFfMacScheduler();
        if (m_carrier.scheduling != Scheduling::kAgent) {  // it gets the groups that an agent has, and no more
            ns3::FfMacCschedSapProvider::CschedCellConfigReqParameters narrower{};
            narrower.m_ulBandwidth = station->GetUlBandwidth();
            narrower.m_dlBandwidth = m_carrier.UsedResourceBlocks();
            stock->GetFfMacCschedSapProvider()->CschedCellConfigReq(narrower);
        }
        cells.emplace_back(m_carrier, *amc, *station->GetMac(), *stock);
        station->GetPhy()->GetDlSpectrumPhy()->SetChannel(air);
        m_uplinks.push_back(ns3::CreateObject<Uplink>(ns3::PeekPointer(station->GetPhy()->GetUlSpectrumPhy())));
        m_stations.push_back(station);
    }

    void AddVehicle(std::size_t cell) {
        const auto vehicle = ns3::DynamicCast<ns3::LteUeNetDevice>(m_helper->InstallUeDevice(NewNode()).Get(0));
        const auto phy = vehicle->GetPhy()->GetDlSpectrumPhy();
        Ue& ue = ues[m_vehicles.size()];
        vehicle->GetRrc()->SetUseRlcSm(false);
        vehicle->GetMac()->AssignStreams(m_vehicles.size());
        vehicle->GetPhy()->GetUlSpectrumPhy()->SetChannel(m_uplinks[cell]);
        phy->SetHarqPhyModule(ue.softBits);
        phy->TraceConnectWithoutContext("RxEndOk", ns3::MakeCallback(&Bearer::Decoded, &ue.bearer));
        air->Add({.phy = ns3::PeekPointer(phy), .cell = cell});
        m_helper->Attach(vehicle, m_stations[cell]);
        m_vehicles.push_back(vehicle);
    }

    void Attach() {
        const auto connected = [](const auto& vehicle) {
            return vehicle->GetRrc()->GetState() == ns3::LteUeRrc::CONNECTED_NORMALLY;
        };
        for (int tti = 0; !std::ranges::all_of(m_vehicles, connected); ++tti) {
            if (tti == kMaxAttachTtis) {
                throw std::runtime_error("the vehicles did not all attach");
            }
            RunTti();
        }
        for (const auto& vehicle : m_vehicles) {
            vehicle->GetTargetEnb()->GetRrc()->GetS1SapUser()->DataRadioBearerSetupRequest(
                {.rnti = vehicle->GetRrc()->GetRnti(),
                 .bearer = ns3::EpsBearer(ns3::EpsBearer::NGBR_VIDEO_TCP_DEFAULT)});
        }
        RunTti();
        for (std::size_t index = 0; index < ues.size(); ++index) {
            const auto rrc = m_vehicles[index]->GetRrc();
            const auto station = m_vehicles[index]->GetTargetEnb();
            ues[index].bearer.Connect(rrc->GetRnti(), FirstRlc(*station->GetRrc()->GetUeManager(rrc->GetRnti())),
                                      station->GetComponentCarrierManager()->GetLteMacSapProvider(), FirstRlc(*rrc));
            cells[air->At(index).cell].Admit(ues[index]);
        }
        SetPhase(Cell::Phase::kIdle);
    }

    const Carrier& m_carrier;
    const ns3::Ptr<ns3::LteHelper> m_helper = ns3::CreateObject<ns3::LteHelper>();
    std::vector<ns3::Ptr<ns3::LteEnbNetDevice>> m_stations;
    std::vector<ns3::Ptr<ns3::LteUeNetDevice>> m_vehicles;
    std::vector<ns3::Ptr<Uplink>> m_uplinks;
};

}  // namespace v2xlab::lte
