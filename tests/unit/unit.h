/* cmocka, with the headers that it needs first, and what the unit tests share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>
#include <string.h>

#include "common/text.h"

#define SEED 1 /* of every property test */

#define TEST(name) static void name(G_GNUC_UNUSED void **state)

/* Each row of a table, by pointer. */
// NOLINTBEGIN(bugprone-macro-parentheses): `row` is a name
#define EACH_ROW(row, table)                                                                                 \
    for (__typeof__(&*(table)) row = (table); row < (table) + G_N_ELEMENTS(table); row++)
// NOLINTEND(bugprone-macro-parentheses)

/* cmocka's own comparison is of floats, and knows neither NaN nor infinity. */
#define assert_number(actual, wanted)                                                                        \
    assert_string_equal(text_phrase("%.17g", (double)(actual)).text,                                         \
                        text_phrase("%.17g", (double)(wanted)).text)

/* The words with a NUL after each, as in cmdline and environ. */
static inline GString *block_of(const char *words)
{
    GString *block = g_string_append_c(g_string_new(words), ' ');
    g_strdelimit(block->str, " ", '\0');
    return block;
}
