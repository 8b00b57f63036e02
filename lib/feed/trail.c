#include "feed/trail.h"

struct lg_feed_link lg_feed_trail_head(const struct lg_feed_trail *trail)
{
	return trail->count > 0 ? trail->steps[trail->count - 1] : (struct lg_feed_link){ 0 };
}

struct lg_feed_link lg_feed_trail_find(const struct lg_feed_trail *trail, uint64_t seqno)
{
	for (size_t i = trail->count; i > 0 && trail->steps[i - 1].seqno >= seqno; i--)
		if (trail->steps[i - 1].seqno == seqno)
			return trail->steps[i - 1];
	return (struct lg_feed_link){ 0 };
}

void lg_feed_trail_extend(struct lg_feed_trail *trail, const struct lg_feed_entry *entry)
{
	while (lg_feed_trail_head(trail).seqno > lg_feed_entry_skip_link(entry)->seqno)
		trail->count--;
	trail->steps[trail->count++] = entry->self;
	trail->ended = lg_feed_entry_ends(entry);
}
