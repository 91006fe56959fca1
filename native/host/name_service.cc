// NSS may ask LDAP or SSSD over the network, and may hang. So each look-up runs on a thread of its own, and not in
// libuv's pool, which the store needs for its fsync and which Node waits for when it exits.
#include "name_service.h"
#include <grp.h>
#include <pwd.h>
#include <cerrno>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <system_error>
#include <thread>
#include <vector>
#include "system_error.h"

namespace {

// A group's entry lists its members, and a directory's largest group may have a million.
constexpr size_t kMaxEntryBytes = 64 << 20;
constexpr int kMaxGroups = 1 << 20;

// Makes a look-up's result on the main thread, or throws its error there.
using Answer = std::function<Napi::Value(Napi::Env)>;

Answer failure(const char* call, int error) {
  return [=](Napi::Env env) -> Napi::Value { throw systemError(env, call, error); };
}

// The thread must not call back once Node has shut down the environment that asked.
struct Caller {
  std::mutex mutex;
  bool gone = false;
};

Napi::Value inThread(Napi::Env env, std::function<Answer()> lookUp) {
  auto deferred = Napi::Promise::Deferred::New(env);
  auto caller = std::make_shared<Caller>();
  auto callback = Napi::ThreadSafeFunction::New(env, Napi::Function(), "name service", 0, 1, [caller](Napi::Env) {
    std::lock_guard lock(caller->mutex);
    caller->gone = true;
  });
  try {
    std::thread([=] {
      Answer answer;
      try {
        answer = lookUp();
      } catch (const std::bad_alloc&) {
        answer = failure("malloc", ENOMEM);
      }
      std::lock_guard lock(caller->mutex);
      if (caller->gone) return;
      napi_status status = callback.NonBlockingCall([=](Napi::Env env, Napi::Function) {
        try {
          deferred.Resolve(answer(env));
        } catch (const Napi::Error& error) {
          deferred.Reject(error.Value());
        }
      });
      if (status != napi_closing) callback.Release();
    }).detach();
  } catch (const std::system_error& error) {
    callback.Release();
    deferred.Reject(systemError(env, "pthread_create", error.code().value()).Value());
  }
  return deferred.Promise();
}

// Calls a function such as getpwnam_r with ever larger buffers, and gives the entry to `use`. No entry is null.
template <typename Key, typename Entry, typename Use>
Answer withEntry(const char* call, int (*get)(Key, Entry*, char*, size_t, Entry**), Key key, Use use) {
  int error = 0;
  for (size_t size = 16 << 10; size <= kMaxEntryBytes; size *= 4) {
    std::unique_ptr<char[]> buffer(new char[size]);
    Entry entry{};
    Entry* found = nullptr;
    error = get(key, &entry, buffer.get(), size, &found);
    if (found) return use(*found);
    if (error != ERANGE && error != EINTR) break;
  }
  // NSS modules disagree on how to say that there is no such entry.
  bool absent = error == 0 || error == ENOENT || error == ESRCH || error == EBADF || error == EPERM;
  if (!absent) return failure(call, error);
  return [](Napi::Env env) { return env.Null(); };
}

Napi::Value userName(const Napi::CallbackInfo& info) {
  return inThread(info.Env(), [uid = info[0].As<Napi::Number>().Uint32Value()] {
    return withEntry("getpwuid_r", getpwuid_r, uid, [](const passwd& user) -> Answer {
      return [name = std::string(user.pw_name)](Napi::Env env) { return Napi::String::New(env, name); };
    });
  });
}

Napi::Value userId(const Napi::CallbackInfo& info) {
  return inThread(info.Env(), [name = info[0].As<Napi::String>().Utf8Value()] {
    return withEntry("getpwnam_r", getpwnam_r, name.c_str(), [](const passwd& user) -> Answer {
      return [uid = user.pw_uid](Napi::Env env) { return Napi::Number::New(env, uid); };
    });
  });
}

// A login gets its groups in the same way, so this works where a directory lists neither groups nor their members.
Answer groupListOf(const passwd& user) {
  std::vector<gid_t> gids;
  for (int room = 1024; room <= kMaxGroups; room *= 4) {
    gids.resize(room);
    int count = room;
    if (getgrouplist(user.pw_name, user.pw_gid, gids.data(), &count) < 0) continue;
    gids.resize(count);
    return [gids](Napi::Env env) {
      Napi::Array list = Napi::Array::New(env, gids.size());
      for (uint32_t at = 0; at < gids.size(); at++) list.Set(at, gids[at]);
      return list;
    };
  }
  return failure("getgrouplist", ERANGE);
}

Napi::Value groupIds(const Napi::CallbackInfo& info) {
  return inThread(info.Env(), [name = info[0].As<Napi::String>().Utf8Value()] {
    return withEntry("getpwnam_r", getpwnam_r, name.c_str(), groupListOf);
  });
}

Napi::Value findGroup(const Napi::CallbackInfo& info) {
  return inThread(info.Env(), [name = info[0].As<Napi::String>().Utf8Value()] {
    return withEntry("getgrnam_r", getgrnam_r, name.c_str(), [](const group& found) -> Answer {
      return [name = std::string(found.gr_name), gid = found.gr_gid](Napi::Env env) {
        Napi::Object result = Napi::Object::New(env);
        result.Set("name", name);
        result.Set("gid", gid);
        return result;
      };
    });
  });
}

}  // namespace

void exportNameService(Napi::Env env, Napi::Object exports) {
  exports.Set("userName", Napi::Function::New(env, userName));
  exports.Set("userId", Napi::Function::New(env, userId));
  exports.Set("groupIds", Napi::Function::New(env, groupIds));
  exports.Set("findGroup", Napi::Function::New(env, findGroup));
}
