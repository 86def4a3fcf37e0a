/* Runs a fuzz target without libFuzzer: on each file of a folder, then on seeded mutations of those files. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/each.h"
#include "tests/fuzz/fuzz.h"

#define SEED 1
#define MUTATIONS 5000

static GString *input;

static void show_input(G_GNUC_UNUSED int number)
{
    static const char heading[] = "The input was:\n";
    if (write(STDERR_FILENO, heading, sizeof heading - 1) < 0 ||
        write(STDERR_FILENO, input->str, input->len) < 0)
        _exit(EXIT_FAILURE);
}

static size_t up_to(GRand *dice, size_t most)
{
    return g_rand_int_range(dice, 0, (gint32)most + 1);
}

static void mutate(GRand *dice, const GString *donor)
{
    static const char marks[] = "\0\n\r\t \"#%(),-./09:;=@[\\]^\x80\xFF";
    size_t at = up_to(dice, input->len), from = up_to(dice, donor->len);
    size_t cut = up_to(dice, MIN(input->len - at, 8)), taken = up_to(dice, MIN(donor->len - from, 80));
    g_string_erase(input, (gssize)at, (gssize)cut);
    if (g_rand_boolean(dice))
        g_string_insert_c(input, (gssize)at, marks[up_to(dice, sizeof marks - 2)]);
    else if (up_to(dice, 7))
        g_string_insert_len(input, (gssize)at, donor->str + from, (gssize)taken);
    else
        g_string_truncate(input, at);
}

static void free_string(void *string)
{
    g_string_free(string, TRUE);
}

static GPtrArray *read_seeds(const char *folder)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));)
        g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
    g_ptr_array_sort(paths, text_compare_naturally);
    GPtrArray *seeds = g_ptr_array_new_with_free_func(free_string);
    EACH(const char, path, paths) {
        g_autofree char *content = NULL;
        gsize length;
        if (g_file_get_contents(path, &content, &length, NULL))
            g_ptr_array_add(seeds, g_string_new_len(content, (gssize)length));
    }
    return seeds;
}

int main(int count, char **arguments)
{
    g_autoptr(GPtrArray) seeds = read_seeds(count == 2 ? arguments[1] : "");
    if (seeds->len == 0) {
        fprintf(stderr, "Usage: %s FOLDER-OF-INPUTS\n", arguments[0]);
        return EXIT_FAILURE;
    }
    g_autoptr(GRand) dice = g_rand_new_with_seed(SEED);
    input = g_string_new(NULL);
    signal(SIGABRT, show_input);
    for (guint round = 0; round < seeds->len + MUTATIONS; round++) {
        const GString *seed = seeds->pdata[round % seeds->len];
        g_string_append_len(g_string_truncate(input, 0), seed->str, (gssize)seed->len);
        for (size_t edits = round < seeds->len ? 0 : 1 + up_to(dice, 3); edits > 0; edits--)
            mutate(dice, seeds->pdata[up_to(dice, seeds->len - 1)]);
        LLVMFuzzerTestOneInput((const uint8_t *)input->str, input->len);
    }
    return EXIT_SUCCESS;
}
