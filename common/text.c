#include "common/text.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "common/each.h"

Phrase text_phrase(const char *format, ...)
{
    Phrase phrase;
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(phrase.text, sizeof phrase.text, format, arguments);
    va_end(arguments);
    return phrase;
}

Phrase text_count(double count)
{
    if (!isfinite(count))
        return text_phrase("%s", isnan(count) ? "unknown" : "unlimited");
    return text_phrase("%.0f", count);
}

Phrase text_size(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    if (!isfinite(bytes))
        return text_count(bytes);
    size_t unit = 0;
    while (bytes >= KIB && unit + 1 < G_N_ELEMENTS(units)) {
        bytes /= KIB;
        unit++;
    }
    return text_phrase("%.4g %s", bytes, units[unit]);
}

Phrase text_duration(double seconds)
{
    if (seconds < 10)
        return text_phrase("%.2g s", seconds);
    if (seconds < 120)
        return text_phrase("%.0f s", seconds);
    return seconds < 7200 ? text_phrase("%.0f min", seconds / 60) : text_phrase("%.0f h", seconds / 3600);
}

Phrase text_plural(double count, const char *noun)
{
    const char *ending = g_str_has_suffix(noun, "s") ? "es" : "s";
    return text_phrase("%.0f %s%s", count, noun, count == 1 ? "" : ending);
}

double text_number(const char *text)
{
    if (!text)
        return NAN;
    text += strspn(text, " \t");
    if (!g_ascii_isdigit(text[*text == '-']))
        return NAN;
    double number = g_ascii_strtod(text, NULL);
    return isfinite(number) ? number : NAN;
}

double text_number_at(const char *text, unsigned index)
{
    while (text && *text && index-- > 0)
        text = strchr(text + 1, ' ');
    return text_number(text);
}

int text_index(const char *text)
{
    size_t digits = text ? strspn(text, "0123456789") : 0;
    return digits > 0 && digits <= 9 && !text[digits] ? (int)strtol(text, NULL, 10) : -1;
}

const char *text_after_label(const char *text, const char *label)
{
    for (const char *at = text; (at = strstr(at, label)); at++)
        if (at == text || at[-1] == '\n')
            return at + strlen(label) + strspn(at + strlen(label), " \t");
    return NULL;
}

char **text_words(const char *text, const char *separators)
{
    GPtrArray *words = g_ptr_array_new();
    while (*(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        g_ptr_array_add(words, g_strndup(text, length));
        text += length;
    }
    g_ptr_array_add(words, NULL);
    return (char **)g_ptr_array_free(words, FALSE);
}

char *text_make_printable(char *text)
{
    for (char *at = text; *at;) {
        if (*at >= ' ' && *at <= '~') {
            at++;
            continue;
        }
        gunichar character = g_utf8_get_char_validated(at, -1);
        if (g_unichar_validate(character) && g_unichar_isgraph(character) && !g_unichar_isspace(character))
            at = g_utf8_next_char(at);
        else
            *at++ = '?';
    }
    return text;
}

bool text_accept_file(GString *content)
{
    if (g_str_has_prefix(content->str, "\xEF\xBB\xBF"))
        g_string_erase(content, 0, 3);
    return strlen(content->str) == content->len;
}

static size_t edit_distance(const char *from, const char *to)
{
    size_t length = strlen(to);
    g_autofree size_t *row = g_new0(size_t, length + 1);
    for (size_t column = 0; column <= length; column++)
        row[column] = column;
    for (; *from; from++) {
        size_t diagonal = row[0]++;
        for (size_t column = 1; column <= length; column++) {
            size_t replaced = diagonal + (g_ascii_tolower(*from) != g_ascii_tolower(to[column - 1]));
            diagonal = row[column];
            row[column] = MIN(replaced, MIN(row[column], row[column - 1]) + 1);
        }
    }
    return row[length];
}

const char *text_nearest(const char *word, const GPtrArray *candidates)
{
    const char *nearest = "";
    size_t least = SIZE_MAX;
    EACH(const char, candidate, candidates) {
        size_t distance = edit_distance(word, candidate);
        if (distance < least) {
            least = distance;
            nearest = candidate;
        }
    }
    return nearest;
}

bool text_listed(const GPtrArray *strings, const char *word)
{
    return g_ptr_array_find_with_equal_func((GPtrArray *)strings, word, g_str_equal, NULL);
}

void text_list_add(GString *list, const char *item)
{
    g_string_append_printf(list, "%s%s", list->len ? ", " : "", item);
}

int text_compare_naturally(gconstpointer left, gconstpointer right)
{
    return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

bool text_matches(const char *text, const char *pattern)
{
    while (*text && *text == *pattern && *pattern != '*') {
        text++;
        pattern++;
    }
    return *pattern == '*' || *text == *pattern;
}
