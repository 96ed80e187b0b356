kernel void saxpy(global const float* x, global float* y, int n) {
    int i = get_global_id(0);
    if (i < n) y[i] = 2.0f * x[i] + y[i];
}

kernel void matmul(global const float* A, global const float* B, global float* C, int n) {
    local float a[16][16], b[16][16];
    int tx = get_local_id(0), ty = get_local_id(1);
    int row = get_global_id(1), column = get_global_id(0);
    float sum = 0;
    for (int start = 0; start < n; start += 16) {
        a[ty][tx] = A[row * n + start + tx];
        b[ty][tx] = B[(start + ty) * n + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 16; ++k) sum += a[ty][k] * b[k][tx];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    C[row * n + column] = sum;
}

kernel void reduction(global const float* x, global float* sums, int n) {
    local float part[256];
    int t = get_local_id(0), i = get_global_id(0);
    part[t] = i < n ? x[i] : 0.0f;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int stride = get_local_size(0) / 2; stride > 0; stride /= 2) {
        if (t < stride) part[t] += part[t + stride];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (t == 0) sums[get_group_id(0)] = part[0];
}

kernel void stencil(global const float* image, global const float* weights, global float* blurred, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= n || y >= n) return;
    float sum = 0;
    for (int dy = -2; dy <= 2; ++dy)
        for (int dx = -2; dx <= 2; ++dx)
            if (y + dy >= 0 && y + dy < n && x + dx >= 0 && x + dx < n)
                sum += weights[(dy + 2) * 5 + dx + 2] * image[(y + dy) * n + x + dx];
    blurred[y * n + x] = sum;
}

kernel void histogram(global const int* values, global int* bins, int n) {
    int i = get_global_id(0);
    if (i < n) atomic_add(&bins[values[i]], 1);
}

kernel void alone(global const float* x, global float* y, int n) {
    for (int i = 0; i < n; i++) y[i] = x[i] + y[i];
}
