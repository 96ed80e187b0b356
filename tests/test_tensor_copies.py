"""The TMA's loads, stores and reductions against NumPy."""

import pytest

pytestmark = pytest.mark.device

# The tile's bytes come from `raw`, or end up there, just as they lie in shared memory.
KERNEL = """
__global__ void NAME(const __grid_constant__ CUtensorMap map, unsigned* raw, int words, int shift,
                     int c0, int c1, int c2, int c3, int c4) {
    __shared__ alignas(1024) unsigned tile[2048];
    __shared__ unsigned long long barrier;
    unsigned at = __cvta_generic_to_shared(&barrier), done = !IS_LOAD;
    for (int i = threadIdx.x; i < words; i += 32) tile[i] = raw[i];
    if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(at) : "memory");
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
    if (threadIdx.x == 0)
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%2], %3; COPY;"
            "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
            ::"r"((unsigned)__cvta_generic_to_shared(tile + shift)), "l"(&map), "r"(at),
              "r"(4 * words), "r"(c0), "r"(c1), "r"(c2), "r"(c3), "r"(c4) : "memory");
    while (!done)
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0;"
                     "selp.u32 %0, 1, 0, p; }" : "=r"(done) : "r"(at) : "memory");
    for (int i = threadIdx.x; i < words; i += 32) raw[i] = tile[i];
}"""
COPIES = {
    "load": "cp.async.bulk.tensor.RANK.shared::cluster.global.mbarrier::complete_tx::bytes"
    " [%0], [%1, CORNER], [%2]",
    "store": "cp.async.bulk.tensor.RANK.global.shared::cta.tile.bulk_group [%1, CORNER], [%0]",
    **{
        name: f"cp.reduce.async.bulk.tensor.RANK.global.shared::cta.{name}.bulk_group"
        " [%1, CORNER], [%0]"
        for name in ("add", "min", "xor")
    },
}
HELPERS = """%%python
def margins(array):
    return np.pad(array, [(2, 4)] * (array.ndim - 1) + [(64, 64)])
def window(padded, corner, tile):
    starts = np.add(corner, [2] * (len(tile) - 1) + [64])
    return padded[tuple(map(slice, starts, starts + tile))]
def within(padded):
    return padded[(slice(2, -4),) * (padded.ndim - 1) + (slice(64, -64),)]
def unswizzled(raw, like, tile, swizzle):
    chunks = np.arange(raw.size // 4)
    chunks ^= chunks // 8 % max(swizzle // 16, 1)
    return raw.reshape(-1, 4)[chunks].reshape(-1).view(like.dtype).reshape(tile)
"""
# The type, the shape, the tile, its corner, and the swizzle. Three more elements bring
# each row to a multiple of 16 bytes.
TILES = [
    ("u8", (77,), (64,), (32,), 0),
    ("f16", (9, 125), (8, 64), (3, 64), 128),
    ("f32", (9, 29), (8, 16), (0, 16), 64),
    ("f64", (3, 9, 5), (2, 8, 4), (2, 1, 2), 32),
    ("i32", (3, 2, 3, 9), (2, 2, 3, 8), (1, 1, 1, 4), 0),
    ("bf16", (2, 3, 2, 3, 13), (2, 2, 1, 2, 16), (1, 0, 1, 2, 0), 32),
]


@pytest.fixture(scope="module", autouse=True)
def kernels(kernel, hopper):
    cell = "%%cuda\n#include <cuda.h>"
    for name, copy in COPIES.items():
        for rank in range(1, 6):
            corner = "{" + ", ".join(f"%{4 + axis}" for axis in range(rank)) + "}"
            own = KERNEL.replace("COPY", copy.replace("RANK", f"{rank}d").replace("CORNER", corner))
            cell += own.replace("NAME", f"{name}{rank}").replace(
                "IS_LOAD", str(int(name == "load"))
            )
    kernel.ok(cell)
    kernel.ok(HELPERS)


def cell_for(name, dtype, shape, tile, corner, swizzle, shift=0, magic="launch"):
    wider, coordinates = (*shape[:-1], shape[-1] + 3), [*reversed(corner), 0, 0, 0, 0][:5]
    return f"""%array whole: {dtype}{list(wider)} = np.random.randint(1, 99, {wider})
%let x, before = whole[..., :-3], whole.copy()
%let given = np.random.randint(1, 99, {tile}).astype(x.dtype).reshape(-1).view("u4")
%array raw: u32[given.size] = given
%{magic} {name}{len(corner)}<<<1, 32>>>(tensor_map(x, {tile}, {swizzle}), raw, raw.size, {shift}, \
{str(coordinates)[1:-1]})"""


@pytest.mark.parametrize("case", [*TILES, ("f32", (5, 13), (4, 8), (-2, -4), 0)], ids=str)
def test_a_load_brings_its_tile_with_zeros_outside_the_array(kernel, case):
    *_, tile, corner, swizzle = case
    kernel.ok(cell_for("load", *case))
    found = f"unswizzled(raw, x, {tile}, {swizzle})"
    kernel.ok(f"%%python\nassert np.array_equal({found}, window(margins(x), {corner}, {tile}))")


@pytest.mark.parametrize(
    ("name", "case"),
    [
        *(("store", case) for case in TILES),
        *(("add", case) for case in TILES[1:3] + TILES[4:]),
        ("min", TILES[4]),
        ("xor", TILES[4]),
    ],
    ids=str,
)
def test_a_store_or_a_reduction_stops_at_the_end_of_each_rows_last_16_bytes(kernel, name, case):
    *_, tile, corner, swizzle = case
    combined = {"store": "new", "add": "old + new", "min": "np.minimum(old, new)"}
    kernel.ok(cell_for(name, *case))
    kernel.ok(
        f"""%%python
padded = margins(before)
old, new = window(padded, {corner}, {tile}), unswizzled(raw, x, {tile}, {swizzle})
old[...] = {combined.get(name, "old ^ new")}
assert np.array_equal(whole, within(padded))"""
    )


@pytest.mark.parametrize(
    ("name", "corner", "shift", "words"),
    [
        ("load", (0, 0), 4, "whose tile starts 16 bytes past a multiple of 128"),
        ("load", (0, 3), 0, "at column 3, which is at byte 12 of its row"),
        ("load", (0, 0, 0), 0, "in 3 dimensions, with a map of 2"),
        ("load", (0, 0), 2016, "wrote tile[2048], but tile has 2,048 elements"),
        ("store", (-1, 0), 0, "stores to a negative coordinate"),
    ],
)
def test_a_copy_that_a_card_would_refuse_is_explained(kernel, name, corner, shift, words):
    cell = cell_for(name, "f32", (9, 29), (8, 16), corner, 0, shift, magic="sanitize")
    assert words in kernel.fails(cell, "KernelFault").error_text


def test_a_map_that_is_copied_to_the_stack_is_refused(kernel):
    load = COPIES["load"].replace("RANK", "1d").replace("CORNER", "{%4}")
    source = KERNEL.replace("const __grid_constant__ ", "").replace("COPY", load)
    source = source.replace("NAME", "copied1").replace("IS_LOAD", "1")
    cell = f"%%cuda\n#include <cuda.h>{source}\n{cell_for('copied', *TILES[0], magic='sanitize')}"
    assert "const __grid_constant__" in kernel.fails(cell, "KernelFault").error_text


def test_a_copy_is_one_request_for_the_sectors_within_the_array(kernel):
    counters = kernel.ok(cell_for("store", *TILES[2], magic="profile") + " --sim").results(
        "profile"
    )[0]["counters"]
    # Eight rows of 13 floats, and then four stores of the warp's to `raw`.
    assert counters["global_store_requests"] == 1 + 4
    assert counters["global_store_sectors"] == 8 * 2 + 4 * 4
