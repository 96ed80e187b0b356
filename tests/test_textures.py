"""Mistakes with textures and surfaces. `cases/programs/textures.cu` has their values."""

import pytest

from one_build import choosing

pytestmark = pytest.mark.simulator

HEAD = """%%cuda
#include <stdio.h>
__global__ void fetch(cudaTextureObject_t t, float* y) { *y = tex2D<float>(t, 1, 1); }
__global__ void put(cudaSurfaceObject_t s, int x) { surf2Dwrite(threadIdx.x, s, x, 0); }
int main() {
    float host[16] = {}, *y; cudaMallocManaged(&y, 64);
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    cudaArray_t array; cudaMallocArray(&array, &format, 4, 4, cudaArraySurfaceLoadStore);
    cudaResourceDesc from = {}; from.res.array.array = array;
    cudaTextureDesc how = {}; cudaTextureObject_t t; cudaSurfaceObject_t s;
    cudaCreateTextureObject(&t, &from, &how, 0), cudaCreateSurfaceObject(&s, &from);
    auto fill = [&] { cudaMemcpy2DToArray(array, 0, 0, host, 16, 16, 4, cudaMemcpyDefault); };
    auto run = [&] { fetch<<<1, 1>>>(t, y); cudaDeviceSynchronize(); printf("%f", *y); };
"""
REMAKE = "cudaCreateTextureObject(&t, &from, &how, 0);"
BYTES = (
    "format = cudaCreateChannelDesc<unsigned char>();"
    "cudaMallocArray(&from.res.array.array, &format, 4, 4);"
)
LINEAR = "from.resType = cudaResourceTypeLinear; from.res.linear = {y, format, %d};" + REMAKE
STREAM = "cudaStream_t own; cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking);"

MISTAKES = [
    ("run();", "cudaArray[5], which nothing had set"),
    ("fill(), run(), run(), cudaDestroyTextureObject(t), run();", "object that doesn't exist"),
    ("fill(), cudaFreeArray(array), run();", "after it was freed"),
    ("put<<<1, 1>>>(t, 0);", "surface object that doesn't exist"),
    ("put<<<1, 1>>>(s, 1);", "moved 4 bytes at x = 1 on a surface"),
    ("put<<<1, 1>>>(s, 16);", "reached (16, 0, 0) on a surface of 16 bytes"),
    ("put<<<1, 1>>>(s, -4);", "reached (-4, 0, 0)"),
    ("put<<<1, 2>>>(s, 0);", "in no fixed order"),
    (STREAM + "put<<<1, 1, 0, own>>>(s, 0); fill();", "`cudaArray`"),
    (BYTES + REMAKE + "run();", "fetched floats from a texture that gives integers"),
    (BYTES + "how.filterMode = cudaFilterModeLinear;" + REMAKE, "asked to interpolate"),
    ("how.readMode = cudaReadModeNormalizedFloat;" + REMAKE, "asked to normalise"),
    (LINEAR % 64 + "run();", "float coordinates to a texture over linear memory"),
    (LINEAR % 68, "68 bytes, which runs past the end"),
    (
        "from.resType = cudaResourceTypePitch2D; from.res.pitch2D = {y, format, 4, 4, 16};"
        + REMAKE,
        "a pitch of 16",
    ),
    ("cudaMemcpy2DToArray(array, 4, 0, host, 16, 16, 4, cudaMemcpyDefault);", "array has [16, 4"),
    ("cudaFreeArray(array), fill();", "CUDA array that doesn't exist"),
    ("format = {32, 32, 32}; cudaMallocArray(&array, &format, 4);", "use a float4"),
]


@pytest.mark.parametrize(("body", "words"), [*MISTAKES, ("fill(), run();", None)])
def test_each_mistake_is_named_and_a_right_use_passes(kernel, body, words):
    bodies = [*(mistake for mistake, _ in MISTAKES), "fill(), run();"]
    result = kernel.run(HEAD + choosing(body, bodies) + "\n}")
    if words:
        assert words in result.error_text
    else:
        assert (result.ename, result.stdout) == (None, "0.000000")
