extern "C" __global__ void pair_shell_counts(
    const float* ax, const float* ay, const float* az, const float* am,
    const float* bx, const float* by, const float* bz, const float* bm,
    const float* edges2, float* counts, int a_count, int b_count, int edge_count) {
    int first = blockIdx.x * blockDim.x + threadIdx.x;
    int step = gridDim.x * blockDim.x;
    for (int a = first; a < a_count; a += step) {
        float x = ax[a], y = ay[a], z = az[a], m = am[a];
        for (int b = 0; b < b_count; b++) {
            float ex = x - bx[b];
            float ey = y - by[b];
            float ez = z - bz[b];
            float weight = m * bm[b];
            float r2 = ex * ex + ey * ey + ez * ez;
            int shell = edge_count - 1;
            while (r2 <= edges2[shell]) {
                atomicAdd(&counts[shell - 1], weight);
                shell -= 1;
                if (shell <= 0) break;
            }
        }
    }
}
