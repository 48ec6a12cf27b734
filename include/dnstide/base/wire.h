/* Big-endian fields, and a cursor that cannot overrun its bytes. A read past the end yields zeros
 * and sets `overrun` for good, so a parser checks once, at its end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static inline uint16_t wire_load_u16(const uint8_t *at)
{
    return (uint16_t)(at[0] << 8 | at[1]);
}

static inline uint32_t wire_load_u32(const uint8_t *at)
{
    return (uint32_t)wire_load_u16(at) << 16 | wire_load_u16(at + 2);
}

static inline void wire_store_u16(uint8_t *at, uint16_t value)
{
    at[0] = (uint8_t)(value >> 8);
    at[1] = (uint8_t)value;
}

static inline void wire_store_u32(uint8_t *at, uint32_t value)
{
    wire_store_u16(at, (uint16_t)(value >> 16));
    wire_store_u16(at + 2, (uint16_t)value);
}

typedef struct {
    const uint8_t *at;
    size_t left;
    bool overrun;
} wire_t;

static inline wire_t wire_over(const uint8_t *bytes, size_t size)
{
    return (wire_t){.at = bytes, .left = size};
}

/* Steps over `size` bytes and returns their start, or NULL if there are fewer. */
static inline const uint8_t *wire_take(wire_t *wire, size_t size)
{
    if (size > wire->left) {
        wire->left = 0;
        wire->overrun = true;
        return NULL;
    }
    const uint8_t *start = wire->at;
    wire->at += size;
    wire->left -= size;
    return start;
}

static inline uint8_t wire_u8(wire_t *wire)
{
    const uint8_t *at = wire_take(wire, 1);
    return at ? *at : 0;
}

static inline uint16_t wire_u16(wire_t *wire)
{
    const uint8_t *at = wire_take(wire, 2);
    return at ? wire_load_u16(at) : 0;
}

static inline uint32_t wire_u32(wire_t *wire)
{
    const uint8_t *at = wire_take(wire, 4);
    return at ? wire_load_u32(at) : 0;
}
