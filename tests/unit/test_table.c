#include "unit.h"

#include "report/table.h"

TEST(cells_stay_text_in_every_layout)
{
    Table table = {.align = "lr", .indent = 1};
    table_headings(&table, "Name|N");
    table_cell(&table, "日本");
    table_styled(&table, STYLE_BAD, "%d", 100);
    table_cell(&table, "<b>|\033");
    Buffer out = {0};
    table_text(&table, false, &out);
    assert_string_equal(buffer_text(&out), " Name        N\n 日本      100\n <b>|\\x1b\n");
    out.length = 0;
    table_markdown(&table, &out);
    assert_string_equal(buffer_text(&out),
                        "| Name | N |\n|---|---:|\n| 日本 | 100 |\n| \\<b\\>\\|\\\\x1b |  |\n");
    out.length = 0;
    table_html(&table, &out);
    assert_non_null(strstr(buffer_text(&out), "<td class=\"l\">&lt;b&gt;|\\x1b</td>"));
    buffer_free(&out);
    table_free(&table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(cells_stay_text_in_every_layout)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
