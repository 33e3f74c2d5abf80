#include <string>
#include <vector>

namespace zoo {
enum class Mood : unsigned char { Calm, Wild = 200 };

struct Animal {
    static int born;
    int legs = 4;
    Animal() { born++; }
    virtual int sound() const { return 0; }
};
int Animal::born;

struct Dog : virtual Animal {
    std::string name = "Rex";
    int sound() const override { return 7; }
};

template <class Kind, int Size> class Pen {
    const Kind *places[Size] = {};

  public:
    Mood add(const Kind &animal) {
        places[0] = &animal;
        return Mood::Calm;
    }
};
} // namespace zoo

int main() {
    using namespace zoo;
    std::vector<int> ages = {3, 5, 8};
    Dog dog;
    Animal *any = &dog;
    int Animal::*member = &Animal::legs;
    Pen<Dog, 2> pen;
    pen.add(dog);
    return any->*member - 4;
}
