#pragma once
#include <infiniband/verbs.h>
#include <netdb.h>
#include <netinet/in.h>
#include <cstring>
#include <string>
#include "failure.h"
#include "owned.h"

// Numeric only, so it never blocks. IPv6 may carry a zone, as in fe80::1%eth0.
inline sockaddr_storage parseAddress(const std::string& text, uint16_t port) {
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV;
  addrinfo* found = nullptr;
  require("address", getaddrinfo(text.c_str(), std::to_string(port).c_str(), &hints, &found) == 0);
  Owned<addrinfo, freeaddrinfo> owner(found);
  sockaddr_storage address{};
  std::memcpy(&address, found->ai_addr, found->ai_addrlen);
  return address;
}

// On RoCE a GID is an IP address, with IPv4 written as ::ffff:a.b.c.d.
inline ibv_gid gidOfAddress(const sockaddr* address) {
  ibv_gid gid{};
  if (address->sa_family == AF_INET) {
    gid.raw[10] = gid.raw[11] = 0xff;
    std::memcpy(gid.raw + 12, &reinterpret_cast<const sockaddr_in*>(address)->sin_addr, 4);
  } else {
    std::memcpy(gid.raw, &reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr, sizeof gid.raw);
  }
  return gid;
}

// Empty if the address is not set.
inline std::string formatAddress(const sockaddr* address) {
  char text[NI_MAXHOST];
  socklen_t size = address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
  return getnameinfo(address, size, text, sizeof text, nullptr, 0, NI_NUMERICHOST) == 0 ? text : "";
}
