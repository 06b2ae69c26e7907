/* The %p directives that show what is pointed at: network addresses, UUIDs and bitmaps. */
#include <arpa/inet.h>

#include "readers/ftrace/print/directive.h"

enum {
    LINUX_AF_INET = 2,
    LINUX_AF_INET6 = 10,
    MAC_SIZE = 6,
    IPV6_SIZE = 16,
};

/* `between` goes after every `group` bytes but the last. */
static void write_hex_groups(struct pk_output *out, const uint8_t *bytes, size_t size, size_t group,
                             const char *between)
{
    for (size_t i = 0; i < size; i++) {
        pk_output_text(out, i && i % group == 0 ? between : "");
        pk_output_hex(out, bytes[i], 2, '0');
    }
}

static void write_ipv4(struct pk_output *out, const uint8_t *bytes, bool reversed)
{
    for (size_t i = 0; i < 4; i++) {
        pk_output_text(out, i ? "." : "");
        pk_output_u64(out, bytes[reversed ? 3 - i : i]);
    }
}

static void write_ipv6(struct pk_output *out, const uint8_t *bytes, const char *extension)
{
    char text[INET6_ADDRSTRLEN];
    if (strchr(extension, 'c'))
        pk_output_text(out, inet_ntop(AF_INET6, bytes, text, sizeof text));
    else
        write_hex_groups(out, bytes, IPV6_SIZE, 2, *extension == 'I' ? ":" : "");
}

static void write_socket_address(struct pk_output *out, const uint8_t *bytes, const char *extension,
                                 bool big_endian)
{
    uint8_t family = bytes[big_endian];
    bool with_port = strchr(extension, 'p');
    if (family == LINUX_AF_INET) {
        write_ipv4(out, bytes + 4, false);
    } else if (family == LINUX_AF_INET6) {
        pk_output_text(out, with_port ? "[" : "");
        write_ipv6(out, bytes + 8, extension);
        pk_output_text(out, with_port ? "]" : "");
    } else {
        pk_output_text(out, "(einval)");
        return;
    }
    if (with_port)
        pk_output_printf(out, ":%d", bytes[2] << 8 | bytes[3]);
}

static void write_uuid(struct pk_output *out, const uint8_t *bytes, char variant)
{
    static const uint8_t little_endian[] = {3, 2, 1, 0, 5, 4, 7, 6};
    bool reorders = (variant | 0x20) == 'l', capitals = variant == 'L' || variant == 'B';
    for (size_t i = 0; i < 16; i++) {
        pk_output_text(out, i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "");
        pk_output_printf(out, capitals ? "%02X" : "%02x",
                         bytes[reorders && i < 8 ? little_endian[i] : i]);
    }
}

static bool has_bit(struct pk_bytes map, size_t bit, struct pk_trace_abi abi)
{
    size_t byte = bit / 8 ^ (abi.big_endian ? abi.long_size - 1U : 0);
    return byte < map.size && map.data[byte] >> bit % 8 & 1;
}

static void write_bit_list(struct pk_output *out, struct pk_bytes map, size_t bits,
                           struct pk_trace_abi abi)
{
    const char *before = "";
    for (size_t bit = 0; bit < bits; bit++) {
        if (!has_bit(map, bit, abi))
            continue;
        size_t first = bit;
        while (bit + 1 < bits && has_bit(map, bit + 1, abi))
            bit++;
        pk_output_printf(out, "%s%zu", before, first);
        if (bit > first)
            pk_output_printf(out, "-%zu", bit);
        before = ",";
    }
}

static const char *hex_separator(char variant)
{
    return variant == 'C' ? ":" : variant == 'D' ? "-" : variant == 'N' ? "" : " ";
}

/* The directives whose data has a fixed size. Any other shows all its bytes. */
static void write_object(struct pk_output *out, const char *extension, struct pk_bytes bytes,
                         struct pk_trace_abi abi)
{
    uint8_t object[32] = {0};
    memcpy(object, bytes.data, PK_MIN(bytes.size, sizeof object));
    bool is_ip = (extension[0] | 0x20) == 'i';
    if (is_ip && extension[1] == '4')
        write_ipv4(out, object, extension[2] == 'l' || (extension[2] == 'h' && !abi.big_endian));
    else if (is_ip && extension[1] == '6')
        write_ipv6(out, object, extension);
    else if (is_ip && extension[1] == 'S')
        write_socket_address(out, object, extension, abi.big_endian);
    else if ((extension[0] | 0x20) == 'm')
        write_hex_groups(out, object, MAC_SIZE, 1, extension[0] == 'M' ? ":" : "");
    else if (extension[0] == 'U')
        write_uuid(out, object, extension[1]);
    else
        write_hex_groups(out, (const uint8_t *)bytes.data, bytes.size, 1, " ");
}

void pk_directive_write_pointed(struct pk_output *out, const struct pk_directive *directive,
                                struct pk_bytes bytes, const struct pk_raw_event *event)
{
    const char *extension = directive->extension;
    size_t count = directive->width < 0 ? 1 : (size_t)directive->width;
    if (extension[0] == 'h') {
        write_hex_groups(out, (const uint8_t *)bytes.data, PK_MIN(count, bytes.size), 1,
                         hex_separator(extension[1]));
    } else if (extension[0] == 'b') {
        write_bit_list(out, bytes, count, event->abi);
    } else {
        write_object(pk_raw_scratch(event), extension, bytes, event->abi);
        pk_directive_write_string(out, directive, pk_raw_scratch_text(event));
    }
}
