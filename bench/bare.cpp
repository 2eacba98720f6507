#include "bench/bare.h"

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/grpcpp.h>

#include <latch>
#include <thread>

#include "bench/process.h"
#include "headcount/v1/headcount.grpc.pb.h"

namespace headcount::suite {
namespace {

constexpr std::chrono::milliseconds kDuration(1500);
constexpr int kCallers = 256;

class Sink : public grpc::ServerGenericBidiReactor {
 public:
  explicit Sink(bool is_unary) : is_unary_(is_unary) { StartRead(&message_); }

  void OnReadDone(bool ok) override {
    const grpc::Slice nothing;
    if (!ok || is_unary_) {
      message_ = grpc::ByteBuffer(&nothing, 1);
      return StartWriteAndFinish(&message_, {}, grpc::Status::OK);
    }
    std::vector<grpc::Slice> slices;
    std::ignore = message_.Dump(&slices);
    copy_.clear();
    for (const grpc::Slice& slice : slices)
      copy_.append(Column::Bytes(slice.begin()), slice.size());
    StartRead(&message_);
  }
  void OnDone() override { delete this; }

 private:
  const bool is_unary_;
  grpc::ByteBuffer message_;
  std::string copy_;
};

class SinkService : public grpc::CallbackGenericService {
  grpc::ServerGenericBidiReactor* CreateReactor(grpc::GenericCallbackServerContext* call) override {
    return new Sink(call->method() == kIngestBatchMethod);
  }
};

struct BareServer {
  BareServer() { close(ConnectTo(address)); }

  const std::string address = FreeAddress();
  const Process process{{Sibling("headcount-bench"), "--bare-server", address}};
};

// Makes one call after another until the deadline.
struct Caller {
  void Call() {
    if (SteadyClock::now() > deadline) return ended->count_down();
    const uint64_t number = (*calls)++;
    if (!batch.counter().empty())
      batch.mutable_keys()->mutable_ints()->Assign(&number, &number + 1);
    context = std::make_unique<grpc::ClientContext>();
    stub->async()->IngestBatch(context.get(), &batch, &ack, [this](const grpc::Status& status) {
      Must(FromGrpc(status));
      Call();
    });
  }

  v1::Headcount::Stub* stub;
  std::atomic<uint64_t>* calls;
  std::latch* ended;
  SteadyClock::time_point deadline;
  v1::Batch batch;
  v1::Ack ack;
  std::unique_ptr<grpc::ClientContext> context;
};

}  // namespace

void ServeBare(const std::string& address) {
  SinkService service;
  grpc::ServerBuilder builder;
  for (const auto& [name, value] : TransportArguments()) builder.AddChannelArgument(name, value);
  builder.AddListeningPort(address, grpc::InsecureServerCredentials());
  builder.RegisterCallbackGenericService(&service);
  builder.BuildAndStart()->Wait();
}

double BareStreamRate(size_t message_bytes, int connections) {
  const BareServer server;
  const grpc::Slice slice(std::string(message_bytes, 'x'));
  std::atomic<uint64_t> bytes = 0;
  const auto send = [&, deadline = SteadyClock::now() + kDuration] {
    const auto channel = Must(Dial(server.address, nullptr));
    grpc::ClientContext context;
    const std::unique_ptr<grpc::ClientReaderWriter<grpc::ByteBuffer, v1::Ack>> stream(
        grpc::internal::ClientReaderWriterFactory<grpc::ByteBuffer, v1::Ack>::Create(
            channel.get(), {kIngestMethod, grpc::internal::RpcMethod::BIDI_STREAMING}, &context));
    const grpc::ByteBuffer message(&slice, 1);
    while (SteadyClock::now() < deadline && stream->Write(message)) bytes += message_bytes;
    stream->WritesDone();
    v1::Ack ack;
    stream->Read(&ack);
    Must(FromGrpc(stream->Finish()));
  };
  const double seconds = Seconds([&] {
    std::vector<std::jthread> threads(connections);
    for (std::jthread& thread : threads) thread = std::jthread(send);
  });
  return static_cast<double>(bytes) / seconds;
}

double UnaryRate(const std::string& address, const std::string& counter, uint64_t& calls) {
  std::vector<std::unique_ptr<v1::Headcount::Stub>> stubs(8);
  for (auto& stub : stubs) stub = v1::Headcount::NewStub(Must(Dial(address, nullptr)));
  std::atomic<uint64_t> made = 0;
  std::latch ended(kCallers);
  std::vector<Caller> callers(kCallers);
  const double seconds = Seconds([&] {
    for (int i = 0; i < kCallers; ++i) {
      callers[i] = {stubs[i % stubs.size()].get(), &made, &ended, SteadyClock::now() + kDuration};
      callers[i].batch.set_counter(counter);
      callers[i].Call();
    }
    ended.wait();
  });
  calls = made;
  return static_cast<double>(calls) / seconds;
}

double BareUnaryRate() {
  uint64_t calls = 0;
  return UnaryRate(BareServer().address, "", calls);
}

}  // namespace headcount::suite
