/* What kernels.cu and the programs that launch it pass to each other. */
#pragma once

typedef struct {
    int index;
    double values[100];
} Record;

typedef struct {
    unsigned long long wide;
    double real;
    float single;
    unsigned wrapped;
    int greatest, least;
} Totals;
