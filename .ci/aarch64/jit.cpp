// What the JIT must provide on an AArch64 host: far calls, thread-locals, unwinding, outline atomics
// and fp128.
#include <atomic>
#include <cmath>
#include <cstdio>
#include <stdexcept>
#include <thread>

thread_local int counter = 40;
std::atomic<int> total;
__int128 wide;
volatile long double three = 3;

struct Guard {
  ~Guard() { std::puts("unwound"); }
};

int main() {
  std::thread([] { total += ++counter; }).join();
  total += counter;
  __sync_val_compare_and_swap(&wide, 0, 5);
  try {
    Guard guard;
    throw std::runtime_error("thrown");
  } catch (const std::exception &error) {
    std::puts(error.what());
  }
  std::printf("%d %d %.25Lf %Lf\n", total.load(), (int)wide, 1 / three, sqrtl(three));
}
