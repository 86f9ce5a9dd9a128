// LTE transport blocks: sizes from ns-3's LteAmc, and errors from its LteMiErrorModel.
#pragma once

#include <ns3/lte-amc.h>
#include <ns3/lte-mi-error-model.h>

#include "settings.h"
#include "v2xlab/channel.h"

namespace v2xlab {

inline constexpr int kSchemes = 29;

// The downlink's sizes, for they are the ones whose code rates the error model has.
inline int BlockBits(int mcs, int resourceBlocks) {
    static const ns3::Ptr<ns3::LteAmc> amc = ns3::CreateObject<ns3::LteAmc>();
    return resourceBlocks > 0 ? amc->GetDlTbSizeFromMcs(mcs, resourceBlocks) : 0;
}

// `used` names subchannels, not resource blocks: all those of a subchannel have its SINR, so the mean is the same.
inline ns3::TbStats_t BlockStats(const ns3::SpectrumValue& sinr, const std::vector<int>& used, int mcs, int bits) {
    return ns3::LteMiErrorModel::GetTbDecodificationStats(sinr, used, bits / 8, mcs, {});
}

// Answers `tabulate`, which has (schemes, K) values of the SINR, with what ns-3 makes of each in a flat channel.
inline void Tabulate(const Message& request, Channel& channel) {
    constexpr std::size_t kSizes = Settings::kMaxResourceBlocks;
    const auto sinrs = request.Array<const double>("sinr", {kSchemes, kAnySize});
    const std::size_t points = sinrs.size() / kSchemes;
    if (!std::ranges::all_of(sinrs, [](double sinr) { return sinr >= 0; })) {
        throw ProtocolError("sinr holds a negative value or NaN");
    }
    Layout layout("table");
    layout.Add<std::int64_t>("block_bits", {kSizes, kSchemes}).Add<double>("information", {kSchemes, points});
    const Message table = channel.Prepare(layout.Add<double>("error_rate", {kSizes, kSchemes, points}));
    const auto bits = table.Values<std::int64_t>("block_bits");
    const auto information = table.Values<double>("information");
    const auto errorRates = table.Values<double>("error_rate");
    ns3::SpectrumValue sinr(ns3::Create<ns3::SpectrumModel>(ns3::Bands{{0, 1, 2}}));
    const std::vector<int> used{0};
    for (std::size_t block = 0; block < bits.size(); ++block) {
        const int mcs = block % kSchemes;
        bits[block] = BlockBits(mcs, block / kSchemes + 1);
        for (std::size_t point = 0; point < points; ++point) {
            sinr[0] = sinrs[mcs * points + point];
            const ns3::TbStats_t stats = BlockStats(sinr, used, mcs, bits[block]);
            information[mcs * points + point] = stats.mi;
            errorRates[block * points + point] = stats.tbler;
        }
    }
    channel.Send();
}

}  // namespace v2xlab
