// One UE's data: it feeds the eNodeB's RLC, and follows every byte until the UE has it or HARQ gives it up.
#pragma once

#include <ns3/ff-mac-scheduler.h>
#include <ns3/lte-mac-sap.h>
#include <ns3/lte-rlc-header.h>
#include <ns3/lte-rlc.h>

#include <array>
#include <cmath>
#include <utility>

namespace v2xlab::lte {

inline constexpr std::uint8_t kDataChannel = 3;  // the logical channel of a UE's first bearer

// A transport block that is not yet acknowledged.
struct Process {
    int transmissions = 0;  // 0 if the process is free
    bool failed = false;    // it waits for a retransmission
    std::int64_t sentTti = 0;
    std::int64_t payloadBytes = 0;
    int groups = 0;
    std::uint8_t mcs = 0;
};

class Bearer final : public ns3::LteMacSapProvider, public ns3::LteRlcSapUser {
  public:
    // Stands between the sending RLC and its MAC, and above the receiving RLC.
    void Connect(std::uint16_t rnti, ns3::LteRlc& sender, ns3::LteMacSapProvider* mac, ns3::LteRlc& receiver) {
        m_rnti = rnti;
        m_rlc = sender.GetLteRlcSapProvider();
        m_mac = mac;
        sender.SetLteMacSapProvider(this);
        receiver.SetLteRlcSapUser(this);
    }

    // Tops the RLC's queue up. `bits` counts all that has not been reported delivered, in flight or not.
    void Offer(double bits) {
        const double wanted = std::min<double>(std::ceil(bits / 8) - m_unreportedBytes, kMaxBytes);
        for (auto left = static_cast<std::int64_t>(wanted); left > 0 && m_queuedBytes < kQueueBytes;) {
            const std::int64_t bytes = std::min(left, kPacketBytes);
            left -= bytes;
            m_queuedBytes += bytes;
            m_unreportedBytes += bytes;
            m_rlc->TransmitPdcpPdu({ns3::Create<ns3::Packet>(bytes), m_rnti, kDataChannel});
        }
    }

    // The UE has decoded a transport block.
    void Decoded(ns3::Ptr<const ns3::Packet> pdu) { m_decodedBytes += PayloadBytes(*pdu); }
    std::int64_t TakeDecodedBytes() { return std::exchange(m_decodedBytes, 0); }
    void Reported(std::int64_t bytes) { m_unreportedBytes -= bytes; }

    // Unacknowledged mode sends nothing twice, so the bytes count as never sent, and the next offer queues them again.
    void GiveUp(Process& process) {
        m_unreportedBytes -= process.payloadBytes;
        process = {};
    }

    std::uint16_t Rnti() const { return m_rnti; }
    std::int64_t QueuedBytes() const { return m_queuedBytes; }
    std::int64_t ReassembledBytes() const { return m_reassembledBytes; }

    std::array<Process, ns3::HARQ_PROC_NUM> processes;

  private:
    static constexpr std::int64_t kPacketBytes = 1500;
    static constexpr std::int64_t kQueueBytes = 10'000;  // above the largest transport block
    static constexpr std::int64_t kMaxBytes = 2 * kQueueBytes;

    static std::int64_t PayloadBytes(const ns3::Packet& pdu) {
        ns3::LteRlcHeader header;
        return pdu.GetSize() - pdu.PeekHeader(header);
    }

    void TransmitPdu(TransmitPduParameters parameters) override {
        m_queuedBytes -= processes[parameters.harqProcessId].payloadBytes = PayloadBytes(*parameters.pdu);
        m_mac->TransmitPdu(parameters);
    }

    // The RLC reports only every 10 ms once its input stops. The cell tells its scheduler in every TTI instead.
    void ReportBufferStatus(ReportBufferStatusParameters) override {}

    void ReceivePdcpPdu(ns3::Ptr<ns3::Packet> packet) override { m_reassembledBytes += packet->GetSize(); }

    std::uint16_t m_rnti = 0;
    ns3::LteRlcSapProvider* m_rlc = nullptr;
    ns3::LteMacSapProvider* m_mac = nullptr;
    std::int64_t m_queuedBytes = 0;
    std::int64_t m_unreportedBytes = 0;  // queued, in flight, or decoded and not yet reported
    std::int64_t m_decodedBytes = 0;
    std::int64_t m_reassembledBytes = 0;
};

}  // namespace v2xlab::lte
