/* Doubly linked lists of the elements of an array, by index. Index 0 stands for none, so all zeros
 * is an empty list, and element 0 is never a member. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint32_t previous, next;
} list_link_t;

typedef struct {
    uint32_t first, last, count;
} list_t;

/* Where the links are: one field of each element. */
typedef struct {
    char *first_link;
    size_t stride;
} list_links_t;

#define LIST_LINKS(array, field) ((list_links_t){(char *)&(array)->field, sizeof *(array)})

static inline list_link_t *list_link(list_links_t links, uint32_t index)
{
    return (list_link_t *)(void *)(links.first_link + index * links.stride);
}

static inline void list_append(list_t *list, list_links_t links, uint32_t index)
{
    *list_link(links, index) = (list_link_t){.previous = list->last};
    *(list->last ? &list_link(links, list->last)->next : &list->first) = index;
    list->last = index;
    list->count++;
}

static inline void list_remove(list_t *list, list_links_t links, uint32_t index)
{
    list_link_t link = *list_link(links, index);
    *(link.previous ? &list_link(links, link.previous)->next : &list->first) = link.next;
    *(link.next ? &list_link(links, link.next)->previous : &list->last) = link.previous;
    list->count--;
}
