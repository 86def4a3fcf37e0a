/* Text, sets of CPUs and addresses. */
#include <math.h>

#include "common/address.h"
#include "common/cpus.h"
#include "tests/unit/unit.h"

TEST(a_missing_number_is_unknown_and_never_zero)
{
    static const char *const none[] = {NULL, "", "\n1", "-", "max", "inf", "nan", "N/A", "1e999"};
    EACH_ROW(text, none)
        assert_true(isnan(text_number(*text)));
    assert_number(text_number(" \t2.5 Gb/sec"), 2.5);
    assert_number(text_number("-1\n"), -1);
    assert_number(text_number("18446744073709551615"), 0x1p64);
}

TEST(an_index_is_a_whole_string_of_digits)
{
    static const char *const none[] = {NULL, "", "-1", "+1", " 1", "1 ", "1.0", "0x1", "4294967296"};
    EACH_ROW(text, none)
        assert_int_equal(text_index(*text), -1);
    assert_int_equal(text_index("010"), 10);
    assert_int_equal(text_index("999999999"), 999999999);
}

TEST(sizes_are_written_in_their_own_unit)
{
    static const struct {
        double bytes;
        const char *text;
    } cases[] = {{0, "0 B"},         {1023, "1023 B"},        {64 * KIB, "64 KiB"}, {1.5 * GIB, "1.5 GiB"},
                 {0x1p64, "16 EiB"}, {INFINITY, "unlimited"}, {NAN, "unknown"}};
    EACH_ROW(row, cases)
        assert_string_equal(text_size(row->bytes).text, row->text);
}

TEST(nothing_that_steers_a_terminal_stays_in_text)
{
    static const char *const cases[][2] = {{"ƒ é 日本", "ƒ é 日本"},
                                           {"a\x1b[2J\n\t\x7f", "a?[2J???"},
                                           {"\xc2\x9b", "??"} /* CSI */,
                                           {"\xe2\x80\xa8", "???"} /* a line separator */,
                                           {"\xc0\xaf", "??"} /* overlong */,
                                           {"\xed\xa0\x80", "???"} /* a surrogate */,
                                           {"\xe6\x97", "??"} /* cut short */};
    EACH_ROW(row, cases) {
        g_autofree char *text = text_make_printable(g_strdup((*row)[0]));
        assert_string_equal(text, (*row)[1]);
    }
}

TEST(any_bytes_become_utf8_of_the_same_length_once_and_for_all)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(SEED);
    for (int round = 0; round < 20000; round++) {
        char text[9] = "", again[sizeof text];
        for (size_t i = 0; i < sizeof text - 1; i++)
            text[i] = (char)g_rand_int_range(dice, 1, 256);
        assert_true(g_utf8_validate(text_make_printable(text), sizeof text - 1, NULL));
        assert_string_equal(text_make_printable(memcpy(again, text, sizeof text)), text);
    }
}

TEST(a_bad_list_of_cpus_is_refused)
{
    static const char *const lists[] = {NULL,   "",   "\n",  "0-",   "3-1",         "1,",
                                        "1,,2", "-1", "1 2", "8192", "0-4294967297"};
    g_autoptr(CpuSet) cpus = hwloc_bitmap_alloc();
    EACH_ROW(list, lists)
        assert_false(cpus_parse(*list, cpus));
}

TEST(any_set_of_cpus_reads_back_and_its_phrase_ends_after_a_whole_range)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(SEED);
    g_autoptr(CpuSet) cpus = hwloc_bitmap_alloc();
    g_autoptr(CpuSet) again = hwloc_bitmap_alloc();
    for (int round = 0; round < 1000; round++) {
        hwloc_bitmap_zero(cpus);
        for (int count = round % 40; count >= 0; count--)
            hwloc_bitmap_set(cpus, g_rand_int_range(dice, 0, round % 3 ? 64 : CPUS_MAX));
        g_autofree char *list = cpus_list(cpus);
        assert_true(cpus_parse(list, again) && hwloc_bitmap_isequal(cpus, again));
        Phrase phrase = cpus_text(cpus);
        if (strlen(list) < sizeof phrase.text)
            assert_string_equal(phrase.text, list);
        else
            assert_true(g_str_has_suffix(phrase.text, ",...") &&
                        !strncmp(phrase.text, list, strlen(phrase.text) - 3));
    }
}

TEST(a_prefix_counts_in_the_family_of_its_address)
{
    static const struct {
        const char *address;
        unsigned prefix;
        const char *subnet;
    } cases[] = {{"10.1.255.3", 17, "10.1.128.0"},
                 {"10.1.2.3", 0, "0.0.0.0"},
                 {"10.1.2.3", G_MAXUINT, "10.1.2.3"},
                 {"::ffff:10.1.2.3", 8, "10.0.0.0"},
                 {"fd00:0:0:ff::1", 60, "fd00:0:0:f0::"}};
    EACH_ROW(row, cases) {
        Address address;
        assert_true(address_parse(row->address, &address));
        address = address_subnet(&address, row->prefix);
        assert_string_equal(address_text(&address).text, row->subnet);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_missing_number_is_unknown_and_never_zero),
        cmocka_unit_test(an_index_is_a_whole_string_of_digits),
        cmocka_unit_test(sizes_are_written_in_their_own_unit),
        cmocka_unit_test(nothing_that_steers_a_terminal_stays_in_text),
        cmocka_unit_test(any_bytes_become_utf8_of_the_same_length_once_and_for_all),
        cmocka_unit_test(a_bad_list_of_cpus_is_refused),
        cmocka_unit_test(any_set_of_cpus_reads_back_and_its_phrase_ends_after_a_whole_range),
        cmocka_unit_test(a_prefix_counts_in_the_family_of_its_address),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
