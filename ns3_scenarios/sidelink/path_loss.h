// The path loss of 3GPP TR 36.885, Annex A.1.4, as an ns-3 loss model. docs/channel.md gives the formulas.
#pragma once

#include <ns3/propagation-loss-model.h>

#include "placement.h"
#include "settings.h"

namespace v2xlab {

// The macro-cell formula to and from a station, and a subclass's between vehicles.
class PathLoss : public ns3::PropagationLossModel {
  protected:
    static constexpr double kMinDistanceM = 3;

  private:
    virtual double BetweenVehiclesDb(ns3::Ptr<ns3::MobilityModel> a, ns3::Ptr<ns3::MobilityModel> b) const = 0;

    double DoCalcRxPower(double txDbm, ns3::Ptr<ns3::MobilityModel> a, ns3::Ptr<ns3::MobilityModel> b) const final {
        if (Placement::Of(*a).station || Placement::Of(*b).station) {
            return txDbm - (128.1 + 37.6 * std::log10(std::max(a->GetDistanceFrom(b), kMinDistanceM) / 1000));
        }
        return txDbm - BetweenVehiclesDb(a, b);
    }

    std::int64_t DoAssignStreams(std::int64_t) final { return 0; }
};

// WINNER+ B1.
class WinnerPathLoss final : public PathLoss {
  public:
    WinnerPathLoss(const Settings& settings, const Surroundings& surroundings)
        : m_surroundings(surroundings), m_variant(settings.v2vLoss), m_logCarrier(std::log10(settings.carrierGhz / 5)) {
        const double heightM = m_variant == V2vLoss::kStandard ? kEffectiveHeightM : kHeightM;
        const double breakingM = m_variant == V2vLoss::kLiterature ? kEffectiveHeightM : heightM;
        m_breakpointM = 4 * breakingM * breakingM * settings.carrierGhz * 1e9 / 3e8;
        m_farDb = 9.45 - 34.6 * std::log10(heightM) + 2.7 * m_logCarrier;
    }

  private:
    static constexpr double kHeightM = 1.5;
    static constexpr double kEffectiveHeightM = kHeightM - 1;

    double BetweenVehiclesDb(ns3::Ptr<ns3::MobilityModel> a, ns3::Ptr<ns3::MobilityModel> b) const override {
        const Placement& from = Placement::Of(*a);
        const Placement& to = Placement::Of(*b);
        const double dxM = from.atM.x - to.atM.x;
        const double dyM = from.atM.y - to.atM.y;
        const bool hidden = m_surroundings.Hidden(from, to);
        if (hidden && !m_surroundings.FromMap()) {
            return CornerDb(dxM, dyM);
        }
        const double clearDb = LineOfSightDb(std::sqrt(dxM * dxM + dyM * dyM));
        if (!hidden) {
            return clearDb;
        }
        const auto seenFromDb = [&](const Placement& end) {
            const double east = std::sin(end.headingDeg * (std::numbers::pi / 180));
            const double north = std::cos(end.headingDeg * (std::numbers::pi / 180));
            return CornerDb(dxM * east + dyM * north, dxM * north - dyM * east);
        };
        return std::max(clearDb, (seenFromDb(from) + seenFromDb(to)) / 2);
    }

    double LineOfSightDb(double distanceM) const {
        distanceM = std::max(distanceM, kMinDistanceM);
        const double logDistance = std::log10(distanceM);
        const double lossDb =
            distanceM < m_breakpointM ? 22.7 * logDistance + (41 + 20 * m_logCarrier) : 40 * logDistance + m_farDb;
        const double freeSpaceDb = 20 * logDistance + (46.4 + 20 * m_logCarrier);
        return m_variant == V2vLoss::kGonzalezMartin ? std::max(lossDb, freeSpaceDb) : lossDb;
    }

    double CornerDb(double aM, double bM) const {
        aM = std::max(std::abs(aM), Surroundings::kSameStreetM);
        bM = std::max(std::abs(bM), Surroundings::kSameStreetM);
        return std::min(TurningDb(aM, bM), TurningDb(bM, aM));
    }

    double TurningDb(double firstM, double secondM) const {
        const double exponent = std::max(2.8 - 0.0024 * (m_variant == V2vLoss::kLiterature ? secondM : firstM), 1.84);
        const double turnDb = 20 - 12.5 * exponent + 10 * exponent * std::log10(secondM);
        return LineOfSightDb(firstM) + turnDb + 3 * m_logCarrier;
    }

    const Surroundings& m_surroundings;
    V2vLoss m_variant;
    double m_logCarrier;
    double m_breakpointM;
    double m_farDb;
};

}  // namespace v2xlab
