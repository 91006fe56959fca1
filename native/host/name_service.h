#pragma once
#include <napi.h>

// Adds the functions that look up users and groups through NSS. Each returns a promise.
void exportNameService(Napi::Env env, Napi::Object exports);
