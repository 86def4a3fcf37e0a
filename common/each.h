/* Loops over GLib's arrays. The array must not change inside the loop. */
#pragma once

#include <glib.h>

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a type and a name
/* Each pointer of a GPtrArray. */
#define EACH(Type, item, array)                                                                              \
    for (guint item##_index = 0, item##_go = 1; item##_go && item##_index < (array)->len; item##_index++)    \
        for (Type *item = (item##_go = 0, (array)->pdata[item##_index]); !item##_go; item##_go = 1)

/* Each element of a GArray, by pointer. */
#define EACH_VALUE(Type, item, array)                                                                        \
    for (guint item##_index = 0, item##_go = 1; item##_go && item##_index < (array)->len; item##_index++)    \
        for (Type *item = (item##_go = 0, &g_array_index(array, Type, item##_index)); !item##_go;            \
             item##_go = 1)
// NOLINTEND(bugprone-macro-parentheses)
