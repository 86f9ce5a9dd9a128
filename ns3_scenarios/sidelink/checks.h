// Reads the arrays of a message, and refuses those that the worlds could not play.
#pragma once

#include <sstream>

#include "world.h"

namespace v2xlab {

// Refuses an array with a value outside [low, high], or a NaN.
template <typename T>
std::span<const T> Within(const Message& message, std::string_view name, std::initializer_list<std::size_t> shape,
                          T low, T high) {
    const auto values = message.Array<const T>(name, shape);
    for (const T value : values) {
        if (!(value >= low && value <= high)) {
            std::ostringstream text;
            text << name << " holds " << value << ", which is not from " << low << " to " << high;
            throw ProtocolError(text.str());
        }
    }
    return values;
}

// The scenes of all worlds, one after the other.
inline SceneArrays ReadScenes(const Message& request, std::size_t worlds, std::size_t nodes) {
    constexpr double kMaxLengthM = 1e12;
    const auto ids = Within<std::int64_t>(request, "node_id", {worlds, nodes}, -1, INT32_MAX);
    const auto kinds = request.Array<const std::int64_t>("kind", {worlds, nodes});
    const auto positionsM = request.Array<const double>("position_m", {worlds, nodes, 3});
    const auto odometersM = request.Array<const double>("odometer_m", {worlds, nodes});
    const auto speedsMps = request.Array<const double>("speed_mps", {worlds, nodes});
    const auto headingsDeg = request.Array<const double>("heading_deg", {worlds, nodes});
    for (std::size_t row = 0; row < ids.size(); ++row) {
        if (ids[row] >= 0 && !std::isfinite(speedsMps[row] + headingsDeg[row])) {
            throw ProtocolError("node " + std::to_string(ids[row]) + " has no finite speed or heading");
        }
        for (const double m :
             {positionsM[3 * row], positionsM[3 * row + 1], positionsM[3 * row + 2], odometersM[row]}) {
            if (ids[row] >= 0 && !(std::abs(m) <= kMaxLengthM)) {
                throw ProtocolError("node " + std::to_string(ids[row]) + " has a position or odometer of " +
                                    std::to_string(m));
            }
        }
    }
    return {ids, kinds, positionsM, odometersM, speedsMps, headingsDeg};
}

}  // namespace v2xlab
