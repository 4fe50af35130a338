// The Lab service on the stock C++ runtime: a thread for each connection, or one event loop.
// Arguments: name port transport protocol kind delayMicros multiplexedName certFile keyFile ("" for none).
#include <thrift/processor/TMultiplexedProcessor.h>
#include <thrift/protocol/TBinaryProtocol.h>
#include <thrift/protocol/TCompactProtocol.h>
#include <thrift/server/TNonblockingServer.h>
#include <thrift/server/TThreadedServer.h>
#include <thrift/transport/TBufferTransports.h>
#include <thrift/transport/THttpServer.h>
#include <thrift/transport/TNonblockingServerSocket.h>
#include <thrift/transport/TSSLServerSocket.h>
#include <thrift/transport/TSSLSocket.h>

#include <csignal>
#include <iostream>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "Base.cpp"
#include "Lab.cpp"
#include "lab_types.cpp"

using namespace apache::thrift;
using namespace apache::thrift::protocol;
using namespace apache::thrift::server;
using namespace apache::thrift::transport;
using std::make_shared;
using std::shared_ptr;
using std::string;

struct Handler : LabIf {
  string name;
  int delayMicros;
  std::mutex lock;
  std::unordered_map<string, int32_t> counts;

  void whoami(string& out) override { out = name; }
  int32_t add(int32_t a, int32_t b) override {
    if (delayMicros > 0) std::this_thread::sleep_for(std::chrono::microseconds(delayMicros));
    return uint32_t(a) + uint32_t(b);
  }
  void echo(string& out, const string& text) override { out = text; }
  void mirror(Everything& out, const Everything& value) override { out = value; }
  int32_t sleep(int32_t ms) override {
    std::this_thread::sleep_for(std::chrono::milliseconds(ms));
    return ms;
  }
  void refuse(int32_t code) override {
    if (code == 0) throw std::runtime_error("out of order");
    Refusal refusal;
    refusal.code = code;
    throw refusal;
  }
  int32_t bump(const string& key) override {
    std::lock_guard<std::mutex> guard(lock);
    return ++counts[key];
  }
  void note(const string& key) override { bump(key); }
  int32_t count(const string& key) override {
    std::lock_guard<std::mutex> guard(lock);
    return counts[key];
  }
  void getItems(std::vector<Item>& out, int32_t count) override {
    out.resize(count);
    for (int32_t id = 0; id < count; id++) {
      Item& item = out[id];
      item.id = id;
      item.name = "item number " + std::to_string(id) + " of the collection";
      item.score = id / 4.0;
      item.stamp = 1700000000000 + id;
      item.active = id % 2 == 0;
      item.tags = {"first tag", "second tag", "third tag"};
    }
  }
  int32_t putItems(const std::vector<Item>& items) override { return items.size(); }
  void getBlob(string& out, int32_t size) override { out.assign(size, 'x'); }
  int32_t putBlob(const string& blob) override { return blob.size(); }
};

struct Announcer : TServerEventHandler {
  void preServe() override { std::cout << "ready" << std::endl; }
};

int main(int, char** argv) {
  const string transport = argv[3], protocol = argv[4], kind = argv[5], multiplexedName = argv[7], certFile = argv[8];
  const int port = std::stoi(argv[2]);
  std::signal(SIGPIPE, SIG_IGN);
  GlobalOutput.setOutputFunction([](const char*) {});

  auto handler = make_shared<Handler>();
  handler->name = argv[1];
  handler->delayMicros = std::stoi(argv[6]);
  shared_ptr<TProcessor> processor = make_shared<LabProcessor>(handler);
  if (!multiplexedName.empty()) {
    auto multiplexer = make_shared<TMultiplexedProcessor>();
    multiplexer->registerProcessor(multiplexedName, processor);
    processor = multiplexer;
  }

  shared_ptr<TProtocolFactory> protocols = make_shared<TBinaryProtocolFactoryT<TBufferBase>>();
  if (protocol == "compact") protocols = make_shared<TCompactProtocolFactoryT<TBufferBase>>();
  shared_ptr<TTransportFactory> transports = make_shared<TFramedTransportFactory>();
  if (transport == "buffered") transports = make_shared<TBufferedTransportFactory>();
  if (transport == "http") transports = make_shared<THttpServerTransportFactory>();

  shared_ptr<TServer> server;
  if (kind == "nonblocking") {
    server = make_shared<TNonblockingServer>(processor, protocols, make_shared<TNonblockingServerSocket>("127.0.0.1", port));
  } else {
    auto listener = make_shared<TServerSocket>("127.0.0.1", port);
    if (!certFile.empty()) {
      auto tls = make_shared<TSSLSocketFactory>();
      tls->loadCertificate(certFile.c_str());
      tls->loadPrivateKey(argv[9]);
      listener = make_shared<TSSLServerSocket>("127.0.0.1", port, tls);
    }
    server = make_shared<TThreadedServer>(processor, listener, transports, protocols);
  }
  server->setServerEventHandler(make_shared<Announcer>());
  std::thread([] {
    while (std::cin.get() != EOF) {}
    std::_Exit(0);
  }).detach();
  server->serve();
}
