/* Numbers from text, and text for people. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define KIB 1024.0
#define MIB (1024.0 * KIB)
#define GIB (1024.0 * MIB)

/* Returned by value, so `text_size(n).text` can stand in an argument list. */
typedef struct {
    char text[64];
} Phrase;

Phrase text_phrase(const char *format, ...) G_GNUC_PRINTF(1, 2);
Phrase text_size(double bytes);                     /* "64 KiB", "unlimited", "unknown" */
Phrase text_count(double count);                    /* "1024", "unlimited", "unknown" */
Phrase text_duration(double seconds);               /* "15 s", "5 min" */
Phrase text_plural(double count, const char *noun); /* "1 rank", "4 ranks" */

/* The number that `text` starts with, after blanks; NaN if there is none, or no text. */
double text_number(const char *text);

/* The same for one of several words with a space between them; the first is 0. */
double text_number_at(const char *text, unsigned index);

/* A whole string of up to nine digits; -1 for anything else, and for NULL. */
int text_index(const char *text);

/* What follows `label` on the first line that starts with it; NULL if there is no such line. */
const char *text_after_label(const char *text, const char *label);

/* The words between any of `separators`, none of them empty. */
char **text_words(const char *text, const char *separators);

/* Turns each byte that is not part of a printable UTF-8 character into '?'. Returns `text`. */
char *text_make_printable(char *text);

/* Drops a UTF-8 byte order mark. False if the content holds NUL bytes, as UTF-16 does. */
bool text_accept_file(GString *content);

/* The string in `candidates` that needs the fewest edits to become `word`. */
const char *text_nearest(const char *word, const GPtrArray *candidates);

bool text_listed(const GPtrArray *strings, const char *word);

/* Appends `item` to a list that is separated by ", ". */
void text_list_add(GString *list, const char *item);

/* Orders a GPtrArray of strings so that mlx5_2 comes before mlx5_10. */
int text_compare_naturally(gconstpointer left, gconstpointer right);

/* Whether `text` is `pattern`, in which a trailing * matches any rest. */
bool text_matches(const char *text, const char *pattern);
