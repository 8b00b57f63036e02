/*
 * The vector arithmetic of one path against GMP's big integers, with limbs at their bounds. Every
 * bound that a function expects is checked on every call, also where the point formulas make it.
 */
#pragma once

#include "crypto/cpu.h"
#include "support/unit.h"

#ifdef __x86_64__

#include <gmp.h>

#include "base/rng.h"
#include "crypto/lanes.h"

enum bound { EXACT, TIGHT, LOOSE };

struct field;
ROUTINE void check_bound(const struct field *number, enum bound bound);
#define EXPECT_TIGHT(number) check_bound(number, TIGHT)
#define EXPECT_LOOSE(number) check_bound(number, LOOSE)

#include "crypto/lanes_point.h"

#define ROUNDS 400
#define LANE_TEST(name) ROUTINE void name(void **fixture __attribute__((unused)))
#define FOR_EACH_LANE(lane) for (size_t lane = 0; (lane) < LANES; (lane)++)

static struct lg_rng rng = { 1 };
static mpz_t prime, d, x, y, z, t, u, v, expected, found;

ROUTINE uint64_t max_limb(size_t i, enum bound bound)
{
	uint64_t unit = limb_mask(i) + 1;

	if (bound == EXACT)
		return unit - 1;
	return LIMBS == 5 ? unit + (1 << 15) : (bound == LOOSE ? 3 : 1) * unit + (1 << 18);
}

ROUTINE void check_bound(const struct field *number, enum bound bound)
{
	for (size_t i = 0; i < LIMBS; i++) {
		uint64_t max = max_limb(i, bound);

		FOR_EACH_LANE (lane)
			if (number->limbs[i][lane] > max)
				fail_msg("limb %zu is past bound %d", i, bound);
	}
}

/* In the first lane every limb is at the bound. The others mix extremes with random limbs. */
ROUTINE void draw(struct field *number, enum bound bound)
{
	for (size_t i = 0; i < LIMBS; i++) {
		uint64_t max = max_limb(i, bound);

		FOR_EACH_LANE (lane) {
			uint64_t choices[] = { max, 0, limb_mask(i), max - lg_rng_below(&rng, 40),
					       lg_rng_below(&rng, max) };

			number->limbs[i][lane] = choices[lg_rng_below(
				&rng, LG_MIN(2 * lane + 1, LG_COUNT(choices)))];
		}
	}
}

ROUTINE void value_of(mpz_t value, const struct field *number, size_t lane)
{
	mpz_set_ui(value, 0);
	for (size_t i = LIMBS; i-- > 0;) {
		mpz_mul_2exp(value, value, limb_width(i));
		mpz_add_ui(value, value, number->limbs[i][lane]);
	}
}

/* It is within the bound, and is `expected` modulo p. */
ROUTINE void check(const struct field *number, size_t lane, enum bound bound)
{
	check_bound(number, bound);
	value_of(found, number, lane);
	assert_true(mpz_congruent_p(found, expected, prime));
}

ROUTINE void
check_operation(void (*operation)(struct field *, const struct field *, const struct field *),
		void (*model)(mpz_ptr, mpz_srcptr, mpz_srcptr), enum bound from, enum bound to)
{
	struct field a, b, result;

	for (size_t round = 0; round < ROUNDS; round++) {
		draw(&a, from);
		draw(&b, from);
		if (round == 0)
			a = zero;
		result = a;
		operation(&result, &result, &b);
		FOR_EACH_LANE (lane) {
			value_of(x, &a, lane);
			value_of(y, &b, lane);
			model(expected, x, y);
			check(&result, lane, to);
		}
	}
}

LANE_TEST(sums_differences_and_products_are_right_and_within_their_bounds)
{
	check_operation(add, mpz_add, TIGHT, LOOSE);
	check_operation(subtract, mpz_sub, TIGHT, LOOSE);
	check_operation(multiply, mpz_mul, LOOSE, TIGHT);
}

LANE_TEST(loose_numbers_are_squared_and_tightened)
{
	struct field a, squared, tightened;

	for (size_t round = 0; round < ROUNDS; round++) {
		draw(&a, LOOSE);
		squared = tightened = a;
		square(&squared, &squared);
		tighten(&tightened);
		FOR_EACH_LANE (lane) {
			value_of(expected, &a, lane);
			check(&tightened, lane, TIGHT);
			mpz_mul(expected, expected, expected);
			check(&squared, lane, TIGHT);
		}
	}
}

LANE_TEST(the_normal_form_is_the_remainder_also_on_either_side_of_p)
{
	struct field a, normal;

	for (size_t round = 0; round < ROUNDS; round++) {
		draw(&a, TIGHT);
		/* The second lane runs from p - 181 to p + 218. */
		for (size_t i = 0; i < LIMBS; i++)
			a.limbs[i][1] = limb_mask(i) + (i == 0 ? round - 199 : 0);
		normalise(&normal, &a);
		FOR_EACH_LANE (lane) {
			value_of(expected, &a, lane);
			check(&normal, lane, EXACT);
			assert_true(mpz_cmp(found, prime) < 0);
			assert_int_equal(are_equal(&a, &zero)[lane] != 0, mpz_sgn(found) == 0);
			assert_true(are_equal(&a, &normal)[lane]);
		}
	}
}

LANE_TEST(numbers_that_differ_in_any_limb_are_not_equal)
{
	for (size_t i = 0; i < LIMBS; i++) {
		struct field a = zero;

		a.limbs[i][i % LANES] = 1;
		FOR_EACH_LANE (lane)
			assert_int_equal(are_equal(&a, &zero)[lane] == 0, lane == i % LANES);
	}
}

LANE_TEST(a_table_gives_each_lane_back_the_limbs_of_its_entry)
{
	struct entry table[LANES];
	struct field in[COORDINATES], out[COORDINATES], last[COORDINATES];

	for (size_t i = 0; i < COORDINATES; i++)
		draw(&in[i], LOOSE);
	store(table, LANE_NUMBERS, in);
	load(out, table, LANES - 1 - LANE_NUMBERS);
	load_in_all_lanes(last, &table[LANES - 1]);
	for (size_t i = 0; i < COORDINATES; i++) {
		for (size_t j = 0; j < LIMBS; j++) {
			FOR_EACH_LANE (lane) {
				assert_int_equal(out[i].limbs[j][lane],
						 in[i].limbs[j][LANES - 1 - lane]);
				assert_int_equal(last[i].limbs[j][lane], in[i].limbs[j][LANES - 1]);
			}
		}
	}
}

/* The formulas are polynomials, so they can be checked on coordinates that are no point's. */

ROUTINE void draw_point(union point *p)
{
	for (size_t i = 0; i < COORDINATES; i++)
		draw(&p->all[i], TIGHT);
}

ROUTINE void product_of(mpz_t product, const struct field *a, const struct field *b, size_t lane)
{
	value_of(product, a, lane);
	value_of(found, b, lane);
	mpz_mul(product, product, found);
}

/* Both formulas end in (EF, GH, FG, EH). Here E, F, G and H are in x, y, z and t. */
ROUTINE void check_point(const union point *p, size_t lane, unsigned long scale)
{
	mpz_srcptr factors[COORDINATES][2] = { { x, y }, { z, t }, { y, z }, { x, t } };

	for (size_t i = 0; i < COORDINATES; i++) {
		mpz_mul(expected, factors[i][0], factors[i][1]);
		mpz_mul_ui(expected, expected, scale);
		check(&p->all[i], lane, TIGHT);
	}
}

ROUTINE void check_addition(const union point *sum, const union point *p, const union point *q,
			    size_t lane, long sign)
{
	product_of(x, &p->x, &q->y, lane);
	product_of(u, &p->y, &q->x, lane);
	mpz_mul_si(u, u, sign);
	mpz_add(x, x, u);
	product_of(t, &p->y, &q->y, lane);
	product_of(u, &p->x, &q->x, lane);
	mpz_mul_si(u, u, sign);
	mpz_add(t, t, u);
	product_of(u, &p->t, &q->t, lane);
	mpz_mul_si(u, u, sign);
	mpz_mul(u, u, d);
	product_of(v, &p->z, &q->z, lane);
	mpz_sub(y, v, u);
	mpz_add(z, v, u);
	check_point(sum, lane, 4);
}

LANE_TEST(points_at_the_bounds_are_added_and_subtracted)
{
	union point p, q, sum;
	union addend addend;

	for (size_t round = 0; round < ROUNDS / 4; round++) {
		enum addend_kind kind = round % 4 < 2 ? ANY_Z : Z_IS_ONE;
		words negative = -((LANE_NUMBERS + round) & 1);

		draw_point(&p);
		draw_point(&q);
		if (kind == Z_IS_ONE)
			from_constant(&q.z, number_one);
		make_addend(&addend, &q);
		negate_if(negative, &addend);
		sum = p;
		add_to(&sum, &addend, kind);
		FOR_EACH_LANE (lane)
			check_addition(&sum, &p, &q, lane, negative[lane] != 0 ? -1 : 1);
	}
}

LANE_TEST(points_at_the_bounds_are_doubled)
{
	union point p, doubled;

	for (size_t round = 0; round < ROUNDS / 4; round++) {
		draw_point(&p);
		doubled = p;
		double_times(&doubled, 1);
		FOR_EACH_LANE (lane) {
			product_of(u, &p.x, &p.x, lane);
			product_of(v, &p.y, &p.y, lane);
			mpz_add(t, u, v);
			mpz_sub(z, u, v);
			product_of(x, &p.x, &p.y, lane);
			mpz_mul_si(x, x, -2);
			product_of(y, &p.z, &p.z, lane);
			mpz_mul_ui(y, y, 2);
			mpz_add(y, y, z);
			check_point(&doubled, lane, 1);
		}
	}
}

/* Whether the 256 bits are a canonical encoding. If they are, `p` must be their point. */
ROUTINE bool check_decoding(const union point *p, const struct encoded *encoded, size_t lane)
{
	uint64_t bits[4];

	for (size_t i = 0; i < LG_COUNT(bits); i++)
		bits[i] = encoded->parts[i][lane];
	mpz_import(y, LG_COUNT(bits), -1, sizeof *bits, 0, 0, bits);

	int sign = mpz_tstbit(y, 255);

	mpz_clrbit(y, 255);
	mpz_mul(u, y, y);
	mpz_mul(v, u, d);
	mpz_add_ui(v, v, 1);
	mpz_invert(v, v, prime);
	mpz_sub_ui(u, u, 1);
	mpz_mul(u, u, v);

	int symbol = mpz_legendre(u, prime);

	if (mpz_cmp(y, prime) >= 0 || symbol < 0 || (symbol == 0 && sign == 1))
		return false;
	value_of(x, &p->x, lane);
	mpz_mod(x, x, prime);
	assert_int_equal(mpz_tstbit(x, 0), sign);
	mpz_mul(t, x, x);
	assert_true(mpz_congruent_p(t, u, prime));
	mpz_set(expected, y);
	check(&p->y, lane, TIGHT);
	mpz_mul(expected, x, y);
	check(&p->t, lane, TIGHT);
	mpz_set_ui(expected, 1);
	check(&p->z, lane, TIGHT);
	return true;
}

/* The 24 lowest and 24 highest values of y, which pass p, and 24 random ones, with either sign. */
LANE_TEST(just_the_canonical_encodings_are_decoded)
{
	struct encoded encoded[2];
	union point points[2];
	size_t canonical = 0;

	for (size_t first = 0; first < 2 * 3 * 2 * 24; first += LANES) {
		size_t place = first / 24 % 2, sign = first / 48 % 2, kind = first / 96;
		struct encoded *tried = &encoded[place];
		words number = LANE_NUMBERS + first % 24;

		for (size_t i = 0; i < LG_COUNT(tried->parts); i++) {
			encoded[1 - place].parts[i] = in_all_lanes(number_one[i]);
			tried->parts[i] =
				(i == 0 ? number : in_all_lanes(0)) ^ -(uint64_t)(kind == 1);
		}
		if (kind == 2)
			lg_rng_fill(&rng, tried, sizeof *tried);
		tried->parts[3] = (tried->parts[3] & INT64_MAX) | sign << 63;

		words verdicts = decode_two(points, encoded);

		FOR_EACH_LANE (lane) {
			assert_int_equal(verdicts[lane] != 0,
					 check_decoding(&points[place], tried, lane));
			canonical += verdicts[lane] != 0;
		}
	}
	assert_in_range(canonical, 80, 160);
}

static int test_the_path(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sums_differences_and_products_are_right_and_within_their_bounds),
		cmocka_unit_test(loose_numbers_are_squared_and_tightened),
		cmocka_unit_test(the_normal_form_is_the_remainder_also_on_either_side_of_p),
		cmocka_unit_test(numbers_that_differ_in_any_limb_are_not_equal),
		cmocka_unit_test(a_table_gives_each_lane_back_the_limbs_of_its_entry),
		cmocka_unit_test(points_at_the_bounds_are_added_and_subtracted),
		cmocka_unit_test(points_at_the_bounds_are_doubled),
		cmocka_unit_test(just_the_canonical_encodings_are_decoded),
	};

	mpz_inits(prime, d, x, y, z, t, u, v, expected, found, NULL);
	mpz_ui_pow_ui(prime, 2, 255);
	mpz_sub_ui(prime, prime, 19);
	mpz_set_ui(d, 121666);
	mpz_invert(d, d, prime);
	mpz_mul_si(d, d, -121665);
	return cmocka_run_group_tests(tests, NULL, NULL);
}

#endif

TEST(the_processor_has_this_path)
{
	skip();
}

int main(void)
{
	const struct CMUnitTest skipped[] = { cmocka_unit_test(the_processor_has_this_path) };

#ifdef __x86_64__
	if (lg_cpu_path() >= PATH)
		return test_the_path();
#endif
	return cmocka_run_group_tests(skipped, NULL, NULL);
}
