#include "recorder/system/libbpf.h"

#include "format/support/vec.h"

struct bpf_object *pk_libbpf_open(struct pk_libbpf *libbpf, const void *bytes, size_t size)
{
    PK_CLEANUP(pk_vec_free) PK_VEC(struct pk_import) imports = {0};
#define ADD_IMPORT(function) pk_vec_push(&imports, PK_IMPORT(libbpf, function))
    PK_LIBBPF_FUNCTIONS(ADD_IMPORT);
    pk_vec_push(&imports, (struct pk_import){0});
    struct pk_error *error = pk_library_import(PK_SONAME_bpf, imports.items);
    if (error) {
        pk_error_ignore(error);
        return NULL;
    }
    libbpf->libbpf_set_print(NULL);
    return libbpf->bpf_object__open_mem(bytes, size, NULL);
}
