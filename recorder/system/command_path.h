/* Which file a command's name runs. The caller frees each path; NULL means that there is none. */
#pragma once

/* As execvp() would. */
char *pk_find_in_path(const char *name);

/* The program that it comes to, past "#!" and env. */
char *pk_find_program(const char *command);
