#include "recorder/run/facts.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/random.h>
#include <sys/utsname.h>
#include <time.h>

#include "format/command/command.h"
#include "format/command/output.h"
#include "format/command/wall_clock.h"
#include "format/stream.h"
#include "recorder/system/system_files.h"

static void write_command(struct pk_writer *writer, char *const *argv)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output line = PK_OUTPUT_IN_MEMORY;
    for (char *const *word = argv; *word; word++)
        pk_output_printf(&line, "%s%s", word == argv ? "" : " ", *word);
    pk_writer_fact(writer, PK_FACT_COMMAND, pk_output_string(&line));
}

/* Only the start of /proc/cpuinfo is read: the whole of it is slow on many CPUs. */
static void write_cpu_model(struct pk_writer *writer)
{
    char text[512] = "";
    PK_AUTO_CLOSE int fd = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, text, sizeof text - 1) <= 0)
        return;
    PK_AUTO_FREE char *model = pk_system_field(text, "model name");
    if (!model) /* arm64 */
        model = pk_system_field(text, "CPU part");
    if (model)
        pk_writer_fact(writer, PK_FACT_CPU, model);
}

/* Slewing moves both clocks alike, so only a step or a suspend parts them. */
#define LEAST_STEP_NS 100000000U

/* Both at one instant: it reads again if it was preempted between them. */
static void read_clocks(uint64_t *time_ns, uint64_t *unix_ns)
{
    struct timespec wall;
    uint64_t before_ns;
    do {
        before_ns = pk_monotonic_ns();
        clock_gettime(CLOCK_REALTIME, &wall);
        *time_ns = pk_monotonic_ns();
    } while (*time_ns - before_ns > LEAST_STEP_NS / 2);
    *unix_ns = (uint64_t)wall.tv_sec * 1000000000U + (uint64_t)wall.tv_nsec;
}

void pk_follow_wall_clock(struct pk_writer *writer)
{
    const struct pk_run *run = pk_writer_run(writer);
    if (!run)
        return;
    uint64_t time_ns, unix_ns;
    read_clocks(&time_ns, &unix_ns);
    uint64_t expected_ns = pk_run_unix_ns(run, time_ns);
    if (PK_MAX(unix_ns, expected_ns) - PK_MIN(unix_ns, expected_ns) < LEAST_STEP_NS)
        return;
    PK_AUTO_FREE char *step = pk_format("%" PRIu64 " %" PRIu64, time_ns, unix_ns);
    pk_writer_fact(writer, PK_FACT_WALL_STEP, step);
}

struct pk_error *pk_begin_run(struct pk_writer *writer, char *const *argv)
{
    struct utsname system;
    struct pk_run run = {.host = system.nodename, .clock = "mono"};
    if (uname(&system) < 0 || getentropy(run.id, sizeof run.id) < 0)
        return pk_fail_errno(errno, "cannot identify the run");
    read_clocks(&run.start_ns, &run.wall_ns);
    pk_writer_describe(writer, &run);

    pk_writer_fact(writer, PK_FACT_SOURCE, "pkrec");
    write_command(writer, argv);
    pk_writer_fact(writer, PK_FACT_KERNEL, system.release);
    pk_writer_fact(writer, PK_FACT_ARCH, system.machine);
    write_cpu_model(writer);
    pk_writer_number_fact(writer, PK_FACT_CPU_COUNT, (uint64_t)sysconf(_SC_NPROCESSORS_ONLN));
    return NULL;
}
