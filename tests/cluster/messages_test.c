#include "cluster/samples.h"
#include "testing.h"

static ny_code try_decode(ny_slice bytes, ny_status *status) {
    ny_cluster_message message;
    ny_code code = ny_cluster_message_decode(bytes, &message, status);
    ny_cluster_message_free(&message);
    return code;
}

static void messages_come_back_whole_or_not_at_all(void **state) {
    (void)state;
    for (size_t which = 0; which < SAMPLE_COUNT; which++) {
        ny_status status;
        ny_buffer bytes = {0}, again = {0};
        sample_encode(which, &bytes);
        ny_cluster_message message;
        assert_ok(ny_cluster_message_decode(ny_buffer_slice(&bytes), &message, &status));
        ny_cluster_message_encode(&message, &again);
        assert_true(ny_slice_equal(ny_buffer_slice(&again), ny_buffer_slice(&bytes)));
        ny_cluster_message_free(&message);
        ny_put_u8(&again, 0);
        for (size_t size = 0; size <= again.size; size++)
            if (size != bytes.size) assert_int_equal(try_decode((ny_slice){again.data, size}, &status), NY_CORRUPTION);
        bytes.data[0] = 3;
        assert_int_equal(try_decode(ny_buffer_slice(&bytes), &status), NY_NOT_SUPPORTED);
        assert_non_null(strstr(status.message, "version 3"));
        ny_buffer_free(&bytes);
        ny_buffer_free(&again);
    }
}

/* Without one a report is of version 1, which every master reads. */
static void a_web_address_makes_a_report_of_version_2(void **state) {
    (void)state;
    ny_status status;
    ny_cluster_message report = {.kind = NY_MESSAGE_REPORT, .report = {.start = 1}}, read;
    assert_true(ny_id_parse(ny_slice_of("0123456789abcdef0123456789abcdef"), &report.report.server.id));
    for (uint8_t version = 1; version <= 2; version++) {
        if (version == 2) report.report.server.web_address = (ny_address){"pages.example", 8051};
        ny_buffer bytes = {0};
        ny_cluster_message_encode(&report, &bytes);
        assert_int_equal(bytes.data[0], version);
        assert_ok(ny_cluster_message_decode(ny_buffer_slice(&bytes), &read, &status));
        assert_true(ny_address_equal(&read.report.server.web_address, &report.report.server.web_address));
        ny_cluster_message_free(&read);
        bytes.data[0] = 3 - version;
        assert_int_equal(try_decode(ny_buffer_slice(&bytes), &status), NY_CORRUPTION);
        ny_buffer_free(&bytes);
    }
}

static void only_a_demand_to_enforce_makes_orders_of_version_2(void **state) {
    (void)state;
    ny_status status;
    ny_cluster_message orders = {.kind = NY_MESSAGE_ORDERS, .orders.cluster_id = {NY_CATALOG_TABLET_ID}}, read;
    for (uint8_t version = 1; version <= 2; version++) {
        orders.orders.demands_enforcement = version == 2;
        ny_buffer bytes = {0};
        ny_cluster_message_encode(&orders, &bytes);
        assert_int_equal(bytes.data[0], version);
        assert_ok(ny_cluster_message_decode(ny_buffer_slice(&bytes), &read, &status));
        assert_int_equal(read.orders.demands_enforcement, version == 2);
        ny_cluster_message_free(&read);
        bytes.data[0] = 3 - version;
        assert_int_equal(try_decode(ny_buffer_slice(&bytes), &status), NY_CORRUPTION);
        ny_buffer_free(&bytes);
    }
}

static void no_order_drops_the_catalog(void **state) {
    (void)state;
    ny_status status;
    ny_cluster_message message = {.kind = NY_MESSAGE_ORDERS, .orders.cluster_id = {NY_CATALOG_TABLET_ID}};
    NY_PUSH(message.orders.chores, (ny_chore){.id = {NY_CATALOG_TABLET_ID}});
    for (int drops = 0; drops < 2; drops++) {
        ny_buffer bytes = {0};
        message.orders.chores.items[0].kind = drops ? NY_CHORE_DROP : NY_CHORE_WAKE;
        ny_cluster_message_encode(&message, &bytes);
        assert_int_equal(try_decode(ny_buffer_slice(&bytes), &status), drops ? NY_CORRUPTION : NY_OK);
        ny_buffer_free(&bytes);
    }
    ny_cluster_message_free(&message);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(messages_come_back_whole_or_not_at_all),
        cmocka_unit_test(a_web_address_makes_a_report_of_version_2),
        cmocka_unit_test(only_a_demand_to_enforce_makes_orders_of_version_2),
        cmocka_unit_test(no_order_drops_the_catalog),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
