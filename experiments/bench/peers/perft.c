// The yardstick for perft: two players under the default rules, specialised by hand.
//
//   cc -O3 -march=native perft.c -o perft && ./perft brainy|bright|trapmove DEPTH TIMES < POSITIONS
//
// yardstick.py writes the positions, as hexadecimal numbers. Prints each position's count, and then
// the seconds. Every action but the last is played; the last ones are only counted.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef uint64_t u64;
typedef unsigned __int128 u128;

#define INLINE static inline __attribute__((always_inline))
#define EACH_BIT(bit, set) for (u64 bit##s = (set), bit; (bit = bit##s & -bit##s); bit##s ^= bit)
INLINE unsigned count(u64 b) { return __builtin_popcountll(b); }

// Got 'Em!: rows are 8 bits apart; `north` and `east` hold the grooves still empty.
static const u64 NORTH = 0x00007f7f7f7f7f7f, EAST = 0x003f3f3f3f3f3f3f;

INLINE u64 step(u64 from, u64 north, u64 east) {
    return (from & north) << 8 | (from >> 8 & north) | (from & east) << 1 | (from >> 1 & east);
}
INLINE u64 closed(u64 north, u64 east) { return ~(north | east | north << 8 | east << 1); }
INLINE u64 walk(u64 reach, u64 theirs, u64 north, u64 east, unsigned steps) {
    while (steps--) reach |= step(reach, north, east) & ~theirs;
    return reach;
}

static u64 brainy_walls(u64 north, u64 east, u64 mine, u64 theirs, int depth);

INLINE u64 brainy_moves(u64 north, u64 east, u64 mine, u64 theirs, int depth) {
    if ((mine | theirs) & closed(north, east)) return 0;
    u64 beside = step(mine, north, east), total = 0;
    u64 reach = walk(mine | (beside & ~theirs), theirs, north, east, 4 - count(beside));
    if (depth == 1) return count(reach);
    EACH_BIT(square, reach)
        total += depth == 2 ? count(north) + count(east) : brainy_walls(north, east, theirs, square, depth - 1);
    return total;
}
static u64 brainy_walls(u64 north, u64 east, u64 mine, u64 theirs, int depth) {
    if (depth == 1) return count(north) + count(east);
    u64 total = 0;
    EACH_BIT(wall, north) total += brainy_moves(north ^ wall, east, mine, theirs, depth - 1);
    EACH_BIT(wall, east) total += brainy_moves(north, east ^ wall, mine, theirs, depth - 1);
    return total;
}
static u64 brainy(const u64 *at, int depth) {
    return at[4] ? brainy_moves(at[0], at[1], at[2], at[3], depth) : brainy_walls(at[0], at[1], at[2], at[3], depth);
}

// Bright: an instruction has its kind in one byte and its colour or distance in the next.
enum { WALL = 1, MOVE, GHOST, REMOVE, KINDS = 19 };
#define THEN(first, kind, distance) ((first) | (u64)((kind) | (distance) << 8) << 16)
#define COLOUR(c) THEN(WALL | c << 8, MOVE, 1), THEN(WALL | c << 8, MOVE, 2), \
                  THEN(WALL | c << 8, MOVE, 3), THEN(WALL | c << 8, GHOST, 2)
static const u64 CARDS[KINDS] = {COLOUR(1), COLOUR(2), COLOUR(3), COLOUR(4), THEN(WALL, MOVE, 2),
                                 THEN(REMOVE, MOVE, 2), REMOVE | THEN(WALL, MOVE, 1) << 16};
static const u64 COLOURED[5] = {0x7f7f7f7f7f7f7f, 0x2a002402280254, 0x4a1144015401, 0x15200a2012002a,
                                0x40154011442900};

// Hands have two bits for each kind, and `kinds` has a bit for each kind in the deck.
typedef struct { u64 hand, other, kinds, turns_left; uint8_t deck[KINDS], discard[KINDS]; } Cards;

INLINE u64 held(u64 hand) { return (hand | hand >> 1) & 0x5555555555555555; }
static u64 bright_play(u64 north, u64 east, u64 mine, u64 theirs, u64 to_do, const Cards *cards, int depth);

// The card on the table is already among the discards.
static u64 bright_draws(u64 north, u64 east, u64 mine, u64 theirs, const Cards *cards, int depth) {
    if (cards->turns_left == 1) return 0;
    Cards next = *cards;
    if (!next.kinds) {
        for (int kind = 0; kind < KINDS; kind++) next.kinds |= (u64)(next.discard[kind] > 0) << kind;
        memcpy(next.deck, next.discard, KINDS);
        memset(next.discard, 0, KINDS);
    }
    u64 total = 0, kinds = next.kinds;
    if (depth == 1) return count(kinds) * count(held(cards->other));
    next.hand = cards->other, next.turns_left--;
    EACH_BIT(bit, kinds) {
        int kind = __builtin_ctzll(bit);
        next.kinds = --next.deck[kind] ? kinds : kinds ^ bit;
        next.other = cards->hand + (1ull << 2 * kind);
        total += bright_play(north, east, theirs, mine, 0, &next, depth);
        next.deck[kind]++;
    }
    return total;
}
INLINE u64 bright_reach(u64 north, u64 east, u64 mine, u64 theirs, u64 to_do) {
    unsigned steps = to_do >> 8 & 0xff;
    if ((to_do & 0xff) == MOVE) return walk(mine, theirs, north, east, steps);
    u64 first = step(mine, NORTH, EAST) & ~theirs, walked = step(mine, north, east) & ~theirs;
    return mine | first | ((step(first, north, east) | step(walked, NORTH, EAST)) & ~theirs);
}
INLINE void bright_grooves(u64 north, u64 east, u64 to_do, u64 *up, u64 *across) {
    u64 squares = COLOURED[to_do >> 8 & 0xff];
    *up = (to_do & 0xff) == WALL ? north & (squares | squares >> 8) : NORTH ^ north;
    *across = (to_do & 0xff) == WALL ? east & (squares | squares >> 1) : EAST ^ east;
}
// Goes on from an instruction, and counts the last action without a call.
INLINE u64 bright_next(u64 north, u64 east, u64 mine, u64 theirs, u64 to_do, const Cards *cards, int depth) {
    if ((mine | theirs) & closed(north, east)) return 0;
    if (!to_do) {
        if (depth == 1 && cards->kinds && cards->turns_left > 1) return count(cards->kinds) * count(held(cards->other));
        return bright_draws(north, east, mine, theirs, cards, depth);
    }
    if (depth == 1) {
        u64 kind = to_do & 0xff, up, across;
        if (kind == MOVE || kind == GHOST) return count(bright_reach(north, east, mine, theirs, to_do));
        bright_grooves(north, east, to_do, &up, &across);
        if (up | across) return count(up) + count(across) + (kind == REMOVE);
    }
    return bright_play(north, east, mine, theirs, to_do, cards, depth);
}
static u64 bright_play(u64 north, u64 east, u64 mine, u64 theirs, u64 to_do, const Cards *cards, int depth) {
    u64 total = 0, kind = to_do & 0xff, up, across;
    if (!to_do) {
        if (depth == 1) return count(held(cards->hand));
        Cards next = *cards;
        EACH_BIT(bit, held(cards->hand)) {
            int card = __builtin_ctzll(bit) / 2;
            next.hand = cards->hand - bit, next.discard[card]++;
            total += bright_next(north, east, mine, theirs, CARDS[card], &next, depth - 1);
            next.discard[card]--;
        }
    } else if (kind == MOVE || kind == GHOST) {
        u64 reach = bright_reach(north, east, mine, theirs, to_do);
        if (depth == 1) return count(reach);
        EACH_BIT(square, reach) total += bright_next(north, east, square, theirs, 0, cards, depth - 1);
    } else {
        bright_grooves(north, east, to_do, &up, &across);
        if (!(up | across)) return bright_play(north, east, mine, theirs, to_do >> 16, cards, depth);
        if (depth == 1) return count(up) + count(across) + (kind == REMOVE);
        EACH_BIT(wall, up) total += bright_next(north ^ wall, east, mine, theirs, to_do >> 16, cards, depth - 1);
        EACH_BIT(wall, across) total += bright_next(north, east ^ wall, mine, theirs, to_do >> 16, cards, depth - 1);
        if (kind == REMOVE) total += bright_next(north, east, mine, theirs, to_do >> 16, cards, depth - 1);
    }
    return total;
}
static u64 bright(const u64 *at, int depth) {
    Cards cards = {.turns_left = at[5]};
    for (int kind = 0; kind < KINDS; kind++) {
        const u64 *copies = at + 6 + 4 * kind;
        cards.hand |= copies[0] << 2 * kind, cards.other |= copies[1] << 2 * kind;
        cards.deck[kind] = copies[2], cards.discard[kind] = copies[3];
        cards.kinds |= (u64)(copies[2] > 0) << kind;
    }
    return bright_play(at[0], at[1], at[2], at[3], at[4], &cards, depth);
}

// TrapMove: rows are 11 bits apart. Hands and the bag have a byte for each chip.
static u128 king[110], knight[110], onward[129], ray[110][8];
static const int DX[8] = {1, -1, 0, 1, -1, 1, 0, -1}, DY[8] = {1, 1, 1, 0, -1, -1, -1, 0};

static u128 bit_at(int x, int y) { return x < 0 || x > 9 || y < 0 || y > 9 ? 0 : (u128)1 << (y * 11 + x); }
static void fill_tables(void) {
    for (int s = 0; s < 128; s++) onward[s] = ~(u128)0 << s;
    for (int y = 0; y < 10; y++)
        for (int x = 0; x < 10; x++) {
            int s = y * 11 + x;
            for (int d = 0; d < 8; d++) {
                king[s] |= bit_at(x + DX[d], y + DY[d]);
                for (int i = 1; i < 10; i++) ray[s][d] |= bit_at(x + i * DX[d], y + i * DY[d]);
            }
            for (int a = -2; a <= 2; a++)
                for (int b = -2; b <= 2; b++)
                    if (abs(a * b) == 2) knight[s] |= bit_at(x + a, y + b);
        }
}
INLINE unsigned count2(u128 b) { return count(b) + count(b >> 64); }
INLINE u128 slide(int s, int d, u128 open) {
    u128 stops = ray[s][d] & ~open, below = ray[s][d + 4] & ~open;
    u64 high = below >> 64, low = below;
    int top = high ? 128 - __builtin_clzll(high) : low ? 64 - __builtin_clzll(low) : 0;
    return (ray[s][d] & (stops - 1) & ~stops) | (ray[s][d + 4] & onward[top]);
}
INLINE u128 walks(int s, u128 open) {
    int start = s < 23 ? 0 : s - 23;
    u64 near = open >> start, me = 1ull << (s - start);
    u64 v = (me << 11 | me >> 11) & near, h = (me << 1 | me >> 1) & near;
    u64 across = (v << 11 | v >> 11 | v << 1 | v >> 1) & near, along = (h << 1 | h >> 1 | h << 11 | h >> 11) & near;
    return (u128)((across << 1 | across >> 1 | along << 11 | along >> 11) & near) << start & knight[s];
}
INLINE void destinations(int s, u128 open, u64 hand, u128 to[5]) {
    u128 diagonal = hand >> 24 ? slide(s, 0, open) | slide(s, 1, open) : 0;
    to[0] = hand & 0xff ? king[s] & open : 0;
    to[1] = hand & 0xff00 ? walks(s, open) : 0;
    to[2] = hand & 0xff0000 ? knight[s] & open : 0;
    to[3] = hand & 0xff000000 ? diagonal : 0;
    to[4] = hand >> 32 ? diagonal | slide(s, 2, open) | slide(s, 3, open) : 0;
}
INLINE u64 count_moves(int s, u128 open, u64 hand) {
    u128 to[5];
    destinations(s, open, hand, to);
    return count2(to[0]) + count2(to[1]) + count2(to[2]) + count2(to[3]) + count2(to[4]);
}
static u64 trapmove_moves(u128 open, int mine, int theirs, u64 hand, u64 other, u64 bag, int depth) {
    if (depth == 1) return count_moves(mine, open, hand);
    u128 to[5];
    destinations(mine, open, hand, to);
    u64 total = 0, kinds = (bag + 0x7f7f7f7f7f) >> 7 & 0x0101010101;
    for (int chip = 0; chip < 5; chip++)
        for (int half = 0; half < 2; half++)
            EACH_BIT(bit, to[chip] >> 64 * half) {
                int s = 64 * half + __builtin_ctzll(bit);
                u128 left = open ^ (u128)1 << s;
                u64 kept = hand - (1ull << 8 * chip);
                if (depth == 2) total += (bag ? count(kinds) : 1) * count_moves(theirs, left, other);
                else if (!bag) total += trapmove_moves(left, theirs, s, other, kept, 0, depth - 1);
                else EACH_BIT(drawn, kinds) total += trapmove_moves(left, theirs, s, other, kept + drawn, bag - drawn, depth - 1);
            }
    return total;
}
static u64 trapmove(const u64 *at, int depth) {
    u64 hand = 0, other = 0, bag = 0;
    for (int chip = 0; chip < 5; chip++) {
        const u64 *copies = at + 4 + 4 * chip;
        hand |= copies[0] << 8 * chip, other |= copies[1] << 8 * chip, bag |= copies[2] << 8 * chip;
    }
    return trapmove_moves((u128)at[1] << 64 | at[0], at[2], at[3], hand, other, bag, depth);
}

int main(int argc, char **argv) {
    static const struct { const char *name; int words; u64 (*perft)(const u64 *, int); } GAMES[] = {
        {"brainy", 5, brainy}, {"bright", 6 + 4 * KINDS, bright}, {"trapmove", 4 + 4 * 5, trapmove}};
    int game = 0;
    while (argc == 4 && game < 3 && strcmp(argv[1], GAMES[game].name)) game++;
    if (argc != 4 || game == 3 || atoi(argv[2]) < 1)
        return fprintf(stderr, "usage: %s brainy|bright|trapmove DEPTH TIMES\n", argv[0]), 2;
    static u64 input[1 << 16];
    static volatile u64 counts[1 << 14];
    int words = 0, depth = atoi(argv[2]);
    for (unsigned long long word; words < 1 << 16 && scanf("%llx", &word) == 1;) input[words++] = word;
    int positions = words / GAMES[game].words;
    fill_tables();
    struct timespec t0, t1;
    clock_gettime(CLOCK_MONOTONIC, &t0);
    for (long times = atol(argv[3]); times > 0; times--)
        for (int i = 0; i < positions; i++) counts[i] = GAMES[game].perft(input + i * GAMES[game].words, depth);
    clock_gettime(CLOCK_MONOTONIC, &t1);
    for (int i = 0; i < positions; i++) printf("%llu\n", (unsigned long long)counts[i]);
    printf("%.9f\n", t1.tv_sec - t0.tv_sec + (t1.tv_nsec - t0.tv_nsec) / 1e9);
}
