// The functions that JavaScript calls. src/rdma/addon.ts has their types.
// Arguments are plain values, never objects: a getter could close an endpoint in the middle of a call.
#include <arpa/inet.h>
#include <cstdlib>
#include "address.h"
#include "bridge.h"
#include "inventory.h"

namespace {

class Call {
 public:
  explicit Call(const Napi::CallbackInfo& info) : info_(info) {}

  Napi::Env env() const { return info_.Env(); }
  Napi::Value operator[](size_t index) const { return info_[index]; }
  uint32_t number(size_t index) const { return info_[index].As<Napi::Number>().Uint32Value(); }
  uint8_t byte(size_t index) const { return uint8_t(number(index)); }
  bool flag(size_t index) const { return info_[index].As<Napi::Boolean>(); }
  std::string text(size_t index) const { return info_[index].As<Napi::String>(); }
  std::string bytes(size_t index) const {
    require("bytes", info_[index].IsBuffer());
    auto buffer = info_[index].As<Napi::Buffer<char>>();
    return buffer.Length() == 0 ? std::string() : std::string(buffer.Data(), buffer.Length());
  }
  Bridge& bridge() const { return Bridge::of(env()); }
  Reactor& reactor() const { return bridge().reactor(); }
  // The first argument of most functions.
  Endpoint& endpoint() const { return reactor().endpoint(number(0)); }

  Handshake handshake() const { return {bytes(1), byte(2), byte(3), byte(4), byte(5)}; }

  // Six arguments from the second on: port, LID, GID or null, GID index, traffic class, service level.
  ibv_ah_attr path() const {
    ibv_ah_attr path{};
    path.port_num = byte(1);
    path.dlid = uint16_t(number(2));
    path.sl = byte(6);
    if (info_[3].IsNull()) return path;
    require("gid", inet_pton(AF_INET6, text(3).c_str(), path.grh.dgid.raw) == 1);
    path.is_global = 1;
    path.grh.sgid_index = byte(4);
    path.grh.traffic_class = byte(5);
    path.grh.hop_limit = 64;
    return path;
  }

 private:
  const Napi::CallbackInfo& info_;
};

template <typename Body>
void define(Napi::Object exports, const char* name, Body body) {
  auto guarded = [body](const Napi::CallbackInfo& info) -> Napi::Value {
    Failure failure{"allocation", ENOMEM};
    try {
      if constexpr (std::is_void_v<decltype(body(Call(info)))>) return body(Call(info)), info.Env().Undefined();
      else return Napi::Value::From(info.Env(), body(Call(info)));
    } catch (const Failure& caught) {
      failure = caught;
    } catch (const std::bad_alloc&) {
    }
    Napi::Error error = Napi::Error::New(info.Env(), std::strerror(failure.number));
    error.Set("syscall", failure.call);
    error.Set("errno", Napi::Number::New(info.Env(), -failure.number));
    throw error;
  };
  exports.Set(name, Napi::Function::New(exports.Env(), guarded, name));
}

Napi::Object start(Call call) {
  require("start", call[0].IsFunction() && call[1].IsFunction());
  Bridge& bridge = Bridge::start(call[0].As<Napi::Function>(), call[1].As<Napi::Function>());
  Napi::Object shared = Napi::Object::New(call.env());
  shared.Set("work", exposePages(call.env(), bridge.work()));
  shared.Set("completions", exposePages(call.env(), bridge.completions()));
  return shared;
}

void setOption(Call call) {
  std::string name = call.text(1);
  uint8_t byte = call.byte(2);
  int integer = byte;
  rdma_cm_id* id = call.endpoint().id();
  if (name == "tos") return call.endpoint().setTos(byte);
  checkErrno("rdma_set_option", name == "ipv6Only"
                                    ? rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &integer, sizeof integer)
                                    : rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &byte, sizeof byte));
}

void resolveAddress(Call call) {
  std::optional<sockaddr_storage> source;
  if (!call[1].IsNull()) source = parseAddress(call.text(1), 0);
  if (source) call.reactor().bind(call.endpoint(), *source);
  call.endpoint().resolveAddress(source, parseAddress(call.text(2), call.number(3)), call.number(4));
}

void resolveRoute(Call call) {
  require("device", call.endpoint().context() != nullptr);
  checkErrno("rdma_resolve_route", rdma_resolve_route(call.endpoint().id(), call.number(1)));
}

Napi::Object describe(Call call) {
  Endpoint& endpoint = call.endpoint();
  rdma_cm_id* id = endpoint.id();
  std::string local = formatAddress(rdma_get_local_addr(id));
  std::string remote = formatAddress(rdma_get_peer_addr(id));
  std::string device = id->verbs ? ibv_get_device_name(id->verbs->device) : "";
  const std::pair<const char*, int> numbers[] = {{"localPort", ntohs(rdma_get_src_port(id))},
                                                 {"remotePort", ntohs(rdma_get_dst_port(id))},
                                                 {"devicePort", id->port_num}};
  bool iwarp = endpoint.isIwarp();
  Napi::Object route = Napi::Object::New(call.env());
  route.Set("localAddress", local);
  route.Set("remoteAddress", remote);
  route.Set("device", device);
  route.Set("iwarp", iwarp);
  for (auto [name, number] : numbers) route.Set(name, number);
  return route;
}

void reject(Call call) {
  std::string data = call.bytes(1);
  require("private data", data.size() <= UINT8_MAX);
  checkErrno("rdma_reject", rdma_reject(call.endpoint().id(), data.data(), uint8_t(data.size())));
}

uint32_t createQueuePair(Call call) {
  std::string kind = call.text(1);
  QueuePairShape shape{kind == "datagram", call.number(2), call.number(3), kind == "plain"};
  require("queue depth", shape.sendDepth <= kBatchEntries && shape.receiveDepth <= kBatchEntries);
  call.reactor().createQueuePair(call.endpoint(), shape);
  return call.endpoint().queuePair().number();
}

void pair(Call call) {
  uint32_t mtuBytes = call.number(10);
  int mtu = IBV_MTU_256;
  while (mtu < IBV_MTU_4096 && (128u << mtu) < mtuBytes) mtu++;
  call.endpoint().queuePair().pair({call.path(), call.number(7), call.number(8), call.number(9), ibv_mtu(mtu),
                                    call.byte(11), call.byte(12), call.byte(13), call.byte(14), call.byte(15)});
}

Napi::Object registerMemory(Call call) {
  int access = (call.flag(2) ? IBV_ACCESS_REMOTE_READ : 0) | (call.flag(3) ? IBV_ACCESS_REMOTE_WRITE : 0);
  QueuePair& queuePair = call.endpoint().queuePair();
  uint32_t key = queuePair.registerMemory(call.number(1), access);
  std::shared_ptr<Pages> pages = queuePair.region(key).pages;
  uint32_t rkey = queuePair.region(key).mr->rkey;
  Napi::Object region = Napi::Object::New(call.env());
  region.Set("key", key);
  region.Set("rkey", rkey);
  region.Set("address", Napi::BigInt::New(call.env(), uint64_t{reinterpret_cast<uintptr_t>(pages->data())}));
  region.Set("buffer", exposePages(call.env(), pages));
  return region;
}

void post(Call call) {
  uint32_t count = call.number(1);
  require("work count", count <= kBatchEntries);
  call.endpoint().queuePair().post(reinterpret_cast<const Work*>(call.bridge().work()->data()), count);
}

Napi::Object init(Napi::Env, Napi::Object exports) {
  // Without this, libibverbs refuses to free the objects of an adapter that was unplugged.
  setenv("RDMAV_ALLOW_DISASSOC_DESTROY", "1", 0);
  // Node forks for every child process, which on older kernels would copy pages from under the adapter.
  ibv_fork_init();

  define(exports, "start", start);
  define(exports, "keepAlive", [](Call call) { call.bridge().keepAlive(call.flag(0)); });
  define(exports, "memlockBytes", [](Call) { return memlockBytes(); });
  define(exports, "countDevices", [](Call) { return countDevices(); });
  define(exports, "listDevices", [](Call call) { return listDevices(call.env(), call.text(0)); });
  define(exports, "noticeRemovedDevices", [](Call call) { call.reactor().noticeRemovedDevices(); });
  define(exports, "statusText", [](Call call) { return ibv_wc_status_str(ibv_wc_status(call.number(0) & 31)); });

  define(exports, "createId", [](Call call) { return call.reactor().createId(call.flag(0)).number(); });
  define(exports, "openDevice", [](Call call) { return call.reactor().openDevice(call.text(0)).number(); });
  define(exports, "close", [](Call call) { call.reactor().close(call.number(0)); });
  define(exports, "describe", describe);
  define(exports, "setOption", setOption);
  define(exports, "bind",
         [](Call call) { call.reactor().bind(call.endpoint(), parseAddress(call.text(1), call.number(2))); });
  define(exports, "listen",
         [](Call call) { checkErrno("rdma_listen", rdma_listen(call.endpoint().id(), call.number(1))); });
  define(exports, "resolveAddress", resolveAddress);
  define(exports, "resolveRoute", resolveRoute);
  define(exports, "connect", [](Call call) { call.reactor().connect(call.endpoint(), call.handshake()); });
  define(exports, "accept", [](Call call) { call.endpoint().accept(call.handshake()); });
  define(exports, "reject", reject);
  define(exports, "join", [](Call call) { call.endpoint().join(parseAddress(call.text(1), 0)); });

  define(exports, "createQueuePair", createQueuePair);
  define(exports, "initialize",
         [](Call call) { call.endpoint().queuePair().initialize(call.byte(1), call.number(2), call.number(3)); });
  define(exports, "pair", pair);
  define(exports, "addPath", [](Call call) { return call.endpoint().queuePair().addPath(call.path()); });
  define(exports, "clearPaths", [](Call call) { call.endpoint().queuePair().clearPaths(); });
  define(exports, "register", registerMemory);
  define(exports, "addReadSink", [](Call call) { call.endpoint().queuePair().addReadSink(call.number(1)); });
  define(exports, "deregister", [](Call call) { call.endpoint().queuePair().deregister(call.number(1)); });
  define(exports, "discardOnClose", [](Call call) { call.endpoint().queuePair().discardOnClose(call.number(1)); });
  define(exports, "post", post);
  return exports;
}

}  // namespace

NODE_API_MODULE(rdma, init)
