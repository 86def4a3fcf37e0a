#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    g_autofree char *text = g_malloc0(size + 1);
    memcpy(text, data, size);
    fuzz_one(text, size);
    return 0;
}

bool is_printable(const char *text)
{
    if (!g_utf8_validate(text, -1, NULL))
        return false;
    while (*text && !g_unichar_iscntrl(g_utf8_get_char(text)))
        text = g_utf8_next_char(text);
    return !*text;
}

GString *saved_on_windows(const char *text)
{
    GString *saved = g_string_new(g_str_has_prefix(text, "\xEF\xBB\xBF") ? "" : "\xEF\xBB\xBF");
    for (const char *at = text; *at; at++) {
        if (*at == '\n' && (at == text || at[-1] != '\r'))
            g_string_append_c(saved, '\r');
        g_string_append_c(saved, *at);
    }
    return saved;
}

GString *as_block(const char *text, size_t length)
{
    GString *block = g_string_new_len(text, (gssize)length);
    if (strlen(text) == length)
        g_strdelimit(block->str, "\n", '\0');
    return block;
}
