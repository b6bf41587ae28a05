#include "cli/shell.h"

#include <errno.h>
#include <fcntl.h>
#include <histedit.h>
#include <strings.h>
#include <unistd.h>

#include "cli/interrupt.h"
#include "cli/printable.h"

enum { HISTORY_ENTRIES = 2000 };

static const char help[] = "End each statement with a semicolon; it may span lines. Some to start with:\n"
                           "  SHOW TABLES;   DESCRIBE t;   SELECT * FROM t LIMIT 10;\n"
                           "  CREATE TABLE t (id BIGINT PRIMARY KEY, name STRING);   UPSERT INTO t VALUES (1, 'a');\n"
                           "  SELECT * FROM t FOR SYSTEM_TIME AS OF now() - INTERVAL 5 MINUTES;\n"
                           "Ctrl-C stops a statement or clears what was typed. Ctrl-R searches the history.\n"
                           "Ctrl-D, exit or quit leaves.\n";

typedef struct {
    ny_console *console;
    EditLine *editor;
    History *history;
    char *history_path; /* NULL for none. */
    ny_script script;
    ny_buffer typed; /* The lines since the last prompt for a new statement. */
    ny_buffer prompt;
} shell;

static bool is_pending(const shell *state) {
    return state->script.start < state->script.text.size;
}

static const char *prompt(EditLine *editor) {
    shell *state;
    el_get(editor, EL_CLIENTDATA, &state);
    const char *database = ny_session_database(state->console->session);
    state->prompt.size = 0;
    size_t width =
        ny_put_printable(&state->prompt, ny_slice_of(strcmp(database, NY_DEFAULT_DATABASE) ? database : "nyala"));
    if (is_pending(state)) {
        state->prompt.size = 0;
        ny_put_format(&state->prompt, "%*s", (int)width, "...");
    }
    static const char *const ends[] = {
        [NY_SQL_IDLE] = "> ", [NY_SQL_IN_TRANSACTION] = "*> ", [NY_SQL_TRANSACTION_FAILED] = "!> "};
    ny_put_text(&state->prompt, ends[ny_session_transaction_state(state->console->session)]);
    return ny_buffer_text(&state->prompt);
}

static char *find_history_path(void) {
    const char *chosen = getenv("NYALA_HISTORY"), *home = getenv("HOME");
    if (chosen) return *chosen ? ny_strdup(chosen) : NULL;
    return home && *home ? ny_format("%s/.nyala_history", home) : NULL;
}

/* While a line is edited, Ctrl-C comes as a key: a signal that fell between two of libedit's reads would go unseen. */
static unsigned char drop_line(EditLine *editor, int key) {
    (void)editor;
    (void)key;
    atomic_store(ny_interrupt_flag(), true);
    return CC_NEWLINE;
}

static bool start_editor(shell *state) {
    HistEvent event;
    state->history = history_init();
    /* With stdout redirected, prompts must not land among the rows. */
    state->editor = el_init("nyala", stdin, isatty(STDOUT_FILENO) ? stdout : stderr, stderr);
    if (!state->history || !state->editor) return false;
    history(state->history, &event, H_SETSIZE, HISTORY_ENTRIES);
    history(state->history, &event, H_SETUNIQUE, 1);
    state->history_path = find_history_path();
    if (state->history_path) history(state->history, &event, H_LOAD, state->history_path);
    el_set(state->editor, EL_CLIENTDATA, state);
    el_set(state->editor, EL_PROMPT, prompt);
    el_set(state->editor, EL_EDITOR, "emacs");
    el_set(state->editor, EL_SIGNAL, 1);
    el_set(state->editor, EL_HIST, history, state->history);
    el_set(state->editor, EL_BIND, "^R", "em-inc-search-prev", NULL);
    el_set(state->editor, EL_BIND, "^W", "ed-delete-prev-word", NULL);
    el_set(state->editor, EL_BIND, "^I", "ed-insert", NULL);
    el_set(state->editor, EL_BIND, "\\e[3~", "ed-delete-next-char", NULL);
    el_set(state->editor, EL_SETTY, "-d", "-intr", NULL);
    el_wset(state->editor, EL_ADDFN, L"drop-line", L"Drop what was typed", drop_line); /* el_set would leak these. */
    el_set(state->editor, EL_BIND, "^C", "drop-line", NULL);
    el_source(state->editor, NULL);
    return true;
}

static void stop_editor(shell *state) {
    if (state->editor) el_end(state->editor);
    if (state->history) history_end(state->history);
    free(state->history_path);
    ny_script_free(&state->script);
    ny_buffer_free(&state->typed);
    ny_buffer_free(&state->prompt);
}

/* Saved before the statement runs, so that it is there however the shell ends. */
static void remember_typed(shell *state) {
    ny_buffer *typed = &state->typed;
    while (typed->size && typed->data[typed->size - 1] == '\n') typed->size--;
    if (typed->size == 0) return;
    HistEvent event;
    history(state->history, &event, H_ENTER, ny_buffer_text(typed));
    typed->size = 0;
    if (!state->history_path) return;
    int private_file = open(state->history_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600); /* Statements hold data. */
    if (private_file >= 0) close(private_file);
    history(state->history, &event, H_SAVE, state->history_path);
}

static bool is_word(const char *line, const char *word) {
    line += strspn(line, " \t");
    size_t size = strlen(word);
    return strncasecmp(line, word, size) == 0 && line[size + strspn(line + size, " \t\r\n;")] == '\0';
}

/* An error drops the rest of the line, which may count on the statement that failed. */
static void run_line(shell *state, const char *line) {
    ny_status status;
    ny_put_text(&state->typed, line);
    ny_code code = ny_script_feed(&state->script, ny_slice_of(line), &status);
    ny_sql_text statement;
    while (code == NY_OK && ny_script_next(&state->script, false, &statement)) {
        remember_typed(state);
        code = ny_console_run(state->console, statement, &status);
    }
    if (code != NY_OK) ny_cli_print_message("error: ", status.message);
    if (code == NY_OK && is_pending(state)) return;
    remember_typed(state);
    ny_script_free(&state->script);
}

/* Returns whether to go on. */
static bool take_line(shell *state) {
    int size;
    el_set(state->editor, EL_PREP_TERM, 1); /* Before the prompt shows, or an early Ctrl-C would still be a signal. */
    errno = 0;
    const char *line = el_gets(state->editor, &size);
    bool was_interrupted = atomic_load(ny_interrupt_flag());
    if (!line || was_interrupted) {
        bool goes_on = was_interrupted || errno == EINTR;
        (void)fputs(was_interrupted ? "^C\n" : "\n", stderr);
        if (!goes_on && is_pending(state)) ny_cli_print_message("warning: ", "the unfinished statement was not run");
        remember_typed(state);
        ny_script_free(&state->script);
        return goes_on;
    }
    bool at_start = !is_pending(state);
    if (at_start && (is_word(line, "exit") || is_word(line, "quit") || is_word(line, "\\q"))) return false;
    if (at_start && (is_word(line, "help") || is_word(line, "\\?"))) (void)fputs(help, stderr);
    else run_line(state, line);
    return true;
}

ny_exit ny_shell_run(ny_console *console) {
    shell state = {.console = console, .script = NY_SCRIPT_EMPTY};
    bool started = start_editor(&state);
    (void)fputs(started ? "Nyala " NY_VERSION ". End statements with a semicolon. Type help for more, or exit.\n"
                        : "error: cannot start the line editor\n",
                stderr);
    while (started && take_line(&state) && !ny_interrupt_is_final()) {
        atomic_store(ny_interrupt_flag(), false);
        ny_console_watch_interrupts(console);
    }
    stop_editor(&state);
    return !started ? NY_EXIT_FAILED : ny_interrupt_is_final() ? NY_EXIT_INTERRUPTED : NY_EXIT_OK;
}
