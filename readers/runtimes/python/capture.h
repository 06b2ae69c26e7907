/*
 * What is copied out of CPython at the instant of a sample, and where to find it. A BPF program
 * shares these, so they need no library.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Byte offsets in one version's structures, named after their fields. 0 where it has none. */
struct pk_python_layout {
    uint32_t interpreters_head;              /* _PyRuntimeState */
    uint32_t interpreter_next, threads_head; /* PyInterpreterState */
    uint8_t minor;
    uint8_t thread_next, thread_id, thread_frame; /* PyThreadState; the last may be its cframe */
    uint8_t cframe_frame, cframe_previous;        /* _PyCFrame, in 3.11 and 3.12 */
    uint8_t frame_size, frame_previous, frame_code, frame_instruction, frame_owner;
    uint8_t code_name, code_file, code_lines, code_first_line, code_version, code_instructions;
    uint8_t ascii_text, wide_text; /* where a compact string's characters begin */
};

/* One process's interpreter. */
struct pk_python_process {
    struct pk_python_layout layout;
    uint64_t runtime, code_type, string_type, bytes_type; /* addresses */
    uint64_t serial; /* differs for each process, and each program that it runs */
};

enum {
    PK_PYTHON_MOST_ENTRIES = 1920,
    PK_PYTHON_NAME_BYTES = 512,
    PK_PYTHON_FILE_BYTES = 1024,
    PK_PYTHON_LINES_BYTES = 28 << 10,
    /* A code object is described again in each epoch, of about 4 s, so that none need be kept. */
    PK_PYTHON_EPOCH_SHIFT = 32,
    PK_PYTHON_ANCHOR = INT32_MIN,
};

enum pk_python_capture_kind {
    PK_PYTHON_CODE,
    PK_PYTHON_STACK,
    PK_PYTHON_OUTER_STACK,  /* right only if the innermost call of the loop is just beginning */
    PK_PYTHON_DEEP_STACK,   /* its outer frames did not fit */
    PK_PYTHON_BROKEN_STACK, /* it could not be read, or was caught half changed */
};

struct pk_python_capture {
    uint64_t kind; /* enum pk_python_capture_kind */
    uint64_t time_ns;
};

/*
 * A frame; or, from 3.11, an anchor: an address in the native frame of the interpreter's loop that
 * runs the frames since the last anchor.
 */
struct pk_python_entry {
    uint64_t key;   /* of the frame's code; or the anchor */
    int64_t offset; /* of its instruction, in bytes, negative before the first; PK_PYTHON_ANCHOR */
};

struct pk_python_stack {
    struct pk_python_capture head;
    uint64_t sp, pc;    /* the thread's user registers */
    uint64_t stack_top; /* of the thread whose frames these are; 0 for the process's first */
    int32_t tid;
    uint32_t count;
    struct pk_python_entry entries[PK_PYTHON_MOST_ENTRIES]; /* innermost first */
};

struct pk_python_text {
    uint32_t width, size; /* in bytes: of a character, and of all that were copied */
};

/* It comes before the first stack of the epoch that has its key. */
struct pk_python_code {
    struct pk_python_capture head;
    uint64_t key;
    uint32_t minor, first_line;
    struct pk_python_text name_text, file_text, lines_text;
    uint8_t name[PK_PYTHON_NAME_BYTES], file[PK_PYTHON_FILE_BYTES];
    uint8_t lines[PK_PYTHON_LINES_BYTES];
};
