// Calls each operation, as LLVM compiled it and as irmill did for each tier and CPU, on every pair of edge values.
#include <stdio.h>
#include <string.h>

typedef void operation(void *result, const void *a, const void *b, const void *c);
extern const struct { const char *text; operation *versions[12]; } cases[];
extern const char values[];
extern const long value_count, value_size;

// Older runtimes lack the routine that LLVM calls to round to bfloat. The result is the low half of a float register.
float __truncsfbf2(float value) {
  unsigned bits;
  memcpy(&bits, &value, 4);
  bits = (value != value ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  memcpy(&value, &bits, 4);
  return value;
}

static void show(const char *name, const void *bytes) {
  printf("  %-6s", name);
  for (long at = value_size < 16 ? 16 : value_size; at--;) printf("%02x", ((const unsigned char *)bytes)[at]);
  printf("\n");
}

static int agrees(int index, int version) {
  static _Alignas(64) char wanted[2048], got[2048];
  for (long i = 0; i < value_count; i++)
    for (long j = 0; j < value_count; j++) {
      const char *a = values + i * value_size, *b = values + j * value_size;
      const char *c = values + (i * 7 + j * 3) % value_count * value_size;
      memset(wanted, 0x5a, sizeof wanted), memset(got, 0x5a, sizeof got);
      cases[index].versions[0](wanted, a, b, c), cases[index].versions[version](got, a, b, c);
      if (memcmp(wanted, got, sizeof got) == 0) continue;
      printf("version %d of\n%s\n", version, cases[index].text);
      show("a", a), show("b", b), show("c", c), show("wanted", wanted), show("got", got);
      return 0;
    }
  return 1;
}

int main(void) {
  int failed = 0;
  for (int index = 0; cases[index].text; index++)
    for (int version = 1; cases[index].versions[version]; version++)
      if (!agrees(index, version)) {
        failed = 1;
        break;
      }
  return failed;
}
