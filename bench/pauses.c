/* A busy loop that runs until SIGTERM, then prints the total and the longest time, in nanoseconds, that other
 * tasks kept it from its CPU. */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile sig_atomic_t stopped;

static void stop(int signal_number)
{
    stopped = signal_number;
}

/* Unlike a gap between two readings of the clock, this leaves out interrupts and the hypervisor. */
static long long run_queue_wait(int schedstat)
{
    char text[128] = "";
    const char *second_field = pread(schedstat, text, sizeof text - 1, 0) > 0 ? strchr(text, ' ') : NULL;
    if (!second_field)
        errx(1, "cannot read /proc/self/schedstat");
    return atoll(second_field);
}

int main(void)
{
    int schedstat = open("/proc/self/schedstat", O_RDONLY);
    signal(SIGTERM, stop);
    puts("ready");
    fflush(stdout);
    long long first = run_queue_wait(schedstat), last = first, longest = 0;
    while (!stopped) {
        long long now = run_queue_wait(schedstat);
        if (now - last > longest)
            longest = now - last;
        last = now;
    }
    printf("%lld %lld\n", last - first, longest);
    return 0;
}
