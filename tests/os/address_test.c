#include "os/address.h"
#include "testing.h"

static void addresses_are_read_and_written(void **state) {
    (void)state;
    static const char *const good[][2] = {{"host", "host:7051"},
                                          {"127.0.0.1:0", "127.0.0.1:0"},
                                          {"host:65535", "host:65535"},
                                          {"[::1]", "[::1]:7051"},
                                          {"[::1]:80", "[::1]:80"}};
    static const char *const bad[] = {"",        ":80", "host:", "host:65536", "host:-1",
                                      "host:8x", "::1", "[::1",  "[]",         "[::1]x"};
    ny_status status;
    ny_address address;
    for (size_t i = 0; i < NY_COUNT(good); i++) {
        assert_ok(ny_address_parse(good[i][0], 7051, &address, &status));
        assert_string_equal(ny_address_format(&address).text, good[i][1]);
    }
    for (size_t i = 0; i < NY_COUNT(bad); i++)
        if (ny_address_parse(bad[i], 7051, &address, &status) != NY_INVALID_ARGUMENT) fail_msg("'%s' passed", bad[i]);
    char too_long[sizeof address.host + 1] = {0};
    memset(too_long, 'h', sizeof address.host);
    assert_int_equal(ny_address_parse(too_long, 7051, &address, &status), NY_INVALID_ARGUMENT);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(addresses_are_read_and_written)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
