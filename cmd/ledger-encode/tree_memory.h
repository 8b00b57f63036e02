/*
 * Memory for jansson that is carved from large pieces. A line's tree is made of small parts, and
 * malloc would add a sixth to them.
 */
#pragma once

/* From here on, jansson takes its memory here. */
void tree_memory_start(void);
/* Frees every value that jansson has made since. */
void tree_memory_clear(void);
