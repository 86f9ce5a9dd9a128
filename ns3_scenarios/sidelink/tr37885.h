// The loss between vehicles of 3GPP TR 37.885, from ns-3's own models. Their random parts keep a state for each pair,
// so those are left out, and keyed draws take their place. docs/tr37885.md gives the formulas.
#pragma once

#include <ns3/boolean.h>
#include <ns3/three-gpp-v2v-propagation-loss-model.h>

#include "path_loss.h"

namespace v2xlab {

// Tells ns-3's models whether a building is in the way. A vehicle in the way is line of sight to them.
class GivenCondition final : public ns3::ChannelConditionModel {
  public:
    void Set(bool hidden) { m_hidden = hidden; }

    ns3::Ptr<ns3::ChannelCondition> GetChannelCondition(ns3::Ptr<const ns3::MobilityModel>,
                                                        ns3::Ptr<const ns3::MobilityModel>) const override {
        return m_hidden ? m_nlos : m_los;
    }

    std::int64_t AssignStreams(std::int64_t) override { return 0; }

  private:
    ns3::Ptr<ns3::ChannelCondition> m_los = ns3::CreateObject<ns3::ChannelCondition>(ns3::ChannelCondition::LOS);
    ns3::Ptr<ns3::ChannelCondition> m_nlos = ns3::CreateObject<ns3::ChannelCondition>(ns3::ChannelCondition::NLOS);
    bool m_hidden = false;
};

class Tr37885PathLoss final : public PathLoss {
  public:
    Tr37885PathLoss(const Settings& settings, const Surroundings& surroundings)
        : m_surroundings(surroundings), m_blockageM(settings.blockageM) {
        for (const auto& model : {m_urban, m_highway}) {
            model->SetFrequency(settings.carrierGhz * 1e9);
            model->SetChannelConditionModel(m_condition);
            model->SetAttribute("ShadowingEnabled", ns3::BooleanValue(false));
            model->SetAttribute("BuildingPenetrationLossesEnabled", ns3::BooleanValue(false));
        }
        m_nearest->SetPosition({kMinDistanceM, 0, 0});
    }

  private:
    static constexpr double kBlockerHeightM = 1.6;
    enum Tag { kOffset = 11, kState, kDepth };  // of a pair's draws; its shadowing has those below

    double BetweenVehiclesDb(ns3::Ptr<ns3::MobilityModel> a, ns3::Ptr<ns3::MobilityModel> b) const override {
        const Placement& from = Placement::Of(*a);
        const Placement& to = Placement::Of(*b);
        const bool hidden = m_surroundings.Hidden(from, to);
        const double distanceM = ns3::CalculateDistance(from.atM, to.atM);
        const auto& model = m_surroundings.Highway() ? m_highway : m_urban;
        m_condition->Set(hidden);
        const double lossDb =
            distanceM < kMinDistanceM ? -model->CalcRxPower(0, m_origin, m_nearest) : -model->CalcRxPower(0, a, b);
        return hidden ? lossDb : lossDb + BlockageDb(from, to, distanceM);
    }

    double BlockageDb(const Placement& from, const Placement& to, double distanceM) const {
        const draws::Key pair = m_surroundings.PairKey(from, to);
        const double travel = (from.odometerM + to.odometerM) / m_blockageM;
        const auto index = static_cast<std::int64_t>(std::floor(travel + draws::Uniform(draws::Derive(pair, kOffset))));
        const double dxM = from.atM.x - to.atM.x;
        const double dyM = from.atM.y - to.atM.y;
        const double clear = ClearProbability(std::sqrt(dxM * dxM + dyM * dyM));
        if (draws::Uniform(draws::Derive(pair, index << 4 | kState)) <= clear ||
            std::min(from.atM.z, to.atM.z) > kBlockerHeightM) {
            return 0;
        }
        const bool bothBelow = std::max(from.atM.z, to.atM.z) < kBlockerHeightM;
        const double meanDb = (bothBelow ? 9 : 5) + std::max(15 * std::log10(std::max(distanceM, 1.0)) - 41, 0.0);
        return std::max(meanDb + (bothBelow ? 4.5 : 4) * draws::Normal(draws::Derive(pair, index << 4 | kDepth)), 0.0);
    }

    double ClearProbability(double groundM) const {
        if (!m_surroundings.Highway()) {
            return 1.05 * std::exp(-0.0114 * groundM);
        }
        return groundM <= 475 ? 2.1013e-6 * groundM * groundM - 0.002 * groundM + 1.0193 : 1.015 - 0.001 * groundM;
    }

    using Model = ns3::Ptr<ns3::ThreeGppPropagationLossModel>;

    const Surroundings& m_surroundings;
    double m_blockageM;
    ns3::Ptr<GivenCondition> m_condition = ns3::CreateObject<GivenCondition>();
    Model m_urban = ns3::CreateObject<ns3::ThreeGppV2vUrbanPropagationLossModel>();
    Model m_highway = ns3::CreateObject<ns3::ThreeGppV2vHighwayPropagationLossModel>();
    // Stand-ins for vehicles that are nearer than the formulas allow.
    ns3::Ptr<Placement> m_origin = ns3::CreateObject<Placement>();
    ns3::Ptr<Placement> m_nearest = ns3::CreateObject<Placement>();
};

}  // namespace v2xlab
