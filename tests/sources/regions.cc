// A function with two OpenMP regions.
volatile long value;

namespace sim
{
void step()
{
#pragma omp parallel
    for (int i = 0; i < 1000; i++)
        value = value ^ i;
#pragma omp parallel
    for (int i = 0; i < 3000; i++)
        value = value | i;
}
} // namespace sim
