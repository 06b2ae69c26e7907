/* numeric ROUNDS: branches on floats, doubles and long doubles, through libm and vector loops. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    SIZE = 64
};

static float values[SIZE];

static int escape_time(double x, double y)
{
    double a = 0, b = 0;
    int steps = 0;
    for (; steps < 40 && a * a + b * b < 4; steps++) {
        double next = a * a - b * b + x;
        b = 2 * a * b + y;
        a = next;
    }
    return steps;
}

static long double root(long double square)
{
    long double guess = square;
    while (guess * guess - square > 1e-9L)
        guess = (guess + square / guess) / 2;
    return guess;
}

int main(int argc, char **argv)
{
    double sum = 0;
    for (long i = 0, rounds = argc > 1 ? atol(argv[1]) : 0; i < rounds; i++) {
        double x = sin((double)(i % 1000)), y = cos((double)(i % 777));
        sum += escape_time(x, y) + (x > y ? exp(x) : log(2 + y)) + pow(1.5, floor(4 * x));
        for (int j = 0; j < SIZE; j++)
            values[j] = values[j] * 0.5F + (float)j * (float)x;
        if (values[i % SIZE] > 10)
            sum += (double)root(values[i % SIZE]);
    }
    printf("%f\n", sum);
    return 0;
}
