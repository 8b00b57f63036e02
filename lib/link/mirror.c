#include "link/mirror.h"

/* Half of the 16 places that a peer has for us in its queue. */
#define LONGEST_BURST 8

struct lg_rate lg_mirror_rate(struct lg_rate theirs)
{
	/* The part of their capacity that we leave unused absorbs what the network bunches up. */
	return (struct lg_rate){ .capacity = LG_MIN(theirs.capacity / 2, LONGEST_BURST),
				 .per_second = theirs.per_second - theirs.per_second / 5 };
}
