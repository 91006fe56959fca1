#pragma once
#include <napi.h>

// How many devices libibverbs has a provider for. None is opened.
int countDevices();
// Every device that can be opened, with its ports and GIDs, as src/rdma/addon.ts describes them.
// Opens only the device with this name, or every device if the name is empty.
Napi::Array listDevices(Napi::Env env, const std::string& name);
