#include "checks/transport.h"

#include <string.h>

/* Whether a comma list has a word of `names`; with `only`, whether it has no other. */
static bool lists(const char *list, const char *const *names, bool only)
{
    g_auto(GStrv) words = text_words(list, ",;: \\");
    bool some = false, all = true;
    for (char **word = words; *word; word++) {
        bool named = false;
        for (const char *const *name = names; *name; name++)
            named |= text_matches(*word, *name);
        some |= named;
        all &= named;
    }
    return some && (all || !only);
}

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static bool ucx_lacks_rdma(const char *list)
{
    if (*list == '^')
        return lists(list + 1, NAMES("ib"), false) ||
               (lists(list + 1, NAMES("rc"), false) && lists(list + 1, NAMES("ud"), false));
    return lists(list, NAMES("tcp"), false) &&
           !lists(list, NAMES("all", "ib", "rc*", "ud*", "dc*", "srd", "ugni"), false);
}

static bool provider_lacks_rdma(const char *list)
{
    return lists(list, NAMES("tcp", "sockets", "udp", "net"), false) &&
           lists(list, NAMES("tcp", "sockets", "udp", "net", "shm", "sm2", "ofi_rx*"), true);
}

static bool is_set(const char *value)
{
    return text_number(value) > 0;
}

static bool is_socket_net(const char *value)
{
    return g_ascii_strcasecmp(value, "Socket") == 0;
}

static bool has_tcp(const char *value)
{
    return lists(value, NAMES("tcp"), false);
}

static bool btl_lacks_rdma(const char *list)
{
    return *list != '^' && has_tcp(list) &&
           !lists(list, NAMES("openib", "ofi", "uct", "usnic", "ugni"), false);
}

bool variable_is_nccls(Variable name)
{
    return g_str_has_prefix(VARIABLE_NAMES[name], "NCCL_");
}

static Variable rdma_disabled_by(const Rank *rank)
{
    static const struct {
        Variable name;
        bool (*disables)(const char *value);
    } switches[] = {
        {VAR_NCCL_IB_DISABLE, is_set},
        {VAR_NCCL_NET, is_socket_net},
        {VAR_UCX_TLS, ucx_lacks_rdma},
        {VAR_FI_PROVIDER, provider_lacks_rdma},
        {VAR_I_MPI_OFI_PROVIDER, provider_lacks_rdma},
        {VAR_I_MPI_FABRICS, has_tcp},
        {VAR_OMPI_MCA_btl, btl_lacks_rdma},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(switches); i++) {
        Variable name = switches[i].name;
        const char *value = rank_variable(rank, name);
        if (!value || (variable_is_nccls(name) && !rank->gpu))
            continue;
        /* Any other pml than ob1 goes around the btl. */
        if (name == VAR_OMPI_MCA_btl && g_strcmp0(rank_variable(rank, VAR_OMPI_MCA_pml), "ob1") != 0)
            continue;
        if (switches[i].disables(value))
            return name;
    }
    return VAR_NONE;
}

/* A launch's variables are alike, so the first rank and the first with a GPU stand for all. */
Variable launch_disables_rdma(const Launch *launch, const Rank **found)
{
    const Rank *sample = launch_first_rank(launch);
    EACH(const Rank, rank, launch->ranks)
        if (rank->gpu && !sample->gpu)
            sample = rank;
    if (found)
        *found = sample;
    return rdma_disabled_by(sample);
}

bool launch_holds_nic(const Launch *launch)
{
    EACH(const Rank, rank, launch->ranks)
        if (process_holds_nic(rank->worker))
            return true;
    return false;
}

/* A task of a farm has a socket or two to its launcher, and no more. */
static bool uses_sockets(const Process *process)
{
    enum { MANY = 8 };
    return process->descriptors.walked &&
           (process->tcp.listens || process->tcp.peers > 0 ||
            process->descriptors.sockets->len >= (process->tcp.known ? MANY : 1));
}

static bool names_only_netdevs(const Facts *facts, const char *list)
{
    g_auto(GStrv) names = text_words(list, ",");
    char **name = names;
    while (*name && facts_netdev(facts, *name))
        name++;
    return name > names && !*name;
}

Variable rdma_avoided_by(const Facts *facts, const Rank *rank)
{
    const char *btl = rank_variable(rank, VAR_OMPI_MCA_btl),
               *devices = rank_variable(rank, VAR_UCX_NET_DEVICES);
    if (!uses_sockets(rank->worker))
        return VAR_NONE;
    if (devices && names_only_netdevs(facts, devices))
        return VAR_UCX_NET_DEVICES;
    bool without_openib = btl && *btl == '^' && lists(btl + 1, NAMES("openib"), false);
    if (without_openib && g_strcmp0(rank_variable(rank, VAR_OMPI_MCA_pml), "ob1") == 0)
        return VAR_OMPI_MCA_pml;
    return btl && btl_lacks_rdma(btl) ? VAR_OMPI_MCA_btl : VAR_NONE;
}

bool is_tcp_launch(const Inquiry *inquiry, const Launch *launch)
{
    bool sockets = false;
    if (launch_is_multi_node(launch))
        EACH(const Rank, rank, launch->ranks)
            sockets |= uses_sockets(rank->worker);
    if (!sockets)
        return false;
    bool may_open_device =
        inquiry->facts->rdma_unknown || (inquiry->facts->rdma && !is_settled(inquiry, launch));
    return launch_disables_rdma(launch, NULL) || (!launch_holds_nic(launch) && !may_open_device);
}

double remote_ranks(const Launch *launch)
{
    return launch->world_size - fmax(launch->local_size, launch->ranks->len);
}
