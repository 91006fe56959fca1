#pragma once
#include <napi.h>

// How many devices libibverbs has a provider for. None is opened.
int countDevices();
// Every device that can be opened, with its ports and GIDs, as src/rdma/addon.ts describes them.
Napi::Array listDevices(Napi::Env env);
