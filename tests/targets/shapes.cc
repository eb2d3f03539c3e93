/* The main thread waits in a method of a C++ template, in a namespace. */
#include "target.h"

namespace geometry
{
template <typename Number> struct Circle {
    FRAME void grow(Number, const char *)
    {
        say_ready();
        await_end();
    }
};
} // namespace geometry

int main(int argc, char **argv)
{
    geometry::Circle<double>::grow(argc, argv[0]);
}
