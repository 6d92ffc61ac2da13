/* bench_process COMMAND... runs a command and prints what the whole process cost. A child inherits
 * its parent's peak memory, so this has to be a small program and not the driver itself. */
#include <spawn.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double seconds(struct timeval time) {
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

int main(int argc, char **argv) {
    struct timespec start;
    struct timespec end;
    struct rusage usage;
    pid_t child = 0;
    int status = 0;
    clock_gettime(CLOCK_MONOTONIC, &start);
    if (argc < 2 || posix_spawnp(&child, argv[1], NULL, NULL, argv + 1, environ) != 0 ||
        wait4(child, &status, 0, &usage) != child || status != 0)
        return 1;
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("{\"cpu_s\": %.9f, \"wall_s\": %.9f, \"peak_bytes\": %ld}\n",
           seconds(usage.ru_utime) + seconds(usage.ru_stime),
           (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) / 1e9,
           usage.ru_maxrss * 1024);
    return 0;
}
