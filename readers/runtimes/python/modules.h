/*
 * The object that reports show for a source file. Many packages have an `__init__.py` or a
 * `utils.py`, so a file in a package is called by its dotted name, such as "json.decoder.py".
 */
#pragma once

#include "format/support/intern.h"

/* Zeroed, it is empty. */
struct pk_python_modules {
    struct pk_strings folders;
    pk_u32_vec starts; /* where the dotted name begins in the path of a file in each */
};

void pk_python_modules_deinit(struct pk_python_modules *modules);

/* For the caller to free. Outside any package it is `path`, as process `pid` has it. */
char *pk_python_object_of(struct pk_python_modules *modules, int32_t pid, const char *path);
