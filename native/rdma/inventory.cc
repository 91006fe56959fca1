#include "inventory.h"
#include <arpa/inet.h>
#include <endian.h>
#include <net/if.h>
#include <vector>
#include "device.h"

namespace {

using DeviceList = Owned<ibv_device*, ibv_free_device_list>;

void append(Napi::Array array, Napi::Value value) { array.Set(array.Length(), value); }

Napi::Object describeGid(Napi::Env env, const ibv_gid_entry& entry) {
  char text[INET6_ADDRSTRLEN];
  char interface[IF_NAMESIZE];
  Napi::Object gid = Napi::Object::New(env);
  gid.Set("index", entry.gid_index);
  gid.Set("gid", inet_ntop(AF_INET6, entry.gid.raw, text, sizeof text));
  gid.Set("type", entry.gid_type == IBV_GID_TYPE_ROCE_V2   ? "RoCE v2"
                  : entry.gid_type == IBV_GID_TYPE_ROCE_V1 ? "RoCE v1"
                                                           : "IB");
  if (if_indextoname(entry.ndev_ifindex, interface)) gid.Set("interface", interface);
  else gid.Set("interface", env.Null());
  return gid;
}

const char* nameOf(ibv_port_state state) {
  return state == IBV_PORT_ACTIVE ? "active" : state == IBV_PORT_ARMED ? "armed" : state == IBV_PORT_INIT ? "init" : "down";
}

Napi::Array describePorts(Napi::Env env, ibv_context* context, int count) {
  std::vector<ibv_port_attr> attributes(count);
  for (int i = 0; i < count; i++) checkResult("ibv_query_port", ibv_query_port(context, i + 1, &attributes[i]));
  std::vector<ibv_gid_entry> table = readGids(context).value_or(std::vector<ibv_gid_entry>());
  Napi::Array ports = Napi::Array::New(env);
  for (int i = 0; i < count; i++) {
    Napi::Array gids = Napi::Array::New(env);
    for (const ibv_gid_entry& entry : table) {
      if (entry.port_num == uint32_t(i + 1)) append(gids, describeGid(env, entry));
    }
    Napi::Object port = Napi::Object::New(env);
    port.Set("port", i + 1);
    port.Set("state", nameOf(attributes[i].state));
    port.Set("linkLayer", attributes[i].link_layer == IBV_LINK_LAYER_ETHERNET ? "Ethernet" : "InfiniBand");
    port.Set("activeMtu", 128 << attributes[i].active_mtu);
    port.Set("maxMtu", 128 << attributes[i].max_mtu);
    port.Set("lid", attributes[i].lid);
    port.Set("gids", gids);
    port.Set("grhRequired", (attributes[i].flags & IBV_QPF_GRH_REQUIRED) != 0);
    port.Set("pkeyCount", attributes[i].pkey_tbl_len);
    append(ports, port);
  }
  return ports;
}

Napi::Object describeDevice(Napi::Env env, ibv_device* source) {
  OwnedContext context(checkPointer("ibv_open_device", ibv_open_device(source)));
  ibv_device_attr limits{};
  checkResult("ibv_query_device", ibv_query_device(context.get(), &limits));
  char guid[17];
  snprintf(guid, sizeof guid, "%016llx", static_cast<unsigned long long>(be64toh(limits.node_guid)));
  Napi::Object device = Napi::Object::New(env);
  device.Set("name", ibv_get_device_name(source));
  device.Set("guid", guid);
  device.Set("iwarp", source->transport_type == IBV_TRANSPORT_IWARP);
  device.Set("firmware", std::string(limits.fw_ver, strnlen(limits.fw_ver, sizeof limits.fw_ver)));
  device.Set("maxQueueDepth", limits.max_qp_wr);
  device.Set("maxReadDepth", limits.max_qp_init_rd_atom);
  device.Set("ports", describePorts(env, context.get(), limits.phys_port_cnt));
  return device;
}

}  // namespace

int countDevices() {
  int count = 0;
  DeviceList list(ibv_get_device_list(&count));
  return list ? count : 0;
}

Napi::Array listDevices(Napi::Env env, const std::string& name) {
  DeviceList list(checkPointer("ibv_get_device_list", ibv_get_device_list(nullptr)));
  Napi::Array devices = Napi::Array::New(env);
  std::optional<Failure> failure;
  for (ibv_device** device = list.get(); *device; device++) {
    if (!name.empty() && name != ibv_get_device_name(*device)) continue;
    try {
      append(devices, describeDevice(env, *device));
    } catch (const Failure& caught) {
      // A container is often given one adapter of several.
      failure = caught;
    }
  }
  if (failure && devices.Length() == 0) throw *failure;
  return devices;
}
