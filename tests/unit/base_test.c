#include "base/buffer.h"
#include "base/cursor.h"
#include "base/intern.h"
#include "tests/unit/test.h"

TEST(cursor_stops_at_the_end)
{
	struct cursor in = cursor_over("\x01\x02\x03"
				       "ab\0cd",
				       8);
	assert_int_equal(cursor_u8(&in), 1);
	assert_int_equal(cursor_u16(&in), 0x0302);
	assert_string_equal(cursor_string(&in), "ab");
	assert_false(in.overrun);
	assert_string_equal(cursor_string(&in), "");
	assert_int_equal(cursor_u64(&in), 0);

	struct error error;
	assert_false(cursor_check(&in, "the record", &error));
	assert_string_equal(error.message, "the record is cut short");
}

TEST(cursor_refuses_a_count_that_overflows)
{
	struct cursor in = cursor_over("12345678", 8);
	assert_null(cursor_items(&in, BIT(61) + 1, 8));
	assert_true(in.overrun);
}

TEST(table_keeps_its_entries_as_it_grows)
{
	struct table table = { 0 };
	for (uint64_t i = 0; i < 1000; i++)
		table_at(&table, i, i % 3)->value += i + 1;
	for (uint64_t i = 0; i < 1000; i++) {
		assert_int_equal(table_at(&table, i, i % 3)->value, i + 1);
		assert_null(table_find(&table, i, 3));
	}
	assert_int_equal(table.count, 1000);
	table_deinit(&table);
}

TEST(equal_strings_get_one_number)
{
	struct interner names = { 0 };
	assert_int_equal(intern(&names, "main", 4), 0);
	assert_int_equal(intern(&names, "", 0), 1);
	assert_int_equal(intern(&names, "main.cold", 4), 0);
	assert_string_equal(names.strings.items[0].bytes, "main");
	interner_deinit(&names);
}

TEST(numbers_are_aligned_to_the_right)
{
	struct buffer out = { 0 };
	buffer_hex(&out, 0xbeef, 6);
	buffer_signed(&out, INT64_MIN, 21);
	buffer_printf(&out, "|%s|", "x");
	buffer_decimal(&out, UINT64_MAX, 0);
	assert_string_equal(buffer_text(&out),
			    "  beef -9223372036854775808|x|18446744073709551615");
	buffer_deinit(&out);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cursor_stops_at_the_end),
		cmocka_unit_test(cursor_refuses_a_count_that_overflows),
		cmocka_unit_test(table_keeps_its_entries_as_it_grows),
		cmocka_unit_test(equal_strings_get_one_number),
		cmocka_unit_test(numbers_are_aligned_to_the_right),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
