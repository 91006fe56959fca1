// Behaves as the classic RDMA chat sample does: one SEND a line, ending in NUL, and a single receive
// buffer that is looked at and reposted every 50 ms.
//
//   raw-peer LOCAL listen|PEER PORT [zeroed]
//
// With `zeroed` it passes connection parameters of all zeros, which allow no retries, in place of none.
#include <netdb.h>
#include <pthread.h>
#include <rdma/rdma_cma.h>
#include <rdma/rdma_verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kMessageBytes = 1024 };

static struct rdma_cm_id* id;
static struct ibv_mr* region;
static struct {
  char in[kMessageBytes];
  char out[kMessageBytes];
} buffers;

static void must(int worked, const char* what) {
  if (worked) return;
  fprintf(stderr, "raw-peer: %s failed (%m)\n", what);
  exit(1);
}

static struct rdma_cm_id* expect(struct rdma_event_channel* channel, enum rdma_cm_event_type type) {
  struct rdma_cm_event* event;
  must(rdma_get_cm_event(channel, &event) == 0 && event->event == type, rdma_event_str(type));
  struct rdma_cm_id* subject = event->id;
  rdma_ack_cm_event(event);
  return subject;
}

static struct sockaddr* address(const char* host, const char* port) {
  struct addrinfo* found;
  must(getaddrinfo(host, port, NULL, &found) == 0, "getaddrinfo");
  return found->ai_addr;
}

static void post_receive(void) {
  must(rdma_post_recv(id, NULL, buffers.in, kMessageBytes, region) == 0, "posting a receive");
}

static void* listen_slowly(void* unused) {
  for (struct ibv_wc done;; usleep(50 * 1000)) {
    if (ibv_poll_cq(id->recv_cq, 1, &done) < 1) continue;
    if (done.status == IBV_WC_WR_FLUSH_ERR) return unused;
    must(done.status == IBV_WC_SUCCESS && memchr(buffers.in, 0, done.byte_len), "receiving a C string");
    printf("%s\n", buffers.in);
    post_receive();
  }
}

static void* speak(void* unused) {
  while (fgets(buffers.out, kMessageBytes, stdin)) {
    buffers.out[strcspn(buffers.out, "\n")] = 0;
    if (strcmp(buffers.out, "quit") == 0) break;
    struct ibv_wc done;
    must(rdma_post_send(id, NULL, buffers.out, strlen(buffers.out) + 1, region, IBV_SEND_SIGNALED) == 0 &&
             rdma_get_send_comp(id, &done) == 1 && done.status == IBV_WC_SUCCESS,
         "sending");
  }
  rdma_disconnect(id);
  return unused;
}

int main(int count, char** words) {
  must(count >= 4, "reading the arguments");
  setlinebuf(stdout);
  int listens = strcmp(words[2], "listen") == 0;
  struct rdma_event_channel* channel = rdma_create_event_channel();
  must(channel && rdma_create_id(channel, &id, NULL, RDMA_PS_TCP) == 0, "making an id");
  if (listens) {
    must(rdma_bind_addr(id, address(words[1], words[3])) == 0 && rdma_listen(id, 1) == 0, "listening");
    fputs("listening\n", stderr);
    id = expect(channel, RDMA_CM_EVENT_CONNECT_REQUEST);
  } else {
    must(rdma_resolve_addr(id, address(words[1], NULL), address(words[2], words[3]), 20000) == 0, "resolving");
    expect(channel, RDMA_CM_EVENT_ADDR_RESOLVED);
    must(rdma_resolve_route(id, 20000) == 0, "routing");
    expect(channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
  }

  struct ibv_qp_init_attr shape = {.qp_type = IBV_QPT_RC, .cap = {1, 1, 1, 1, 0}};
  must(rdma_create_qp(id, NULL, &shape) == 0, "making a queue pair");
  region = rdma_reg_msgs(id, &buffers, sizeof buffers);
  must(region != NULL, "registering memory");
  post_receive();
  struct rdma_conn_param zeros = {0};
  must((listens ? rdma_accept : rdma_connect)(id, count > 4 ? &zeros : NULL) == 0, "shaking hands");
  expect(channel, RDMA_CM_EVENT_ESTABLISHED);
  fputs("connected\n", stderr);

  pthread_t thread;
  must(pthread_create(&thread, NULL, listen_slowly, NULL) == 0 && pthread_create(&thread, NULL, speak, NULL) == 0,
       "starting threads");
  expect(channel, RDMA_CM_EVENT_DISCONNECTED);
  return 0;
}
