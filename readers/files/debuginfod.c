#include "readers/files/debuginfod.h"

#include <elfutils/debuginfod.h>
#include <errno.h>
#include <stdatomic.h>

#include "format/command/command.h"
#include "format/command/library.h"
#include "format/command/thread.h"
#include "format/support/hash.h"
#include "format/support/map.h"

enum {
    SECOND_NS = 1000000000,
    PATIENCE_NS = SECOND_NS / 10 * 18,
    CHECK_INTERVAL_US = 5000,
    PROMPT_ANSWER_NS = SECOND_NS / 4,
    MOST_BYTES_AHEAD = 1 << 20,
};

struct api {
    PK_IMPORTED(debuginfod_begin);
    PK_IMPORTED(debuginfod_end);
    PK_IMPORTED(debuginfod_find_executable);
    PK_IMPORTED(debuginfod_find_debuginfo);
    PK_IMPORTED(debuginfod_set_progressfn);
    PK_IMPORTED(debuginfod_set_user_data);
    PK_IMPORTED(debuginfod_get_user_data);
    PK_IMPORTED(debuginfod_get_url);
};

enum state {
    NOT_ASKED,
    ASKING_AHEAD,
    ASKING,
    ANSWERED,
};

struct pk_debuginfod {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct pk_map states; /* enum state, by request */
    bool stopped;
};

/* A command has one library and one patience, however many inputs and runs it names. */
static struct {
    pthread_once_t loading;
    struct api api;
    bool loaded;
    pthread_mutex_t lock;
    uint64_t silent_ns, counted_until_ns;
    bool given_up;
} servers = {PTHREAD_ONCE_INIT, .lock = PTHREAD_MUTEX_INITIALIZER};

static void load_library(void)
{
    struct api *api = &servers.api;
    const struct pk_import imports[] = {
        PK_IMPORT(api, debuginfod_begin),
        PK_IMPORT(api, debuginfod_end),
        PK_IMPORT(api, debuginfod_find_executable),
        PK_IMPORT(api, debuginfod_find_debuginfo),
        PK_IMPORT(api, debuginfod_set_progressfn),
        PK_IMPORT(api, debuginfod_set_user_data),
        PK_IMPORT(api, debuginfod_get_user_data),
        PK_IMPORT(api, debuginfod_get_url),
        {0},
    };
    struct pk_error *error = pk_library_import(PK_SONAME_debuginfod, imports);
    servers.loaded = !error;
    if (error)
        pk_note("cannot ask debuginfod: %s", error->message);
    pk_error_free(error);
}

struct pk_debuginfod *pk_debuginfod_create(bool offline)
{
    const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
    if (!urls || !urls[strspn(urls, " ")])
        return NULL;
    struct pk_debuginfod *debuginfod = PK_NEW(struct pk_debuginfod);
    *debuginfod = (struct pk_debuginfod){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                                         .stopped = offline};
    return debuginfod;
}

void pk_debuginfod_cancel(struct pk_debuginfod *debuginfod)
{
    PK_LOCKED(&debuginfod->lock);
    debuginfod->stopped = true;
    pthread_cond_broadcast(&debuginfod->changed);
}

void pk_debuginfod_destroy(struct pk_debuginfod *debuginfod)
{
    pk_map_deinit(&debuginfod->states);
    free(debuginfod);
}

/* ---- Patience ---- */

/* Counts the wait since `since_ns` once, however many shared it. Returns whether to go on. */
static bool keep_waiting(uint64_t since_ns, bool heard)
{
    PK_LOCKED(&servers.lock);
    uint64_t now_ns = pk_monotonic_ns();
    servers.silent_ns += now_ns - PK_MAX(since_ns, servers.counted_until_ns);
    servers.counted_until_ns = now_ns;
    if (heard)
        servers.silent_ns = 0;
    /* With that variable, the library's own limit holds. */
    if (!servers.given_up && servers.silent_ns > PATIENCE_NS &&
        !getenv(DEBUGINFOD_TIMEOUT_ENV_VAR)) {
        servers.given_up = true;
        pk_note("gave up on debuginfod, which sends no data, so names may be missing; to "
                "wait longer, set " DEBUGINFOD_TIMEOUT_ENV_VAR " to a number of seconds");
    }
    return !servers.given_up;
}

/* ---- One transfer ---- */

/*
 * The library can be interrupted only once a second, so a transfer has a thread that can be left
 * behind. Whichever of the two threads lets go of it last frees it.
 */
struct transfer {
    struct pk_build_id id;
    enum pk_download what;
    atomic_long bytes;
    atomic_bool paused, let_go;
};

static int on_progress(debuginfod_client *client, long bytes, long total)
{
    (void)total;
    struct transfer *transfer = servers.api.debuginfod_get_user_data(client);
    /* Until a server sends the file, the number counts the library's own steps. */
    transfer->bytes = servers.api.debuginfod_get_url(client) ? bytes : 0;
    while (transfer->paused && !transfer->let_go)
        usleep(CHECK_INTERVAL_US);
    return transfer->let_go;
}

static void let_go(struct transfer *transfer)
{
    if (atomic_exchange(&transfer->let_go, true))
        free(transfer);
}

static void *download_to_cache(void *context)
{
    struct transfer *transfer = context;
    const struct api *api = &servers.api;
    debuginfod_client *client = api->debuginfod_begin();
    if (client) {
        api->debuginfod_set_user_data(client, transfer);
        api->debuginfod_set_progressfn(client, on_progress);
        typeof(api->debuginfod_find_debuginfo) find = transfer->what == PK_DOWNLOAD_EXECUTABLE
                                                          ? api->debuginfod_find_executable
                                                          : api->debuginfod_find_debuginfo;
        const struct pk_build_id *id = &transfer->id;
        PK_AUTO_CLOSE int fd = find(client, id->bytes, (int)id->size, NULL);
        /* Clients that make the cache's folder at the same moment fail. */
        if (fd == -EEXIST)
            fd = find(client, id->bytes, (int)id->size, NULL);
        api->debuginfod_end(client);
    }
    let_go(transfer);
    return NULL;
}

/* A request, and where its state is kept. */
struct turn {
    struct pk_debuginfod *debuginfod;
    const struct pk_debuginfod_request *request;
    uint64_t key;
};

/* Pauses or resumes the transfer. Returns whether it is still wanted. */
static bool steer(const struct turn *turn, struct transfer *transfer)
{
    PK_LOCKED(&turn->debuginfod->lock);
    transfer->paused = transfer->bytes > MOST_BYTES_AHEAD &&
                       pk_map_get(&turn->debuginfod->states, turn->key) == ASKING_AHEAD;
    return !turn->debuginfod->stopped;
}

static void await_transfer(const struct turn *turn, struct transfer *transfer)
{
    uint64_t start_ns = pk_monotonic_ns();
    for (long seen = 0; !transfer->let_go;) {
        uint64_t since_ns = pk_monotonic_ns();
        usleep(CHECK_INTERVAL_US);
        long bytes = transfer->bytes;
        if (!steer(turn, transfer) ||
            (!transfer->paused && !keep_waiting(since_ns, bytes != seen && bytes > 0)))
            return;
        seen = bytes;
    }
    uint64_t end_ns = pk_monotonic_ns();
    keep_waiting(end_ns, transfer->bytes > 0 || end_ns - start_ns < PROMPT_ANSWER_NS);
}

static void download(const struct turn *turn)
{
    const struct pk_debuginfod_request *request = turn->request;
    pthread_once(&servers.loading, load_library);
    if (!servers.loaded || !keep_waiting(pk_monotonic_ns(), false))
        return;
    pk_note("asking debuginfod for %s%s",
            request->what == PK_DOWNLOAD_DEBUG_DATA ? "the debug data of " : "", request->name);
    struct transfer *transfer = PK_NEW(struct transfer);
    transfer->id = request->id;
    transfer->what = request->what;
    pk_must(!pk_start_detached(download_to_cache, transfer));
    await_transfer(turn, transfer);
    let_go(transfer);
}

/* ---- Requests ---- */

/* The library has no call that reads its cache without asking; debuginfod-find(1) has its place. */
static struct pk_elf_file *open_cached(const struct pk_debuginfod_request *request)
{
    const char *home = getenv("HOME");
    const char *const folders[][2] = {{getenv(DEBUGINFOD_CACHE_PATH_ENV_VAR), ""},
                                      {home, "/.debuginfod_client_cache"},
                                      {getenv("XDG_CACHE_HOME"), "/debuginfod_client"},
                                      {home, "/.cache/debuginfod_client"}};
    struct pk_elf_file *file = NULL;
    for (size_t i = 0; i < PK_COUNT(folders) && !file; i++) {
        if (!folders[i][0])
            continue;
        PK_AUTO_FREE char *path = pk_format(
            "%s%s/%s/%s", folders[i][0], folders[i][1], pk_build_id_text(&request->id).text,
            request->what == PK_DOWNLOAD_EXECUTABLE ? "executable" : "debuginfo");
        file = pk_elf_file_open(path, PK_FILE_MAPPED);
    }
    return file;
}

/* Whether it falls to this thread to ask. If another is asking, waits for its answer. */
static bool take_turn(const struct turn *turn)
{
    struct pk_debuginfod *debuginfod = turn->debuginfod;
    PK_LOCKED(&debuginfod->lock);
    bool ahead = turn->request->ahead;
    enum state state = (enum state)pk_map_get(&debuginfod->states, turn->key);
    if (debuginfod->stopped || state == ANSWERED || (ahead && state != NOT_ASKED))
        return false;
    pk_map_put(&debuginfod->states, turn->key, ahead ? ASKING_AHEAD : ASKING);
    pthread_cond_broadcast(&debuginfod->changed);
    while (state != NOT_ASKED && pk_map_get(&debuginfod->states, turn->key) != ANSWERED)
        pthread_cond_wait(&debuginfod->changed, &debuginfod->lock);
    return state == NOT_ASKED;
}

static void end_turn(const struct turn *turn)
{
    PK_LOCKED(&turn->debuginfod->lock);
    pk_map_put(&turn->debuginfod->states, turn->key, ANSWERED);
    pthread_cond_broadcast(&turn->debuginfod->changed);
}

struct pk_elf_file *pk_debuginfod_fetch(struct pk_debuginfod *debuginfod,
                                        const struct pk_debuginfod_request *request)
{
    const struct pk_build_id *id = &request->id;
    struct turn turn = {debuginfod, request,
                        .key = XXH3_64bits_withSeed(id->bytes, id->size, request->what)};
    PK_CLEANUP(pk_elf_file_close_at) struct pk_elf_file *file = open_cached(request);
    if (!file && take_turn(&turn)) {
        download(&turn);
        end_turn(&turn);
    }
    if (!file)
        file = open_cached(request);
    return file && pk_build_id_equal(&file->build_id, id) ? PK_TAKE(file) : NULL;
}
