#pragma once
#include <napi.h>
#include <cstring>
#include <string>

inline Napi::Error systemError(Napi::Env env, const char* call, int number) {
  Napi::Error error = Napi::Error::New(env, std::string(call) + ": " + std::strerror(number));
  error.Set("syscall", call);
  error.Set("errno", Napi::Number::New(env, -number));
  return error;
}
