// Slides a grid of taps over dense rows. Every pass of every pool is this kernel: down the columns,
// along a row, or both at once. It knows nothing of borders; its caller cuts tiles in which every
// output has the same taps.
#pragma once

#include "kernels/finish.h"
#include "simd/group.h"
#include "simd/picker.h"

namespace lanewise::LANEWISE_TARGET {

template <class F, class In, class Out, int kStep, bool kReadsPositions = false,
          bool kPicks = false>
class WindowTiles {
 public:
  static void run(const WindowTile& t) {
    if constexpr (kIsFloat && kIsSum<F> && kStep == 1 && !kPicks) {
      if (t.outer.count * t.inner.count > kMaxChain)
        return slide<true>(t, First{lesser(t.length, kLanes)});
    }
    if constexpr (!kMayOverread) {
      if (t.length < kLanes) return slide<false>(t, First{t.length});
    }
    if constexpr (kMayShare) {
      const StridedLoop& rows = t.loops[2];
      if (t.outer.count == 1 && t.inner.count >= kLeastSharedTaps && rows.extent >= kChains &&
          rows.x_stride == t.inner.stride)
        return slide<false>(t, Sharing{});
    }
    slide<false>(t, All{});
  }

 private:
  using State = typename F::State;
  // See WindowVariant. These need no second copy for short rows.
  static constexpr bool kMayOverread = kStep > 1 || kReadsPositions || kPicks ||
                                       sizeof(In) > sizeof(Out);

  // Several vectors of outputs share one pass over the taps, to spread the cost of its loops.
  // Each that is to be picked is first folded as two.
  static constexpr int kFolded = kPicks ? 2 * kChains : kChains;
  struct States {
    State at[kFolded];
  };

  // Bytes, and output columns, from one of those vectors to the next.
  struct Gaps {
    Index x, y, column;
  };

  struct Picking : All {
    Picker picker;
  };

  // The vectors that go together are one tap apart, so most of their taps are the same.
  struct Sharing : All {};
  static constexpr bool kMayShare = F::kParts == 1 && !kMayOverread && std::is_same_v<Out, Lane>;
  static constexpr Index kLeastSharedTaps = 6;

  // The vectors that go together follow one another. They are then a cache line or so, and if
  // kFetches, a prefetch with every tap costs less than finding the fresh ones.
  template <bool kFetches>
  struct Adjacent : All {};
  template <class Lanes>
  static constexpr bool kIsAdjacent =
      std::is_same_v<Lanes, Adjacent<false>> || std::is_same_v<Lanes, Adjacent<true>>;

  // Only All itself gets the loads that de-interleave.
  template <class Lanes>
  static LANEWISE_INLINE auto plain(Lanes lanes) {
    return std::conditional_t<kIsAdjacent<Lanes>, All, Lanes>(lanes);
  }

  template <class Lanes>
  static LANEWISE_INLINE auto loads_of(const WindowTile& t, Lanes lanes) {
    if constexpr (kPicks) {
      return Picking{{}, Picker(t.picks.lanes)};
    } else {
      return lanes;
    }
  }

  enum class Join { kStart, kContinue };

  template <Join join>
  static LANEWISE_INLINE void take(State& s, Element tap) {
    if constexpr (join == Join::kStart) {
      s = F::first(tap);
    } else if constexpr (F::kParts == 1) {
      s = F::add(s, tap);
    } else {
      s = F::merge(F::first(tap), s);  // Taps need not come in logical order.
    }
  }

  // Folds taps [from, kUsed) of the kStep adjacent ones at `x` into each state.
  template <Join join, int kUsed = kStep, class Lanes>
  static LANEWISE_INLINE void fold_group(const WindowTile& t, States& s, const Byte* x, Index gap,
                                         Index position, Index from, Lanes lanes) {
    if constexpr (std::is_same_v<Lanes, Adjacent<true>>) {
      prefetch<kChains * kStep * kLanes * kSize<In>>(x, t.x_ahead);
    }
    if constexpr (kIsAdjacent<Lanes> && kStep == 1 && !kReadsPositions) {
      const Group<In> group(as<In>(x));
      LANEWISE_UNROLL
      for (int k = 0; k < kChains; ++k) {
        take<join>(s.at[k], {group[k], Vec{}, splat_int(position)});
      }
      return;
    }
    if constexpr (kIsAdjacent<Lanes>) x = opaque(x);
    LANEWISE_UNROLL
    for (int k = 0; k < kFolded; ++k) {
      const In* taps = as<In>(x + k % kChains * gap) + k / kChains * t.picks.gap;
      const auto values = load_interleaved<kStep>(taps, plain(lanes));
      Vecs<kStep> earlier{};
      if constexpr (kReadsPositions) {
        earlier = load_interleaved<kStep>(as<Lane>(x + k * gap + t.x_part_offset), plain(lanes));
      }
      LANEWISE_UNROLL
      for (int i = 0; i < kUsed; ++i) {
        if (i < kUsed - 1 && i < from) continue;
        const IVec at = to_bits(earlier.at[i]) + splat_int(position + i * t.inner.position_step);
        const Element tap{values.at[i], Vec{}, at};
        i == 0 ? take<join>(s.at[k], tap) : take<Join::kContinue>(s.at[k], tap);
      }
    }
  }

  // Folds the inner taps at `x`.
  template <Join join, class Lanes>
  static LANEWISE_INLINE void fold_line(const WindowTile& t, States& s, const Byte* x, Index gap,
                                        Index position, Index count, Lanes lanes) {
    const Index stride = t.inner.stride, step = t.inner.position_step;
    if (kStep == 1 || kReadsPositions || stride != kSize<In> || count < kStep) {
      fold_group<join, 1>(t, s, x, gap, position, 0, lanes);
      for (Index i = 1; i < count; ++i) {
        fold_group<Join::kContinue, 1>(t, s, x + i * stride, gap, position + i * step, 0, lanes);
      }
      return;
    }
    fold_group<join>(t, s, x, gap, position, 0, lanes);
    Index i = kStep;
    for (; i + kStep <= count; i += kStep) {
      fold_group<Join::kContinue>(t, s, x + i * stride, gap, position + i * step, 0, lanes);
    }
    if (i < count) {
      const Index last = count - kStep;  // Reaching back keeps the loads inside the window.
      fold_group<Join::kContinue>(t, s, x + last * stride, gap, position + last * step, i - last,
                                  lanes);
    }
  }

  template <class Lanes>
  static LANEWISE_INLINE States fold_grid(const WindowTile& t, const Byte* x, Index gap,
                                          Index outer, Index inner, Lanes lanes) {
    States s;
    fold_line<Join::kStart>(t, s, x, gap, t.position, inner, lanes);
    for (Index i = 1; i < outer; ++i) {
      fold_line<Join::kContinue>(t, s, x + i * t.outer.stride, gap,
                                 t.position + i * t.outer.position_step, inner, lanes);
    }
    return s;
  }

  // Folds once the taps that all the windows have. Each then adds its own from either end.
  static LANEWISE_INLINE States fold_grid(const WindowTile&, const Byte* x, Index gap, Index,
                                          Index count, Sharing) {
    const auto tap = [&](Index i) LANEWISE_INLINE_LAMBDA {
      return Element{load(as<In>(x + i * gap)), Vec{}, IVec{}};
    };
    States s;
    State &common = s.at[kChains - 1] = F::first(tap(kChains - 1)), after = F::first(tap(count));
    for (Index i = kChains; i < count; ++i) common = F::add(common, tap(i));
    LANEWISE_UNROLL
    for (int k = kChains - 2; k >= 0; --k) s.at[k] = F::add(s.at[k + 1], tap(k));
    LANEWISE_UNROLL
    for (int k = 1; k < kChains; ++k) {
      if (k > 1) after = F::add(after, tap(count + k - 1));
      s.at[k] = F::merge(after, s.at[k]);
    }
    return s;
  }

  // Adds up a large grid by halves, so that its rounding error does not grow with its size.
  template <class Lanes>
  static __attribute__((noinline)) States sum_large_grid(WindowTile t, const Byte* x, Index gap,
                                                         Lanes lanes) {
    if (t.outer.count * t.inner.count <= kMaxChain) {
      return fold_grid(t, x, gap, t.outer.count, t.inner.count, lanes);
    }
    Taps& taps = t.outer.count > 1 ? t.outer : t.inner;
    const Index count = taps.count;
    taps.count = count / 2;
    States s = sum_large_grid(t, x, gap, lanes);
    taps.count = count - count / 2;
    const States rest = sum_large_grid(t, x + count / 2 * taps.stride, gap, lanes);
    for (int k = 0; k < kChains; ++k) s.at[k] = F::merge(s.at[k], rest.at[k]);
    return s;
  }

  template <class Lanes>
  static LANEWISE_INLINE void finish_sums(const WindowTile& t, const Finish<F>& finish,
                                          State (&s)[kChains], Index column, Index gap,
                                          Lanes lanes) {
    if (!t.column_divisors) return finish(s);
    LANEWISE_UNROLL
    for (int k = 0; k < kChains; ++k) {
      const Vec divisors = load(as<Lane>(t.column_divisors) + column + k * gap, lanes);
      s[k] = finish.by(divisors * splat(t.divisor))(s[k]);
    }
  }

  static LANEWISE_INLINE Index step_of(const WindowTile& t) { return kPicks ? t.step : kStep; }
  // The outputs in a vector.
  static LANEWISE_INLINE Index width_of(const WindowTile& t) { return kPicks ? t.picked : kLanes; }

  static LANEWISE_INLINE void fetch_ahead(const WindowTile& t, const Byte* x, const Byte* y,
                                          Gaps gaps) {
    for (Index i = t.outer.count - t.outer.fresh; i < t.outer.count; ++i) {
      for (Index j = t.inner.count - t.inner.fresh; j < t.inner.count; ++j) {
        const Byte* tap = x + i * t.outer.stride + j * t.inner.stride;
        LANEWISE_UNROLL
        for (int k = 0; k < kChains; ++k)
          prefetch<(kPicks ? 2 : kStep) * kLanes * kSize<In>>(tap + k * gaps.x, t.x_ahead);
      }
    }
    LANEWISE_UNROLL
    for (int k = 0; k < kChains; ++k) prefetch<1>(y + k * gaps.y, t.y_ahead);
  }

  template <bool kLarge, class Lanes>
  static LANEWISE_INLINE void outputs(const WindowTile& t, const Byte* x, Byte* y, Index column,
                                      Gaps gaps, const Finish<F>& finish, Lanes lanes) {
    x += column * step_of(t) * kSize<In>;
    y += column * kSize<Out>;
    if (!kIsAdjacent<Lanes> && t.x_ahead) fetch_ahead(t, x, y, gaps);
    States folded;
    if constexpr (kLarge) {
      folded = sum_large_grid(t, x, gaps.x, lanes);
    } else {
      folded = fold_grid(t, x, gaps.x, t.outer.count, t.inner.count, lanes);
    }
    State s[kChains];
    LANEWISE_UNROLL
    for (int k = 0; k < kChains; ++k) {
      s[k] = folded.at[k];
      if constexpr (kPicks)
        s[k].at[0] = lanes.picker(s[k].at[0], folded.at[kChains + k].at[0], Vec{});
    }
    if constexpr (kIsSum<F>) finish_sums(t, finish, s, column, gaps.column, lanes);
    const auto save = [&](auto stored) LANEWISE_INLINE_LAMBDA {
      LANEWISE_UNROLL
      for (int k = 0; k < kChains; ++k) {
        LANEWISE_UNROLL
        for (int part = 0; part < F::kParts; ++part) {
          store(as<Out>(y + k * gaps.y + part * t.y_part_offset), s[k].at[part], stored);
        }
      }
    };
    // What a vector holds past its width is overwritten by the next, if there is room for it.
    if (kMayOverread && !kIsAdjacent<Lanes> &&
        column + (kChains - 1) * gaps.column + kLanes > t.length) {
      return save(First{lesser(t.length, width_of(t))});
    }
    save(lanes);
  }

  static LANEWISE_INLINE Index steps(Index extent, Index step) {
    return (extent + step - 1) / step;
  }

  template <bool kLarge, class Lanes>
  static constexpr bool kSlidesAlong =
      kSpecializes && !kLarge && !kPicks && std::is_same_v<Lanes, All>;
  // Its steps are cheaper, so slide_along may take one more for every this many.
  static constexpr Index kAlongGain = 3;

  // One plane of rows that are at least kChains vectors long. With constant gaps, and apart from
  // the outer loops, all that it needs fits in registers.
  template <bool kFetches>
  static __attribute__((noinline)) void slide_along(const WindowTile& tile, const Byte* x, Byte* y,
                                                    const Finish<F>& given) {
    constexpr Index kWide = kChains * kLanes;
    constexpr Gaps kGaps{kLanes * kStep * kSize<In>, kLanes * kSize<Out>, kLanes};
    const WindowTile t = tile;
    const Finish<F> finish = given;
    const StridedLoop& rows = t.loops[2];
    const Index last = t.length - kWide;
    for (Index to_go = rows.extent; to_go > 0; --to_go, x += rows.x_stride, y += rows.y_stride) {
      for (Index column = 0;; column = lesser(column + kWide, last)) {
        outputs<false>(t, x, y, column, kGaps, finish, Adjacent<kFetches>{});
        if (column == last) break;
      }
    }
  }

  // A last step that would overrun moves back instead, and writes some outputs twice.
  template <bool kLarge, class Lanes>
  static __attribute__((noinline)) void slide(const WindowTile& tile, Lanes in_use) {
    const WindowTile t = tile;  // A copy can stay in registers: `y` cannot alias it.
    const auto lanes = loads_of(t, in_use);
    const auto& [volumes, planes, rows] = t.loops;
    const Finish<F> finish(lane_of_number(t.divisor), t.outer.count * t.inner.count * t.zero_point,
                           t.y_zero_point, t.root);
    const Index width = width_of(t), vector = lesser(width, t.length);
    // The vectors that go together lie along a row or down the rows, whichever repeats less work.
    Index row_step = rows.extent >= kChains ? kChains : 1, column_step = vector;
    Gaps gaps = row_step > 1 ? Gaps{rows.x_stride, rows.y_stride, 0} : Gaps{};
    const auto allowing = [](Index down) LANEWISE_INLINE_LAMBDA {
      return kSlidesAlong<kLarge, Lanes> ? down + down / kAlongGain : down;
    };
    if (!std::is_same_v<Lanes, Sharing> && t.length >= kChains * width &&
        rows.extent * steps(t.length, kChains * width) <=
            allowing(steps(rows.extent, row_step) * steps(t.length, width))) {
      row_step = 1;
      column_step = kChains * width;
      gaps = {width * step_of(t) * kSize<In>, width * kSize<Out>, width};
    }
    for (Index volume = 0; volume < volumes.extent; ++volume) {
      for (Index plane = 0; plane < planes.extent; ++plane) {
        const Byte* x = t.x + volume * volumes.x_stride + plane * planes.x_stride;
        Byte* y = t.y + volume * volumes.y_stride + plane * planes.y_stride;
        if constexpr (kSlidesAlong<kLarge, Lanes>) {
          if (gaps.column) {
            (t.x_ahead ? slide_along<true> : slide_along<false>)(tile, x, y, Finish<F>(finish));
            continue;
          }
        }
        for (Index r = 0; r < rows.extent; r += row_step) {
          const Index row = lesser(r, rows.extent - row_step);
          for (Index c = 0; c < t.length; c += column_step) {
            outputs<kLarge>(t, x + row * rows.x_stride, y + row * rows.y_stride,
                            lesser(c, t.length - column_step), gaps, finish, lanes);
          }
        }
      }
    }
  }
};

}  // namespace lanewise::LANEWISE_TARGET
