/* The layout of collections.deque, which no header of CPython declares. */
#pragma once

/* The words after the object's header. */
enum deque_word {
    DEQUE_LENGTH = 0,
    DEQUE_FIRST_BLOCK = 1,
    DEQUE_FIRST_INDEX = 3, /* of the leftmost item, in the first block */
};

/* A block has a link to the left, the items, and a link to the right. */
#define DEQUE_BLOCK_ITEMS 64
