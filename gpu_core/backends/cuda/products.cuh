// Matrix products by a block of THREADS threads. An operand is a function of its row and column, so it may lie in any
// order, or be worked out as it is read. The order of each sum depends on the shapes alone.
#pragma once

#if __CUDA_ARCH__ >= 800
#define HAS_TF32 1
#else
#define HAS_TF32 0
#endif

constexpr int WARPS = THREADS / 32;

__device__ constexpr int parts(int count, int size) { return (count + size - 1) / size; }

// The width of a warp's tile, in eights: whichever leaves the busiest warp the fewest loads.
__device__ constexpr int best_eights(int rows, int columns) {
  int best = 1, least = 1 << 30;
  for (int eights = 1; eights <= 8; eights++) {
    const int loads = parts(parts(rows, 16) * parts(columns, 8 * eights), WARPS) * (4 + 3 * eights);
    if (loads < least) best = eights, least = loads;
  }
  return best;
}

// A warp's 16 rows of the M × N product of an M × K matrix and a K × N one, as the tensor cores share them out:
// thread 4 g + t has rows g and g + 8, and in each eight columns, 2 t and 2 t + 1.
template <int M, int N, int K>
struct Tile {
  static constexpr int EIGHTS = best_eights(M, N), ACROSS = parts(N, 8 * EIGHTS), COUNT = parts(M, 16) * ACROSS;
  static constexpr int ROUNDS = parts(COUNT, WARPS);
  float sums[EIGHTS][4];
  int row, column;  // this thread's first row, and the warp's first column

  // Returns whether the warp has a tile in that round.
  __device__ bool take(int round) {
    const int number = round * WARPS + member() / 32;
    row = number / ACROSS * 16 + member() % 32 / 4, column = number % ACROSS * 8 * EIGHTS;
    return COUNT % WARPS == 0 || number < COUNT;
  }

  // With IN_PAIRS a thread reads neighbouring terms, which spares bank conflicts where both operands run along K by rows.
  template <bool IN_PAIRS = false, class Left, class Right>
  __device__ void multiply(Left left, Right right) {
    const int g = member() % 32 / 4, t = member() % 4;
    // Beyond an edge it reads the edge again, and `each_pair` drops the result.
    const int upper = inside<M, 16>(row), lower = inside<M, 16>(row + 8);
#pragma unroll
    for (int eight = 0; eight < EIGHTS; eight++) sums[eight][0] = sums[eight][1] = sums[eight][2] = sums[eight][3] = 0;
#if HAS_TF32
    auto add_eight_terms = [&](int first, bool is_ragged) {
      const int near = first + (IN_PAIRS ? 2 * t : t), far = near + (IN_PAIRS ? 1 : 4);
      auto a = [&](int m, int k) { return is_ragged && k >= K ? 0u : rounded(left(m, k)); };
      auto b = [&](int k, int n) { return is_ragged && k >= K ? 0u : rounded(right(k, n)); };
      const u32 a0 = a(upper, near), a1 = M > 8 ? a(lower, near) : 0, a2 = a(upper, far), a3 = M > 8 ? a(lower, far) : 0;
#pragma unroll
      for (int eight = 0; eight < EIGHTS; eight++) {
        const int n = inside<N, 8 * EIGHTS>(column + 8 * eight + g);
        float(&sum)[4] = sums[eight];
        asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
            : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
            : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b(near, n)), "r"(b(far, n)));
      }
    };
    constexpr int AT_ONCE = K <= 64 && EIGHTS <= 4 ? 8 : 4;
#pragma unroll AT_ONCE
    for (int first = 0; first + 8 <= K; first += 8) add_eight_terms(first, false);
    if (K % 8) add_eight_terms(K / 8 * 8, true);
#else
#pragma unroll 2
    for (int k = 0; k < K; k++) {
      const float a[2] = {left(upper, k), left(lower, k)};
#pragma unroll
      for (int at = 0; at < 4 * EIGHTS; at++) {
        const float b = right(k, inside<N, 8 * EIGHTS>(column + at / 4 * 8 + 2 * t + at % 2));
        sums[at / 4][at % 4] = __fmaf_rn(a[at % 4 / 2], b, sums[at / 4][at % 4]);
      }
    }
#endif
  }

  // use(m, n, the sums at n and n + 1). Past an odd N, the second is 0.
  template <class Use>
  __device__ void each_pair(Use use) const {
#pragma unroll
    for (int at = 0; at < 2 * EIGHTS; at++) {
      const int m = row + at % 2 * 8, n = column + at / 2 * 8 + 2 * (member() % 4);
      const float* pair = sums[at / 2] + at % 2 * 2;
      if ((M % 16 == 0 || m < M) && (N % (8 * EIGHTS) == 0 || n < N)) use(m, n, float2{pair[0], N % 2 == 0 || n + 1 < N ? pair[1] : 0});
    }
  }

  template <class Use>
  __device__ void each(Use use) const {
    each_pair([&](int m, int n, float2 pair) {
      use(m, n, pair.x);
      if (N % 2 == 0 || n + 1 < N) use(m, n + 1, pair.y);
    });
  }

  template <int COUNT, int TILE>
  __device__ static int inside(int at) { return COUNT % TILE == 0 ? at : min(at, COUNT - 1); }

  // To TF32. The tensor cores drop the low 13 bits.
  __device__ static u32 rounded(float value) { return __float_as_uint(value) + 0x1000; }
};

// use(tile), for each of the warp's tiles.
template <int M, int N, int K, bool IN_PAIRS = false, class Left, class Right, class Use>
__device__ void matrix_product(Left left, Right right, Use use) {
#pragma unroll 1
  for (int round = 0; round < Tile<M, N, K>::ROUNDS; round++) {
    Tile<M, N, K> tile;
    if (!tile.take(round)) break;
    tile.template multiply<IN_PAIRS>(left, right);
    use(tile);
  }
}

// Of a row of K and a K × N matrix, in float32: use(n, sum). Four threads share each column.
template <int N, int K, class Left, class Right, class Use>
__device__ void vector_product(Left left, Right right, Use use) {
  constexpr int SHARING = K < 16 ? 1 : 4;
#pragma unroll 1
  for (int first = 0; first < N; first += THREADS / SHARING) {
    const int n = first + member() / SHARING, part = member() % SHARING;
    float sum = 0;
    if (n < N) {
#pragma unroll 32
      for (int k = 0; k + SHARING <= K; k += SHARING) sum = __fmaf_rn(left(k + part), right(k + part, n), sum);
      if (const int k = K / SHARING * SHARING + part; k < K) sum = __fmaf_rn(left(k), right(k, n), sum);
    }
#pragma unroll
    for (int distance = 1; distance < SHARING; distance *= 2) sum += __shfl_xor_sync(0xffffffff, sum, distance);
    if (n < N && part == 0) use(n, sum);
  }
}
