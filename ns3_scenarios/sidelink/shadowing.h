// Log-normal shadowing as a function of the two ids and their summed odometers; bridge/radio/shadowing.py explains it.
#pragma once

#include <ns3/propagation-loss-model.h>

#include <array>

#include "placement.h"
#include "settings.h"

namespace v2xlab {

class KeyedShadowing final : public ns3::PropagationLossModel {
  public:
    KeyedShadowing(const Settings& settings, const Surroundings& surroundings)
        : m_settings(settings), m_surroundings(surroundings) {}

  private:
    static constexpr double kSpan = 8;
    static constexpr int kLevels = 10;

    double DoCalcRxPower(double txDbm, ns3::Ptr<ns3::MobilityModel> a, ns3::Ptr<ns3::MobilityModel> b) const override {
        const Placement& from = Placement::Of(*a);
        const Placement& to = Placement::Of(*b);
        const bool v2i = from.station || to.station;
        const double decorrelationM = v2i ? m_settings.v2iDecorrelationM : m_settings.v2vDecorrelationM;
        double sigmaDb = v2i ? m_settings.v2iShadowingDb : m_settings.v2vShadowingDb;
        if (sigmaDb == 0) {
            return txDbm;
        }
        if (!v2i && m_settings.v2vLoss == V2vLoss::kTr37885 && m_surroundings.Hidden(from, to)) {
            sigmaDb *= 4.0 / 3;
        }
        const draws::Key pair = m_surroundings.PairKey(from, to);
        const double travel = (from.odometerM + to.odometerM) / decorrelationM;
        double unit = v2i || m_settings.normalQuantiles.empty() ? Unit(pair, travel) : QuickUnit(pair, travel);
        if (const double share = m_settings.siteCorrelation; share > 0 && from.station != to.station) {
            const Placement& vehicle = from.station ? to : from;
            const double common = Unit(m_surroundings.PairKey(vehicle, vehicle), vehicle.odometerM / decorrelationM);
            unit = std::sqrt(1 - share) * unit + std::sqrt(share) * common;
        }
        return txDbm - sigmaDb * unit;
    }

    // Two knots and six halvings, at the nearest eighth below `travel`.
    double QuickUnit(draws::Key pair, double travel) const {
        const std::int64_t step = std::llrint(std::floor(travel * 8));
        const auto term = [&](int draw, std::int64_t index) {
            return m_settings.normalQuantiles[draws::Derive(pair, index) >> 52] *
                   m_settings.shadowingWeights[64 * draw + (step & 63)];
        };
        double value = term(0, step >> 6 << 4) + term(1, (step >> 6 << 4) + 16);
        for (int level = 0; level < 6; ++level) {
            value += term(level + 2, step >> (6 - level) << 4 | (level + 1));
        }
        return value;
    }

    static double Unit(draws::Key pair, double travel) {
        static const std::array<double, kLevels> peaks = [] {
            std::array<double, kLevels> values;
            for (int level = 0; level < kLevels; ++level) {
                const double half = kSpan / (2 << level);
                values[level] = std::sqrt(std::tanh(half)) / std::sinh(half);
            }
            return values;
        }();
        const auto draw = [pair](double cell, int tag) {
            return draws::Normal(draws::Derive(pair, static_cast<std::int64_t>(cell) << 4 | tag));
        };
        const double knot = std::floor(travel / kSpan);
        const double past = travel - knot * kSpan;
        double value =
            (draw(knot, 0) * std::sinh(kSpan - past) + draw(knot + 1, 0) * std::sinh(past)) / std::sinh(kSpan);
        for (int level = 0; level < kLevels; ++level) {
            const double width = kSpan / (1 << level);
            const double cell = std::floor(travel / width);
            const double into = travel - cell * width;
            value += peaks[level] * std::sinh(std::min(into, width - into)) * draw(cell, level + 1);
        }
        return value;
    }

    std::int64_t DoAssignStreams(std::int64_t) override { return 0; }

    const Settings& m_settings;
    const Surroundings& m_surroundings;
};

}  // namespace v2xlab
