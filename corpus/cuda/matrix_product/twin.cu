extern "C" __global__ void matrix_product(
    const float* a, const float* b, float* c, int rows, int inner, int columns) {
    int column = blockIdx.x * blockDim.x + threadIdx.x;
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row < rows && column < columns) {
        float total = 0.0f;
        for (int k = 0; k < inner; k++) {
            total += a[row * inner + k] * b[k * columns + column];
        }
        c[row * columns + column] = total;
    }
}
