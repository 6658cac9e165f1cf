/* A Cornered agent in C. It plays a random legal action: put your own ideas in choose().
 *
 *     cc -O2 -o bot starter.c
 *     cornered check ./bot
 */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_ACTIONS 1024

static int seat;
static char *position; /* in JSON */

static const char *choose(char **legal, int count) {
    return legal[rand() % count];
}

static void keep(char **place, const char *text) {
    free(*place);
    *place = strdup(text);
}

int main(void) {
    char *line = NULL, *names = NULL, *legal[MAX_ACTIONS];
    size_t size = 0;
    int count = 0;
    unsigned seed;

    while (getline(&line, &size, stdin) > 0) {
        char *word = strtok(line, " \r\n"), *rest = strtok(NULL, "\r\n");
        if (!word) continue;
        if (!strcmp(word, "cornered")) {
            puts("ready");
        } else if (!strcmp(word, "newgame")) {
            if (sscanf(rest, "seat %d seed %u", &seat, &seed) == 2) srand(seed);
        } else if (!strcmp(word, "position")) {
            keep(&position, rest);
        } else if (!strcmp(word, "legal")) {
            keep(&names, rest);
            count = 0;
            for (char *name = strtok(names, ","); name; name = strtok(NULL, ","))
                if (count < MAX_ACTIONS) legal[count++] = name;
        } else if (!strcmp(word, "go")) {
            printf("action %s\n", choose(legal, count));
        } else if (!strcmp(word, "quit")) {
            break;
        }
        fflush(stdout); /* or the answer stays in the buffer */
    }
    return 0;
}
