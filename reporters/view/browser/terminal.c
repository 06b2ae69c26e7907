#include "reporters/view/browser/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <termios.h>
#include <wchar.h>

#include "format/command/command.h"
#include "reporters/view/table/cell.h"

enum {
    ESCAPE_DELAY_MS = 50,
    /* A resize can slip in before poll(), or be told to another thread. */
    MAX_POLL_MS = 200,
};

static const int fatal_signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGALRM, SIGUSR1,
                                    SIGUSR2, SIGPIPE, SIGXCPU, SIGXFSZ, SIGABRT, SIGBUS,
                                    SIGFPE,  SIGILL,  SIGSEGV, SIGSYS,  SIGTRAP};

struct pk_terminal {
    FILE *file;
    int fd;
    SCREEN *screen;
    bool has_color;
    struct termios modes; /* as found */
    char farewell[256];   /* the control sequences that undo ours */
    struct sigaction actions[PK_COUNT(fatal_signals)];
};

/* For the signal handler, which may not call ncurses. */
static struct pk_terminal *volatile taken;
static volatile sig_atomic_t interrupt_is_spared;

static void restore(void)
{
    const struct pk_terminal *terminal = taken;
    if (!terminal)
        return;
    /* In the background, the modes are the shell's. */
    if (tcgetpgrp(terminal->fd) == getpgrp() &&
        write(terminal->fd, terminal->farewell, strlen(terminal->farewell)) >= 0)
        tcsetattr(terminal->fd, TCSANOW, &terminal->modes);
}

static bool is_crash(int number)
{
    return number == SIGABRT || number == SIGSEGV;
}

static void on_fatal_signal(int number)
{
    if (number == SIGINT && interrupt_is_spared) {
        interrupt_is_spared = false;
        return;
    }
    int errnum = errno;
    restore();
    signal(number, SIG_DFL);
    /* A crash goes on to its earlier handler, which may know it for exhausted memory. */
    for (size_t i = 0; taken && i < PK_COUNT(fatal_signals); i++)
        if (fatal_signals[i] == number && is_crash(number))
            sigaction(number, &taken->actions[i], NULL);
    errno = errnum;
    raise(number);
}

static void catch_signals(struct pk_terminal *terminal, bool spare_interrupt)
{
    struct sigaction action = {.sa_handler = on_fatal_signal, .sa_flags = SA_RESTART};
    taken = terminal;
    at_quick_exit(restore); /* before the message of pk_out_of_memory() */
    for (size_t i = 0; i < PK_COUNT(fatal_signals); i++) {
        struct sigaction *before = &terminal->actions[i];
        sigaction(fatal_signals[i], NULL, before);
        bool is_deferred = fatal_signals[i] == SIGINT && before->sa_handler != SIG_DFL &&
                           before->sa_handler != SIG_IGN;
        if (is_deferred)
            interrupt_is_spared = spare_interrupt;
        if (is_deferred || is_crash(fatal_signals[i]) || before->sa_handler == SIG_DFL)
            sigaction(fatal_signals[i], &action, NULL);
    }
}

static void compose_farewell(struct pk_terminal *terminal)
{
    static const char *const capabilities[] = {"sgr0", "cnorm", "rmkx", "rmcup"};
    for (size_t i = 0; i < PK_COUNT(capabilities); i++) {
        const char *sequence = tigetstr(capabilities[i]);
        size_t used = strlen(terminal->farewell);
        /* "$<" begins a delay, which only tputs() understands. */
        if (sequence)
            snprintf(terminal->farewell + used, sizeof terminal->farewell - used, "%.*s",
                     (int)strcspn(sequence, "$"), sequence);
    }
}

static void set_up_screen(struct pk_terminal *terminal)
{
    compose_farewell(terminal);
    cbreak();
    noecho();
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    terminal->has_color = pk_command_use_color(terminal->fd) && has_colors() &&
                          start_color() == OK && use_default_colors() == OK;
    if (terminal->has_color) {
        init_pair(PK_INK_RED, COLOR_RED, -1);
        init_pair(PK_INK_GREEN, COLOR_GREEN, -1);
        init_pair(PK_INK_CYAN, COLOR_CYAN, -1);
    }
}

struct pk_error *pk_terminal_open(bool spare_interrupt, struct pk_terminal **terminal)
{
    FILE *file = fopen("/dev/tty", "r+e");
    if (!file)
        return pk_fail("the browser needs a terminal, and there is none; use --stdio");
    struct pk_terminal *opened = PK_NEW(struct pk_terminal);
    opened->file = file;
    opened->fd = fileno(file);
    tcgetattr(opened->fd, &opened->modes);
    catch_signals(opened, spare_interrupt);
    /* Names are UTF-8 whatever the locale, as in text reports. */
    setlocale(LC_CTYPE, "C.UTF-8");
    /* An exported LINES or COLUMNS would outlast a resize. */
    unsetenv("LINES");
    unsetenv("COLUMNS");
    opened->screen = newterm(NULL, file, file);
    /* A server seldom knows the newest terminals, and they all follow xterm. */
    if (!opened->screen)
        opened->screen = newterm("xterm", file, file);
    if (!opened->screen) {
        pk_terminal_close(opened);
        return pk_fail("terminfo does not describe this terminal; set TERM, or use --stdio");
    }
    set_up_screen(opened);
    *terminal = opened;
    return NULL;
}

void pk_terminal_close(struct pk_terminal *terminal)
{
    if (!terminal)
        return;
    if (terminal->screen) {
        endwin();
        delscreen(terminal->screen);
    }
    taken = NULL;
    for (size_t i = 0; i < PK_COUNT(fatal_signals); i++)
        sigaction(fatal_signals[i], &terminal->actions[i], NULL);
    fclose(terminal->file);
    free(terminal);
}

static int waiting_key(void)
{
    wint_t key;
    int kind = get_wch(&key);
    if (kind == ERR)
        return PK_KEY_NONE;
    if (kind == OK)
        return key == '\b' || key == 0x7f ? PK_KEY(KEY_BACKSPACE) : (int)key;
    return key == KEY_ENTER ? '\n' : PK_KEY((int)key);
}

int pk_terminal_key(struct pk_terminal *terminal, int fd, uint64_t deadline_ns)
{
    for (;;) {
        int key = waiting_key();
        if (key != PK_KEY_NONE)
            return key;
        uint64_t now_ns = pk_monotonic_ns();
        uint64_t left_ms = deadline_ns > now_ns ? (deadline_ns - now_ns - 1) / 1000000 + 1 : 0;
        struct pollfd watched[] = {{terminal->fd, POLLIN, 0}, {fd, POLLIN, 0}};
        poll(watched, PK_COUNT(watched), (int)PK_MIN(left_ms, (uint64_t)MAX_POLL_MS));
        if (watched[0].revents & (POLLHUP | POLLERR | POLLNVAL))
            return PK_KEY_HANGUP;
        if (watched[1].revents || !left_ms)
            return PK_KEY_NONE;
    }
}

attr_t pk_terminal_ink(const struct pk_terminal *terminal, enum pk_ink ink)
{
    return terminal->has_color ? (attr_t)COLOR_PAIR(ink) : A_NORMAL;
}

void pk_terminal_draw(int y, int x, int width, const char *text)
{
    size_t size = strlen(text);
    bool is_cut = pk_text_width(text, size) > (size_t)PK_MAX(width, 0);
    int end = PK_MIN(x + width - is_cut, COLS);
    bool drawn = false;
    mbstate_t state = {0};
    for (size_t at = 0, length; at < size; at += length) {
        wchar_t character;
        length = mbrtowc(&character, text + at, size - at, &state);
        if (length > size - at || wcwidth(character) < 0) {
            length = length > size - at ? 1 : length;
            character = L'?';
        }
        int columns = wcwidth(character);
        if (x + columns > end)
            break;
        /* A combining character joins the one before it, where the cursor is. */
        if (columns)
            drawn = x >= 0 && move(y, x) == OK;
        if (drawn)
            addnwstr(&character, 1);
        x += columns;
    }
    if (is_cut && width > 0)
        mvaddwstr(y, x, L"\u2026");
}
