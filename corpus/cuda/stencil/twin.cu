extern "C" __global__ void stencil(const float* old, float* next, int rows, int columns) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    for (int i = y + 1; i < rows - 1; i += gridDim.y * blockDim.y) {
        for (int j = x + 1; j < columns - 1; j += gridDim.x * blockDim.x) {
            int at = i * columns + j;
            next[at] = 0.25f * (old[at - columns] + old[at + columns] + old[at - 1] + old[at + 1]);
        }
    }
}
