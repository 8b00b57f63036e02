/* The two checks of signatures that vector_code.h describes: lane by lane, and in one sum. */
#pragma once

#include "base/memory.h"
#include "base/shortage.h"
#include "crypto/lanes_point.h"
#include "crypto/vector_code.h"

#define SCALAR_BITS 256
#define WEIGHT_BITS 128
#define NARROW_WINDOW 4
#define WIDE_WINDOW 8
/* The digits of a window run from minus this to a little less than plus this. */
#define MAX_DIGIT(bits) (LG_DIGIT_BIAS % (1U << (bits)))

/* The point with y = 4/5 and an odd x. */
static const uint64_t minus_base[4] = { 0x6666666666666658, 0x6666666666666666, 0x6666666666666666,
					0xe666666666666666 };

/* The word of a scalar that has this bit, shifted so that the bit comes first. */
STEP uint64_t bits_from(const struct lg_digits *scalar, size_t bit)
{
	return scalar->words[bit / 64] >> bit % 64;
}

/* The size of the digit in the lowest `bits` of each lane. The mask says where it is negative. */
STEP words digit_of(words window, size_t bits, words *negative)
{
	words digit = (window & ((1U << bits) - 1)) - MAX_DIGIT(bits);

	*negative = -(digit >> 63);
	return (digit ^ *negative) - *negative;
}

/* Where each lane has its own entry `number`, in a table that has one for every lane. */
STEP words own_entry(words number)
{
	return number * LANES + LANE_NUMBERS;
}

/*
 * A table aligned for vectors, inside *memory, which the caller frees. It is aligned by hand
 * because aligned_alloc leaves scraps on both sides, which keep a freed table from being reused.
 */
static struct entry *new_entries(size_t count, void **memory)
{
	uint8_t *bytes = *memory = lg_realloc(NULL, count + 1, sizeof(struct entry));

	return (void *)(bytes + -(uintptr_t)bytes % sizeof(words));
}

/* Stores 0 to `max` times a decoded point, as addends, from `index` on and `stride` apart. */
ROUTINE void store_multiples(struct entry *table, words index, size_t stride, const union point *p,
			     size_t max)
{
	union addend once, addend;
	union point multiple;

	set_neutral(&multiple);
	make_addend(&addend, &multiple);
	store(table, index, addend.all);
	make_addend(&once, p);
	store(table, index + stride, once.all);
	multiple = *p;
	for (size_t times = 2; times <= max; times++) {
		add_to(&multiple, &once, Z_IS_ONE);
		make_addend(&addend, &multiple);
		store(table, index + times * stride, addend.all);
	}
}

/* Entry n is [n](-B), and entry 1 has z = 1. Threads that race to make it keep the first. */
ROUTINE const struct entry *base_multiples(void)
{
	static _Atomic(struct entry *) shared;
	struct entry *kept = atomic_load(&shared);
	struct encoded encoded[2];
	union point points[2];

	if (kept != NULL)
		return kept;

	void *memory;
	struct entry *made = new_entries(MAX_DIGIT(WIDE_WINDOW) + 1, &memory);

	for (size_t i = 0; i < LG_COUNT(minus_base); i++)
		encoded[0].parts[i] = encoded[1].parts[i] = in_all_lanes(minus_base[i]);
	decode_two(points, encoded);
	store_multiples(made, in_all_lanes(0), 1, points, MAX_DIGIT(WIDE_WINDOW));
	if (atomic_compare_exchange_strong(&shared, &kept, made))
		return made;
	free(memory);
	return kept;
}

enum { KEY, COMMITMENT }; /* A and R */

/* The mask says where A and R are allowed. Lanes past `count` repeat the last equation. */
ROUTINE words decode_equations(union point points[2], const struct lg_equation *equations,
			       size_t count)
{
	struct encoded encoded[2];

	for (size_t lane = 0; lane < LANES; lane++) {
		const struct lg_equation *equation = &equations[LG_MIN(lane, count - 1)];

		for (size_t i = 0; i < LG_COUNT(equation->a); i++) {
			encoded[KEY].parts[i][lane] = equation->a[i];
			encoded[COMMITMENT].parts[i][lane] = equation->r[i];
		}
	}

	words canonical = decode_two(points, encoded);

	return canonical & ~has_small_order(&points[KEY]);
}

/* One signature in each lane. Both scalars are taken from the top down, and share the doublings. */
ROUTINE void check_lanes(const struct lg_equation *equations, size_t count, bool *holds)
{
	struct entry of_key[(MAX_DIGIT(NARROW_WINDOW) + 1) * LANES];
	const struct entry *of_base = base_multiples();
	union point points[2], sum;
	union addend addend;
	words allowed = decode_equations(points, equations, count);

	store_multiples(of_key, LANE_NUMBERS, LANES, &points[KEY], MAX_DIGIT(NARROW_WINDOW));
	set_neutral(&sum);
	for (size_t bit = SCALAR_BITS; bit > 0;) {
		words times_a = { 0 }, times_b = { 0 }, negative;

		bit -= NARROW_WINDOW;
		for (size_t lane = 0; lane < count; lane++) {
			times_a[lane] = bits_from(&equations[lane].times_a, bit);
			times_b[lane] = bits_from(&equations[lane].times_b, bit);
		}
		load(addend.all, of_key, own_entry(digit_of(times_a, NARROW_WINDOW, &negative)));
		negate_if(negative, &addend);
		double_times(&sum, NARROW_WINDOW);
		add_to(&sum, &addend, ANY_Z);
		if (bit % WIDE_WINDOW == 0) {
			load(addend.all, of_base, digit_of(times_b, WIDE_WINDOW, &negative));
			negate_if(negative, &addend);
			add_to(&sum, &addend, ANY_Z);
		}
	}
	add_point(&sum, &points[COMMITMENT]);
	allowed &= has_small_order(&sum);
	for (size_t lane = 0; lane < count; lane++)
		holds[lane] = allowed[lane] != 0;
}

/*
 * One sum, by buckets. A pass takes LANES neighbouring windows of every scalar, one in each lane.
 * Each lane adds each point to the bucket of its digit, and then adds up n times bucket n.
 */

/* From this many on, the fewer passes of wide windows outweigh their many buckets. */
#define MIN_FOR_WIDE_WINDOWS 160

struct sum {
	const struct lg_equation *equations;
	size_t count;
	const struct lg_digits *times_b;
	size_t bits;	       /* of a window */
	struct entry *addends; /* A and R of each equation, in turn */
	struct entry *buckets; /* bucket 0 takes the points whose digit is 0, and is never read */
};

ROUTINE bool decode_all(struct sum *sum)
{
	union point points[2];
	union addend addend;

	for (size_t first = 0; first < sum->count; first += LANES) {
		words allowed =
			decode_equations(points, &sum->equations[first], sum->count - first);

		for (size_t lane = 0; lane < LANES; lane++)
			if (allowed[lane] == 0)
				return false;
		for (size_t i = 0; i < LG_COUNT(points); i++) {
			make_addend(&addend, &points[i]);
			store(sum->addends, (first + LANE_NUMBERS) * 2 + i, addend.all);
		}
	}
	return true;
}

/* The point has z = 1. `windows` are those of its scalar that this pass takes. */
ROUTINE void add_to_buckets(struct sum *sum, const struct entry *point, uint64_t windows)
{
	words own_window = in_all_lanes(windows) >> LANE_NUMBERS * sum->bits, negative;
	words index = own_entry(digit_of(own_window, sum->bits, &negative));
	union point bucket;
	union addend addend;

	load(bucket.all, sum->buckets, index);
	load_in_all_lanes(addend.all, point);
	negate_if(negative, &addend);
	add_to(&bucket, &addend, Z_IS_ONE);
	store(sum->buckets, index, bucket.all);
}

ROUTINE void fill_buckets(struct sum *sum, size_t bit)
{
	union point neutral;

	set_neutral(&neutral);
	for (size_t digit = 0; digit <= MAX_DIGIT(sum->bits); digit++)
		store(sum->buckets, own_entry(in_all_lanes(digit)), neutral.all);
	add_to_buckets(sum, &base_multiples()[1], bits_from(sum->times_b, bit));
	for (size_t i = 0; i < sum->count; i++) {
		const struct lg_equation *equation = &sum->equations[i];

		add_to_buckets(sum, &sum->addends[2 * i + KEY], bits_from(&equation->times_a, bit));
		if (bit < WEIGHT_BITS)
			add_to_buckets(sum, &sum->addends[2 * i + COMMITMENT],
				       bits_from(&equation->times_r, bit));
	}
}

/* Bucket n is in the last n of the running sums, and so is added n times. */
ROUTINE void add_buckets(union point *total, const struct sum *sum)
{
	union point running, bucket;

	set_neutral(&running);
	for (size_t digit = MAX_DIGIT(sum->bits); digit > 0; digit--) {
		load(bucket.all, sum->buckets, own_entry(in_all_lanes(digit)));
		add_point(&running, &bucket);
		add_point(total, &running);
	}
}

/* Each lane stands one window above the lane before it. Afterwards all hold the whole sum. */
ROUTINE void join_lanes(union point *total, size_t bits)
{
	struct entry lanes[LANES];
	union point lane_total;

	store(lanes, LANE_NUMBERS, total->all);
	set_neutral(total);
	for (size_t lane = LANES; lane-- > 0;) {
		double_times(total, bits);
		load_in_all_lanes(lane_total.all, &lanes[lane]);
		add_point(total, &lane_total);
	}
}

ROUTINE bool sum_has_small_order(struct sum *sum)
{
	size_t bits_per_pass = LANES * sum->bits;
	union point total;

	set_neutral(&total);
	for (size_t bit = SCALAR_BITS; bit > 0;) {
		if (bit < SCALAR_BITS)
			double_times(&total, bits_per_pass);
		bit -= bits_per_pass;
		fill_buckets(sum, bit);
		add_buckets(&total, sum);
	}
	join_lanes(&total, sum->bits);
	return has_small_order(&total)[0] != 0;
}

ROUTINE bool check_sum(const struct lg_equation *equations, size_t count,
		       const struct lg_digits *times_b)
{
	size_t bits = count < MIN_FOR_WIDE_WINDOWS ? NARROW_WINDOW : WIDE_WINDOW;
	size_t buckets = (MAX_DIGIT(bits) + 1) * LANES, addends = 2 * (count + LANES);
	void *memory;
	struct entry *entries = new_entries(buckets + addends, &memory);
	struct sum sum = { equations, count, times_b, bits, entries + buckets, entries };
	bool holds = decode_all(&sum) && sum_has_small_order(&sum);

	free(memory);
	return holds;
}
