// Moves between interleaved memory (RGBRGB...) and one vector per component.
#pragma once

#include <utility>

#include "simd/memory.h"

namespace lanewise::LANEWISE_TARGET {

template <auto source, int... lane>
LANEWISE_INLINE Vec shuffle(Vec a, Vec b, std::integer_sequence<int, lane...>) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, source(lane)...);
#else
  constexpr IVec sources{source(lane)...};
  return __builtin_shuffle(a, b, sources);
#endif
}

// Lane i of the result is lane source(i) of `a` followed by `b`.
template <auto source>
LANEWISE_INLINE Vec shuffle(Vec a, Vec b) {
  return shuffle<source>(a, b, std::make_integer_sequence<int, kLanes>{});
}

// Shuffles that keep within each block of a vector, as if it were a vector itself.
namespace in_blocks {

template <auto source>
constexpr int in_each(int i) {
  const int from = source(i % kBlock);
  return from / kBlock * kLanes + i / kBlock * kBlock + from % kBlock;
}
template <auto source>
LANEWISE_INLINE Vec pick(Vec a, Vec b) {
  return shuffle<in_each<source>>(a, b);
}

template <int parity>
constexpr int alternate(int i) {
  return 2 * i + parity;
}
template <int half>
constexpr int zipped(int i) {
  return half * kBlock / 2 + i / 2 + i % 2 * kBlock;
}
// Three blocks of triples hold each component once in every lane, since 3 and kBlock have no
// common factor. So two blends and a permutation separate a component, or put it back.
template <int vector, int component>
constexpr int blend(int i) {
  return (vector * kBlock + i) % 3 == component ? kBlock + i : i;
}
template <int component>
constexpr int triple(int i) {
  return (3 * i + component) % kBlock;
}
template <int component>
constexpr int inverse_triple(int i) {
  while (i % 3 != component) i += kBlock;
  return i / 3;
}

LANEWISE_INLINE Vecs<2> unzip(Vecs<2> v) {
  return {pick<alternate<0>>(v.at[0], v.at[1]), pick<alternate<1>>(v.at[0], v.at[1])};
}
LANEWISE_INLINE Vecs<2> zip(Vecs<2> v) {
  return {pick<zipped<0>>(v.at[0], v.at[1]), pick<zipped<1>>(v.at[0], v.at[1])};
}

template <int component>
LANEWISE_INLINE Vec component_of_triples(Vecs<3> v) {
  Vec all = pick<blend<1, component>>(v.at[0], v.at[1]);
  all = pick<blend<2, component>>(all, v.at[2]);
  return pick<triple<component>>(all, all);
}
template <int vector>
LANEWISE_INLINE Vec vector_of_triples(Vecs<3> v) {
  return pick<blend<vector, 2>>(pick<blend<vector, 1>>(v.at[0], v.at[1]), v.at[2]);
}
LANEWISE_INLINE Vecs<3> unzip(Vecs<3> v) {
  return {component_of_triples<0>(v), component_of_triples<1>(v), component_of_triples<2>(v)};
}
LANEWISE_INLINE Vecs<3> zip(Vecs<3> v) {
  v = {pick<inverse_triple<0>>(v.at[0], v.at[0]), pick<inverse_triple<1>>(v.at[1], v.at[1]),
       pick<inverse_triple<2>>(v.at[2], v.at[2])};
  return {vector_of_triples<0>(v), vector_of_triples<1>(v), vector_of_triples<2>(v)};
}

LANEWISE_INLINE Vecs<4> unzip(Vecs<4> v) {
  const Vecs<2> low = unzip(Vecs<2>{v.at[0], v.at[1]}), high = unzip(Vecs<2>{v.at[2], v.at[3]});
  const Vecs<2> even = unzip(Vecs<2>{low.at[0], high.at[0]});
  const Vecs<2> odd = unzip(Vecs<2>{low.at[1], high.at[1]});
  return {even.at[0], odd.at[0], even.at[1], odd.at[1]};
}
LANEWISE_INLINE Vecs<4> zip(Vecs<4> v) {
  const Vecs<2> even = zip(Vecs<2>{v.at[0], v.at[2]}), odd = zip(Vecs<2>{v.at[1], v.at[3]});
  const Vecs<2> low = zip(Vecs<2>{even.at[0], odd.at[0]});
  const Vecs<2> high = zip(Vecs<2>{even.at[1], odd.at[1]});
  return {low.at[0], low.at[1], high.at[0], high.at[1]};
}

}  // namespace in_blocks

#ifdef LANEWISE_HAS_TWO_BLOCKS
// Deals the blocks of N vectors out in turn, so that each gets blocks i and N + i.
template <int N>
LANEWISE_INLINE Vecs<N> deal_blocks(Vecs<N> v) {
  return [&]<int... i>(std::integer_sequence<int, i...>) LANEWISE_INLINE_LAMBDA {
    return Vecs<N>{join_blocks<i % 2, (N + i) % 2>(v.at[i / 2], v.at[(N + i) / 2])...};
  }(std::make_integer_sequence<int, N>{});
}
template <int N>
LANEWISE_INLINE Vecs<N> collect_blocks(Vecs<N> v) {
  return [&]<int... i>(std::integer_sequence<int, i...>) LANEWISE_INLINE_LAMBDA {
    return Vecs<N>{
        join_blocks<2 * i / N, (2 * i + 1) / N>(v.at[2 * i % N], v.at[(2 * i + 1) % N])...};
  }(std::make_integer_sequence<int, N>{});
}
#else
LANEWISE_INLINE auto deal_blocks(auto v) { return v; }
LANEWISE_INLINE auto collect_blocks(auto v) { return v; }
#endif

template <int N>
LANEWISE_INLINE Vecs<N> unzip(Vecs<N> v) {
  return in_blocks::unzip(deal_blocks(v));
}
template <int N>
LANEWISE_INLINE Vecs<N> zip(Vecs<N> v) {
  return collect_blocks(in_blocks::zip(v));
}

template <int N>
LANEWISE_INLINE Vecs<N> in_order(Vecs<N> v) {
  LANEWISE_UNROLL
  for (Vec& each : v.at) each = in_order(each);
  return v;
}

#ifndef LANEWISE_HAS_PAIRWISE_ADD
LANEWISE_INLINE Vec add_pairs(Vec a, Vec b) {
  const Vecs<2> pairs = in_blocks::unzip(Vecs<2>{a, b});
  return pairs.at[0] + pairs.at[1];
}
#endif

template <int width, int vector>
constexpr int group_of_lane(int i) {
  return (vector * kLanes + i) / width;
}

// From a lane for each group of kWidth elements, to one for each element of vector kVector.
template <int kWidth, int kVector, int N>
LANEWISE_INLINE Vecs<N> spread(Vecs<N> v) {
  LANEWISE_UNROLL
  for (Vec& each : v.at) each = shuffle<group_of_lane<kWidth, kVector>>(each, each);
  return v;
}

// The lanes in use of vector `i`, when `groups` groups of `width` elements lie in memory.
LANEWISE_INLINE All lanes_of_vector(All, int, int) { return {}; }
LANEWISE_INLINE First lanes_of_vector(First groups, int width, int i) {
  return {greater(0, lesser(kLanes, groups.count * width - i * kLanes))};
}

// Loads a vector's worth of groups of N elements. Vector i holds component i of each group.
template <int N, class T, class Lanes>
LANEWISE_INLINE Vecs<N> load_interleaved(const T* p, Lanes groups) {
  Vecs<N> v{};
#ifdef LANEWISE_HAS_INTERLEAVED_ACCESS
  if constexpr (N > 1 && std::is_same_v<Lanes, All> && kRawBytes<T> == sizeof(Raw<T>)) {
    Raw<T> raw[N];
    load_components(p, raw);
    LANEWISE_UNROLL
    for (int i = 0; i < N; ++i) v.at[i] = decode<T>(raw[i]);
    return v;
  }
#endif
  LANEWISE_UNROLL
  for (int i = 0; i < N; ++i) v.at[i] = load(p + i * kLanes, lanes_of_vector(groups, N, i));
  if constexpr (N > 1) v = unzip(v);
  return v;
}

// The same for pairs, but the lanes need in_order, which can wait until they have been folded.
template <class T>
LANEWISE_INLINE Vecs<2> load_pairs(const T* p) {
  if constexpr (kBlock == kLanes) return load_interleaved<2>(p, All{});
  return in_blocks::unzip(Vecs<2>{load(p), load(p + kLanes)});
}

template <int N, class T, class Lanes>
LANEWISE_INLINE void store_interleaved(T* p, Vecs<N> v, Lanes groups) {
#ifdef LANEWISE_HAS_INTERLEAVED_ACCESS
  if constexpr (std::is_same_v<Lanes, All> && kRawBytes<T> == sizeof(Raw<T>)) {
    Raw<T> raw[N];
    LANEWISE_UNROLL
    for (int i = 0; i < N; ++i) raw[i] = encode<T>(v.at[i]);
    return store_components(p, raw);
  }
#endif
  v = zip(v);
  LANEWISE_UNROLL
  for (int i = 0; i < N; ++i) store(p + i * kLanes, v.at[i], lanes_of_vector(groups, N, i));
}

// Calls body(std::integral_constant<int, width>) if groups of that width can be interleaved.
template <class Body>
LANEWISE_INLINE bool with_interleaved_width(Index width, Body body) {
  if (width == 2) body(std::integral_constant<int, 2>{});
  if (width == 3) body(std::integral_constant<int, 3>{});
  if (width == 4) body(std::integral_constant<int, 4>{});
  return 2 <= width && width <= 4;
}

}  // namespace lanewise::LANEWISE_TARGET
