#pragma once
#include <napi.h>
#include "reactor.h"

// The addon's state in one JavaScript environment (the main thread or a worker), and its way back into it.
class Bridge : Reactor::Listener {
 public:
  // Lives until the environment is torn down.
  static Bridge& start(Napi::Function onEvent, Napi::Function onCompletions);
  static Bridge& of(Napi::Env env);

  Reactor& reactor() { return *reactor_; }
  const std::shared_ptr<Pages>& work() const { return work_; }
  const std::shared_ptr<Pages>& completions() const { return completions_; }
  void keepAlive(bool wanted);

 private:
  Bridge(Napi::Function onEvent, Napi::Function onCompletions);
  void onEvent(const Event& event) override;
  void onCompletions(uint32_t count) override;
  void call(const Napi::FunctionReference& function, napi_value argument);
  void stop();

  Napi::Env env_;
  Napi::FunctionReference onEvent_;
  Napi::FunctionReference onCompletions_;
  Napi::AsyncContext asyncContext_;
  std::shared_ptr<Pages> work_;
  std::shared_ptr<Pages> completions_;
  std::optional<Reactor> reactor_;
  // This handle is never signalled. It exists because its reference is what keeps the process alive.
  uv_async_t anchor_{};
  napi_async_cleanup_hook_handle cleanup_ = nullptr;
};

// A Buffer that keeps the pages mapped for as long as JavaScript can reach it.
Napi::Value exposePages(Napi::Env env, const std::shared_ptr<Pages>& pages);
