/* Names of C++ and Rust functions, cut down for places where a whole one would be in the way. */
#pragma once

#include <stdbool.h>

/* "std::map<int, T>::at(int const&) const" gives "std::map<>::at() const". The caller frees it. */
char *pk_name_without_lists(const char *name);

/* A later form tells more names apart. */
enum pk_short_form {
    PK_SHORT_EMPTY_LISTS, /* "std::map<>::at() const"; "f(...)" where there is no template */
    PK_SHORT_OUTER_LISTS, /* "std::map<int, std::less<> >::at(int const&) const" */
    PK_SHORT_WITH_ID,     /* "std::map<>::at() const [id 3fa2]", from a hash of the whole name */
    PK_SHORT_WITH_LONG_ID,
    PK_SHORT_FORMS
};

/* The caller frees it. */
char *pk_name_shorten(const char *name, enum pk_short_form form);

/* Whether `text` is a short form of `name`. */
bool pk_is_short_name_of(const char *text, const char *name);
