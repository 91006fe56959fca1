#pragma once
#include <fcntl.h>
#include <uv.h>
#include <functional>
#include "failure.h"

// Calls back from the event loop while an fd is readable. It never keeps the process alive.
class Poller {
 public:
  using Callback = std::function<void(bool healthy)>;

  Poller(uv_loop_t* loop, int fd, Callback callback) {
    checkErrno("fcntl", fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK));
    state_ = new State{{}, std::move(callback)};
    if (int result = uv_poll_init(loop, &state_->poll, fd)) {
      delete state_;
      throw Failure{"uv_poll_init", -result};
    }
    state_->poll.data = state_;
    uv_unref(handle());
    uv_poll_start(&state_->poll, UV_READABLE,
                  [](uv_poll_t* poll, int status, int) { static_cast<State*>(poll->data)->callback(status == 0); });
  }

  // The callback may destroy its own Poller, so the state lives until libuv lets go of it.
  ~Poller() {
    uv_close(handle(), [](uv_handle_t* closed) { delete static_cast<State*>(closed->data); });
  }

  Poller(const Poller&) = delete;
  Poller& operator=(const Poller&) = delete;

 private:
  struct State {
    uv_poll_t poll;
    Callback callback;
  };

  uv_handle_t* handle() { return reinterpret_cast<uv_handle_t*>(&state_->poll); }

  State* state_;
};
