/*
 * Prints how many samples of the recording on standard input fell in one function.
 *
 *     cc read.c $(pkg-config --cflags --libs pkd) -o read && ./read main < run.pkd
 */
#include <pkd.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static size_t count_in(const char *function, const struct pk_dictionary *dictionary,
                       const struct pk_samples *samples)
{
    size_t count = 0;
    for (size_t i = 0; i < samples->count; i++) {
        const struct pk_frame *leaf =
            &dictionary->frames[dictionary->stacks[samples->stack[i]].frame];
        count +=
            strcmp(pk_string(dictionary, dictionary->symbols[leaf->symbol].name), function) == 0;
    }
    return count;
}

static struct pk_error *report(struct pk_reader *reader, const char *function)
{
    size_t count = 0;
    for (struct pk_item item = {0}; item.kind != PK_ITEM_STREAM_END;) {
        struct pk_batch *batch = NULL;
        struct pk_error *error = pk_reader_next(reader, &item);
        if (!error && item.kind == PK_ITEM_RECORDS)
            error = pk_reader_batch(reader, PK_WANT_STACK, &batch);
        if (error)
            return error;
        if (batch)
            count += count_in(function, item.dictionary, &batch->samples);
    }
    printf("%zu\n", count);
    return pk_reader_damage(reader);
}

int main(int argc, char **argv)
{
    struct pk_reader *reader;
    struct pk_error *error = pk_reader_create(STDIN_FILENO, PK_WANT_NAMES, &reader);
    if (!error)
        error = report(reader, argc > 1 ? argv[1] : "main");
    int status = error ? (int)error->status : 0;
    if (error)
        fprintf(stderr, "%s\n", error->message);
    pk_error_free(error);
    pk_reader_destroy(reader);
    return status;
}
