#include "format/command/options.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>

#include "format/command/command.h"
#include "format/command/heap.h"
#include "format/command/output.h"

enum {
    VERSION = 256,
    FIRST_LONG,
    HELP_COLUMN = 30
};

struct known_option {
    const struct pk_option *option;
    void *target;
    const char *title;
};

struct parser {
    PK_VEC(struct known_option) known;
    PK_VEC(struct option) longs;
    struct pk_output letters;
};

static void parser_deinit(struct parser *parser)
{
    pk_vec_free(&parser->known);
    pk_vec_free(&parser->longs);
    pk_output_deinit(&parser->letters);
}

static const struct known_option *find_letter(const struct parser *parser, int letter)
{
    pk_vec_each(known, &parser->known)
        if (known->option->letter == letter)
            return known;
    return NULL;
}

static void add_option(struct parser *parser, const struct pk_option_group *group,
                       const struct pk_option *option)
{
    pk_vec_each(known, &parser->known)
        if (strcmp(known->option->name, option->name) == 0)
            return;
    int argument = !option->argument            ? no_argument
                   : option->argument[0] == '[' ? optional_argument
                                                : required_argument;
    if (option->letter && !find_letter(parser, option->letter))
        pk_output_printf(&parser->letters, "%c%.*s", option->letter, argument, "::");
    int code = FIRST_LONG + (int)parser->known.count;
    pk_vec_push(&parser->longs, {option->name, argument, NULL, code});
    pk_vec_push(&parser->known, {option, group->target, group->title});
}

static void print_option(const struct parser *parser, const struct known_option *known)
{
    const struct pk_option *option = known->option;
    bool has_letter = option->letter && find_letter(parser, option->letter) == known;
    int width = has_letter ? printf("  -%c, ", option->letter) : printf("      ");
    width += printf("--%s", option->name);
    if (option->argument && option->argument[0] == '[')
        width += printf("[=%s", option->argument + 1);
    else if (option->argument)
        width += printf(" %s", option->argument);
    if (width > HELP_COLUMN - 2) {
        putchar('\n');
        width = 0;
    }
    printf("%*s%s\n", HELP_COLUMN - width, "", option->help);
}

static void print_help(const struct parser *parser, const struct pk_command *command)
{
    printf("Usage: %s %s\n%s\n", program_invocation_short_name, command->usage, command->summary);
    const char *title = "";
    pk_vec_each(known, &parser->known) {
        if (!known->option->help)
            continue;
        if (known->title && strcmp(known->title, title) != 0)
            printf("\n%s:\n", title = known->title);
        print_option(parser, known);
    }
    printf("\n%-*sshow this help\n", HELP_COLUMN, "  -h, --help");
    printf("%-*sshow the version\n", HELP_COLUMN, "      --version");
    printf("\nExamples:\n%s", command->examples);
}

static struct pk_error *apply(const struct parser *parser, int code, const char *word)
{
    char letter[] = {'-', (char)optopt, '\0'};
    if (optopt > 0 && optopt < VERSION)
        word = letter;
    if (code == ':')
        return pk_fail_usage("%s needs a value; see --help", word);
    const struct known_option *known =
        code >= FIRST_LONG ? &parser->known.items[code - FIRST_LONG] : find_letter(parser, code);
    if (!known)
        return pk_fail_usage("unknown or ambiguous option %s; see --help", word);
    const struct pk_option *option = known->option;
    return pk_error_wrap(option->parse(optarg, (char *)known->target + option->offset), "--%s",
                         option->name);
}

/* Keeps our own files out of closed standard descriptors, which still fail when they are used. */
static void fill_standard_descriptors(void)
{
    int fd;
    while ((fd = open("/dev/null", O_PATH | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
        continue;
    pk_close_at(&fd);
}

struct pk_operands pk_options_parse(const struct pk_command *command,
                                    const struct pk_option_group *groups, int argc, char **argv)
{
    fill_standard_descriptors();
    pk_heap_init();
    pk_command_begin();
    PK_CLEANUP(parser_deinit) struct parser parser = {.letters = PK_OUTPUT_IN_MEMORY};
    pk_output_text(&parser.letters, command->stop_at_operand ? "+:h" : ":h");
    for (const struct pk_option_group *group = groups; group->options; group++)
        for (const struct pk_option *option = group->options; option->name; option++)
            add_option(&parser, group, option);
    pk_vec_push(&parser.longs, {"help", no_argument, NULL, 'h'});
    pk_vec_push(&parser.longs, {"version", no_argument, NULL, VERSION});
    pk_vec_push(&parser.longs, {0});

    const char *letters = pk_output_string(&parser.letters);
    for (int code; (code = getopt_long(argc, argv, letters, parser.longs.items, NULL)) != -1;) {
        struct pk_error *error = NULL;
        if (code == 'h')
            print_help(&parser, command);
        else if (code == VERSION)
            printf("%s %s (.pkd format %d.%d)\n", program_invocation_short_name, PK_VERSION,
                   PK_FORMAT_MAJOR, PK_FORMAT_MINOR);
        else if (!(error = apply(&parser, code, argv[optind - 1])))
            continue;
        if (fflush(stdout) != 0)
            error = pk_fail_errno(errno, "cannot write the output");
        _exit(pk_command_status(error));
    }
    return (struct pk_operands){argv + optind, (size_t)(argc - optind)};
}
