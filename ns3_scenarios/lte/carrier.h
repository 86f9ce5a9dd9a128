// The carrier and how a task's blocks lie on it. bridge/radio/lte_carrier.py works these settings out.
#pragma once

#include <cstdint>

#include "v2xlab/message.h"

namespace v2xlab::lte {

inline constexpr std::int64_t kTtiNs = 1'000'000;
inline constexpr std::int64_t kAirDelay = 2;  // TTIs from a decision to its transmission: ns-3's MacToChannelDelay
inline constexpr double kResourceBlockHz = 180e3;

enum class Scheduling : std::int64_t { kAgent, kProportionalFair, kRoundRobin };

struct Carrier {
    explicit Carrier(const Message& message)
        : scheduling(Scheduling{message.Scalar<std::int64_t>("scheduling")}),
          resourceBlocks(message.Scalar<std::int64_t>("resource_blocks")),
          groupSize(message.Scalar<std::int64_t>("group_size")),
          groupsPerBlock(message.Scalar<std::int64_t>("groups_per_block")),
          blocks(message.Scalar<std::int64_t>("blocks")),
          noiseMw(message.Scalar<double>("noise_mw")) {
        if (UsedResourceBlocks() < 1 || UsedResourceBlocks() > resourceBlocks) {
            throw ProtocolError("the blocks do not fit the carrier");
        }
    }

    std::size_t BlockSize() const { return groupsPerBlock * groupSize; }
    std::size_t UsedResourceBlocks() const { return blocks * BlockSize(); }
    // Turns the power in one block into ns-3's W/Hz.
    double DensityPerMw() const { return 1e-3 / (BlockSize() * kResourceBlockHz); }

    Scheduling scheduling;
    std::size_t resourceBlocks;
    std::size_t groupSize;  // resource blocks in a group, the unit of a grant
    std::size_t groupsPerBlock;
    std::size_t blocks;
    double noiseMw;  // in one block
};

}  // namespace v2xlab::lte
