"""Clusters and their distributed shared memory. Wrong kernels run only on the simulator."""

import re

import pytest

from course.lesson import SOURCES, Lesson
from reference_cases import CASES

CELL = "%%cuda\n" + (CASES / "clusters.cu").read_text()
MISTAKES = re.findall(r"\w+", re.search(r"enum Mistake \{(.*?)\}", CELL, re.S)[1])
ARRAYS = "%array x: f32[257] = np.arange(257)\n%array y: f32[256]\n"


@pytest.fixture(scope="module", autouse=True)
def kernels(kernel, hopper):
    kernel.ok(CELL)


def cell_for(magic, name, mistake="NONE", cluster=2):
    source = "tensor_map(x, 64)" if name == "tiles" else "x"
    kernel = f"{name}<{MISTAKES.index(mistake)}>"
    return f"{ARRAYS}%{magic} {kernel}<<<4, 64, cluster={cluster}>>>({source}, y)"


@pytest.mark.device
@pytest.mark.parametrize("name", re.findall(r"__global__ void (\w+)", CELL))
def test_partners_swap_their_values_and_raise_no_alarm(kernel, name):
    result = kernel.ok(cell_for("launch", name) + "\n%check y == np.arange(256) ^ 64")
    assert result.results("launch")[0]["faults"] == []
    kernel.ok(cell_for("sanitize", name))


ACROSS, TOO_EARLY = "two blocks of one cluster", "without waiting for the asynchronous copy"
# The kernel, its mistake, the words that it gets, and the lines that are quoted.
MISUSES = [
    ("pull", "NO_FIRST_SYNC", "`own` in block 1, which may not have started", ["PULL"]),
    ("pull", "NO_MIDDLE_SYNC", ACROSS, ["FILL", "PULL"]),
    ("pull", "NO_LAST_SYNC", "which may have ended by then", ["PULL"]),
    ("pull", "REFILL", ACROSS, ["REFILL", "PULL"]),
    ("pull", "HALF_SYNC", "barrier that others never reach", []),
    ("pull", "GRID_RANK", "ranks go from 0 to 1", ["PULL"]),
    ("pull", "OVERRUN", "own[64], but own has 64 elements", ["PULL"]),
    ("pull", "UNSET", "own[0]", ["PULL"]),
    ("split", "EARLY_ARRIVAL", ACROSS, ["PUSH", "TAKE"]),
    ("split", "NO_ARRIVAL", "without having arrived", ["WAIT"]),
    ("arrive", "NO_MIDDLE_SYNC", "may not have been set up", ["ARRIVE"]),
    ("arrive", "NO_WAIT", ACROSS, ["SEND", "RECEIVE"]),
    ("arrive", "NO_LAST_SYNC", "`full` in block 1, which may have ended", ["ARRIVE"]),
    ("arrive", "OWN_SPACE", "needs .shared::cluster", ["OWN"]),
    ("flag", "NO_FENCE", ACROSS, ["DATA", "USE"]),
    ("flag", "BLOCK_SCOPE", ACROSS, ["DATA", "USE"]),
    ("add", "BLOCK_SCOPE", "only within its block", ["NARROW"]),
    ("add", "CLUSTER_SCOPE", "only within its cluster", ["ADD"]),
    ("store_async", "NO_WAIT", TOO_EARLY, ["STORE", "STORED"]),
    ("copy_across", "NO_FENCE", "no proxy fence", ["COPY", "SOURCE"]),
    ("copy_across", "REFILL", TOO_EARLY, ["COPY", "CLEAR"]),
    ("copy_across", "NO_LAST_SYNC", "may end while a copy is still reading its `from`", ["COPY"]),
    ("multicast", "NO_FIRST_SYNC", "may not have started", ["BULK"]),
    ("multicast", "NO_WAIT", TOO_EARLY, ["BULK", "PART"]),
    ("tiles", "NO_WAIT", TOO_EARLY, ["TILE", "PART"]),
    ("tiles", "GRID_RANK", "not in its cluster", ["TILE"]),
]


@pytest.mark.parametrize(("name", "mistake", "words", "marks"), MISUSES)
def test_a_mistake_is_named_with_its_lines(kernel, name, mistake, words, marks):
    text = kernel.fails(cell_for("sanitize", name, mistake), "KernelFault").error_text
    lines = [CELL[: CELL.index(f"// {mark}\n")].count("\n") + 1 for mark in marks]
    assert words in text and all(f"{line} | " in text for line in lines), text


def test_a_launch_that_forgets_its_clusters_is_told_so(kernel):
    text = kernel.fails(cell_for("sanitize", "pull", cluster=1), "KernelFault").error_text
    assert "each block is a cluster of its own" in text


def test_a_multicast_reads_global_memory_once(kernel):
    counters = kernel.ok(cell_for("profile", "multicast")).results("profile")[0]["counters"]
    assert counters["global_load_sectors"] == 256 * 4 // 32


def test_a_sampled_block_runs_with_its_partner(kernel):
    arrays = "%array x: f32[2**24] = 1\n%array y: f32[2**24]\n"
    launch = "%profile pull<{}><<<2**18, 64, cluster=2>>>(x, y)"
    profile = kernel.ok(arrays + launch.format(0)).results("profile")[0]
    assert profile["counters"]["global_store_sectors"] == 2**24 * 4 // 32
    late = launch.format(MISTAKES.index("NO_LAST_SYNC"))
    assert "may have ended" in kernel.fails(late, "KernelFault").error_text


PLACES = """%%cuda
#include <cooperative_groups.h>
__global__ void {} places(int* z) {{
    __shared__ int own;
    int* next = cooperative_groups::this_cluster().map_shared_rank(&own, 1);
    dim3 cluster = __clusterIdx(), clusters = __clusterGridDimInClusters();
    dim3 block = __clusterRelativeBlockIdx(), blocks = __clusterDim();
    unsigned facts[] = {{
        __clusterRelativeBlockRank(), __clusterSizeInBlocks(), cluster.x, cluster.y, clusters.x,
        clusters.y, block.x, block.y, blocks.x, blocks.y, __cluster_query_shared_rank(next),
        __isCtaShared(next), __isClusterShared(next), next == &own, __clusterDimIsSpecified()}};
    for (int k = 0; k < 15; ++k) z[(blockIdx.y * gridDim.x + blockIdx.x) * 15 + k] = facts[k];
}}
%array z: i32[6, 4, 15]
"""


@pytest.mark.device
@pytest.mark.parametrize(("declared", "asked"), [("__cluster_dims__(2, 3)", 1), ("", (2, 3))])
def test_a_block_knows_its_place_in_a_cluster_of_two_dimensions(kernel, declared, asked):
    def facts(x, y):
        rank = y % 3 * 2 + x % 2
        return [rank, 6, x // 2, y // 3, 2, 2, x % 2, y % 3, 2, 3, 1, rank == 1, 1, rank == 1, 1]

    expected = [[facts(x, y) for x in range(4)] for y in range(6)]
    launch = f"%launch places<<<(4, 6), 1, cluster={asked}>>>(z)"
    kernel.ok(f"{PLACES.format(declared)}{launch}\n%check z == np.array({expected})")


@pytest.mark.parametrize(
    ("declared", "shape", "words"),
    [
        ("2, 3", "(4, 5), 1", "5 is not a whole number of clusters of 2"),
        ("2, 3", "(4, 6), 1, cluster=2", "the kernel declares them as 2"),
        ("4, 3", "(4, 6), 1", "1 to 8 blocks"),
        ("", "(4, 6), 1", "must be launched with a size"),
    ],
)
def test_a_launch_that_does_not_fit_the_declared_clusters_is_refused(
    kernel, declared, shape, words
):
    cell = PLACES.format(f"__cluster_dims__({declared})") + f"%sanitize places<<<{shape}>>>(z)"
    assert words in kernel.fails(cell, "LaunchError").error_text


HISTOGRAM = """%%cuda
#include <cooperative_groups.h>
#include <stdio.h>
__global__ void histogram(int* counts) {
    extern __shared__ int bins[];
    auto cluster = cooperative_groups::this_cluster();
    int t = threadIdx.x, bin = (blockIdx.x * 32 + t) * 7 % (32 * cluster.num_blocks());
    bins[t] = 0;
    cluster.sync();
    atomicAdd(cluster.map_shared_rank(bins, bin / 32) + bin % 32, bin);
    cluster.sync();
    atomicAdd(counts + cluster.block_rank() * 32 + t, bins[t]);
}
int main() {
    int* counts; cudaMallocManaged(&counts, 2048);
    cudaLaunchAttribute size = {cudaLaunchAttributeClusterDimension};
    cudaLaunchConfig_t config = {32, 32, 128, 0, &size, 1};
    auto run = [&](unsigned blocks) {
        size.val.clusterDim = {blocks, 1, 1};
        cudaMemset(counts, 0, 2048);
        cudaLaunchKernelEx(&config, histogram, counts);
        int error = cudaGetLastError();
        cudaDeviceSynchronize();
        printf("%d %d, ", error, counts[32 * blocks - 1]);
    };
    int largest[2], active;
    run(4);
    cudaOccupancyMaxPotentialClusterSize(largest, histogram, &config);
    run(3), run(16);
    cudaFuncSetAttribute(histogram, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
    run(16);
    cudaOccupancyMaxPotentialClusterSize(largest + 1, histogram, &config);
    cudaOccupancyMaxActiveClusters(&active, histogram, &config);
    printf("%d %d %d\\n", largest[0], largest[1], active > 0);
}
"""


@pytest.mark.device
def test_a_program_launches_clusters_and_hears_which_sizes_are_refused(kernel):
    assert kernel.ok(HISTOGRAM).stdout == f"0 {8 * 127}, 912 0, 912 0, 0 {2 * 511}, 8 16 1\n"


@pytest.mark.device
def test_a_triton_program_can_be_two_blocks(kernel):
    kernel.ok("""
        %%python
        import triton, triton.language as tl
        @triton.jit
        def product(A, B, C, N: tl.constexpr):
            rows, across = tl.program_id(0) * N + tl.arange(0, N)[:, None], tl.arange(0, N)
            a = tl.load(A + rows * N + across)
            c = tl.dot(a, tl.load(B + across[:, None] * N + across))
            tl.store(C + rows * N + across, c)
    """)
    kernel.ok("""
        %array A: f16[256, 128] = np.random.randint(-2, 3, (256, 128))
        %array B: f16[128, 128] = np.random.randint(-2, 3, (128, 128))
        %array C: f32[256, 128]
        %launch product[(2,)](A, B, C, N=128, num_ctas=2)
        %check C == A @ B
    """)


def of_lesson(words):
    cells = Lesson.read(SOURCES / "10-hopper.md").cells
    return next(text for kind, text in cells if kind == "code" and words in text)


GEMM = """
%let n = 512
%array X: bf16[n, n] = np.random.randint(-1, 2, (n, n))
%array W: bf16[n, n] = np.random.randint(-1, 2, (n, n))
%array Y: bf16[n, n]
%let x_map, w_map = tensor_map(X, (128, 64), swizzle=128), tensor_map(W, (128, 64), swizzle=128)
%let y_map = tensor_map(Y, (16, 64), swizzle=128)
"""
GEMM_LAUNCH = "hopper_gemm<2><<<4, 288, 229440, cluster=2>>>(x_map, w_map, y_map, n)"


@pytest.fixture(scope="module")
def gemm(kernel, tmp_path_factory):
    kernel.ok(f"%cd {tmp_path_factory.mktemp('lesson')}")
    for header in "bulk.cuh", "hopper.cuh":
        kernel.ok(of_lesson(f"%%writefile {header}"))
    return of_lesson("hopper_gemm(") + GEMM


@pytest.mark.device
def test_the_lessons_gemm_is_right(kernel, gemm):
    kernel.ok(f"{gemm}%launch {GEMM_LAUNCH}\n%check Y == X @ W.T")


def test_the_lessons_gemm_is_counted(kernel, gemm):
    counters = kernel.ok(f"{gemm}%profile {GEMM_LAUNCH}").results("profile")[0]["counters"]
    assert counters["flops_tensor"] == 2 * 512**3
    # Each of the 8 tiles reads 128 rows of X, and half of its 256 rows of W.
    assert counters["global_load_sectors"] == 8 * (128 + 128) * 512 * 2 // 32


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"    sync_cluster();  //": "    //"}, "may have ended"),
        ({"sync_cluster();\n": "__syncthreads();\n"}, "may not have started"),
        (
            {"2 * CONSUMERS": "CONSUMERS", "lane < 2": "lane == blockIdx.x % 2"},
            "while a wgmma could still be reading it",
        ),
    ],
)
def test_the_lessons_gemm_needs_all_that_holds_its_two_blocks_together(
    kernel, gemm, changes, words
):
    for old, new in changes.items():
        gemm = gemm.replace(old, new)
    assert words in kernel.fails(f"{gemm}%sanitize {GEMM_LAUNCH}", "KernelFault").error_text
