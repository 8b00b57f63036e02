#include "base/list.h"

void lg_list_insert(struct lg_list *list, struct lg_list_node *node, struct lg_list_node *before)
{
	struct lg_list_node *after = before != NULL ? before->previous : list->last;

	*node = (struct lg_list_node){ .previous = after, .next = before };
	*(after != NULL ? &after->next : &list->first) = node;
	*(before != NULL ? &before->previous : &list->last) = node;
	list->count++;
}

void lg_list_append(struct lg_list *list, struct lg_list_node *node)
{
	lg_list_insert(list, node, NULL);
}

void lg_list_remove(struct lg_list *list, struct lg_list_node *node)
{
	*(node->previous != NULL ? &node->previous->next : &list->first) = node->next;
	*(node->next != NULL ? &node->next->previous : &list->last) = node->previous;
	*node = (struct lg_list_node){ 0 };
	list->count--;
}

struct lg_list_node *lg_list_pop(struct lg_list *list)
{
	struct lg_list_node *node = list->first;

	if (node != NULL)
		lg_list_remove(list, node);
	return node;
}
