#include "exporter/status_html.h"

#include <string.h>

static bool is_plain(char character)
{
    return character >= ' ' && character <= '~' && character != '&' && character != '<' && character != '>' &&
           character != '"' && character != '\'';
}

/* g_markup_printf_escaped costs several times as much, and trusts its arguments to be UTF-8. */
static void append_escaped(GString *out, const char *text)
{
    gssize plain = 0;
    while (is_plain(text[plain]))
        plain++;
    g_string_append_len(out, text, plain);
    if (!text[plain])
        return;
    g_autofree char *valid = g_utf8_make_valid(text + plain, -1);
    g_autofree char *escaped = g_markup_escape_text(valid, -1);
    g_string_append(out, escaped);
}

void status_html(GString *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    for (const char *mark; (mark = strchr(format, '%')); format = mark + 2) {
        g_string_append_len(out, format, mark - format);
        if (mark[1] == 's')
            append_escaped(out, va_arg(arguments, const char *));
        else
            g_string_append(out, text_phrase("%u", va_arg(arguments, unsigned)).text);
    }
    g_string_append(out, format);
    va_end(arguments);
}
