// The few Linux calls that rdma-chat needs and Node lacks. It links no RDMA library.
#include <napi.h>
#include <poll.h>
#include <pwd.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#include <cerrno>
#include <cstddef>
#include <cstring>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace {

// A passwd entry with a long GECOS field can outgrow the first buffer. No sane entry is larger than this.
constexpr size_t kMaxPasswdBytes = 1 << 20;

Napi::Error systemError(Napi::Env env, const char* call, int number) {
  Napi::Error error = Napi::Error::New(env, std::string(call) + ": " + std::strerror(number));
  error.Set("syscall", call);
  error.Set("errno", Napi::Number::New(env, -number));
  return error;
}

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

// NSS may ask LDAP or SSSD over the network, so the look-up runs on the thread pool.
class UserLookup : public Napi::AsyncWorker {
 public:
  using Key = std::variant<uid_t, std::string>;

  static Napi::Value start(Napi::Env env, Key key) {
    auto* lookup = new UserLookup(env, std::move(key));
    Napi::Promise promise = lookup->deferred_.Promise();
    lookup->Queue();
    return promise;
  }

 private:
  UserLookup(Napi::Env env, Key key) : AsyncWorker(env), deferred_(env), key_(std::move(key)) {}

  void Execute() override {
    for (size_t size = 4096; size <= kMaxPasswdBytes; size *= 2) {
      std::vector<char> buffer(size);
      passwd entry{};
      passwd* found = nullptr;
      const std::string* name = std::get_if<std::string>(&key_);
      error_ = name ? getpwnam_r(name->c_str(), &entry, buffer.data(), size, &found)
                    : getpwuid_r(std::get<uid_t>(key_), &entry, buffer.data(), size, &found);
      if (found) user_.emplace(found->pw_uid, found->pw_name);
      if (error_ != ERANGE && error_ != EINTR) return;
    }
  }

  void OnOK() override {
    // NSS modules disagree on how to say "no such user".
    bool absent = error_ == 0 || error_ == ENOENT || error_ == ESRCH || error_ == EBADF || error_ == EPERM;
    bool byName = std::holds_alternative<std::string>(key_);
    if (user_ && byName) deferred_.Resolve(Napi::Number::New(Env(), user_->first));
    else if (user_) deferred_.Resolve(Napi::String::New(Env(), user_->second));
    else if (absent) deferred_.Resolve(Env().Null());
    else deferred_.Reject(systemError(Env(), byName ? "getpwnam_r" : "getpwuid_r", error_).Value());
  }

  Napi::Promise::Deferred deferred_;
  Key key_;
  int error_ = 0;
  std::optional<std::pair<uid_t, std::string>> user_;
};

Napi::Value userName(const Napi::CallbackInfo& info) {
  return UserLookup::start(info.Env(), info[0].As<Napi::Number>().Uint32Value());
}

Napi::Value userId(const Napi::CallbackInfo& info) {
  return UserLookup::start(info.Env(), info[0].As<Napi::String>().Utf8Value());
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

Napi::Object init(Napi::Env env, Napi::Object exports) {
  exports.Set("peerCredentials", Napi::Function::New(env, peerCredentials));
  exports.Set("userName", Napi::Function::New(env, userName));
  exports.Set("userId", Napi::Function::New(env, userId));
  exports.Set("tryLock", Napi::Function::New(env, tryLock));
  exports.Set("sendDatagram", Napi::Function::New(env, sendDatagram));
  exports.Set("hungUp", Napi::Function::New(env, hungUp));
  return exports;
}

}  // namespace

NODE_API_MODULE(host, init)
