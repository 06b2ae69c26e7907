#include "filters/spans/runtime_code.h"

#include <fnmatch.h>
#include <stddef.h>

/* What lies between a program and the kernel: the C library, and the runtimes of languages. */
static const char *const runtime_objects[] = {
    "libc.so*", "libc-*.so", "libpthread*", "librt*.so*", "ld-*.so*", "libstdc++*", "libc++*.so*",
    "libgomp*", "libomp*", "libstd-*", "libasan.so*", "libtsan.so*", "[[]vdso*",
    /* Python */
    "python3*", "libpython*",
    /* Java */
    "libjvm.so", "libjava.so", "libjli.so", "libnio.so", "libnet.so", "[[]jvm]", NULL};

/* The same where they are inlined into the program or linked with it. */
static const char *const runtime_functions[] = {
    "__*", "_IO_*", "pthread_*", "sem_*wait*", "lll_*", "futex_*",
    /* C++ and Rust */
    "std::*", "<std::*", "core::*", "<core::*", "* std::*",
    /* Java */
    "java.*", "jdk.*", "sun.*",
    /* Go */
    "runtime.*", "runtime/internal/*", "internal/*", "syscall.*", "os.*", NULL};

/* Calls that are the C library's even where the program has its own copy. */
static const char *const library_calls[] = {
    "sleep",     "usleep",       "nanosleep", "clock_nanosleep",
    "pause",     "read",         "write",     "pread*",
    "pwrite*",   "readv",        "writev",    "fsync",
    "fdatasync", "poll",         "ppoll",     "select",
    "pselect",   "epoll_*wait*", "accept",    "accept4",
    "connect",   "recv",         "recvfrom",  "recvmsg",
    "send",      "sendto",       "sendmsg",   "wait",
    "wait4",     "waitpid",      "syscall",   NULL};

/* The modules through which Python waits. Its functions are told apart by these alone. */
static const char *const python_modules[] = {"threading.py",
                                             "queue.py",
                                             "selectors.py",
                                             "socket.py",
                                             "ssl.py",
                                             "subprocess.py",
                                             "concurrent.futures.*",
                                             "multiprocessing.*",
                                             NULL};

bool pk_matches_any(const char *text, const char *const *patterns)
{
    for (; text && *patterns; patterns++)
        if (fnmatch(*patterns, text, 0) == 0)
            return true;
    return false;
}

bool pk_is_runtime_code(const char *object, const char *function)
{
    if (object && fnmatch("*.py", object, 0) == 0)
        return pk_matches_any(object, python_modules);
    return pk_matches_any(object, runtime_objects) || pk_matches_any(function, runtime_functions) ||
           pk_matches_any(function, library_calls);
}
