extern "C" __global__ void n_body(
    const float* position, const float* mass, float softening2, float* acceleration, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        float ax = 0.0f, ay = 0.0f, az = 0.0f;
        for (int j = 0; j < n; j++) {
            float dx = position[3 * j] - position[3 * i];
            float dy = position[3 * j + 1] - position[3 * i + 1];
            float dz = position[3 * j + 2] - position[3 * i + 2];
            float r2 = dx * dx + dy * dy + dz * dz + softening2;
            float pull = mass[j] / (r2 * sqrtf(r2));
            ax += pull * dx;
            ay += pull * dy;
            az += pull * dz;
        }
        acceleration[3 * i] = ax;
        acceleration[3 * i + 1] = ay;
        acceleration[3 * i + 2] = az;
    }
}
