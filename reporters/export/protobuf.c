#include "reporters/export/protobuf.h"

#include "format/command/escape.h"

void pk_protobuf_write(struct pk_output *out, const ProtobufCMessage *message)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    protobuf_c_message_pack(message, (uint8_t *)pk_output_claim(out, size));
}

char *pk_protobuf_text(struct pk_arena *arena, const char *text, size_t size)
{
    if (size && pk_is_printable(text, size))
        return pk_arena_copy(arena, text, size);
    PK_CLEANUP(pk_output_deinit) struct pk_output plain = PK_OUTPUT_IN_MEMORY;
    pk_escape_plain(&plain, text, size);
    return pk_arena_strdup(arena, pk_output_string(&plain));
}
