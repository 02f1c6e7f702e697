/* The four samples of corpus/nests, with their loops in the order that the samples have. */
#include <math.h>

void fir(long n, long m, const double *restrict signal, const double *restrict taps,
         double *restrict out) {
    for (long i = 0; i < n; i++) {
        double acc = 0.0;
        for (long k = 0; k < m; k++)
            acc += signal[i + k] * taps[k];
        out[i] = acc;
    }
}

void accelerations(long n, const double *restrict x, const double *restrict y,
                   const double *restrict z, const double *restrict mass, double softening,
                   double *restrict out) {
    for (long i = 0; i < n; i++) {
        double ax = 0.0, ay = 0.0, az = 0.0;
        for (long j = 0; j < n; j++) {
            double dx = x[j] - x[i], dy = y[j] - y[i], dz = z[j] - z[i];
            double r2 = dx * dx + dy * dy + dz * dz + softening;
            double f = mass[j] / (r2 * sqrt(r2));
            ax += f * dx;
            ay += f * dy;
            az += f * dz;
        }
        out[i] = ax;
        out[n + i] = ay;
        out[2 * n + i] = az;
    }
}

void sweep(long n, const double *restrict rates, long steps, double *restrict out) {
    for (long i = 0; i < n; i++) {
        double x = 0.5;
        for (long step = 0; step < steps; step++)
            x = rates[i] * x * (1.0 - x);
        out[i] = x;
    }
}

void distances(long n, long m, long width, const double *restrict x, const double *restrict y,
               double *restrict out) {
    for (long i = 0; i < n; i++)
        for (long j = 0; j < m; j++) {
            double d = 0.0;
            for (long k = 0; k < width; k++) {
                double diff = x[i * width + k] - y[j * width + k];
                d += diff * diff;
            }
            out[i * m + j] = sqrt(d);
        }
}
