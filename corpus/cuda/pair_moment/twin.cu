extern "C" __global__ void pair_moment(
    const float* ax, const float* ay, const float* az, const float* am,
    const float* bx, const float* by, const float* bz, const float* bm,
    float* totals, int a_count, int b_count) {
    int first = blockIdx.x * blockDim.x + threadIdx.x;
    int step = gridDim.x * blockDim.x;
    float total = 0.0f;
    for (int a = first; a < a_count; a += step) {
        float x = ax[a], y = ay[a], z = az[a], m = am[a];
        for (int b = 0; b < b_count; b++) {
            float ex = x - bx[b];
            float ey = y - by[b];
            float ez = z - bz[b];
            float weight = m * bm[b];
            float r2 = ex * ex + ey * ey + ez * ez;
            total += r2 * weight;
        }
    }
    totals[first] = total;
}
