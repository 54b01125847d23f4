#!/usr/bin/env python3
"""Time ten whole programs in CuPy, PyTorch or JAX on one GPU, or in NumPy and SciPy on the CPU.

usage: programs.py cupy|torch|jax|numpy [--small] [--json FILE] [NAME ...]

`ndkeel-bench programs` runs the same programs, and src/programs/ says what each
computes. Making and uploading the input is not timed. A time is the median of up
to 15 runs or 0.7 s, after a first run. TF32 is off, and JAX jits the whole run.
"""

import argparse
import contextlib
import gc
import importlib
import json
import math
import os
import statistics
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse
from peers import Array, available_cpus

MAX_RUNS = 15
TIME_LIMIT_S = 0.7

State: TypeAlias = tuple[Array, ...]
Prepared: TypeAlias = tuple[Callable[..., Array], list[Array]]  # the function to time, and its arguments


class Library:
    """An array library's NumPy-like namespace `xp`, and what each library spells differently."""

    def __init__(self, name: str) -> None:
        self.name, self.is_torch, self.is_jax = name, name == "torch", name == "jax"
        os.environ.update(NVIDIA_TF32_OVERRIDE="0", CUPY_TF32="0")
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        self.xp: Any = importlib.import_module("jax.numpy" if self.is_jax else name)
        self.on_gpu = name == "cupy"
        self.placement: dict[str, str] = {}
        if self.is_torch:
            self.xp.backends.cuda.matmul.allow_tf32 = self.xp.backends.cudnn.allow_tf32 = False
            self.xp.set_grad_enabled(False)
            self.on_gpu = self.xp.cuda.is_available()
            self.placement = {"device": "cuda" if self.on_gpu else "cpu"}
        if self.is_jax:
            self.jax: Any = importlib.import_module("jax")
            self.jax.config.update("jax_enable_x64", True)
            self.jax.config.update("jax_default_matmul_precision", "highest")
            self.on_gpu = self.jax.default_backend() != "cpu"

    def upload(self, a: Array) -> Array:
        if self.is_torch:
            return self.xp.from_numpy(np.ascontiguousarray(a)).to(**self.placement)
        return self.jax.device_put(a) if self.is_jax else self.xp.asarray(a)

    def wait(self, arrays: list[Array]) -> None:
        if self.is_jax:
            self.jax.block_until_ready(arrays)
        elif self.on_gpu:
            (self.xp.cuda if self.is_torch else self.xp.cuda.Device()).synchronize()

    def release_memory(self) -> None:
        gc.collect()
        if self.name == "cupy":
            self.xp.get_default_memory_pool().free_all_blocks()
        elif self.is_torch and self.on_gpu:
            self.xp.cuda.empty_cache()

    def scipy_module(self, name: str) -> Any:
        """This library's scipy.NAME. It is imported late, so that a failure costs one program."""
        package = {"numpy": "scipy", "cupy": "cupyx.scipy", "jax": "jax.scipy"}[self.name]
        return importlib.import_module(f"{package}.{name}")

    def put(self, a: Array, index: object, values: Array) -> Array:
        if self.is_jax:
            return a.at[index].set(values)
        a[index] = values
        return a

    def loop(self, steps: int, step: Callable[[int, Any], Any], state: Any, unroll: int = 1) -> Any:
        if self.is_jax:
            return self.jax.lax.fori_loop(0, steps, step, state, unroll=unroll)
        for i in range(steps):
            state = step(i, state)
        return state

    def copy(self, a: Array) -> Array:
        return a.clone() if self.is_torch else a.copy()

    def cast(self, a: Array, dtype: str) -> Array:
        return a.to(getattr(self.xp, dtype)) if self.is_torch else a.astype(dtype)

    def zeros(self, shape: tuple[int, ...]) -> Array:
        return self.xp.zeros(shape, dtype=self.xp.float64, **self.placement)

    def eye(self, n: int) -> Array:
        return self.xp.eye(n, dtype=self.xp.float64, **self.placement)

    def ndtr(self, x: Array) -> Array:
        return (self.xp.special if self.is_torch else self.scipy_module("special")).ndtr(x)

    def gelu(self, x: Array) -> Array:
        if self.is_torch:
            return self.xp.nn.functional.gelu(x)
        return self.jax.nn.gelu(x, approximate=False) if self.is_jax else x * self.ndtr(x)


def transposed(a: Array) -> Array:
    return a.swapaxes(-1, -2)


def hashed(shape: int | tuple[int, ...], seed: int) -> Array:
    """MurmurHash3's finaliser, of each position and the seed."""
    h = np.arange(int(np.prod(shape)), dtype=np.uint32)
    h += np.uint32(seed * 0x9E3779B9 % 2**32)
    h ^= h >> 16
    h *= np.uint32(0x85EBCA6B)
    h ^= h >> 13
    h *= np.uint32(0xC2B2AE35)
    h ^= h >> 16
    return h.reshape(shape)


def uniform(shape: int | tuple[int, ...], seed: int) -> Array:
    return hashed(shape, seed) / 4294967296.0


def heat3d(lib: Library, full: bool) -> Prepared:
    xp = lib.xp
    n, steps = (320, 40) if full else (96, 20)

    def step(_: int, state: State) -> State:
        a, b = state
        c = a[1:-1, 1:-1, 1:-1]
        around = (
            a[2:, 1:-1, 1:-1]
            + a[:-2, 1:-1, 1:-1]
            + a[1:-1, 2:, 1:-1]
            + a[1:-1, :-2, 1:-1]
            + a[1:-1, 1:-1, 2:]
            + a[1:-1, 1:-1, :-2]
        )
        return lib.put(b, np.s_[1:-1, 1:-1, 1:-1], c + 0.125 * (around - 6.0 * c)), a

    def run(u: Array) -> Array:
        # Two steps a turn, or XLA would copy the buffers to swap them.
        return xp.square(lib.loop(steps, step, (lib.copy(u), lib.copy(u)), unroll=2)[0] - 0.5).mean()

    return run, [lib.upload(uniform((n, n, n), 1))]


def cavity(lib: Library, full: bool) -> Prepared:
    n, steps, sweeps = (129, 25, 50) if full else (65, 25, 50)
    h, dt, nu = 2.0 / (n - 1), 2e-4, 0.1

    def star(a: Array) -> State:
        return (a[1:-1, 1:-1], a[1:-1, 2:], a[1:-1, :-2], a[2:, 1:-1], a[:-2, 1:-1])

    def step(_: int, state: State) -> State:
        u, v, p = state
        (uc, ue, uw, un, us), (vc, ve, vw, vn, vs) = star(u), star(v)
        ux, uy, vx, vy = (ue - uw) / (2 * h), (un - us) / (2 * h), (ve - vw) / (2 * h), (vn - vs) / (2 * h)
        b = ((ux + vy) / dt - ux * ux - 2.0 * uy * vx - vy * vy) * (h * h)

        def sweep(_: int, p: Array) -> Array:
            p = lib.put(p, np.s_[1:-1, 1:-1], 0.25 * (p[1:-1, 2:] + p[1:-1, :-2] + p[2:, 1:-1] + p[:-2, 1:-1] - b))
            p = lib.put(p, np.s_[:, -1], p[:, -2])
            p = lib.put(p, 0, p[1])
            p = lib.put(p, np.s_[:, 0], p[:, 1])
            return lib.put(p, -1, 0.0)

        p = lib.loop(sweeps, sweep, p)
        pe, pw, pn, ps = star(p)[1:]
        du = nu / (h * h) * (ue + uw + un + us - 4.0 * uc) - uc * ux - vc * uy - (pe - pw) / (2 * h)
        dv = nu / (h * h) * (ve + vw + vn + vs - 4.0 * vc) - uc * vx - vc * vy - (pn - ps) / (2 * h)
        return lib.put(u, np.s_[1:-1, 1:-1], uc + dt * du), lib.put(v, np.s_[1:-1, 1:-1], vc + dt * dv), p

    def run(zero: Array) -> Array:
        u, v, p = lib.loop(steps, step, (lib.put(lib.copy(zero), -1, 1.0), lib.copy(zero), lib.copy(zero)))
        return (u * u + v * v + p * p).mean()

    return run, [lib.upload(np.zeros((n, n)))]


def cg_sparse(lib: Library, full: bool) -> Prepared:
    xp = lib.xp
    n, steps = (2_000_000, 150) if full else (60_000, 50)
    offsets = [1, 37, 1009, 50021]
    bands = [uniform(n - off, 10 + k) for k, off in enumerate(offsets)]
    w = scipy.sparse.diags([np.where(w > 0.3, w, 0.0) for w in bands], offsets, shape=(n, n), format="csr")
    w = w + w.T
    a = scipy.sparse.csr_matrix(scipy.sparse.diags(np.asarray(w.sum(axis=1)).ravel() + 0.01) - w)
    a.eliminate_zeros()
    a.sort_indices()
    if lib.name == "cupy":
        a = lib.scipy_module("sparse").csr_matrix(
            (lib.upload(a.data), lib.upload(a.indices), lib.upload(a.indptr)), shape=(n, n)
        )
    elif lib.is_torch:
        a = xp.sparse_csr_tensor(lib.upload(a.indptr), lib.upload(a.indices), lib.upload(a.data), size=(n, n))
    elif lib.is_jax:
        a = (lib.upload(a.tocoo().row), lib.upload(a.indices), lib.upload(a.data))

    def run(a: Array, b: Array) -> Array:
        def step(_: int, state: State) -> State:
            x, r, p, rr = state
            ap = lib.jax.ops.segment_sum(a[2] * p[a[1]], a[0], n, indices_are_sorted=True) if lib.is_jax else a @ p
            alpha = rr / (p @ ap)
            x, r = x + alpha * p, r - alpha * ap
            new = r @ r
            return x, r, r + new / rr * p, new

        return lib.loop(steps, step, (xp.zeros_like(b), b, b, b @ b))[0] @ b / n

    return run, [a, lib.upload(uniform(n, 2) - 0.5)]


def gmm(lib: Library, full: bool) -> Prepared:
    xp = lib.xp
    n, k, d, steps = (300_000, 8, 16, 10) if full else (10_000, 8, 16, 10)

    def run(x: Array) -> Array:
        def step(_: int, state: State) -> State:
            mu, cov, pi = state[:3]
            lower = xp.linalg.cholesky(cov)
            z = (x - mu[:, None]) @ transposed(xp.linalg.inv(lower))
            lp = (xp.log(pi) - xp.log(lower.diagonal(0, 1, 2)).sum(1))[:, None] - 0.5 * (z * z).sum(-1)
            lse = xp.logsumexp(lp, 0) if lib.is_torch else lib.scipy_module("special").logsumexp(lp, axis=0)
            r = xp.exp(lp - lse)
            nk = r.sum(1)
            mu = r @ x / nk[:, None]
            diff = x - mu[:, None]
            return (
                mu,
                transposed(diff * r[:, :, None]) @ diff / nk[:, None, None] + 1e-6 * lib.eye(d),
                nk / n,
                lse.mean(),
            )

        return lib.loop(
            steps, step, (x[:k], lib.zeros((k, d, d)) + lib.eye(d), lib.zeros((k,)) + 1.0 / k, lib.zeros(()))
        )[3]

    return run, [lib.upload(np.tile(uniform((k, d), 6), (n // k, 1)) + uniform((n, d), 7))]


def nbody(lib: Library, full: bool) -> Prepared:
    xp = lib.xp
    n, steps, dt = (4096, 10, 0.01) if full else (700, 10, 0.01)

    def run(start: Array, mass: Array) -> Array:
        def step(_: int, state: State) -> State:
            x, v = state
            d = x[None] - x[:, None]
            r2 = (d * d).sum(-1) + 0.01
            v = v + dt * (d * (mass / (r2 * xp.sqrt(r2)))[:, :, None]).sum(1)
            return x + dt * v, v

        _, v = lib.loop(steps, step, (start, xp.zeros_like(start)))
        return ((v * v).sum(1) * mass).sum()

    return run, [lib.upload(uniform((n, 3), 8)), lib.upload((0.5 + uniform(n, 9)) / n)]


def implied_vol(lib: Library, full: bool) -> Prepared:
    xp = lib.xp
    n = 1 << 24 if full else 1 << 18

    def run(spot: Array, t: Array, vol: Array) -> Array:
        def call(sigma: Array) -> State:
            spread = sigma * xp.sqrt(t)
            d1 = (xp.log(spot / 100.0) + 0.02 * t) / spread + 0.5 * spread
            price = spot * lib.ndtr(d1) - 100.0 * xp.exp(-0.02 * t) * lib.ndtr(d1 - spread)
            return price, spot * xp.sqrt(t) * xp.exp(-0.5 * d1 * d1) / math.sqrt(math.tau)

        quote = call(vol)[0]

        def step(_: int, sigma: Array) -> Array:
            price, vega = call(sigma)
            return xp.clip(sigma - (price - quote) / vega, 0.05, 1.0)

        return (0.01 * quote + lib.loop(8, step, xp.full_like(vol, 0.3))).mean()

    return run, [
        lib.upload(80.0 + 40.0 * uniform(n, 20)),
        lib.upload(0.5 + 1.5 * uniform(n, 21)),
        lib.upload(0.15 + 0.3 * uniform(n, 22)),
    ]


def image_u16(lib: Library, full: bool) -> Prepared:
    xp = lib.xp
    b, n = (32, 2048) if full else (4, 512)
    taps = np.exp(-((np.arange(17) - 8.0) ** 2) / 8.0)
    taps = np.asarray(taps / taps.sum(), np.float32)
    mid, cos, sin = (n - 1) / 2, 0.7 * math.cos(0.3), 0.7 * math.sin(0.3)
    y, x = np.mgrid[:n, :n] - mid
    at = np.asarray(np.stack([mid + cos * y - sin * x, mid + sin * y + cos * x]), np.float32)

    def run(raw: Array, at: Array, w: Array) -> Array:
        image = lib.cast(raw, "float32")
        if lib.is_torch:
            image = xp.nn.functional.pad(image[None], (8, 8, 8, 8), "reflect")
            for shape in (17, 1), (1, 17):  # depthwise, as torchvision blurs
                image = xp.nn.functional.conv2d(image, w.view(1, 1, *shape).repeat(b, 1, 1, 1), groups=b)
            grid = xp.stack([at[1], at[0]], -1)[None] / mid - 1.0
            out = xp.nn.functional.grid_sample(image, grid, mode="bilinear", align_corners=True)[0]
        elif lib.is_jax:
            image = xp.pad(image, ((0, 0), (8, 8), (8, 8)), "reflect")
            image = sum(w[k] * image[:, k : k + n] for k in range(17))
            image = lib.jax.lax.optimization_barrier(image)  # or XLA may fuse the two passes into 289 taps
            image = lib.jax.lax.optimization_barrier(sum(w[k] * image[:, :, k : k + n] for k in range(17)))
            out = lib.jax.vmap(
                lambda one: lib.scipy_module("ndimage").map_coordinates(one, [at[0], at[1]], order=1, mode="nearest")
            )(image)
        else:
            ndimage = lib.scipy_module("ndimage")
            image = ndimage.gaussian_filter(image, (0, 2, 2), mode="mirror")
            out = xp.stack([ndimage.map_coordinates(one, at, order=1) for one in image])
        out = lib.cast(xp.clip(xp.round(out) if lib.is_torch else xp.rint(out), 0.0, 65535.0), "uint16")
        return xp.square((lib.cast(out, "float32") - 32768.0) / 1000.0).mean()

    return run, [lib.upload((hashed((b, n, n), 24) >> 16).astype(np.uint16)), lib.upload(at), lib.upload(taps)]


def kalman(lib: Library, full: bool) -> Prepared:
    xp = lib.xp
    b, steps = (4096, 200) if full else (256, 200)
    z = uniform((steps, b, 3, 1), 25) + 0.05 * np.arange(steps)[:, None, None, None]
    r = (0.1 + uniform((b, 1, 1), 26)) * np.eye(3)

    def run(z: Array, f: Array, h: Array, q: Array, r: Array) -> Array:
        def step(t: int, state: State) -> State:
            x, p = state
            x, p = f @ x, f @ p @ f.T + q
            hp = h @ p
            gain = transposed(xp.linalg.solve(hp @ h.T + r, hp))
            x, p = x + gain @ (z[t] - h @ x), p - gain @ hp
            return x, 0.5 * (p + transposed(p))

        x, p = lib.loop(steps, step, (lib.zeros((b, 6, 1)), lib.zeros((b, 6, 6)) + lib.eye(6)))
        return x.mean() + p.mean()

    return run, [lib.upload(a) for a in (z, np.eye(6) + 0.1 * np.eye(6, k=3), np.eye(3, 6), 0.01 * np.eye(6), r)]


def attention(lib: Library, full: bool) -> Prepared:
    xp = lib.xp
    b, t, d, heads = (8, 2048, 1024, 16) if full else (2, 512, 256, 4)
    embeddings = ((hashed((b, t, d), 27) & 0x8FFF) + 0x3000).astype(np.uint16).view(np.float16)

    def weight(r: int, c: int, seed: int) -> Array:
        return lib.upload(((uniform((r, c), seed) - 0.5) * 4.0 / math.sqrt(r)).astype(np.float32))

    def norm(x: Array) -> Array:
        if lib.is_torch:
            return xp.nn.functional.layer_norm(x, (d,))
        return (x - x.mean(-1, keepdims=True)) / xp.sqrt(x.var(-1, keepdims=True) + 1e-5)

    def run(embeddings: Array, wqkv: Array, wo: Array, w1: Array, w2: Array) -> Array:
        x = lib.cast(embeddings, "float32").reshape(b * t, d)
        qkv = (norm(x) @ wqkv).reshape(b, t, 3, heads, d // heads)
        q, k, v = (qkv[:, :, i].swapaxes(1, 2) for i in range(3))
        if lib.is_torch:
            mixed = xp.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        else:
            position = xp.arange(t)
            scores = xp.where(
                position[:, None] >= position, q @ transposed(k) / math.sqrt(d // heads), np.float32(-np.inf)
            )
            e = xp.exp(scores - scores.max(-1, keepdims=True))
            mixed = (e / e.sum(-1, keepdims=True)) @ v
        x = x + mixed.swapaxes(1, 2).reshape(b * t, d) @ wo
        hidden = norm(x) @ w1
        x = x + lib.gelu(hidden) @ w2
        return xp.square(lib.cast(x, "float32")).mean()

    return run, [
        lib.upload(embeddings),
        weight(d, 3 * d, 28),
        weight(d, d, 29),
        weight(d, 4 * d, 30),
        weight(4 * d, d, 31),
    ]


def groupby(lib: Library, full: bool) -> Prepared:
    xp = lib.xp
    n, groups = (1 << 25, 100_000) if full else (1 << 20, 5000)
    u, values = uniform(n, 34), uniform(n, 35) + uniform(n, 36)
    values[::97] = np.nan

    def run(keys: Array, values: Array) -> Array:
        group = xp.unique(keys, return_inverse=True, **({"size": groups} if lib.is_jax else {}))[1]

        def total(w: Array) -> Array:
            return xp.bincount(group, weights=w, **({"length": groups} if lib.is_jax else {}))

        ok = ~xp.isnan(values)
        count = total(lib.cast(ok, "float64"))
        mean = total(xp.where(ok, values, 0.0)) / count
        centred = xp.where(ok, values - mean[group], 0.0)
        std, top = xp.sqrt(total(centred * centred) / count), xp.zeros_like(mean)
        if lib.is_torch:
            top.scatter_reduce_(0, group, centred, "amax")
        elif lib.is_jax:
            top = top.at[group].max(centred)
        else:
            xp.maximum.at(top, group, centred)
        z = centred / std[group]
        counts = lib.cast(
            xp.histc(z, 64, -3.9, 4.1) if lib.is_torch else xp.histogram(z, 64, range=(-3.9, 4.1))[0], "float64"
        )
        return top.mean() + (counts * counts).sum() / float(n) ** 2

    return run, [lib.upload((u * u * groups).astype(np.int64) * 1_000_003 + 17), lib.upload(values)]


PROGRAMS = {
    program.__name__: program
    for program in (heat3d, cavity, cg_sparse, gmm, nbody, implied_vol, image_u16, kalman, attention, groupby)
}


def measure(lib: Library, name: str, full: bool) -> tuple[float, float, float]:
    """The median milliseconds, those of the first run, and the answer."""
    run, arguments = PROGRAMS[name](lib, full)
    run = lib.jax.jit(run) if lib.is_jax else run
    lib.wait(arguments)
    times: list[float] = []
    while len(times) <= MAX_RUNS and sum(times[1:]) < TIME_LIMIT_S:
        start = time.perf_counter()
        answer = float(run(*arguments))
        times.append(time.perf_counter() - start)
    return round(statistics.median(times[1:]) * 1e3, 3), times[0] * 1e3, answer


def fill_cupy_cache(names: list[str]) -> None:
    """CuPy compiles its kernels one at a time. Small runs put them in its disk cache side by side."""
    env = dict(os.environ, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    commands = [[sys.executable, __file__, "cupy", "--small", *names[i::8]] for i in range(min(8, len(names)))]
    quiet = subprocess.DEVNULL
    children = [subprocess.Popen(command, env=env, stdout=quiet, stderr=quiet) for command in commands]
    deadline = time.perf_counter() + 30
    for child in children:
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(max(0.0, deadline - time.perf_counter()))
        child.kill()
        child.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("library", choices=["cupy", "torch", "jax", "numpy"])
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--small", action="store_true", help="sizes that suit a CPU; the names then end in /small")
    parser.add_argument("--json", type=Path)
    args = parser.parse_intermixed_args()
    if unknown := set(args.names) - PROGRAMS.keys():
        parser.error(f"no such program: {' '.join(sorted(unknown))}")
    names = args.names or list(PROGRAMS)
    if args.library == "cupy" and not args.small:
        fill_cupy_cache(names)
    lib = Library(args.library)
    print(lib.name, "on the", "GPU" if lib.on_gpu else "CPU", flush=True)
    timings: dict[str, float | str] = {}
    answers: dict[str, float] = {}
    setup = {"threads": None if lib.on_gpu else available_cpus(), "shapes": {}, "answers": answers}
    for name in names:
        sized = f"{name}/small" if args.small else name
        try:
            lib.release_memory()
            timings[sized], first, answers[sized] = measure(lib, name, not args.small)
            print(f"{sized:20}{timings[sized]:12}  first run {first:.0f} ms", flush=True)
        except Exception:
            traceback.print_exc(limit=-3)
            timings[sized] = "failed"
        # After each program, so that a run that is cut short keeps what it has.
        if args.json:
            args.json.write_text(json.dumps({lib.name: timings, "setup": setup}, indent=1))
    sys.exit("failed" in timings.values())


if __name__ == "__main__":
    main()
