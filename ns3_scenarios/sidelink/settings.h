// The channel's settings; bridge/radio/config.py documents them, and bridge/radio/wire.py sends them.
#pragma once

#include "v2xlab/message.h"

namespace v2xlab {

// Each choice travels as its place among the setting's values.
enum class V2vLoss { kStandard, kLiterature, kGonzalezMartin, kTr37885 };
enum class FadingModel { kRayleigh, kJakes, kLogNormal };
enum class Link { kShannon, kBlocks, kTable };

template <typename Choice>
Choice ReadChoice(const Message& message, std::string_view name, Choice last) {
    const std::int64_t place = message.Scalar<std::int64_t>(name);
    if (place < 0 || place > static_cast<std::int64_t>(last)) {
        throw ProtocolError(std::string(name) + " holds " + std::to_string(place) + ", which is no choice");
    }
    return static_cast<Choice>(place);
}

struct Settings {
    static constexpr std::size_t kMaxSubchannels = 1 << 16;  // a fading key has 16 bits for the subchannel
    static constexpr std::size_t kMaxResourceBlocks = 110;

    explicit Settings(const Message& message)
        : subchannels(message.Scalar<std::int64_t>("subchannels")),
          resourceBlocks(message.Scalar<std::int64_t>("resource_blocks")),
          sensing(message.Flag("sensing")),
          fading(message.Flag("fading")),
          halfDuplex(message.Flag("half_duplex")),
          inBandEmission(message.Flag("in_band_emission")),
          v2vLoss(ReadChoice(message, "v2v_loss", V2vLoss::kTr37885)),
          fadingModel(ReadChoice(message, "fading_model", FadingModel::kLogNormal)),
          link(ReadChoice(message, "link", Link::kTable)),
          fadingHoldSlots(message.Scalar<std::int64_t>("fading_hold_slots")),
          fadingDb(message.Scalar<double>("fading_db")),
          carrierGhz(message.Scalar<double>("carrier_ghz")),
          subchannelHz(message.Scalar<double>("subchannel_hz")),
          noiseMw(message.Scalar<double>("noise_mw")),
          sensitivityMw(message.Scalar<double>("sensitivity_mw")),
          controlGainDb(message.Scalar<double>("control_gain_db")),
          vehicleGainDbi(message.Scalar<double>("vehicle_gain_dbi")),
          stationGainDbi(message.Scalar<double>("station_gain_dbi")),
          vehicleNoiseFigureDb(message.Scalar<double>("vehicle_noise_figure_db")),
          stationNoiseFigureDb(message.Scalar<double>("station_noise_figure_db")),
          v2vShadowingDb(message.Scalar<double>("v2v_shadowing_db")),
          v2iShadowingDb(message.Scalar<double>("v2i_shadowing_db")),
          v2vDecorrelationM(message.Scalar<double>("v2v_decorrelation_m")),
          v2iDecorrelationM(message.Scalar<double>("v2i_decorrelation_m")),
          siteCorrelation(message.Scalar<double>("site_correlation")),
          blockageM(message.Scalar<double>("blockage_m")),
          rangeM(message.Scalar<double>("range_m")) {
        const auto sinrDb = message.Array<const double>("table_sinr_db", {kAnySize});
        const auto rates = message.Array<const double>("table_rates", {sinrDb.size() + 1});
        tableSinrDb.assign(sinrDb.begin(), sinrDb.end());
        tableRates.assign(rates.begin(), rates.end());
        if (message.Flag("quick_shadowing")) {
            const auto weights = message.Array<const double>("shadowing_weights", {8, 64});
            const auto quantiles = message.Array<const double>("normal_quantiles", {4096});
            shadowingWeights.assign(weights.begin(), weights.end());
            normalQuantiles.assign(quantiles.begin(), quantiles.end());
        }
        if (subchannels < 1 || subchannels > kMaxSubchannels) {
            throw ProtocolError("subchannels must be from 1 to " + std::to_string(kMaxSubchannels));
        }
        if (fadingHoldSlots < 1 || !(v2vDecorrelationM >= 0.1 && v2iDecorrelationM >= 0.1 && blockageM >= 0.1)) {
            throw ProtocolError("fading_hold_slots, blockage_m or a decorrelation distance is too small");
        }
        if ((link == Link::kBlocks || inBandEmission) &&
            (resourceBlocks < 1 || resourceBlocks > kMaxResourceBlocks / subchannels)) {
            throw ProtocolError("the subchannels must hold from 1 to 110 resource blocks");
        }
        if (v2vLoss == V2vLoss::kTr37885 && !(carrierGhz >= 0.5 && carrierGhz <= 100)) {
            throw ProtocolError("TR 37.885 needs a carrier from 0.5 to 100 GHz");
        }
    }

    std::size_t subchannels;
    std::size_t resourceBlocks;  // in one subchannel
    bool sensing;
    bool fading;
    bool halfDuplex;
    bool inBandEmission;
    V2vLoss v2vLoss;
    FadingModel fadingModel;
    Link link;
    std::int64_t fadingHoldSlots;
    double fadingDb;
    double carrierGhz;
    double subchannelHz;
    double noiseMw;
    double sensitivityMw;
    double controlGainDb;
    double vehicleGainDbi;
    double stationGainDbi;
    double vehicleNoiseFigureDb;
    double stationNoiseFigureDb;
    double v2vShadowingDb;
    double v2iShadowingDb;
    double v2vDecorrelationM;
    double v2iDecorrelationM;
    double siteCorrelation;
    double blockageM;
    double rangeM;
    std::vector<double> shadowingWeights;  // both empty without quick shadowing
    std::vector<double> normalQuantiles;
    std::vector<double> tableSinrDb;
    std::vector<double> tableRates;  // the block error rate at each of those, and last that above them all
};

}  // namespace v2xlab
