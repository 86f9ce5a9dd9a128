// What the loss models know of a node, and of the world around it.
#pragma once

#include <ns3/constant-position-mobility-model.h>

#include "draws.h"
#include "v2xlab/message.h"

namespace v2xlab {

// The loss models are given no other kind of mobility model.
struct Placement final : ns3::ConstantPositionMobilityModel {
    static const Placement& Of(const ns3::MobilityModel& model) { return static_cast<const Placement&>(model); }

    void MoveTo(const ns3::Vector& positionM) { SetPosition(atM = positionM); }

    ns3::Vector atM;  // GetPosition(), without its calls into the library
    std::size_t row = 0;
    std::int64_t id = -1;
    bool station = false;
    double odometerM = 0;
    double speedMps = 0;
    double headingDeg = 0;
};

// The values of Terrain.sight. For the last two, Python asks the map and sends the answers.
enum class Sight { kAxes, kOpen, kBuildings, kRoadGraph };

class Surroundings {
  public:
    static constexpr double kSameStreetM = 7;

    void BeginScene(std::int64_t slot, std::size_t rows, bool highway, Sight sight) {
        m_slot = slot;
        m_highway = highway;
        m_sight = sight;
        m_answers.assign(FromMap() ? rows : 0, {});
    }

    void Learn(std::size_t row, std::size_t other, bool hidden) {
        std::vector<std::uint32_t>& answers = m_answers.at(row);
        answers.insert(std::ranges::lower_bound(answers, other << 1), other << 1 | hidden);
    }

    // Whether a building stands between two vehicles.
    bool Hidden(const Placement& a, const Placement& b) const {
        if (!FromMap()) {
            return m_sight == Sight::kAxes &&
                   std::min(std::abs(a.atM.x - b.atM.x), std::abs(a.atM.y - b.atM.y)) >= kSameStreetM;
        }
        for (const auto& [row, other] : {std::pair{a.row, b.row}, std::pair{b.row, a.row}}) {
            const auto found = std::ranges::lower_bound(m_answers[row], other << 1);
            if (found != m_answers[row].end() && *found >> 1 == other) {
                return *found & 1;
            }
        }
        throw ProtocolError("the line of sight between the rows " + std::to_string(a.row) + " and " +
                            std::to_string(b.row) + " was not sent");
    }

    // The same in both directions.
    draws::Key PairKey(const Placement& a, const Placement& b) const {
        return draws::Derive(shadowingKey, std::min(a.id, b.id) << 32 | std::max(a.id, b.id));
    }

    bool FromMap() const { return m_sight > Sight::kOpen; }
    bool Highway() const { return m_highway; }
    std::int64_t SceneSlot() const { return m_slot; }

    draws::Key fadingKey = 0;
    draws::Key shadowingKey = 0;
    draws::Key errorKey = 0;

  private:
    std::int64_t m_slot = 0;
    bool m_highway = false;
    Sight m_sight = Sight::kAxes;
    // Each pair is with one of its rows, in rising order: twice the other row, plus 1 if it is hidden.
    std::vector<std::vector<std::uint32_t>> m_answers;
};

}  // namespace v2xlab
