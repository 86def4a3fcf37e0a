/* Usage: pauses PID...
 * A busy loop that runs until SIGTERM, then prints the total and the longest time, in nanoseconds, that these
 * processes kept it from its CPU. They must be pinned to that CPU: their clocks then advance only while the
 * loop waits, and whatever else runs on the machine is left out. */
#define _GNU_SOURCE
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static volatile sig_atomic_t stopped;

static void stop(int signal_number)
{
    stopped = signal_number;
}

static long long cpu_time(char **pids)
{
    long long total = 0;
    for (; *pids; pids++) {
        clockid_t clock;
        struct timespec used;
        if (clock_getcpuclockid(atoi(*pids), &clock) != 0 || clock_gettime(clock, &used) != 0)
            errx(1, "cannot read the CPU clock of process %s", *pids);
        total += used.tv_sec * 1000000000LL + used.tv_nsec;
    }
    return total;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(2, "usage: pauses PID...");
    signal(SIGTERM, stop);
    long long first = cpu_time(argv + 1), last = first, longest = 0;
    puts("ready");
    fflush(stdout);
    while (!stopped) {
        long long now = cpu_time(argv + 1);
        if (now - last > longest)
            longest = now - last;
        last = now;
    }
    printf("%lld %lld\n", last - first, longest);
    return 0;
}
