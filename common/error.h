/* Errors are messages for people, so one domain and one code serve them all. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Sets `error` and yields false. */
#define FAIL(error, ...) (g_set_error(error, g_quark_from_static_string("hpcvet"), 0, __VA_ARGS__), false)
