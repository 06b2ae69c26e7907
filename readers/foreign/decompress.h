/* Input that was compressed whole, with zstd, gzip or xz. */
#pragma once

#include "format/support/source.h"

struct pk_decompressor;

/* NULL unless `head`, the first bytes of `packed`, are those of a compressed stream. */
struct pk_decompressor *pk_decompressor_create(struct pk_source *packed, struct pk_bytes head);
void pk_decompressor_destroy(struct pk_decompressor *decompressor);

/* The plain bytes. They end early, without an error, where the stream is cut or damaged. */
struct pk_source *pk_decompressor_source(struct pk_decompressor *decompressor);

/* NULL, or why the plain bytes ended early. */
struct pk_error *pk_decompressor_damage(const struct pk_decompressor *decompressor);
