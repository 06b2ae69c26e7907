/* --control: commands from outside, in perf's protocol. */
#pragma once

#include "format/support/vec.h"

enum pk_control_command {
    PK_CONTROL_ENABLE,
    PK_CONTROL_DISABLE,
    PK_CONTROL_STOP,
    PK_CONTROL_PING,
};

struct pk_control {
    int command_fd, ack_fd; /* or -1 */
};

/* `specification` is fd:N[,M] or fifo:PATH[,PATH]; with NULL there is no control. */
struct pk_error *pk_control_init(struct pk_control *control, const char *specification);
void pk_control_deinit(struct pk_control *control);

typedef struct pk_error *pk_control_handler(void *context, enum pk_control_command command);

/* Call it when command_fd is readable. Each command is acknowledged once it has been handled. */
struct pk_error *pk_control_serve(struct pk_control *control, pk_control_handler *handle,
                                  void *context);
