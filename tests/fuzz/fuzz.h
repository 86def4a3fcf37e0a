/* A fuzz target feeds one input to a parser and aborts if the result breaks a rule. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "common/text.h"

/* Each target defines this. `text` has a NUL at `length`, and not a byte more. */
void fuzz_one(const char *text, size_t length);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(rule) g_assert_true(rule)

bool is_printable(const char *text);

/* The same text as Notepad saves it: with a byte order mark and CRLF. */
GString *saved_on_windows(const char *text);

/* Strings with a NUL after each. Input without a NUL has one on each line, so that seeds can be text. */
GString *as_block(const char *text, size_t length);
