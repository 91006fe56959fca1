// The few Linux calls that rdma-chat needs and Node lacks. It links no RDMA library.
#include <napi.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#include <cerrno>
#include <cstddef>
#include <cstring>
#include <string>
#include "name_service.h"
#include "system_error.h"

namespace {

Napi::Value peerCredentials(const Napi::CallbackInfo& info) {
  ucred credentials{};
  socklen_t size = sizeof credentials;
  if (getsockopt(info[0].As<Napi::Number>().Int32Value(), SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0)
    throw systemError(info.Env(), "getsockopt", errno);
  // The kernel answers with -1, not with an error, for a TCP or an unconnected socket.
  if (credentials.uid == static_cast<uid_t>(-1)) throw systemError(info.Env(), "getsockopt", ENOTCONN);
  Napi::Object result = Napi::Object::New(info.Env());
  result.Set("uid", credentials.uid);
  result.Set("gid", credentials.gid);
  result.Set("pid", credentials.pid);
  return result;
}

Napi::Value tryLock(const Napi::CallbackInfo& info) {
  if (flock(info[0].As<Napi::Number>().Int32Value(), LOCK_EX | LOCK_NB) == 0)
    return Napi::Boolean::New(info.Env(), true);
  if (errno != EWOULDBLOCK) throw systemError(info.Env(), "flock", errno);
  return Napi::Boolean::New(info.Env(), false);
}

// Node has no unix datagram sockets, which is what systemd listens on. A leading @ means an abstract name.
Napi::Value sendDatagram(const Napi::CallbackInfo& info) {
  std::string path = info[0].As<Napi::String>();
  std::string text = info[1].As<Napi::String>();
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  if (path.empty() || path.size() >= sizeof address.sun_path) return Napi::Boolean::New(info.Env(), false);
  if (path[0] == '@') path[0] = '\0';
  std::memcpy(address.sun_path, path.data(), path.size());
  int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (fd < 0) return Napi::Boolean::New(info.Env(), false);
  // systemd's queue can be full for a moment at boot: wait for it, but never for ever.
  timeval patience{5, 0};
  setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  ssize_t sent;
  do {
    sent = sendto(fd, text.data(), text.size(), MSG_NOSIGNAL, reinterpret_cast<sockaddr*>(&address),
                  static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size()));
  } while (sent < 0 && errno == EINTR);
  close(fd);
  return Napi::Boolean::New(info.Env(), sent >= 0);
}

// Whether the other end of a pipe or socket has closed, found without writing to it.
Napi::Value hungUp(const Napi::CallbackInfo& info) {
  pollfd watched{info[0].As<Napi::Number>().Int32Value(), 0, 0};
  return Napi::Boolean::New(info.Env(), poll(&watched, 1, 0) > 0 && (watched.revents & (POLLERR | POLLHUP)) != 0);
}

// Keep-alive probes stop while sent data is unacknowledged, and TCP would then retry for a quarter of an hour.
void setTcpUserTimeout(const Napi::CallbackInfo& info) {
  unsigned ms = info[1].As<Napi::Number>().Uint32Value();
  if (setsockopt(info[0].As<Napi::Number>().Int32Value(), IPPROTO_TCP, TCP_USER_TIMEOUT, &ms, sizeof ms) != 0)
    throw systemError(info.Env(), "setsockopt", errno);
}

Napi::Object init(Napi::Env env, Napi::Object exports) {
  exports.Set("peerCredentials", Napi::Function::New(env, peerCredentials));
  exportNameService(env, exports);
  exports.Set("tryLock", Napi::Function::New(env, tryLock));
  exports.Set("sendDatagram", Napi::Function::New(env, sendDatagram));
  exports.Set("hungUp", Napi::Function::New(env, hungUp));
  exports.Set("setTcpUserTimeout", Napi::Function::New(env, setTcpUserTimeout));
  return exports;
}

}  // namespace

NODE_API_MODULE(host, init)
