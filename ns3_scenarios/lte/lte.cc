// ns-3's LTE stack for one world, stepped a TTI at a time by bridge/radio/lte.py. docs/lte.md lists the messages.
// Given a file of messages instead, it plays them by itself: the bridge's speed is measured against that.

// ns-3's inline code checks every use of a Ptr, which is costly here. Its libraries keep their own checks.
#undef NS3_ASSERT_ENABLE

#include <fstream>
#include <optional>

#include "episode.h"
#include "v2xlab/serve.h"

namespace v2xlab::lte {
namespace {

class Server {
  public:
    explicit Server(Channel& channel) : m_channel(channel), m_carrier(channel.Receive()) {
        SetDefaults(m_carrier);
        Acknowledge();
    }

    void Answer(const Message& request) {
        if (request.Verb() == "attach") {
            Attach(request);
        } else if (request.Verb() != "slot" && request.Verb() != "drain") {
            throw ProtocolError("the verb " + request.Verb() + " is unknown");
        } else if (!m_episode) {
            throw ProtocolError("no vehicles are attached");
        } else if (request.Verb() == "slot") {
            Slot(request);
        } else {
            Drain();
        }
    }

  private:
    void Acknowledge() {
        m_channel.Prepare(Layout("done"));
        m_channel.Send();
    }

    // Answers first, so that the worlds of a batch attach side by side.
    void Attach(const Message& request) {
        const Layout layout = request.GetLayout();
        std::vector<std::byte> data(request.Data().begin(), request.Data().end());
        Acknowledge();
        try {
            m_episode.emplace(m_carrier, Message(layout, data.data()));
        } catch (const std::exception&) {
            m_channel.Receive();  // an error must wait for its turn too
            throw;
        }
        const std::size_t links = m_episode->links;
        m_report = Layout("report");
        m_report.Add<double>("bits", {links}).Add<double>("planes", {kPlanes + 1, links, m_carrier.blocks});
    }

    // The answer is about an earlier decision, so it goes first, and the TTI runs while Python thinks.
    void Slot(const Message& request) {
        m_episode->Decide(request);
        const Message answer = m_channel.Prepare(m_report);
        const auto planes = answer.Values<double>("planes");
        if (m_episode->Finished()) {
            m_episode->Report(answer.Values<double>("bits").data(), planes.data());
        } else {
            std::ranges::fill(answer.Values<double>("bits"), 0.0);
        }
        m_episode->EstimateGains(&planes[kPlanes * m_episode->links * m_carrier.blocks]);
        m_channel.Send();
        m_episode->Play();
    }

    void Drain() {
        m_episode->Finish();
        const std::size_t links = m_episode->links;
        const std::size_t owed = m_episode->Finished();
        const Message answer = m_channel.Prepare(Layout("owed")
                                                     .Add<double>("bits", {owed, links})
                                                     .Add<double>("planes", {owed, kPlanes, links, m_carrier.blocks})
                                                     .Add<double>("reassembled_bits", {links}));
        for (std::size_t slot = 0; slot < owed; ++slot) {
            m_episode->Report(&answer.Values<double>("bits")[slot * links],
                              &answer.Values<double>("planes")[slot * kPlanes * links * m_carrier.blocks]);
        }
        m_episode->CountReassembled(answer.Values<double>("reassembled_bits").data());
        m_channel.Send();
        m_episode.reset();
    }

    Channel& m_channel;
    const Carrier m_carrier;
    std::optional<Episode> m_episode;
    Layout m_report;
};

[[noreturn]] void Run(Channel& channel) {
    Server server(channel);
    for (;;) {
        server.Answer(channel.Receive());
    }
}

// In Python's place: a file of requests, each its layout, a zero byte and its data. Of the answers it keeps one sum.
class Recording final : public Channel {
  public:
    explicit Recording(const char* path) : m_file(path, std::ios::binary) {}

    double deliveredBits = 0;

  private:
    Frame Read() override {
        std::getline(m_file, m_text, '\0');
        if (m_text != m_layout.Text()) {
            m_layout = Layout::Parse(m_text);
        }
        m_request.resize(m_layout.DataBytes());
        if (!m_file.read(reinterpret_cast<char*>(m_request.data()), m_request.size())) {
            throw ProtocolError("the file is missing, or does not end with the message close");
        }
        return {m_text, m_request};
    }

    std::byte* Reserve(const Layout& layout) override {
        m_answer.resize(layout.DataBytes());
        return m_answer.data();
    }

    void Write(const Layout& layout) override {
        if (const Message answer(layout, m_answer.data()); answer.Has("bits")) {
            for (const double bits : answer.Values<double>("bits")) {
                deliveredBits += bits;
            }
        }
    }

    std::ifstream m_file;
    std::string m_text;
    Layout m_layout;
    std::vector<std::byte> m_request, m_answer;
};

int RunAlone(const char* path) {
    Recording recording(path);
    try {
        Run(recording);
    } catch (const Closed&) {
        std::cout << static_cast<std::int64_t>(recording.deliveredBits) << std::endl;
        return EXIT_SUCCESS;
    } catch (const std::exception& error) {
        std::cerr << path << ": " << error.what() << std::endl;
        return EXIT_FAILURE;
    }
}

}  // namespace
}  // namespace v2xlab::lte

int main(int argc, char** argv) {
    return argc == 2 ? v2xlab::lte::RunAlone(argv[1]) : v2xlab::Serve(v2xlab::lte::Run);
}
