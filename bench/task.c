/* One task of a benchmark load: it holds threads and connected sockets, prints "ready", and runs on. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { THREADS = 4, FIRST_PORT = 10000, STACK_BYTES = 1 << 17, BEAT_NS = 200000000, SECOND_NS = 1000000000 };

static int checked(int result, const char *what)
{
    if (result < 0)
        err(1, "%s", what);
    return result;
}

static int slurm_number(const char *name)
{
    const char *value = getenv(name);
    return value ? atoi(value) : 0;
}

static int listen_on(struct sockaddr_in *address)
{
    socklen_t size = sizeof *address;
    int listener = checked(socket(AF_INET, SOCK_STREAM, 0), "socket");
    checked(bind(listener, (struct sockaddr *)address, size), "bind");
    checked(listen(listener, SOMAXCONN), "listen");
    checked(getsockname(listener, (struct sockaddr *)address, &size), "getsockname");
    return listener;
}

static int connect_to(const struct sockaddr_in *address)
{
    for (;;) {
        int connection = checked(socket(AF_INET, SOCK_STREAM, 0), "socket");
        if (connect(connection, (const struct sockaddr *)address, sizeof *address) == 0)
            return connection;
        if (errno != ECONNREFUSED)
            err(1, "connect");
        close(connection);
        usleep(100000);
    }
}

static int connect_to_self(int sockets)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = listen_on(&address), last = -1;
    for (int i = 0; i < sockets; i += 2) {
        last = connect_to(&address);
        checked(accept(listener, NULL, NULL), "accept");
    }
    return last;
}

/* Each task of the first node connects to the task with its local number on the second. */
static int connect_across_nodes(int sockets, const char *second_node)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons(FIRST_PORT + slurm_number("SLURM_LOCALID"))};
    int listener = listen_on(&address), last = -1;
    if (inet_pton(AF_INET, second_node, &address.sin_addr) != 1)
        errx(1, "%s is not an IPv4 address", second_node);
    bool first = slurm_number("SLURM_NODEID") == 0;
    for (int i = 0; i < sockets; i++)
        last = first ? connect_to(&address) : checked(accept(listener, NULL, NULL), "accept");
    return last;
}

static void hold_rdma_device(void)
{
    static char buffer[4096];
    int count = 0;
    struct ibv_device **devices = ibv_get_device_list(&count);
    if (count == 0)
        errx(1, "this node has no RDMA device");
    struct ibv_context *context = ibv_open_device(devices[slurm_number("SLURM_LOCALID") % count]);
    struct ibv_pd *domain = context ? ibv_alloc_pd(context) : NULL;
    if (!domain || !ibv_reg_mr(domain, buffer, sizeof buffer, IBV_ACCESS_LOCAL_WRITE))
        err(1, "cannot register memory with the RDMA device");
}

static void *sleep_forever(void *unused)
{
    while (pause() < 0)
        continue;
    return unused;
}

static void start_threads(void)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    for (int i = 1; i < THREADS; i++) {
        pthread_t thread;
        if (pthread_create(&thread, &attributes, sleep_forever, NULL) != 0)
            errx(1, "cannot start a thread");
    }
}

/* Always runnable, like a rank that polls, but on CPU time that nothing else wants. */
static void spin(void)
{
    checked(sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0}), "sched_setscheduler");
    for (;;)
        continue;
}

static void fork_at_rate(int per_second)
{
    struct timespec next;
    clock_gettime(CLOCK_MONOTONIC, &next);
    for (long forks = 1;; forks++) {
        if (checked(fork(), "fork") == 0) {
            usleep(5000);
            _exit(0);
        }
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
        if (forks % 100 == 0)
            puts("done: 100 forks");
        next.tv_nsec += SECOND_NS / per_second;
        next.tv_sec += next.tv_nsec / SECOND_NS;
        next.tv_nsec %= SECOND_NS;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
    }
}

/* A task that never ran between two samples would be cheaper to watch than a real one. */
static void exchange_bytes(int connection)
{
    for (char byte = 0;;) {
        nanosleep(&(struct timespec){.tv_nsec = BEAT_NS}, NULL);
        send(connection, &byte, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
        recv(connection, &byte, 1, MSG_DONTWAIT);
    }
}

int main(int argc, char **argv)
{
    int sockets = 64, forks_per_second = 0;
    const char *second_node = NULL;
    bool busy = false;
    for (int option; (option = getopt(argc, argv, "s:n:f:rb")) != -1;) {
        if (option == 's')
            sockets = atoi(optarg);
        else if (option == 'n')
            second_node = optarg;
        else if (option == 'f')
            forks_per_second = atoi(optarg);
        else if (option == 'r')
            hold_rdma_device();
        else if (option == 'b')
            busy = true;
        else
            errx(2, "options: -s SOCKETS, -n SECOND_NODE_ADDRESS, -f FORKS_PER_SECOND, -r (RDMA), -b (busy)");
    }
    int connection = second_node ? connect_across_nodes(sockets, second_node) : connect_to_self(sockets);
    start_threads();
    setlinebuf(stdout);
    puts("ready");
    if (busy)
        spin();
    if (forks_per_second > 0)
        fork_at_rate(forks_per_second);
    exchange_bytes(connection);
}
