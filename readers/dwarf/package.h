/*
 * A .dwp package: the split units of a program, in one file. libdw reads one only from version
 * 0.191, and only beside a program that it can find again by path, which a copy in memory or a file
 * in a container is not. So each unit is taken out, and handed to libdw as the .dwo file that it
 * was.
 */
#pragma once

#include "readers/dwarf/dwarf_file.h"

struct pk_package;

/* `main` has the skeleton units, and must outlive it. NULL if `file` is NULL or is no package. */
struct pk_package *pk_package_create(const struct pk_elf_file *file,
                                     const struct pk_dwarf_file *main);
void pk_package_destroy(struct pk_package *package);

/* The root of the unit that `skeleton` stands for. It lasts as long as the package. */
bool pk_package_find(struct pk_package *package, Dwarf_Die *skeleton, Dwarf_Die *split);

/* Gives back the pages that can be read again, and returns how many bytes it still holds. */
size_t pk_package_shrink(const struct pk_package *package);
