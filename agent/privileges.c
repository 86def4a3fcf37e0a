#include "agent/privileges.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/terminal.h"

#define NOBODY 65534

static const cap_value_t KEPT[] = {CAP_SYS_PTRACE, CAP_DAC_READ_SEARCH};

static uid_t uid = NOBODY;
static gid_t gid = NOBODY;

void privileges_prepare(const char *state_dir)
{
    if (geteuid() != 0)
        return;
    const struct passwd *user = getpwnam("hpcvet");
    user = user ? user : getpwnam("nobody");
    if (user) {
        uid = user->pw_uid;
        gid = user->pw_gid;
    }
    /* A folder that exists is the admin's to give away. A failure shows when the history is saved. */
    if (state_dir && mkdir(state_dir, 0755) == 0 && lchown(state_dir, uid, gid) < 0)
        rmdir(state_dir);
}

static void require(bool done, const char *what)
{
    if (!done)
        exit(complain("cannot %s: %s", what, g_strerror(errno)));
}

static void leave_root(size_t kept)
{
    for (cap_value_t capability = 0; prctl(PR_CAPBSET_READ, capability) >= 0; capability++)
        if (!kept || (capability != KEPT[0] && capability != KEPT[1]))
            prctl(PR_CAPBSET_DROP, capability); /* needs CAP_SETPCAP; no_new_privs covers its lack */
    require(prctl(PR_SET_KEEPCAPS, 1) == 0 && setgroups(0, NULL) == 0 && setresgid(gid, gid, gid) == 0 &&
                setresuid(uid, uid, uid) == 0,
            "leave root for the user hpcvet or nobody");
}

/* Returns how many of the first `kept` capabilities it has. */
static size_t confine(size_t kept)
{
    if (geteuid() == 0)
        leave_root(kept);
    cap_t had = cap_get_proc(), wanted = cap_init();
    size_t count = 0;
    for (size_t i = 0; i < kept; i++) {
        cap_flag_value_t permitted = CAP_CLEAR;
        cap_get_flag(had, KEPT[i], CAP_PERMITTED, &permitted);
        cap_set_flag(wanted, CAP_PERMITTED, 1, &KEPT[i], permitted);
        cap_set_flag(wanted, CAP_EFFECTIVE, 1, &KEPT[i], permitted);
        count += permitted == CAP_SET;
    }
    require(cap_set_proc(wanted) == 0, "drop capabilities"); /* the ambient ones go with the inheritable */
    cap_free(had);
    cap_free(wanted);
    require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "set no_new_privs");
    /* Other processes of the same user, the HTTP process too, must not be able to trace this one. */
    prctl(PR_SET_DUMPABLE, 0);
    return count;
}

void confine_http_process(void)
{
    confine(0);
}

bool confine_collector(void)
{
    return confine(G_N_ELEMENTS(KEPT)) == G_N_ELEMENTS(KEPT);
}
