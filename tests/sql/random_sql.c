#include "sql/random_sql.h"

typedef enum { OTHER, FLOATING, TEXT } column_family;

typedef struct {
    const char *name, *type;
    column_family family;
    const char *ordinary; /* A value made from n, a number from 0 to 99. */
    const char *awkward[7];
} test_column;

static const test_column COLUMNS[] = {
    {"flag", "BOOLEAN", OTHER, "n % 3 = 0", {"true", "false"}},
    {"i8", "TINYINT", OTHER, "n - 50", {"-128", "127", "0"}},
    {"i16", "SMALLINT", OTHER, "n * 7", {"-32768", "32767", "-1"}},
    {"i32", "INTEGER", OTHER, "n", {"-2147483648", "2147483647", "0"}},
    {"i64", "BIGINT", OTHER, "n * 1000003", {"-9223372036854775808", "9223372036854775807", "0"}},
    {"f32", "FLOAT", FLOATING, "n / 10", {"nan", "-nan", "inf", "-inf", "-0.0", "0.0", "1e-45"}},
    {"f64", "DOUBLE", FLOATING, "n / 10 - 3", {"nan", "-nan", "inf", "-inf", "-0.0", "0.0", "1e308"}},
    {"d4", "DECIMAL(4,1)", OTHER, "n * 0.5", {"-999.9", "999.9", "0"}},
    {"d9", "DECIMAL(9,2)", OTHER, "n * 0.25", {"-9999999.99", "9999999.99"}},
    {"d18", "DECIMAL(18,3)", OTHER, "n * 1.001", {"-999999999999999.999", "999999999999999.999"}},
    {"d38",
     "DECIMAL(38,4)",
     OTHER,
     "n * 123456789012345678.901",
     {"-9999999999999999999999999999999999.9999", "-0.0001"}},
    {"day", "DATE", OTHER, "DATE '1969-12-01' + n::INTEGER", {"0001-01-01", "9999-12-31"}},
    {"moment",
     "TIMESTAMP",
     OTHER,
     "make_timestamp(n::BIGINT * 3600000000)",
     {"1969-12-31 23:59:59.999999", "9999-12-31"}},
    {"letter", "VARCHAR", TEXT, "chr(65 + n % 5)", {"", "w", "!"}},
    {"word", "VARCHAR", TEXT, "'w' || n % 9", {"", "w", "W1", "é", "w1 ", "twelve bytes", "thirteen byte"}},
    {"prose", "VARCHAR", TEXT, "repeat('long ', n % 20) || n", {"", "long", "long ü", "\xf4\x8f\xbf\xbf"}},
    {"bytes", "BLOB", OTHER, "encode('b' || n)", {"", "\\x00", "\\xFF\\xFF", "b1\\x00"}},
};

typedef struct {
    ny_buffer *sql;
    ny_random *random;
    const char *const *tables;
    uint32_t table_count, id_end;
} generator;

static uint32_t below(generator *g, size_t bound) {
    return ny_random_below(g->random, (uint32_t)bound);
}
#define PICK(g, array) (array)[below(g, NY_COUNT(array))]

static const test_column *pick_column(generator *g) {
    return &PICK(g, COLUMNS);
}

static uint32_t awkward_count(const test_column *column) {
    uint32_t count = 0;
    while (count < NY_COUNT(column->awkward) && column->awkward[count]) count++;
    return count;
}

/* Appends `pattern` with `replacement` for each n that stands alone. */
static void put_ordinary(ny_buffer *sql, const char *pattern, const char *replacement) {
    for (const char *at = pattern; *at; at++) {
        bool alone = *at == 'n' && (at == pattern || strchr(" (", at[-1])) && strchr(" :)", at[1]);
        if (alone) ny_put_text(sql, replacement);
        else ny_put_u8(sql, (uint8_t)*at);
    }
}

/* Columns differ in order, spread and NULLs from one call to the next, so that each encoding gets its turn. */
static void put_column_values(generator *g, const test_column *column) {
    static const unsigned rates[] = {0, 0, 1, 30};
    unsigned salt = below(g, 1000000), nulls = PICK(g, rates), awkward = PICK(g, rates);
    ny_put_format(g->sql, ", CASE WHEN hash(id, %u) %% 100 < %u THEN NULL WHEN hash(id, %u) %% 100 < %u THEN [", salt,
                  nulls, salt + 1, awkward);
    for (uint32_t i = 0; i < awkward_count(column); i++) ny_put_format(g->sql, "'%s',", column->awkward[i]);
    ny_put_format(g->sql, "][1 + id %% %u]::%s ELSE (", awkward_count(column), column->type);
    unsigned shape = below(g, 3);
    char *n = shape == 0   ? ny_format("(hash(id, %u) %% 100)::INTEGER", salt + 2)
              : shape == 1 ? ny_format("(id // 61 %% 100)")
                           : ny_format("((id // 1500 + %u) %% 100)", salt);
    put_ordinary(g->sql, column->ordinary, n);
    free(n);
    ny_put_format(g->sql, ")::%s END AS %s", column->type, column->name);
}

void random_sql_rows(ny_buffer *sql, ny_random *random, uint32_t first, uint32_t end) {
    generator g = {.sql = sql, .random = random};
    ny_put_text(sql, "SELECT id");
    for (size_t i = 0; i < NY_COUNT(COLUMNS); i++) put_column_values(&g, &COLUMNS[i]);
    ny_put_format(sql, " FROM (SELECT range::INTEGER AS id FROM range(%u, %u))", first, end);
}

const char *random_sql_column(ny_random *random) {
    return pick_column(&(generator){.random = random})->name;
}

static void put_constant(generator *g, const test_column *column) {
    uint32_t kind = below(g, 40);
    if (kind == 0) {
        ny_put_text(g->sql, "NULL");
    } else if (kind < 12) {
        ny_put_format(g->sql, "'%s'::%s", column->awkward[below(g, awkward_count(column))], column->type);
    } else {
        char *n = ny_format("%u", below(g, 100));
        ny_put_u8(g->sql, '(');
        put_ordinary(g->sql, column->ordinary, n);
        /* Without the cast, the constant may be of a wider type than the column. */
        ny_put_format(g->sql, ")%s%s", kind < 34 ? "::" : "", kind < 34 ? column->type : "");
        free(n);
    }
}

static void put_pattern(generator *g, const char *pattern, const test_column *column, int depth);

static void put_predicate(generator *g, int depth) {
    static const char *const tests[] = {"C O K",
                                        "C O K",
                                        "C O K",
                                        "K O C",
                                        "C BETWEEN K AND K",
                                        "C NOT BETWEEN K AND K",
                                        "C >= K AND C < K",
                                        "C > K AND C <= K",
                                        "C IN (K, K, K)",
                                        "C NOT IN (K, K)",
                                        "C IN (K, K, K, K, K, K, K, K)",
                                        "C = K OR C = K",
                                        "C <> K AND C <> K",
                                        "C IS NULL",
                                        "C IS NOT NULL",
                                        "C IS DISTINCT FROM K",
                                        "C IS NOT DISTINCT FROM K",
                                        "C = K OR C IS NULL",
                                        "coalesce(C, K) O K",
                                        "C < K OR C > K",
                                        "id O #",
                                        "id BETWEEN # AND #",
                                        "id IN (#, #, #)",
                                        "id % 7 = 3",
                                        "i32 O i16",
                                        "i8 O 1000",
                                        "i32 O 49.5",
                                        "flag",
                                        "moment O to_timestamp(# * 90)",
                                        "moment BETWEEN to_timestamp(# * 9) AND to_timestamp(# * 90)",
                                        "NOT flag",
                                        "(C, id) > (K, #)"};
    static const char *const text_tests[] = {
        "C LIKE 'w%'",   "C LIKE 'long l%'",        "C NOT LIKE '%1'",           "C ILIKE 'w1'",
        "length(C) > 5", "C COLLATE nocase = 'w1'", "C LIKE '\xf4\x8f\xbf\xbf%'"};
    static const char *const nestings[] = {"P AND P",
                                           "P AND P",
                                           "P AND P AND P",
                                           "P OR P",
                                           "NOT P",
                                           "C IN (SELECT C FROM T WHERE P)",
                                           "id IN (SELECT id FROM T WHERE P)",
                                           "C NOT IN (SELECT C FROM T WHERE P)",
                                           "C O (SELECT max(C) FROM T WHERE P)",
                                           "id NOT IN (SELECT id FROM T WHERE P)"};
    const test_column *column = pick_column(g);
    const char *pattern = PICK(g, tests);
    if (column->family == TEXT && below(g, 3) == 0) pattern = PICK(g, text_tests);
    if (depth > 0 && below(g, 2) == 0) pattern = PICK(g, nestings);
    ny_put_u8(g->sql, '(');
    put_pattern(g, pattern, column, depth - 1);
    ny_put_u8(g->sql, ')');
}

static bool is_placeholder(const char *pattern, const char *at) {
    return (at == pattern || strchr(" (.", at[-1])) && strchr(" ,)", at[1]);
}

/* Letters that stand alone are replaced: C by the column, V by its value with one zero and one NaN, K by a constant,
 * O by a comparison, P by a predicate, T by a table, A by another column, and # by an id. */
static void put_pattern(generator *g, const char *pattern, const test_column *column, int depth) {
    static const char *const comparisons[] = {"=", "<>", "<", "<=", ">", ">="};
    for (const char *at = pattern; *at; at++) {
        switch (is_placeholder(pattern, at) ? *at : 0) {
        case 'C': ny_put_text(g->sql, column->name); break;
        case 'V':
            if (column->family != FLOATING) ny_put_text(g->sql, column->name);
            else ny_put_format(g->sql, "if(isnan(%s), 'nan', %s + 0)", column->name, column->name);
            break;
        case 'K': put_constant(g, column); break;
        case 'O': ny_put_text(g->sql, PICK(g, comparisons)); break;
        case 'P': put_predicate(g, depth); break;
        case 'T': ny_put_text(g->sql, g->tables[below(g, g->table_count)]); break;
        case 'A': ny_put_text(g->sql, pick_column(g)->name); break;
        case '#': ny_put_format(g->sql, "%u", below(g, g->id_end)); break;
        default: ny_put_u8(g->sql, (uint8_t)*at);
        }
    }
}

void random_sql_query(ny_buffer *sql, ny_random *random, const char *const *tables, uint32_t table_count,
                      uint32_t id_end) {
    static const char *const queries[] = {
        "SELECT id, A, A FROM T WHERE P",
        "SELECT id, A FROM T WHERE P AND P",
        "SELECT * FROM T WHERE id % 16 = 5 AND P",
        "SELECT count(*) FROM T WHERE P",
        "SELECT count(C), min(V), max(V), count(DISTINCT C), sum(i64), sum(d18) FROM T WHERE P",
        "SELECT V, word, count(*), sum(id) FROM T WHERE P GROUP BY ALL",
        "SELECT letter, flag, count(*) FROM T WHERE P GROUP BY ALL",
        "SELECT DISTINCT V FROM T WHERE P",
        "SELECT id, A FROM T WHERE P ORDER BY C DESC, id LIMIT 7",
        "SELECT id, A FROM T ORDER BY C, id DESC LIMIT 5",
        "SELECT id, A FROM T WHERE P ORDER BY id DESC LIMIT 4 OFFSET #",
        "SELECT (SELECT count(*) FROM T), (SELECT count(*) + max(id) FROM T)",
        "SELECT id FROM T WHERE P ORDER BY C NULLS FIRST, id DESC LIMIT 3 OFFSET 2",
        "SELECT (SELECT sum(id) FROM T WHERE P), (SELECT sum(id) FROM T WHERE P), (SELECT sum(id) FROM T WHERE P)",
        "SELECT (SELECT sum(id) FROM T WHERE id < #), (SELECT sum(id) FROM T WHERE id < #)",
        "SELECT id, count(*) OVER (PARTITION BY C) FROM T WHERE P",
        "SELECT id FROM T WHERE P QUALIFY row_number() OVER (PARTITION BY C ORDER BY id) <= 2",
        "SELECT id, sum(i32) OVER (ORDER BY id ROWS 3 PRECEDING) FROM T WHERE P",
        "SELECT id, x.C, y.A FROM (FROM T WHERE P) x JOIN (FROM T WHERE P) y USING (id)",
        "SELECT x.id, y.A FROM (FROM T WHERE P) x LEFT JOIN (FROM T WHERE P) y ON x.i32 = y.id",
        "SELECT count(*), sum(x.id), sum(y.id) FROM (FROM T WHERE P) x FULL JOIN (FROM T WHERE P) y ON x.id = y.id",
        "SELECT count(*), sum(x.id) FROM T x JOIN (FROM T WHERE id % 400 = 1 AND P) y ON x.C = y.C",
        "SELECT count(*) FROM T x JOIN (FROM T WHERE id IN (#, #, #)) y ON x.C IS NOT DISTINCT FROM y.C",
        "SELECT count(*) FROM (FROM T WHERE P) x JOIN (FROM T WHERE id IN (#, #)) y ON x.C O y.C",
        "SELECT id FROM T x WHERE P AND EXISTS (FROM T y WHERE y.C = x.C AND y.id % 300 = 0 AND P)",
        "SELECT id FROM T x WHERE NOT EXISTS (FROM T y WHERE y.id = x.id + 1 AND P)",
        "SELECT id FROM T x WHERE P AND id = (SELECT min(id) FROM T y WHERE y.C = x.C AND P)",
        "WITH w AS (FROM T WHERE P) SELECT id FROM w WHERE P UNION ALL SELECT -id FROM w WHERE P",
        "SELECT id FROM T WHERE P EXCEPT SELECT id FROM T WHERE P",
    };
    generator g = {sql, random, tables, table_count, id_end};
    const char *query = PICK(&g, queries);
    const test_column *column = pick_column(&g);
    put_pattern(&g, query, column, (int)below(&g, 3));
}
