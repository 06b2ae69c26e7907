/* Usage: PROGRAM HEX-OFFSET. Keeps a return probe there until its input ends, and prints its hits.
 */
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MOST_CPUS = 4096,
    RETURN_PROBE = 1
};

int main(int argc, char **argv)
{
    char type[16];
    FILE *file = fopen("/sys/bus/event_source/devices/uprobe/type", "re");
    if (!file)
        return 1;
    int has_type = fgets(type, sizeof type, file) != NULL;
    fclose(file);
    if (argc != 3 || !has_type)
        return 1;
    struct perf_event_attr attr = {.type = (uint32_t)strtoul(type, NULL, 10),
                                   .size = sizeof attr,
                                   .config = RETURN_PROBE,
                                   .uprobe_path = (uintptr_t)argv[1],
                                   .probe_offset = strtoull(argv[2], NULL, 16)};
    static int events[MOST_CPUS];
    long cpus = sysconf(_SC_NPROCESSORS_ONLN);
    for (int cpu = 0; cpu < cpus && cpu < MOST_CPUS; cpu++)
        if ((events[cpu] = (int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1, 0)) < 0)
            return 1;
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    uint64_t hits = 0, count;
    for (int cpu = 0; cpu < cpus && cpu < MOST_CPUS; cpu++)
        hits += read(events[cpu], &count, sizeof count) == sizeof count ? count : 0;
    printf("%llu\n", (unsigned long long)hits);
    return 0;
}
