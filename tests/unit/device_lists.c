/* The ports that each library's variable selects. */
#include "checks/device_lists.h"
#include "tests/unit/unit.h"

#define EVERY "mlx5_0:1, mlx5_0:2, mlx5_1:1, mlx5_10:1"

static void assert_selects(Variable name, const char *value, const char *wanted)
{
    static const struct {
        const char *device;
        int number;
    } ports[] = {{"mlx5_0", 1}, {"mlx5_0", 2}, {"mlx5_1", 1}, {"mlx5_10", 1}};
    const ListSyntax *syntax = LIST_SYNTAXES;
    while (syntax->variable != name)
        syntax++;
    g_auto(DeviceList) list = device_list_parse(syntax, value);
    g_autoptr(GString) found = g_string_new(NULL);
    EACH_ROW(port, ports)
        if (device_list_selects(&list, port->device, port->number))
            text_list_add(found, text_phrase("%s:%d", port->device, port->number).text);
    assert_string_equal(found->str, wanted);
}

TEST(a_variable_that_is_empty_or_not_set_selects_everything)
{
    for (const ListSyntax *syntax = LIST_SYNTAXES; syntax->variable; syntax++) {
        assert_selects(syntax->variable, NULL, EVERY);
        assert_selects(syntax->variable, "", EVERY);
    }
}

TEST(ucx_takes_exact_names_and_ranges)
{
    assert_selects(VAR_UCX_NET_DEVICES, "all", EVERY);
    assert_selects(VAR_UCX_NET_DEVICES, "mlx5_0:2,mlx5_1,eth0", "mlx5_0:2, mlx5_1:1");
    assert_selects(VAR_UCX_NET_DEVICES, "^mlx5_0", "mlx5_1:1, mlx5_10:1");
    assert_selects(VAR_UCX_NET_DEVICES, "mlx5_[1-10]:1", "mlx5_1:1, mlx5_10:1");
    assert_selects(VAR_UCX_NET_DEVICES, "mlx5,mlx5_*,MLX5_0:1,mlx5_[2-9],mlx5_[0-", "");
}

TEST(nccl_takes_prefixes_unless_told_otherwise)
{
    assert_selects(VAR_NCCL_IB_HCA, "mlx5_1", "mlx5_1:1, mlx5_10:1");
    assert_selects(VAR_NCCL_IB_HCA, "=mlx5_1", "mlx5_1:1");
    assert_selects(VAR_NCCL_IB_HCA, "^=mlx5_1,mlx5_0:1:0", "mlx5_0:2, mlx5_10:1");
    assert_selects(VAR_NCCL_IB_HCA, "^mlx5", "");
    assert_selects(VAR_NCCL_IB_HCA, "all", "");
}

TEST(other_libraries)
{
    assert_selects(VAR_MV2_IBA_HCA, "mlx5_1:mlx5_10", "mlx5_1:1, mlx5_10:1");
    assert_selects(VAR_OMPI_MCA_btl_openib_if_include, "mlx5_0:2,mlx5_1", "mlx5_0:2, mlx5_1:1");
    assert_selects(VAR_FI_VERBS_DEVICE_NAME, "mlx5_1", "mlx5_1:1, mlx5_10:1");
    assert_selects(VAR_PSM3_NIC, "MLX5_1?", "mlx5_10:1");
    assert_selects(VAR_PSM3_NIC, "7", EVERY);
    assert_selects(VAR_PSM3_NIC, "any", EVERY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_variable_that_is_empty_or_not_set_selects_everything),
        cmocka_unit_test(ucx_takes_exact_names_and_ranges),
        cmocka_unit_test(nccl_takes_prefixes_unless_told_otherwise),
        cmocka_unit_test(other_libraries),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
