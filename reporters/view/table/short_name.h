/* Names of C++ and Rust functions, cut down for places where a whole one would be in the way. */
#pragma once

/* "std::map<int, T>::at(int const&) const" gives "std::map<>::at() const". The caller frees it. */
char *pk_name_shorten(const char *name);
