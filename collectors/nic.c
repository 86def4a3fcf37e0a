#include "collectors/nic.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/host/libraries.h"
#include "collectors/host/record.h"

#define NARROW_MAX 4294967295.0
#define UNDECODED 1.8e19 /* ionic reports 2^64-1 */

const PortCounter PORT_COUNTERS[] = {
    {"symbol_error", COUNTER_LINK_ERROR, 65535},
    {"link_error_recovery", COUNTER_LINK_ERROR, 255},
    {"port_rcv_errors", COUNTER_LINK_ERROR, 65535},
    {"local_link_integrity_errors", COUNTER_LINK_ERROR, 15},
    {"link_downed", COUNTER_LINK_DOWN, 255},
    {"excessive_buffer_overrun_errors", COUNTER_ERROR, 15},
    {"port_rcv_remote_physical_errors", COUNTER_ERROR, 65535},
    {"port_xmit_discards", COUNTER_ERROR, 65535},
    {"VL15_dropped", COUNTER_ERROR, 65535},
    {"port_xmit_wait", COUNTER_CONGESTION, NARROW_MAX},
    /* One firmware query answers all of these, if they are read back to back. */
    {"out_of_buffer", COUNTER_ERROR, 0},
    {"out_of_sequence", COUNTER_ERROR, 0},
    {"packet_seq_err", COUNTER_ERROR, 0},
    {"local_ack_timeout_err", COUNTER_ERROR, 0},
    {"rnr_nak_retry_err", COUNTER_ERROR, 0},
    {"roce_adp_retrans", COUNTER_ERROR, 0},
    {"req_transport_retries_exceeded", COUNTER_ERROR, 0},
    {"rx_drops", COUNTER_ERROR, 0},
    {"retrans_pkts", COUNTER_ERROR, 0},
    {"np_cnp_sent", COUNTER_CONGESTION, 0},
    {"rp_cnp_handled", COUNTER_CONGESTION, 0},
    {"np_ecn_marked_roce_packets", COUNTER_CONGESTION, 0},
};

struct Driver {
    const char *name;   /* also how its devices' default names start */
    const char *module; /* how the PCI driver's name starts */
    Fabric fabric;      /* where the link layer does not tell */
    bool rounds_rate;   /* to an InfiniBand step, on Ethernet */
    double unit;        /* bytes in one count of the files below */
    const char *sent[2], *received[2];
    const char *direct_file; /* with the unit number after it */
};

#define MAD_DATA(unit)                                                                                       \
    unit, {"counters/port_xmit_data"},                                                                       \
    {                                                                                                        \
        "counters/port_rcv_data"                                                                             \
    }
#define HW_BYTES(sent, received)                                                                             \
    1, {"hw_counters/" sent},                                                                                \
    {                                                                                                        \
        "hw_counters/" received                                                                              \
    }
#define NO_BYTES                                                                                             \
    0, {NULL},                                                                                               \
    {                                                                                                        \
        NULL                                                                                                 \
    }

static const Driver DRIVERS[] = {
    {"mlx5", "mlx5", FABRIC_OTHER, false, MAD_DATA(4), NULL},
    {"mlx4", "mlx4", FABRIC_OTHER, true, MAD_DATA(4), NULL},
    {"hfi1", "hfi1", FABRIC_OMNI_PATH, false, MAD_DATA(8), "hfi1_"},
    {"qib", "ib_qib", FABRIC_INFINIBAND, false, MAD_DATA(4), "ipath"},
    {"efa", "efa", FABRIC_EFA, false, HW_BYTES("tx_bytes", "rx_bytes"), NULL},
    {"bnxt_re", "bnxt", FABRIC_OTHER, true, HW_BYTES("tx_bytes", "rx_bytes"), NULL},
    {"ionic", "ionic", FABRIC_OTHER, true, HW_BYTES("tx_rdma_ucast_bytes", "rx_rdma_ucast_bytes"), NULL},
    {"irdma",
     "ice",
     FABRIC_OTHER,
     true,
     1,
     {"hw_counters/ip4OutOctets", "hw_counters/ip6OutOctets"},
     {"hw_counters/ip4InOctets", "hw_counters/ip6InOctets"},
     NULL},
    {"irdma",
     "i40e",
     FABRIC_OTHER,
     true,
     1,
     {"hw_counters/ip4OutOctets", "hw_counters/ip6OutOctets"},
     {"hw_counters/ip4InOctets", "hw_counters/ip6InOctets"},
     NULL},
    {"rxe", "rdma_rxe", FABRIC_OTHER, true, NO_BYTES, NULL},
    {"siw", "siw", FABRIC_IWARP, true, NO_BYTES, NULL},
    {"cxi",
     "cxi",
     FABRIC_SLINGSHOT,
     false,
     1,
     {"telemetry/hni_sts_tx_ok_octets"},
     {"telemetry/hni_sts_rx_ok_octets"},
     "cxi"},
    {"", "", FABRIC_OTHER, true, MAD_DATA(4), NULL},
};

typedef struct {
    char text[128];
} Folder;

static Folder folder_of(const Nic *nic, const char *below)
{
    Folder folder;
    g_snprintf(folder.text, sizeof folder.text, "sys/class/%s/%s%s", nic->slingshot ? "cxi" : "infiniband",
               nic->device.name, below);
    return folder;
}

static Folder port_folder(const Nic *nic, const Port *port)
{
    return folder_of(nic, nic->slingshot ? "/device" : text_phrase("/ports/%d", port->number).text);
}

/* udev may rename a device, and siw sits on any card, so neither sign is enough alone. */
static const Driver *find_driver(const char *name, const char *module)
{
    const Driver *driver = DRIVERS;
    while (!g_str_has_prefix(name, driver->name))
        driver++;
    if (!*driver->name)
        for (driver = DRIVERS; !g_str_has_prefix(module, driver->module);)
            driver++;
    return driver;
}

static bool is_verbs_file_of(Host *host, const char *folder, const char *file, const Device *device)
{
    char owner[sizeof device->name + 1];
    return host_line(host, owner, sizeof owner, "%s/%s/ibdev", folder, file) &&
           g_str_equal(owner, device->name);
}

static void find_verbs_file(Host *host, Nic *nic)
{
    const Folder folders[] = {folder_of(nic, "/device/infiniband_verbs"), {"sys/class/infiniband_verbs"}};
    *nic->device.verbs_file = '\0';
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        g_autoptr(GPtrArray) files = host_list(host, "%s", folders[i].text);
        EACH(const char, file, files)
            if (is_verbs_file_of(host, folders[i].text, file, &nic->device)) {
                g_strlcpy(nic->device.verbs_file, file, sizeof nic->device.verbs_file);
                return;
            }
    }
}

/* The unit number is in the default name; a renamed hfi1 still lists its character device. */
static void find_direct_file(Host *host, Nic *nic)
{
    Device *device = &nic->device;
    *device->direct_file = '\0';
    if (!nic->driver->direct_file)
        return;
    if (g_str_has_prefix(device->name, nic->driver->name)) {
        const char *unit = device->name + strlen(nic->driver->name);
        g_snprintf(device->direct_file, sizeof device->direct_file, "%s%s", nic->driver->direct_file,
                   unit + (*unit == '_'));
        return;
    }
    Folder folder = folder_of(nic, "/device/hfi1_user");
    g_autoptr(GPtrArray) files = host_list(host, "%s", folder.text);
    if (files->len > 0 && host_exists(host, "%s/%s", folder.text, (char *)files->pdata[0]))
        g_strlcpy(device->direct_file, files->pdata[0], sizeof device->direct_file);
}

static double within(double number, double least, double most)
{
    return number >= least && number <= most ? number : NAN;
}

static void read_placement(Host *host, Nic *nic, const char *software_parent)
{
    Device *device = &nic->device;
    Folder parent = folder_of(nic, "/device");
    if (*software_parent)
        g_snprintf(parent.text, sizeof parent.text, "sys/class/net/%s/device", software_parent);
    /* A sub-function or a virtio card sits one step below its PCI function. */
    double node = host_number(host, "%s/numa_node", parent.text);
    if (isnan(node)) {
        g_autoptr(GString) text = g_string_new(NULL);
        if (host_read(host, READ_PRIVATE, text, "%s/../numa_node", parent.text))
            host_keep(host, text, "%s/numa_node", parent.text);
        node = text_number(text->str);
    }
    device->numa_node = within(node, 0, G_MAXINT);
    device->pcie = (PcieLink){NAN, NAN, NAN, NAN};
    if (!*software_parent)
        device->pcie = (PcieLink){within(host_number(host, "%s/current_link_width", parent.text), 1, 32),
                                  within(host_number(host, "%s/max_link_width", parent.text), 1, 32),
                                  within(host_number(host, "%s/current_link_speed", parent.text), 1, 1024),
                                  within(host_number(host, "%s/max_link_speed", parent.text), 1, 1024)};
}

static void find_netdev(Host *host, const Nic *nic, Port *port, const char *software_parent)
{
    g_strlcpy(port->netdev, software_parent, sizeof port->netdev);
    if (*port->netdev ||
        (port->fabric == FABRIC_ROCE && host_line(host, port->netdev, sizeof port->netdev,
                                                  "%s/gid_attrs/ndevs/0", port_folder(nic, port).text)))
        return;
    Folder folder = folder_of(nic, "/device/net");
    g_autoptr(GPtrArray) names = host_list(host, "%s", folder.text);
    EACH(const char, name, names) {
        double index = host_number(host, "%s/%s/dev_port", folder.text, name);
        if (isnan(index))
            index = host_number(host, "%s/%s/dev_id", folder.text, name);
        if (index + 1 == port->number && !host_exists(host, "%s/%s/parent", folder.text, name)) {
            g_strlcpy(port->netdev, name, sizeof port->netdev);
            text_make_printable(port->netdev);
            return;
        }
    }
}

static Fabric read_fabric(Host *host, const Nic *nic, const Port *port)
{
    enum { NODE_RNIC = 4 };
    char layer[16];
    if (nic->driver->fabric != FABRIC_OTHER)
        return nic->driver->fabric;
    host_line(host, layer, sizeof layer, "%s/link_layer", port_folder(nic, port).text);
    if (g_str_equal(layer, "Ethernet"))
        return host_number(host, "%s", folder_of(nic, "/node_type").text) == NODE_RNIC ? FABRIC_IWARP
                                                                                       : FABRIC_ROCE;
    return g_str_equal(layer, "InfiniBand") ? FABRIC_INFINIBAND : FABRIC_OTHER;
}

static Port new_port(const Device *device, int number)
{
    Port port = {.number = number, .state = NAN, .physical_state = NAN, .rate = NAN, .mtu = NAN};
    g_snprintf(port.name, sizeof port.name, "%s:%d", device->name, number);
    return port;
}

static void list_ports(Host *host, Nic *nic)
{
    Device *device = &nic->device;
    g_autoptr(GPtrArray) numbers =
        nic->slingshot ? g_ptr_array_new() : host_list(host, "%s", folder_of(nic, "/ports").text);
    nic->failure = errno;
    if (nic->slingshot)
        g_ptr_array_add(numbers, "1");
    GArray *ports = g_array_new(FALSE, FALSE, sizeof(Port));
    EACH(const char, entry, numbers) {
        int number = text_index(entry);
        if (number < 1 || number > PORTS_MAX || nic->ignored & 1U << number)
            continue;
        Port port = device_port(device, number) ? *device_port(device, number) : new_port(device, number);
        g_array_append_val(ports, port);
    }
    if (numbers->len > 0)
        nic->failure = 0;
    g_array_unref(device->ports);
    device->ports = ports;
}

static guint32 read_guid(Host *host, const Nic *nic, const char *file)
{
    char guid[24];
    host_line(host, guid, sizeof guid, "%s", folder_of(nic, file).text);
    return guid[strspn(guid, "0:")] ? g_str_hash(guid) : 0;
}

static void identify(Host *host, Nic *nic)
{
    Device *device = &nic->device;
    Folder folder = folder_of(nic, "");
    char link[256], software_parent[16];
    host_link(host, link, sizeof link, "%s/device/driver", folder.text);
    const char *module = strrchr(link, '/') ? strrchr(link, '/') + 1 : link;
    host_line(host, software_parent, sizeof software_parent, "%s/parent", folder.text);
    nic->driver = find_driver(*software_parent ? "rxe" : device->name, module);
    g_strlcpy(device->driver, *nic->driver->name ? nic->driver->name : module, sizeof device->driver);
    host_line(host, device->board, sizeof device->board, "%s/board_id", folder.text);
    host_line(host, device->firmware, sizeof device->firmware, "%s/fw_ver", folder.text);
    device->guid = read_guid(host, nic, "/node_guid");
    device->card = read_guid(host, nic, "/sys_image_guid");
    device->virtual_function = host_exists(host, "%s/device/physfn", folder.text);
    if (!nic->slingshot)
        find_verbs_file(host, nic);
    find_direct_file(host, nic);
    read_placement(host, nic, software_parent);
    list_ports(host, nic);
    EACH_VALUE(Port, port, device->ports) {
        port->fabric = read_fabric(host, nic, port);
        find_netdev(host, nic, port, software_parent);
        bool ethernet = port->fabric == FABRIC_ROCE || port->fabric == FABRIC_IWARP;
        port->netdev_has_rate = ethernet && nic->driver->rounds_rate && *port->netdev &&
                                !host_exists(host, "sys/class/net/%s/bonding", port->netdev);
    }
}

/* On some firmware each failed read logs a kernel line, so failures are retried ever more rarely. */
static double read_counter(Host *host, Backoff *backoff, const char *folder, const char *within_folder,
                           const char *file)
{
    if (backoff->wait > 0) {
        backoff->wait--;
        return NAN;
    }
    double count = within(host_number(host, "%s/%s%s", folder, within_folder, file), 0, UNDECODED);
    backoff->failures = isnan(count) ? MIN(backoff->failures + 1, 8) : 0;
    backoff->wait = (1U << backoff->failures) - 1;
    return count;
}

static double read_traffic(Host *host, const Nic *nic, Port *port, const char *const files[2],
                           Backoff backoff[2])
{
    Folder folder = port_folder(nic, port);
    double total = NAN;
    for (int i = 0; i < 2 && files[i]; i++) {
        double count = read_counter(host, &backoff[i], folder.text, "", files[i]);
        if (count == NARROW_MAX && g_str_has_prefix(files[i], "counters/")) {
            count = host_number(host, "%s/counters_ext/%s_64", folder.text, strchr(files[i], '/') + 1);
            port->traffic_saturated |= isnan(count);
        }
        total = isnan(total) ? count : total + fmax(count, 0);
    }
    return total * nic->driver->unit;
}

static void read_counters(Host *host, const Nic *nic, Port *port)
{
    Folder folder = port_folder(nic, port);
    for (int i = 0; i < PORT_COUNTER_COUNT; i++)
        port->counters[i] = nic->slingshot
                                ? NAN
                                : read_counter(host, &port->backoff[i], folder.text,
                                               PORT_COUNTERS[i].ceiling ? "counters/" : "hw_counters/",
                                               PORT_COUNTERS[i].name);
    port->traffic_saturated = false;
    port->sent = read_traffic(host, nic, port, nic->driver->sent, port->backoff + PORT_COUNTER_COUNT);
    port->received =
        read_traffic(host, nic, port, nic->driver->received, port->backoff + PORT_COUNTER_COUNT + 2);
}

static double read_state(Host *host, const Nic *nic, const Port *port)
{
    Folder folder = port_folder(nic, port);
    if (!nic->slingshot)
        return host_number(host, "%s/state", folder.text);
    double link = host_number(host, "%s/properties/link", folder.text);
    return isnan(link) ? NAN : link > 0 ? PORT_ACTIVE : PORT_DOWN;
}

static double read_rate(Host *host, const Nic *nic, const Port *port)
{
    Folder folder = port_folder(nic, port);
    if (!port_is_active(port) && port->physical_state != PHYSICAL_LINK_UP)
        return NAN; /* the file then holds a placeholder */
    if (nic->slingshot)
        return within(host_number(host, "%s/properties/speed", folder.text), 1, 1e9) / 1000;
    if (port->netdev_has_rate)
        return within(host_number(host, "sys/class/net/%s/speed", port->netdev), 1, 1e9) / 1000;
    return within(host_number(host, "%s/rate", folder.text), 0.001, 1e6);
}

/* Each of these files is a whole query of the firmware, so none is read that the state already tells. */
static void read_port(Host *host, Nic *nic, Port *port, bool changed)
{
    double earlier_rate = port->rate;
    if (port_is_active(port))
        port->physical_state = PHYSICAL_LINK_UP;
    else
        port->physical_state =
            nic->slingshot ? NAN : host_number(host, "%s/phys_state", port_folder(nic, port).text);
    port->rate = read_rate(host, nic, port);
    nic->mtus_wanted |= islessgreater(port->rate, earlier_rate);
    if (port_is_active(port) || changed || nic->turn)
        read_counters(host, nic, port);
}

void nic_read(Host *host, Nic *nic)
{
    Device *device = &nic->device;
    /* A device that was removed and added again between two samples may have another number. */
    bool replaced = *device->verbs_file &&
                    !is_verbs_file_of(host, "sys/class/infiniband_verbs", device->verbs_file, device);
    bool identified = !nic->driver || nic->turn || replaced || nic->failure;
    if (identified)
        identify(host, nic);
    bool changed = false;
    EACH_VALUE(Port, port, device->ports) {
        double state = read_state(host, nic, port);
        if (isnan(state))
            nic->failure = errno;
        changed |= state != port->state;
        port->state = state;
    }
    if (changed && !identified && !nic->failure)
        identify(host, nic);
    EACH_VALUE(Port, port, device->ports)
        read_port(host, nic, port, changed);
    if (!nic->slingshot && (changed || nic->mtus_wanted) && device_is_active(device))
        host_port_mtus(host, device);
    EACH_VALUE(Port, port, device->ports)
        if (!port_is_active(port))
            port->mtu = NAN;
}
