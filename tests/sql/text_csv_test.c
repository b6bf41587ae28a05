/* The layout of CSV files: dialects, headers, footers and bad rows. */
#include "testing.h"

#include "base/random.h"
#include "column/schema.h"
#include "sql/text_fixture.h"

#define PEOPLE .columns = "id BIGINT|name STRING|age BIGINT", .rows = "1|Ann|30\n2|Bob|41\n"
#define KNOWN(...)                                                                                                     \
    .known_names = (const char *[]){__VA_ARGS__}, .known_count = NY_COUNT(((const char *[]){__VA_ARGS__}))

static void dialects_are_recognised(void **state) {
    (void)state;
    const text_case cases[] = {
        {"plain", "id,name,age\n1,Ann,30\n2,Bob,41\n", PEOPLE, .lines = "2 3"},
        {"no last line end", "id,name,age\n1,Ann,30\n2,Bob,41", PEOPLE},
        {"mixed line ends", "id,name,age\r\n1,Ann,30\r2,Bob,41\n", PEOPLE, .lines = "2 3"},
        {"semicolons", "id;name;age\n1;Ann;30\n2;Bob;41\n", PEOPLE, .note = "delimiter is ';'"},
        {"tabs", "id\tname\tage\n1\tAnn\t30\n2\tBob\t41\n", PEOPLE},
        {"bars", "id|name|age\n1|Ann|30\n2|Bob|41\n", PEOPLE},
        {"sep line", "sep=:\nid:name:age\n1:Ann:30\n2:Bob:41\n", PEOPLE},
        {"given", "id name age\n1 Ann 30\n2 Bob 41\n", PEOPLE, .options = {.delimiter = ' '}},
        {"padded", "id , name, age\n1, \"Ann\" , 30\n2,  Bob , 41\n", PEOPLE, .note = "trimmed '  Bob ' on line 3"},
        {"padding kept", "a,b\n1, x \n", .rows = "1| x \n", .options = {.keep_spaces = true}},
        {"padding in quotes", "a,b\n1,\" x \"\n", .rows = "1| x \n"},
        {"trailing separators", "id,name,age,\n1,Ann,30,\n2,Bob,41,\n", PEOPLE, .note = "left out 1 column"},
        {"only rows trail", "id,name,age\n1,Ann,30,\n2,Bob,41,\n", PEOPLE},
        {"only the header trails", "id,name,age,\n1,Ann,30\n2,Bob,41\n", PEOPLE},
        {"decimal commas without header", "1;2,5\n2;3,5\n", .rows = "1|2.500000\n2|3.500000\n"},
        {"semicolons in values", "1,x,a;b\n2,y,c;d\n", .rows = "1|x|a;b\n2|y|c;d\n"},
        {"one column", "name\nAnn\n\n\"\"\nname\n", .rows = "Ann\n\nname\n", .options = {KNOWN("name")}},
        {"one column of decimals", "price\n1,5\n2,25\n", .rows = "1.500000\n2.250000\n"},
        {"one column of prose", "who\nLee, Ann\nRay, Bob\n", .rows = "Lee, Ann\nRay, Bob\n"},
        {"quoted line ends", "a,b\n1,\"x\r\n\r\ny\"\n2,\"\"\"\"\n", .rows = "1|x\r\n\r\ny\n2|\"\n", .lines = "2 5"},
        {"bare quotes", "a,b\n1,5\" disk\n2,\"Weird\" Al\n", .rows = "1|5\" disk\n2|\"Weird\" Al\n"},
        {"backslashes", "a,b\n1,\"say \\\"hi\\\", \\\\\"\n", .rows = "1|say \"hi\", \\\n", .note = "backslash"},
        {"a path", "a,b\n1,\"C:\\\"\n", .rows = "1|C:\\\n"},
        {"no quotes", "a\tb\n1\t\"x\n2\ty\"\n", .rows = "1|\"x\n2|y\"\n", .options = {.no_quotes = true}},
        {"empty and quoted empty", "a,b\n1,\n2,\"\"\n3,x\n", .rows = "1|NULL\n2|\n3|x\n"},
        {"all quoted", "\"a\",\"b\"\n\"1\",\"\"\n\"2\",\"x\"\n", .rows = "1|NULL\n2|x\n", .note = "quotes every cell"},
        {"all text", "a,b\n01, x\n2,\"\"\n", "a STRING|b STRING", "01| x\n2|\n", .options = {.all_text = true}},
    };
    assert_int_equal(text_run_cases(cases, NY_COUNT(cases)), 0);
}

static void headers_are_found(void **state) {
    (void)state;
    const text_case cases[] = {
        {"title", "Staff, by age\n\nid,name,age\n1,Ann,30\n2,Bob,41\n", PEOPLE, .note = "skipped line 1 (above"},
        {"padded title", "Staff,,\n,,\nid,name,age\n1,Ann,30\n2,Bob,41\n", PEOPLE, .lines = "4 5"},
        {"open quote in a title", "\"Staff\nid,name,age\n1,Ann,30\n2,Bob,41\n", PEOPLE},
        {"comments", "# a, b, c\n#x\nid,name,age\n1,Ann,30\n# gone\n2,Bob,41\n", PEOPLE},
        {"commented header", "# id,name,age\n1,Ann,30\n2,Bob,41\n", PEOPLE},
        {"a hash in data", "tag,n\n#a,1\n# b,2\n", .rows = "#a|1\n# b|2\n"},
        {"code fence", "```csv\nid,name,age\n1,Ann,30\n2,Bob,41\n```\n", PEOPLE},
        {"settings", "Year,2026\nPlace,Rome\n\na,b\nx,1\ny,2\nz,3\nw,4\n", .columns = "a STRING|b BIGINT"},
        {"groups", "Who,,Facts\nid,name,age\n1,Ann,30\n2,Bob,41\n", PEOPLE},
        {"groups that are needed", ",Day,,Night,\nid,min,max,min,max\n1,2,3,4,5\n2,3,4,5,6\n",
         .columns = "id BIGINT|Day min BIGINT|Day max BIGINT|Night min BIGINT|Night max BIGINT"},
        {"units", "id,name,age\n,,years\n1,Ann,30\n2,Bob,41\n", PEOPLE, .note = "for units"},
        {"units beside a label", "at,t,v\nunit,\u00B0C,m/s\nx,1,2\ny,3,4\n", .rows = "x|1|2\ny|3|4\n"},
        {"odd values are not units", "at,t,v\nw,unknown,pending\nx,1,2\ny,3,4\n", .lines = "2 3 4"},
        {"nor is a word above numbers", "n\nunknown\n1\n2\n", .lines = "2 3 4"},
        {"nor a full row of words", "a,b\nnone yet,pending\n1,2\n3,4\n", .lines = "2 3 4"},
        {"nor a row of typing slips", "id,name,qty\n1x,a,y\n2,b,20\n3,c,30\n", .lines = "2 3 4"},
        {"nor a row with a key", "id,name,qty\nx,a,y\n2,b,20\n3,c,30\n", .lines = "2 3 4",
         .options = {KNOWN("id", "name", "qty"), .table_exists = true}},
        {"years", "land,2024,2025\nx,1,2\ny,3,4\n", .columns = "land STRING|2024 BIGINT|2025 BIGINT"},
        {"unnamed index", ",a,b\nx,p,q\ny,r,s\n", .columns = "column1 STRING|a STRING|b STRING"},
        {"duplicates", "a,A,a,a_3\n1,2,3,4\n", .columns = "a BIGINT|A_2 BIGINT|a_3_2 BIGINT|a_3 BIGINT"},
        {"a name on two lines", "\"unit\r\nprice\",b\n1,2\n", .columns = "unit price BIGINT|b BIGINT", .lines = "3"},
        {"repeated", "id,name,age\n1,Ann,30\n\xEF\xBB\xBFid,name,age\n2,Bob,41\n", PEOPLE, .note = "header again"},
        {"only a header", "a,b\n", "a STRING|b STRING", .rows = ""},
        {"none", "1,Ann\n2,Bob\n", "column1 BIGINT|column2 STRING", "1|Ann\n2|Bob\n", .note = "no header"},
        {"none, with a gap", "Ann,NA\nBob,1\nCy,2\n", .lines = "1 2 3"},
        {"none, in text", "Ann,Rome\nBob,Oslo\nCy,Rome\n", .lines = "1 2 3"},
        {"assumed in text", "Ann,Rome\nBob,Oslo\n", .lines = "2", .note = "pass --no-header"},
        {"told none", "a,b\nc,d\n", .lines = "1 2", .options = {.no_header = true}},
        {"told the line", "x,y,z\nid,name,age\n1,Ann,30\n2,Bob,41\n", PEOPLE, .options = {.header_line = 2}},
        {"told a wrong line", "a,b\n1,2\n", .error = "--header-line 5", .options = {.header_line = 5}},
        {"by the table's names", "Who,Where\nFull Name,CITY\nAnn,Rome\n", .rows = "Ann|Rome\n",
         .options = {KNOWN("full_name", "city"), .table_exists = true}},
        {"by the key's name", "land,2025\nx,1\ny,2\n", .lines = "2 3", .options = {KNOWN("land")}},
        {"the table's names in order", "1,Ann,30\n2,Bob,41\n", PEOPLE,
         .options = {KNOWN("id", "name", "age"), .table_exists = true}},
        {"empty", "", .error = "empty"},
        {"blank", "\n \n,,\n", .error = "empty"},
    };
    assert_int_equal(text_run_cases(cases, NY_COUNT(cases)), 0);
}

static void footers_are_skipped_only_when_certain(void **state) {
    (void)state;
    const text_case cases[] = {
        {"blank rows", "id,name,age\n1,Ann,30\n\n  \n2,Bob,41\n,,\n,,\n", PEOPLE, .note = "2 lines from 6 to 7"},
        {"source", "id,name,age\n1,Ann,30\n2,Bob,41\nSource: Office, 2026\nAll rights reserved\n", PEOPLE},
        {"padded note", "id,name,age\n1,Ann,30\n2,Bob,41\n,,\nAges as of May,,\n", PEOPLE, .note = "(footer)"},
        {"row count", "id,name,age\n1,Ann,30\n2,Bob,41\n(2 rows)\n", PEOPLE},
        {"total", "id,name,age\n1,Ann,30\n2,Bob,41\nTotal,,71\nSource: x\n", PEOPLE, .note = "Total,,71"},
        {"a firm called Total", "firm,n\nShell,5\nBP,3\nTotal,7\n", .lines = "2 3 4", .note = "not the sum"},
        {"kept", "firm,n\nShell,5\nBP,3\nTotal,8\n", .lines = "2 3 4", .options = {.keep_footer = true}},
        {"told", "id,name,age\n1,Ann,30\n2,Bob,41\n3,x,1\n\"y\n\n", PEOPLE, .options = {.skip_footer = 2}},
        {"told too many", "a,b\n1,2\n", .error = "--skip-footer 2", .options = {.skip_footer = 2}},
        {"a cut row is none", "name,n\nAnn Lee,1\nBob R", .error = "line 3: 'Bob R' has 1 field"},
        {"a sparse row is none", "name,n\nAnn Lee,1\nBob Ray,\n", .lines = "2 3"},
        {"nor is one set apart", "name,n\nAnn Lee,1\n\nBob Ray,\n", .lines = "2 4"},
        {"nor where rows are spaced", "name,n\n\nAnn,1\n\nCy,2\n\nBob de Ray,\n", .lines = "3 5 7"},
        {"a numbered row is no comment", "id,n\n#1,1\n#2\n", .error = "line 3"},
        {"the end mark of DOS", "id,name,age\r\n1,Ann,30\r\n2,Bob,41\r\n\x1A", PEOPLE},
        {"a note amid rows is none", "a,b\n1,2\nSource: x\n3,4\n", .lines = "2 4", .error = "line 3"},
    };
    assert_int_equal(text_run_cases(cases, NY_COUNT(cases)), 0);
}

static void bad_rows_are_rejected_alone(void **state) {
    (void)state;
    const text_case cases[] = {
        {"short", "id,name,age\n1,Ann,30\n3,Cy\n2,Bob,41\n", PEOPLE, .error = "line 3: '3,Cy' has 2 fields"},
        {"short and filled", "a,b\n1\n2,3\n", .rows = "1|NULL\n2|3\n", .options = {.fill_short_rows = true}},
        {"long", "id,name,age\n1,Ann,30\n3,Lee, Cy,\n2,Bob,41\n", PEOPLE, .error = "line 3: '3,Lee, Cy,' has 4"},
        {"most are long", "a,b\n1,2\n3,4,5\n6,7,8\n9,1,2\n", "a BIGINT|b BIGINT", "1|2\n", .error = "line 5"},
        {"unclosed", "id,name,age\n1,Ann,30\n3,\"Cy,5\n2,Bob,41\n", PEOPLE, .error = "line 3, column 'name'"},
        {"unclosed before a quote", "id,name,age\n3,\"Cy,5\n1,\"Ann\",30\n2,Bob,41\n", PEOPLE, .error = "--no-quotes"},
        {"in order", "a,b\n1,x\n2\ny,3\n4,5\n", .rows = "4|5\n", .types = {{.kind = NY_INT32}, {.kind = NY_INT32}},
         .error = "line 2, column 'b': 'x' is not a number; if it means a missing value, pass it to --null\nline 3: "},
    };
    assert_int_equal(text_run_cases(cases, NY_COUNT(cases)), 0);
}

static void limits_hold(void **state) {
    (void)state;
    ny_buffer text = {0};
    ny_put_text(&text, "a,b\n");
    for (size_t extra = 0; extra < 2; extra++) {
        ny_put_text(&text, "1,\"");
        memset(ny_buffer_extend(&text, NY_CELL_BYTES_MAX + extra), 'x', NY_CELL_BYTES_MAX + extra);
        ny_put_text(&text, "\"\n");
    }
    text_case cell = {"cell", ny_buffer_text(&text), .lines = "2", .error = "limit of 1048576 bytes"};
    assert_int_equal(text_run_cases(&cell, 1), 0);

    text.size = 0;
    for (int i = 0; i < NY_COLUMNS_MAX; i++) ny_put_format(&text, "c%d,", i);
    text_case widest = {"widest", ny_buffer_text(&text), .rows = ""};
    assert_int_equal(text_run_cases(&widest, 1), 0);
    ny_put_text(&text, "more");
    text_case too_wide = {"too wide", ny_buffer_text(&text), .error = "2001 columns"};
    assert_int_equal(text_run_cases(&too_wide, 1), 0);

    text.size = 0;
    ny_put_text(&text, "a,b\n1,2\n3,");
    memset(ny_buffer_extend(&text, 65 * NY_MIB), 'x', 65 * NY_MIB);
    text_case endless = {"endless", ny_buffer_text(&text), .error = "line 3: the row is longer than the limit"};
    assert_int_equal(text_run_cases(&endless, 1), 0);
    ny_buffer_free(&text);
}

/* Several windows' worth, so that every kind of token meets a window's end on some seed. */
static void random_tables_come_back(void **state) {
    (void)state;
    static const char *const pieces[] = {"a",  "\u00E9", "\U0001F600", ",", ";", "\"",
                                         "\n", "\r\n",   "\r",         " ", "7", "#"};
    for (unsigned seed = 1; seed <= test_seeds(12); seed++) {
        ny_random random = ny_random_seeded(seed);
        const char *line_end = pieces[6 + seed % 3];
        char delimiter = ",;\t|"[seed % 4];
        ny_buffer text = {0}, wanted = {0};
        ny_put_format(&text, "id%cnote%s", delimiter, line_end);
        for (int row = 0; text.size < 1200 * NY_KIB; row++) {
            ny_put_format(&text, "%d%c\"x", row, delimiter);
            ny_put_format(&wanted, "%d|x", row);
            for (uint32_t count = ny_random_below(&random, 12); count; count--) {
                const char *piece = pieces[ny_random_below(&random, NY_COUNT(pieces))];
                ny_put_text(&text, *piece == '"' ? "\"\"" : piece);
                ny_put_text(&wanted, piece);
            }
            ny_put_format(&text, "\"%s", line_end);
            ny_put_u8(&wanted, '\n');
        }
        text_outcome got = text_load(ny_buffer_slice(&text), &(ny_text_options){0}, NULL);
        if (!ny_slice_equal(ny_buffer_slice(&got.rows), ny_buffer_slice(&wanted))) fail_msg("seed %u", seed);
        assert_int_equal(got.counts.data + 1, text_count_lines(ny_buffer_slice(&text)));
        text_outcome_free(&got);
        ny_buffer_free(&text);
        ny_buffer_free(&wanted);
    }
}

static void names_match_loosely(void **state) {
    (void)state;
    assert_true(ny_text_names_match(" Order ID", "order_id"));
    assert_true(ny_text_names_match("GR\u00D6SSE (kg)", "gr\u00F6sse\uFF08kg\uFF09"));
    assert_false(ny_text_names_match("id", "id2"));
    assert_false(ny_text_names_match("#", "%"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dialects_are_recognised),
        cmocka_unit_test(headers_are_found),
        cmocka_unit_test(footers_are_skipped_only_when_certain),
        cmocka_unit_test(bad_rows_are_rejected_alone),
        cmocka_unit_test(limits_hold),
        cmocka_unit_test(random_tables_come_back),
        cmocka_unit_test(names_match_loosely),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
