// The model of my_path_loss.py for the ns3 radio. docs/extending.md says where it goes.
#pragma once

#include "path_loss.h"

namespace v2xlab {

class DualSlope final : public PathLoss {
  public:
    DualSlope(const Settings& settings, const Surroundings& surroundings)
        : m_carrierGhz(settings.carrierGhz), m_surroundings(surroundings) {}

  private:
    double BetweenVehiclesDb(ns3::Ptr<ns3::MobilityModel> a, ns3::Ptr<ns3::MobilityModel> b) const override {
        const double distanceM = std::max(a->GetDistanceFrom(b), kMinDistanceM);
        const bool hidden = m_surroundings.Hidden(Placement::Of(*a), Placement::Of(*b));
        const double freeDb = 32.45 + 20 * std::log10(distanceM * m_carrierGhz);
        return freeDb + 20 * std::log10(std::max(distanceM / 100, 1.0)) + 20 * hidden;
    }

    double m_carrierGhz;
    const Surroundings& m_surroundings;
};

}  // namespace v2xlab
