// The C-V2X sidelink scenario: a batch of worlds under one ns-3 simulator, stepped a slot at a time by
// bridge/radio/ns3.py. docs/bridge.md lists the messages. This file checks them; world.h plays them.

// ns-3's inline code checks every use of a Ptr, which is costly here. Its libraries keep their own checks.
#undef NS3_ASSERT_ENABLE

#include <ns3/simulator.h>

#include <deque>
#include <limits>

#include "checks.h"
#include "v2xlab/serve.h"

namespace v2xlab {
namespace {

constexpr std::int64_t kSlotNs = 1'000'000;

class Sidelink {
  public:
    Sidelink(Channel& channel, const Message& configure)
        : m_channel(channel), m_settings(configure), m_band(m_settings), m_decoder(m_settings, m_band) {}

    // Every answer holds the clock, and the coming slot's gains between the watched pairs.
    void Answer(const Message& request) {
        if (request.Verb() == "tabulate") {
            return Tabulate(request, m_channel);
        }
        if (request.Verb() == "reset") {
            Reset(request);
        } else if (request.Verb() == "place") {
            Place(request);
        } else if (request.Verb() != "slot" && request.Verb() != "watch") {
            throw ProtocolError("the verb " + request.Verb() + " is unknown");
        }
        if (request.Has("seen")) {
            LearnSight(request);
        }
        if (request.Has("pairs")) {
            const auto pairs = Rows(request, "pairs", {m_worldCount, kAnySize, 2});
            m_pairs.assign(pairs.begin(), pairs.end());
            m_pairCount = request.Size("pairs", 1);
        }
        const Message answer = request.Verb() == "slot" ? Play(request) : m_channel.Prepare(StateLayout("state"));
        answer.Scalar<std::int64_t>("clock_ns") = ClockNs();
        const auto mean = answer.Values<double>("mean");
        const auto now = answer.Values<double>("now");
        const std::int64_t slot = ClockNs() / kSlotNs;
        const bool routine = request.Verb() == "slot" && !request.Has("pairs");
        if (routine && m_soundedAhead) {
            std::ranges::copy(m_meanAhead, mean.begin());
            std::ranges::copy(m_nowAhead, now.begin());
        } else {
            Sound(slot, mean, now);
        }
        m_channel.Send();
        // While Python thinks, prepare for the likeliest request: another slot, with the same pairs.
        m_soundedAhead = routine;
        if (routine) {
            m_meanAhead.resize(mean.size());
            m_nowAhead.resize(now.size());
            Sound(slot + 1, m_meanAhead, m_nowAhead);
        }
    }

  private:
    void Sound(std::int64_t slot, std::span<double> mean, std::span<double> now) {
        for (std::size_t world = 0; world < m_worldCount; ++world) {
            m_worlds[world].Sound(slot, Part(std::span(m_pairs), world), Part(mean, world), Part(now, world));
        }
    }

    // Worlds are kept from reset to reset, because ns-3 holds on to every channel until the simulator is destroyed.
    void Reset(const Message& request) {
        const auto fadingKeys = request.Array<const draws::Key>("fading_key", {kAnySize});
        const auto shadowingKeys = request.Array<const draws::Key>("shadowing_key", {fadingKeys.size()});
        const auto errorKeys = request.Array<const draws::Key>("error_key", {fadingKeys.size()});
        m_worldCount = fadingKeys.size();
        while (m_worlds.size() < m_worldCount) {
            m_worlds.emplace_back(m_settings, m_band, m_decoder);
        }
        for (std::size_t world = 0; world < m_worldCount; ++world) {
            Surroundings& surroundings = m_worlds[world].surroundings;
            surroundings.fadingKey = fadingKeys[world];
            surroundings.shadowingKey = shadowingKeys[world];
            surroundings.errorKey = errorKeys[world];
        }
        m_epochNs = ns3::Simulator::Now().GetNanoSeconds();
        m_placed = false;
        m_nodes = 0;
        Unwatch();
    }

    void Place(const Message& request) {
        const std::size_t nodes = request.Size("node_id", 1);
        const auto [ids, kinds, positionsM, odometersM, speedsMps, headingsDeg] =
            ReadScenes(request, m_worldCount, nodes);
        const std::int64_t slot = Within<std::int64_t>(request, "slot", {}, 0, INT64_MAX)[0];
        const Sight sight = ReadChoice(request, "sight", Sight::kRoadGraph);
        for (std::size_t world = 0; world < m_worldCount; ++world) {
            m_worlds[world].surroundings.BeginScene(slot, nodes, request.Flag("highway"), sight);
            m_worlds[world].Place({Part(ids, world), Part(kinds, world), Part(positionsM, world),
                                   Part(odometersM, world), Part(speedsMps, world), Part(headingsDeg, world)});
        }
        if (nodes != m_nodes) {
            Unwatch();
        }
        m_nodes = nodes;
        m_placed = true;
    }

    // `seen` (2, P) are pairs of nodes of one world, as places among all worlds' rows; `hidden` (P) the map's answers.
    void LearnSight(const Message& request) {
        const auto hidden = request.Array<const std::uint8_t>("hidden", {kAnySize});
        const auto ends = Within<std::int64_t>(request, "seen", {2, hidden.size()}, 0, m_worldCount * m_nodes - 1);
        for (std::size_t pair = 0; pair < hidden.size(); ++pair) {
            const std::size_t other = ends[hidden.size() + pair];
            m_worlds[ends[pair] / m_nodes].surroundings.Learn(ends[pair] % m_nodes, other % m_nodes, hidden[pair]);
        }
    }

    Message Play(const Message& request) {
        if (!m_placed) {
            throw ProtocolError("a slot came before the nodes were placed");
        }
        constexpr double kMax = std::numeric_limits<double>::max();
        const std::size_t worlds = m_worldCount;
        const std::size_t rows = request.Size("rx", 1);
        const std::size_t receivers = request.Size("rx", 2);
        const auto tx = Rows(request, "tx", {worlds, rows});
        const auto rx = Rows(request, "rx", {worlds, rows, receivers});
        const auto powerMw = Within(request, "power_mw", {worlds, rows, m_settings.subchannels}, 0.0, kMax);
        const auto offered = Within(request, "bits", {worlds, rows}, 0.0, std::numeric_limits<double>::infinity());
        const auto mcs = request.Has("mcs") ? Within<std::int64_t>(request, "mcs", {worlds, rows}, -1, kSchemes - 1)
                                            : std::span<const std::int64_t>();

        const Message report = m_channel.Prepare(ReportLayout(rows, receivers));
        const auto signalMw = report.Values<double>("signal_mw");
        const auto interferenceMw = report.Values<double>("interference_mw");
        const auto sinr = report.Values<double>("sinr");
        const auto sensedMw = m_settings.sensing ? report.Values<double>("sensed_mw") : std::span<double>();
        const auto bits = report.Values<double>("bits");
        const auto outcome = report.Values<std::int8_t>("outcome");
        std::ranges::fill(bits, 0.0);
        std::ranges::fill(outcome, 0);
        std::ranges::fill(sensedMw, m_settings.noiseMw);
        std::ranges::fill(signalMw, 0.0);
        std::ranges::fill(interferenceMw, m_settings.noiseMw);
        std::ranges::fill(sinr, 0.0);
        m_arrays.clear();
        for (std::size_t world = 0; world < worlds; ++world) {
            m_arrays.push_back({receivers, Part(tx, world), Part(rx, world), Part(powerMw, world), Part(offered, world),
                                Part(mcs, world), Part(signalMw, world), Part(interferenceMw, world), Part(sinr, world),
                                Part(bits, world), Part(outcome, world), Part(sensedMw, world)});
        }
        ns3::Simulator::ScheduleNow(&Sidelink::BeginSlot, this);
        ns3::Simulator::Run();
        return report;
    }

    void BeginSlot() {
        const ns3::Time duration = ns3::NanoSeconds(kSlotNs);
        const std::int64_t slot = ClockNs() / kSlotNs;
        for (std::size_t world = 0; world < m_worldCount; ++world) {
            m_worlds[world].BeginSlot(slot, duration, m_arrays[world]);
        }
        ns3::Simulator::Schedule(duration, &Sidelink::EndSlot, this, slot, ns3::Simulator::Now());
    }

    void EndSlot(std::int64_t slot, ns3::Time start) {
        for (std::size_t world = 0; world < m_worldCount; ++world) {
            m_worlds[world].EndSlot(slot, start, m_arrays[world]);
        }
    }

    Layout StateLayout(std::string_view verb) const {
        Layout layout(verb);
        layout.Add<std::int64_t>("clock_ns");
        layout.Add<double>("mean", {m_worldCount, m_pairCount});
        layout.Add<double>("now", {m_worldCount, m_pairCount, m_settings.subchannels});
        return layout;
    }

    const Layout& ReportLayout(std::size_t rows, std::size_t receivers) {
        if (const std::array sizes{m_worldCount, m_nodes, m_pairCount, rows, receivers}; sizes != m_reportSizes) {
            m_report = StateLayout("report");
            m_report.Add<double>("bits", {m_worldCount, rows, receivers});
            m_report.Add<std::int8_t>("outcome", {m_worldCount, rows, receivers});
            for (const char* name : {"signal_mw", "interference_mw", "sinr"}) {
                m_report.Add<double>(name, {m_worldCount, rows, receivers, m_settings.subchannels});
            }
            if (m_settings.sensing) {
                m_report.Add<double>("sensed_mw", {m_worldCount, m_nodes, m_settings.subchannels});
            }
            m_reportSizes = sizes;
        }
        return m_report;
    }

    void Unwatch() {
        m_pairs.clear();
        m_pairCount = 0;
    }

    // An array of node rows, each valid or -1.
    std::span<const std::int64_t> Rows(const Message& request, std::string_view name,
                                       std::initializer_list<std::size_t> shape) const {
        return Within<std::int64_t>(request, name, shape, -1, static_cast<std::int64_t>(m_nodes) - 1);
    }

    // One world's part of an array that leads with the world axis.
    template <typename T>
    std::span<T> Part(std::span<T> values, std::size_t world) const {
        const std::size_t size = values.size() / m_worldCount;
        return values.subspan(world * size, size);
    }

    std::int64_t ClockNs() const { return ns3::Simulator::Now().GetNanoSeconds() - m_epochNs; }

    Channel& m_channel;
    const Settings m_settings;
    const Band m_band;
    Decoder m_decoder;
    std::deque<World> m_worlds;
    std::size_t m_worldCount = 0;
    std::size_t m_nodes = 0;
    bool m_placed = false;
    std::int64_t m_epochNs = 0;  // the simulator's time at the last reset
    std::vector<std::int64_t> m_pairs;
    std::size_t m_pairCount = 0;
    bool m_soundedAhead = false;
    std::vector<double> m_meanAhead;
    std::vector<double> m_nowAhead;
    std::vector<SlotArrays> m_arrays;
    Layout m_report;
    std::array<std::size_t, 5> m_reportSizes{kAnySize};
};

}  // namespace
}  // namespace v2xlab

int main() {
    // Until its first run, ns-3 registers every Time object in a set, in case the resolution changes.
    ns3::Simulator::Run();
    const int status = v2xlab::Serve([](v2xlab::Channel& channel) {
        v2xlab::Sidelink scenario(channel, channel.Receive());
        channel.Prepare(v2xlab::Layout("configured"));
        channel.Send();
        for (;;) {
            scenario.Answer(channel.Receive());
        }
    });
    ns3::Simulator::Destroy();
    return status;
}
