// An NSS module that behaves like SSSD with Active Directory. It ignores case, and lists neither its groups nor their
// members. It has one group, with ann and bob in it. Every call hangs while HANG_FILE exists.
#include <grp.h>
#include <nss.h>
#include <pwd.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static char group_name[] = "gpu users@ad.example";
static char* no_members[] = {NULL};
static const gid_t gid = 70000;

static void hang(void) {
  while (access(HANG_FILE, F_OK) == 0) usleep(20000);
}

enum nss_status _nss_directory_getgrnam_r(const char* name, struct group* found, char* buffer, size_t size, int* error) {
  hang();
  if (strcasecmp(name, group_name) != 0) return NSS_STATUS_NOTFOUND;
  *found = (struct group){group_name, "x", gid, no_members};
  return NSS_STATUS_SUCCESS;
}

enum nss_status _nss_directory_initgroups_dyn(const char* user, gid_t primary, long* count, long* size, gid_t** gids,
                                              long limit, int* error) {
  hang();
  if ((strcmp(user, "ann") != 0 && strcmp(user, "bob") != 0) || *count == *size) return NSS_STATUS_NOTFOUND;
  (*gids)[(*count)++] = gid;
  return NSS_STATUS_SUCCESS;
}

enum nss_status _nss_directory_getpwnam_r(const char* name, struct passwd* found, char* buffer, size_t size, int* error) {
  hang();
  return NSS_STATUS_NOTFOUND;
}
