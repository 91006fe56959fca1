#include "bridge.h"

Bridge& Bridge::start(Napi::Function onEvent, Napi::Function onCompletions) {
  void* existing = nullptr;
  napi_get_instance_data(onEvent.Env(), &existing);
  require("start", existing == nullptr);
  return *new Bridge(onEvent, onCompletions);
}

Bridge& Bridge::of(Napi::Env env) {
  void* bridge = nullptr;
  napi_get_instance_data(env, &bridge);
  require("start", bridge != nullptr);
  return *static_cast<Bridge*>(bridge);
}

Bridge::Bridge(Napi::Function onEvent, Napi::Function onCompletions)
    : env_(onEvent.Env()),
      onEvent_(Napi::Persistent(onEvent)),
      onCompletions_(Napi::Persistent(onCompletions)),
      asyncContext_(env_, "RDMA"),
      work_(std::make_shared<Pages>(kBatchEntries * sizeof(Work))),
      completions_(std::make_shared<Pages>(kBatchEntries * sizeof(Completion))) {
  uv_loop_t* loop = nullptr;
  napi_get_uv_event_loop(env_, &loop);
  reactor_.emplace(loop, static_cast<Listener&>(*this), reinterpret_cast<Completion*>(completions_->data()));
  uv_async_init(loop, &anchor_, nullptr);
  anchor_.data = this;
  keepAlive(false);
  napi_set_instance_data(env_, this, nullptr, nullptr);
  napi_add_async_cleanup_hook(
      env_, [](napi_async_cleanup_hook_handle, void* bridge) { static_cast<Bridge*>(bridge)->stop(); }, this,
      &cleanup_);
}

// The hook stays pending until libuv has closed the handles, or a worker's loop would end with some open.
void Bridge::stop() {
  napi_set_instance_data(env_, nullptr, nullptr, nullptr);
  reactor_.reset();
  uv_close(reinterpret_cast<uv_handle_t*>(&anchor_), [](uv_handle_t* anchor) {
    auto* bridge = static_cast<Bridge*>(anchor->data);
    napi_async_cleanup_hook_handle cleanup = bridge->cleanup_;
    delete bridge;
    napi_remove_async_cleanup_hook(cleanup);
  });
}

void Bridge::keepAlive(bool wanted) { (wanted ? uv_ref : uv_unref)(reinterpret_cast<uv_handle_t*>(&anchor_)); }

// There is no JavaScript below this call to catch an exception, so it becomes an uncaughtException.
void Bridge::call(const Napi::FunctionReference& function, napi_value argument) {
  napi_value callee = function.Value();
  napi_value result;
  if (napi_make_callback(env_, asyncContext_, callee, callee, 1, &argument, &result) == napi_ok) return;
  bool pending = false;
  if (napi_is_exception_pending(env_, &pending) != napi_ok || !pending) return;
  if (napi_get_and_clear_last_exception(env_, &result) == napi_ok) napi_fatal_exception(env_, result);
}

void Bridge::onEvent(const Event& event) {
  Napi::HandleScope scope(env_);
  // Plain Node-API calls: in a worker that is being terminated they fail, and must do so quietly.
  napi_value object;
  napi_value value;
  if (napi_create_object(env_, &object) != napi_ok) return;
  const std::pair<const char*, double> numbers[] = {
      {"endpoint", event.endpoint},   {"status", event.status},
      {"request", event.request},     {"initiatorDepth", event.initiatorDepth},
      {"path", event.path},           {"responderResources", event.responderResources},
      {"queuePair", event.queuePair}, {"qkey", event.qkey},
      {"errno", -event.libraryErrno}, {"softIwarp", event.softIwarp}};
  for (auto [name, number] : numbers) {
    if (napi_create_double(env_, number, &value) == napi_ok) napi_set_named_property(env_, object, name, value);
  }
  if (napi_create_string_utf8(env_, event.type.data(), event.type.size(), &value) == napi_ok)
    napi_set_named_property(env_, object, "type", value);
  if (napi_create_buffer_copy(env_, event.privateData.size(), event.privateData.data(), nullptr, &value) == napi_ok)
    napi_set_named_property(env_, object, "privateData", value);
  call(onEvent_, object);
}

void Bridge::onCompletions(uint32_t count) {
  Napi::HandleScope scope(env_);
  napi_value value;
  if (napi_create_uint32(env_, count, &value) == napi_ok) call(onCompletions_, value);
}

Napi::Value exposePages(Napi::Env env, const std::shared_ptr<Pages>& pages) {
  return Napi::Buffer<uint8_t>::New(env, pages->data(), pages->size(), [pages](Napi::Env, uint8_t*) {});
}
