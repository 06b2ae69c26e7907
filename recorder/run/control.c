#include "recorder/run/control.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>

#include "format/command/command.h"
#include "format/support/source.h"

static struct pk_error *open_fifo(const char *path, int *fd)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISFIFO(status.st_mode))
        return pk_fail("--control: %s is not a FIFO; make one with mkfifo", path);
    /* As a writer too, we neither wait for the other side nor see an end when it closes. */
    *fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    return *fd < 0 ? pk_fail_errno(errno, "--control: cannot open %s", path) : NULL;
}

/* The descriptor itself is the caller's, and the workload inherits it. */
static struct pk_error *copy_descriptor(const char *number, int *fd)
{
    uint64_t given;
    PK_TRY(pk_error_wrap(pk_parse_u64(number, &given), "--control"));
    *fd = fcntl((int)PK_MIN(given, INT_MAX), F_GETFD) == 0 ? fcntl((int)given, F_DUPFD_CLOEXEC, 0)
                                                           : -1;
    return *fd < 0 ? pk_fail("--control: descriptor %s is not open", number) : NULL;
}

struct pk_error *pk_control_init(struct pk_control *control, const char *specification)
{
    *control = (struct pk_control){-1, -1};
    if (!specification)
        return NULL;
    PK_AUTO_FREE char *copy = pk_strdup(specification);
    char *rest = copy;
    const char *kind = strsep(&rest, ":");
    bool is_fifo = strcmp(kind, "fifo") == 0;
    if (!rest || !(is_fifo || strcmp(kind, "fd") == 0))
        return pk_fail_usage("--control takes fifo:COMMANDS[,ACKS] or fd:N[,M]");
    __auto_type open_end = is_fifo ? open_fifo : copy_descriptor;
    PK_TRY(open_end(strsep(&rest, ","), &control->command_fd));
    return rest ? open_end(rest, &control->ack_fd) : NULL;
}

void pk_control_deinit(struct pk_control *control)
{
    pk_close_at(&control->command_fd);
    pk_close_at(&control->ack_fd);
}

/* As perf's, it includes the NUL. A client that reads none of them must not stop the recorder. */
static void acknowledge(const struct pk_control *control)
{
    struct pollfd room = {.fd = control->ack_fd, .events = POLLOUT};
    if (poll(&room, 1, 0) > 0)
        pk_write_all(control->ack_fd, "ack\n", sizeof "ack\n");
}

static struct pk_error *obey(const char *word, pk_control_handler *handle, void *context)
{
    static const char *const names[] = {"enable", "disable", "stop", "ping", NULL};
    int command;
    struct pk_error *unknown = pk_parse_choice(word, names, &command);
    if (!unknown)
        return handle(context, (enum pk_control_command)command);
    pk_note("--control: %s", unknown->message);
    pk_error_free(unknown);
    return NULL;
}

struct pk_error *pk_control_serve(struct pk_control *control, pk_control_handler *handle,
                                  void *context)
{
    char text[PIPE_BUF + 1];
    ssize_t size = read(control->command_fd, text, PIPE_BUF);
    if (size == 0 || (size < 0 && errno != EAGAIN)) {
        close(control->command_fd);
        control->command_fd = -1;
    }
    /* A command ends with its line, with a NUL or with the write that brought it. */
    text[PK_MAX(size, 0)] = '\0';
    for (char *word = text; word < text + size;) {
        size_t length = strcspn(word, "\r\n");
        word[length] = '\0';
        if (length) {
            PK_TRY(obey(word, handle, context));
            acknowledge(control);
        }
        word += length + 1;
    }
    return NULL;
}
