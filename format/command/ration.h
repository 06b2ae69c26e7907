/*
 * Bounds what a library allocates on the word of an untrusted file. While a thread has a ration, an
 * allocation past it returns NULL and the command goes on. strict_malloc.c enforces it.
 */
#pragma once

#include <stddef.h>

struct pk_ration {
    size_t least;   /* smaller allocations are not counted */
    size_t largest; /* of one allocation */
    size_t left;    /* freeing gives nothing back */
};

extern _Thread_local struct pk_ration *pk_ration;
