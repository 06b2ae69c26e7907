/* Pieces of JSON. A member is written with the comma before it, so it cannot be the first. */
#pragma once

#include "format/command/output.h"

/* Opens an object in an array, up to the value of its first member. */
void pk_json_begin_item(struct pk_output *out, bool is_first, const char *key);

void pk_json_key(struct pk_output *out, const char *key);

/* NULL is null. */
void pk_json_text(struct pk_output *out, const char *text);
void pk_json_text_member(struct pk_output *out, const char *key, const char *text);
void pk_json_texts_member(struct pk_output *out, const char *key, const pk_text_vec *texts);

/* UINT64_MAX, which stands for an unknown time or count, is null. */
void pk_json_u64_member(struct pk_output *out, const char *key, uint64_t value);
void pk_json_flag_member(struct pk_output *out, const char *key, bool value);
