volatile int sink;

__attribute__((noinline)) void leaf(void) { sink = 0; }

static inline int inner(int doubled) {
    leaf();
    return sink + doubled;
}

__attribute__((noinline)) int outer(int first, int second) {
    sink = second;
    return inner(2 * first);
}

int main(int count, char **arguments) {
    int kept = count + 41;
    return outer(kept, 7) - 2 * kept;
}
