/* A doubly linked list whose nodes lie inside the items. It owns nothing; zeroed, it is empty. */
#pragma once

#include "base/common.h"

struct lg_list_node {
	struct lg_list_node *previous, *next;
};

struct lg_list {
	struct lg_list_node *first, *last;
	size_t count;
};

/* Puts `node` ahead of `before`, or last if that is NULL. */
void lg_list_insert(struct lg_list *list, struct lg_list_node *node, struct lg_list_node *before);
void lg_list_append(struct lg_list *list, struct lg_list_node *node);
void lg_list_remove(struct lg_list *list, struct lg_list_node *node);
/* Removes and returns the first node, or NULL. */
struct lg_list_node *lg_list_pop(struct lg_list *list);

static inline void *lg_list_item(struct lg_list_node *node, size_t offset)
{
	return node == NULL ? NULL : (char *)node - offset;
}

/* The item that holds `node` as `member`, or NULL for NULL. */
#define LG_LIST_ITEM(node, type, member) ((type *)lg_list_item((node), offsetof(type, member)))

/* Declares `item`. The body may remove and free it, but no other item. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot be put in parentheses */
#define LG_LIST_FOR_EACH(type, item, list, member)                                                 \
	for (type *item = LG_LIST_ITEM((list)->first, type, member), *item##_next = NULL;          \
	     item != NULL && (item##_next = LG_LIST_ITEM(item->member.next, type, member), true);  \
	     item = item##_next)
/* NOLINTEND(bugprone-macro-parentheses) */
