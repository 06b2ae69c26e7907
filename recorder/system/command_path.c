#include "recorder/system/command_path.h"

#include <sys/stat.h>
#include <unistd.h>

#include "format/support/scanner.h"
#include "readers/elf/elf_file.h"

enum {
    LONGEST_SCRIPT_LINE = 256
};

char *pk_find_in_path(const char *name)
{
    if (strchr(name, '/'))
        return pk_strdup(name);
    const char *path = getenv("PATH");
    for (struct pk_bytes rest = pk_text_of(path ? path : "/bin:/usr/bin"); rest.size;) {
        struct pk_bytes folder = pk_text_take_until(&rest, ':');
        PK_AUTO_FREE char *file =
            pk_format("%.*s%s%s", (int)folder.size, folder.data, folder.size ? "/" : "", name);
        struct stat status;
        if (access(file, X_OK) == 0 && stat(file, &status) == 0 && S_ISREG(status.st_mode))
            return PK_TAKE(file);
    }
    return NULL;
}

char *pk_find_program(const char *command)
{
    PK_AUTO_FREE char *path = pk_find_in_path(command);
    PK_AUTO_CLOSE int fd = path ? pk_open_regular(path) : -1;
    char line[LONGEST_SCRIPT_LINE] = "";
    if (fd < 0 || read(fd, line, sizeof line - 1) < 2 || strncmp(line, "#!", 2) != 0)
        return PK_TAKE(path);
    struct pk_bytes words = {line + 2, strcspn(line + 2, "\n")};
    struct pk_bytes word = pk_text_take_field(&words);
    if (pk_text_ends(word, "/env"))
        do
            word = pk_text_take_field(&words);
        while (pk_text_starts(word, "-") || pk_text_has(word, '='));
    PK_AUTO_FREE char *interpreter = pk_format("%.*s", (int)word.size, word.data);
    return pk_find_in_path(interpreter);
}
