#define LIMIT 4

enum colour { RED = -1, BLUE = 2 };
struct shape;
typedef long (*measure_t)(const struct shape *, int, ...);

struct shape {
    unsigned sides : 5;
    int tilt : 4;
    enum colour colour;
    union {
        double radius;
        char name[8];
    };
    measure_t measure;
};

short grid[2][3] = {{1, 2, 3}, {4, 5, 6}};
_Thread_local int per_thread = 7;

long total(const struct shape *shape, int count, ...) {
    static int calls;
    _Alignas(64) int aligned = count;
    int squares[count];
    long sum = shape->sides;
    calls++;
    per_thread++;
    for (int i = 0; i < aligned; i++) {
        squares[i] = i * i;
        sum += squares[i];
    }
done:
    return sum;
}

int main(void) {
    struct shape square = {4, -3, BLUE, {1.5}, total};
    total(&square, 1);
    long sum = square.measure(&square, LIMIT);
    square.tilt = 2;
    return sum - 18;
}
